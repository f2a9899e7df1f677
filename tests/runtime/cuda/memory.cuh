__constant__ float weights[4];
__device__ int *through_symbol, tally = 5;
__managed__ int seen_by_both = 1;

__global__ void uses_symbols(float *out) {
  out[threadIdx.x] = weights[threadIdx.x] + __ldg(through_symbol + threadIdx.x);
  atomicAdd(&tally, 1), atomicAdd(&seen_by_both, 1);
}

__global__ void doubles(int *cells) { cells[threadIdx.x] *= 2; }

void memory() {
  float given[4] = {1, 2, 3, 4}, got[4], *out, milliseconds = -1;
  int *zeros, *pinned, *mapped, count;
  cudaMalloc(&out, sizeof got), cudaMalloc((void **)&zeros, 16), cudaMemset(zeros, 0, 16);
  HOST_EXPECT((size_t)out % 256 == 0);
  cudaMemcpyToSymbol(weights, given, 8), cudaMemcpyToSymbol(weights, given + 2, 8, 8);
  cudaMemcpyToSymbol(through_symbol, &zeros, sizeof zeros);
  cudaStream_t stream;
  cudaEvent_t start, end;
  cudaStreamCreate(&stream), cudaEventCreate(&start), cudaEventCreate(&end), cudaEventRecord(start, stream);
  uses_symbols<<<1, 4, 0, stream>>>(out);
  cudaMemcpyAsync(got, out, sizeof got, cudaMemcpyDeviceToHost, stream);
  cudaEventRecord(end, stream), cudaEventSynchronize(end), cudaEventElapsedTime(&milliseconds, start, end);
  cudaMemcpyFromSymbol(&count, tally, sizeof count);
  HOST_EXPECT(got[0] == 1 && got[3] == 4 && count == 9 && seen_by_both == 5 && milliseconds >= 0);

  cudaHostAlloc(&pinned, 8, cudaHostAllocMapped), cudaHostGetDevicePointer(&mapped, pinned, 0);
  pinned[0] = 3, pinned[1] = 4;
  doubles<<<1, 2>>>(mapped);
  static int registered[1024] = {5};
  cudaHostRegister(registered, sizeof registered, cudaHostRegisterMapped), cudaHostGetDevicePointer(&mapped, registered, 0);
  doubles<<<1, 1>>>(mapped);
  cudaDeviceSynchronize();
  HOST_EXPECT(pinned[1] == 8 && registered[0] == 10);

  size_t pitch;
  float *rows;
  cudaMallocPitch(&rows, &pitch, 8, 2);
  cudaMemcpy2D(rows, pitch, given, 8, 8, 2, cudaMemcpyHostToDevice);
  cudaMemcpy(got, (char *)rows + pitch, 8, cudaMemcpyDefault);
  HOST_EXPECT(pitch >= 8 && got[0] == 3 && got[1] == 4);
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0), cudaDeviceGetAttribute(&count, cudaDevAttrMaxBlockDimZ, 0);
  HOST_EXPECT(properties.warpSize == 32 && properties.maxThreadsPerBlock == 1024 && count == 64);
  HOST_EXPECT(!cudaFree(out) && !cudaFree(nullptr) && !cudaFreeHost(pinned) && !cudaHostUnregister(registered) && !cudaGetLastError());
}

void streams() {
  int *cells, *pinned, *both = managed<int>(1);
  cudaStream_t first, second, apart;
  cudaEvent_t done;
  cudaMalloc(&cells, 8), cudaMallocHost(&pinned, 8), cudaEventCreate(&done);
  cudaStreamCreate(&first), cudaStreamCreate(&second), cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
  pinned[0] = pinned[1] = *both = 1;
  cudaMemcpyAsync(cells, pinned, 4, cudaMemcpyHostToDevice, first);
  cudaMemcpyAsync(cells + 1, pinned + 1, 4, cudaMemcpyHostToDevice, second);
  doubles<<<1, 1, 0, first>>>(cells);
  doubles<<<1, 1, 0, second>>>(cells + 1);
  doubles<<<1, 2>>>(cells);
  doubles<<<1, 2, 0, second>>>(cells);
  cudaEventRecord(done, second), cudaStreamWaitEvent(apart, done, 0);
  doubles<<<1, 1, 0, apart>>>(both);
  cudaMemcpyAsync(pinned, cells, 8, cudaMemcpyDeviceToHost, apart);
  cudaEventRecord(done, apart), cudaEventSynchronize(done);
  HOST_EXPECT(pinned[0] == 8 && pinned[1] == 8 && *both == 2);
}

void errors() {
  int *cells = managed<int>(1), host[2];
  *cells = 1;
  doubles<<<1, 1025>>>(cells);
  HOST_EXPECT(cudaPeekAtLastError() == 9 && cudaGetLastError() == cudaErrorInvalidConfiguration && cudaGetLastError() == 0);
  doubles<<<0, 1>>>(cells);
  doubles<<<dim3(1, 65536), 1>>>(cells);
  doubles<<<1, dim3(1, 1, 65)>>>(cells);
  doubles<<<1, 1, 49153>>>(cells);
  HOST_EXPECT(cudaGetLastError() == cudaErrorInvalidValue && cudaDeviceSynchronize() == cudaSuccess && *cells == 1);
  HOST_EXPECT(cudaFree(host) == 1 && cudaSetDevice(99) == 101 && cudaMalloc(&cells, size_t(1) << 50) == 2);
  HOST_EXPECT(cudaMemcpyFromSymbol(host, tally, 8) == cudaErrorInvalidValue);
  HOST_EXPECT(!strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
  HOST_EXPECT(!strcmp(cudaGetErrorName(cudaErrorInvalidValue), "cudaErrorInvalidValue"));
}
