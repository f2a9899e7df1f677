#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

template <class T> __global__ void shuffles(T scale) {
  int lane = (threadIdx.x + blockDim.x * threadIdx.y) % 32;
  for (int width = 1; width <= 32; width *= 2)
    for (int n = 0; n < 32; n += n < 4 ? 1 : 9) {
      int place = lane % width, first = lane - place;
      EXPECT(__shfl_sync(~0u, lane * scale, n, width) == (first + n % width) * scale);
      EXPECT(__shfl_up_sync(~0u, lane * scale, n, width) == (place >= n ? lane - n : lane) * scale);
      EXPECT(__shfl_down_sync(~0u, lane * scale, n, width) == (place + n < width ? lane + n : lane) * scale);
      EXPECT(__shfl_xor_sync(~0u, lane * scale, n, width) == ((lane ^ n) / width > lane / width ? lane : lane ^ n) * scale);
    }
}

__global__ void votes() {
  int lane = threadIdx.x % 32, same;
  EXPECT(__ballot_sync(~0u, lane % 4 == 1) == 0x22222222);
  EXPECT(__any_sync(~0u, lane == 31) && !__all_sync(~0u, lane) && __all_sync(~0u, 8) && !__uni_sync(~0u, lane));
  EXPECT(__match_any_sync(~0u, lane / 8) == 0xffu << lane / 8 * 8);
  EXPECT(__match_all_sync(~0u, 1.5, &same) == ~0u && same && __match_all_sync(~0u, lane, &same) == 0 && !same);
#if __CUDA_ARCH__ >= 800
  EXPECT(__reduce_add_sync(~0u, lane) == 496 && __reduce_min_sync(~0u, 5 - lane) == -26);
  if (lane % 2) EXPECT(__reduce_add_sync(0xaaaaaaaa, lane) == 256);
#endif
  if (lane % 2) EXPECT(__shfl_sync(0xaaaaaaaa, lane, 3) == 3);
  else EXPECT(__ballot_sync(0x55555555, lane < 4) == 5);
  __syncwarp();
  if (lane < 5) EXPECT(__activemask() == 31);
  __shared__ int cells[64];
  cells[threadIdx.x] = lane;
  __syncwarp();
  EXPECT(cells[threadIdx.x ^ 1] == (lane ^ 1));
  if (lane >= 20) return;
  EXPECT(__ballot_sync(~0u, 1) == 0xfffff);
}

__global__ void groups() {
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
  int rank = block.thread_rank(), place = rank % 8;
  EXPECT(block.size() == 64 && rank == threadIdx.x + 16 * threadIdx.y && block.group_index().x == blockIdx.x);
  EXPECT(cg::this_grid().thread_rank() == 64 * blockIdx.x + rank);
  EXPECT(tile.thread_rank() == place && tile.meta_group_rank() == rank / 8 && tile.meta_group_size() == 8);
  EXPECT(tile.shfl(rank, 2) == rank - place + 2 && tile.shfl_down(rank, 3) == (place < 5 ? rank + 3 : rank));
  EXPECT(tile.ballot(place < 3) == 7 && tile.any(place == 7) && !tile.all(place));
  EXPECT(cg::reduce(tile, place, cg::plus<int>()) == 28 && cg::reduce(tile, rank, cg::greater<int>()) == (rank | 7));
  EXPECT(cg::inclusive_scan(tile, 2) == 2 * place + 2 && cg::exclusive_scan(tile, 2) == 2 * place);
  cg::thread_group quad = cg::tiled_partition(block, 4);
  __shared__ int cells[64];
  cells[rank] = rank;
  quad.sync();
  EXPECT(quad.size() == 4 && quad.thread_rank() == rank % 4 && cells[rank ^ 3] == (rank ^ 3));
  cg::sync(block);
  EXPECT(cells[63 - rank] == 63 - rank);
  if (rank % 4 == 1) {
    cg::coalesced_group active = cg::coalesced_threads();
    EXPECT(active.size() == 8 && active.thread_rank() == rank % 32 / 4 && active.shfl(rank % 32, 1) == 5);
  }
}

void warps() {
  shuffles<<<1, dim3(16, 4)>>>(1);
  shuffles<<<1, 32>>>(0.1f);
  shuffles<<<1, 32>>>(1e100 / 3);
  shuffles<<<1, 32>>>(0x100000003ull);
  votes<<<2, 64>>>();
  groups<<<2, dim3(16, 4)>>>();
}
