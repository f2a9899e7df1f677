"""The stays and launches of portwright_device.h, on the checking emulator."""

import pytest

from portwright import runtime
from portwright.run.project import Recipe, open_project
from portwright.source.options import Options
from portwright.verify.cuda.examining import examine_runs
from portwright.verify.executable import Executable

PROGRAM = """
#include "portwright_device.h"
__global__ void add(int *x) { x[threadIdx.x] += 1; }
__global__ void add_rows(int **rows) { rows[blockIdx.x][threadIdx.x] += 10; }
#define SHOW(...) { pw_grid g(__VA_ARGS__); \\
  printf("%u,%u,%u/%u,%u,%u ", g.blocks.x, g.blocks.y, g.blocks.z, g.threads.x, g.threads.y, g.threads.z); }
int main() {
  int *x = (int *)calloc(8, sizeof *x), *rows[2] = {x, x + 2};
  PW_COPY_IN(x, 8);
  PW_COPY_IN(x + 1, 2);
  add<<<1, 2>>>(pw_device(x + 1));
  PW_COPY_OUT(x + 1, 2);
  printf("%d ", x[1]);  // the outer stay has not ended
  PW_COPY_OUT(x, 8);
  PW_TO_DEVICE(x, 8);
  PW_COPY_IN(x, -1);

  PW_COPY_IN(rows, 2);
  for (int r = 0; r < 2; r++) { PW_COPY_IN(rows[r], 4); PW_ATTACH(rows[r], 0); }  // they overlap
  PW_TO_HOST(rows, 2);
  PW_TO_DEVICE(rows, 2);
  add_rows<<<2, 2>>>(pw_device(rows));
  for (int r = 0; r < 2; r++) PW_COPY_OUT(rows[r], 4);
  PW_COPY_OUT(rows, 2);
  printf("%d %d %d %d %d\\n", x[0], x[1], x[3], x[4], rows[1] == x + 2);

  SHOW(256, PW_MOST_BLOCKS, 3, 1000);
  SHOW(256, PW_MOST_BLOCKS, 1, 1, 1000);
  SHOW(256, PW_MOST_BLOCKS, 1LL << 50, 1);
  SHOW(256, PW_MOST_BLOCKS, 32, 1LL << 40);
  SHOW(256, PW_MOST_PARTS, 1);
  PW_CHECK(cudaErrorInvalidValue);
}
"""


@pytest.mark.slow
def test_stays_nest_and_merge_and_grids_keep_within_limits(tmp_path):
    (tmp_path / "t.cu").write_text(PROGRAM)
    (tmp_path / "portwright_device.h").write_bytes(runtime.header("portwright_device.h"))
    project = open_project([tmp_path / "t.cu"], Options(), tmp_path / "scratch")
    found, runs = examine_runs(Executable(project, {}, Recipe(cuda="checker")), (), {project.cases[0]: 60}, {})
    result = runs[project.cases[0]][0].result
    assert found.findings == ()
    assert result.stdout.decode().split("\n") == [
        "0 10 11 10 0 1",
        "1,16,1/4,64,1 1,1,16/1,1,64 2147483647,1,1/256,1,1 1,65535,1/32,8,1 1,1,1/32,1,1 ",
    ]
    assert (result.status, result.stderr.decode().rpartition("/")[2]) == (1, "t.cu:32: CUDA error: invalid argument\n")
