// The one device, which has the limits of compute capability 8.0 and the same properties on every machine.
#pragma once

#include "errors.h"
#include "hooks.h"

enum cudaComputeMode {
  cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited, cudaComputeModeExclusiveProcess
};

struct cudaDeviceProp {
  char name[256] = "CPU";
  size_t totalGlobalMem = size_t(16) << 30, totalConstMem = 65536, memPitch = INT_MAX, textureAlignment = 512;
  size_t sharedMemPerBlock = 49152, sharedMemPerBlockOptin = 166912, sharedMemPerMultiprocessor = 167936;
  size_t reservedSharedMemPerBlock = 1024;
  int major = 8, minor = 0, multiProcessorCount = 16, warpSize = 32;
  int maxThreadsPerBlock = 1024, maxThreadsPerMultiProcessor = 2048, maxBlocksPerMultiProcessor = 32;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {INT_MAX, 65535, 65535};
  int regsPerBlock = 65536, regsPerMultiprocessor = 65536, l2CacheSize = 4 << 20;
  int clockRate = 1000000, memoryClockRate = 1000000, memoryBusWidth = 128;
  int computeMode = cudaComputeModeDefault, deviceOverlap = 1, asyncEngineCount = 1, concurrentKernels = 1;
  int canMapHostMemory = 1, unifiedAddressing = 1, managedMemory = 1, concurrentManagedAccess = 1;
  int streamPrioritiesSupported = 1, memoryPoolsSupported = 0, cooperativeLaunch = 0, pageableMemoryAccess = 0;
  int integrated = 0, kernelExecTimeoutEnabled = 0, ECCEnabled = 0, tccDriver = 0, isMultiGpuBoard = 0;
  int pciBusID = 0, pciDeviceID = 0, pciDomainID = 0;
};

#define PW_ATTRIBUTES(X)                                                                           \
  X(MaxThreadsPerBlock, 1, maxThreadsPerBlock) X(MaxBlockDimX, 2, maxThreadsDim[0])                \
  X(MaxBlockDimY, 3, maxThreadsDim[1]) X(MaxBlockDimZ, 4, maxThreadsDim[2])                        \
  X(MaxGridDimX, 5, maxGridSize[0]) X(MaxGridDimY, 6, maxGridSize[1]) X(MaxGridDimZ, 7, maxGridSize[2]) \
  X(MaxSharedMemoryPerBlock, 8, sharedMemPerBlock) X(TotalConstantMemory, 9, totalConstMem)        \
  X(WarpSize, 10, warpSize) X(MaxPitch, 11, memPitch) X(MaxRegistersPerBlock, 12, regsPerBlock)    \
  X(ClockRate, 13, clockRate) X(GpuOverlap, 15, deviceOverlap) X(MultiProcessorCount, 16, multiProcessorCount) \
  X(KernelExecTimeout, 17, kernelExecTimeoutEnabled) X(Integrated, 18, integrated)                 \
  X(CanMapHostMemory, 19, canMapHostMemory) X(ComputeMode, 20, computeMode)                        \
  X(ConcurrentKernels, 31, concurrentKernels) X(EccEnabled, 32, ECCEnabled)                        \
  X(MemoryClockRate, 36, memoryClockRate) X(GlobalMemoryBusWidth, 37, memoryBusWidth)              \
  X(L2CacheSize, 38, l2CacheSize) X(MaxThreadsPerMultiProcessor, 39, maxThreadsPerMultiProcessor)  \
  X(AsyncEngineCount, 40, asyncEngineCount) X(UnifiedAddressing, 41, unifiedAddressing)            \
  X(ComputeCapabilityMajor, 75, major) X(ComputeCapabilityMinor, 76, minor)                        \
  X(MaxSharedMemoryPerMultiprocessor, 81, sharedMemPerMultiprocessor)                              \
  X(MaxRegistersPerMultiprocessor, 82, regsPerMultiprocessor) X(ManagedMemory, 83, managedMemory)  \
  X(PageableMemoryAccess, 88, pageableMemoryAccess) X(ConcurrentManagedAccess, 89, concurrentManagedAccess) \
  X(CooperativeLaunch, 95, cooperativeLaunch) X(MaxSharedMemoryPerBlockOptin, 97, sharedMemPerBlockOptin) \
  X(MaxBlocksPerMultiprocessor, 106, maxBlocksPerMultiProcessor) X(MemoryPoolsSupported, 115, memoryPoolsSupported)
#define PW_VALUE(name, value, member) cudaDevAttr##name = value,
#define PW_CASE(name, value, member) case value: return pw::answer(place, pw::device.member);

enum cudaDeviceAttr { PW_ATTRIBUTES(PW_VALUE) };
enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual };
enum cudaSharedMemConfig { cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte };
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8, cudaFuncAttributePreferredSharedMemoryCarveout
};
enum { cudaSharedmemCarveoutDefault = -1, cudaSharedmemCarveoutMaxL1, cudaSharedmemCarveoutMaxShared = 100 };
enum {
  cudaDeviceScheduleAuto, cudaDeviceScheduleSpin, cudaDeviceScheduleYield, cudaDeviceScheduleBlockingSync = 4,
  cudaDeviceMapHost = 8, cudaDeviceLmemResizeToMax = 16, cudaCpuDeviceId = -1
};

namespace pw {

inline constexpr cudaDeviceProp device{};
inline size_t limits[] = {1024, 1 << 20, 8 << 20};
// The most that any kernel has asked for.
inline size_t dynamic_shared_limit = device.sharedMemPerBlock;

}  // namespace pw

inline cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : pw::fail(cudaErrorInvalidDevice); }
inline cudaError_t cudaGetDevice(int *device) { return pw::answer(device, 0); }
inline cudaError_t cudaGetDeviceCount(int *count) { return pw::answer(count, 1); }
inline cudaError_t cudaDriverGetVersion(int *version) { return pw::answer(version, CUDA_VERSION); }
inline cudaError_t cudaRuntimeGetVersion(int *version) { return pw::answer(version, CUDART_VERSION); }
inline cudaError_t cudaDeviceCanAccessPeer(int *can, int, int) { return pw::answer(can, 0); }
inline cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) { return pw::fail(cudaErrorInvalidDevice); }
inline cudaError_t cudaDeviceDisablePeerAccess(int) { return pw::fail(cudaErrorInvalidDevice); }

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  return device == 0 ? pw::answer(properties, pw::device) : pw::fail(cudaErrorInvalidDevice);
}

inline cudaError_t cudaDeviceGetAttribute(int *place, cudaDeviceAttr attribute, int device) {
  if (device != 0) return pw::fail(cudaErrorInvalidDevice);
  switch (attribute) { PW_ATTRIBUTES(PW_CASE) }
  return pw::fail(cudaErrorInvalidValue);
}

#undef PW_ATTRIBUTES
#undef PW_VALUE
#undef PW_CASE

namespace pw {

// Every launch and copy has ended by the time that its call returns, so there is never anything to wait for.
inline cudaError_t synchronized() { return notify(Event::synchronize), cudaSuccess; }

}  // namespace pw

inline cudaError_t cudaDeviceSynchronize() { return pw::hooks::await_device(), pw::synchronized(); }
inline cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaDeviceReset() { return pw::hooks::await_device(), cudaSuccess; }
inline cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

inline cudaError_t cudaDeviceGetLimit(size_t *value, cudaLimit limit) { return pw::answer(value, pw::limits[limit]); }
inline cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) { return pw::answer(pw::limits + limit, value); }

// Hints that mean nothing on a CPU.
inline cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
inline cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }
inline cudaError_t cudaProfilerStart() { return cudaSuccess; }
inline cudaError_t cudaProfilerStop() { return cudaSuccess; }
template <class Kernel> cudaError_t cudaFuncSetCacheConfig(Kernel, cudaFuncCache) { return cudaSuccess; }
template <class Kernel> cudaError_t cudaFuncSetSharedMemConfig(Kernel, cudaSharedMemConfig) { return cudaSuccess; }

template <class Kernel> cudaError_t cudaFuncSetAttribute(Kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (size_t(value) > pw::device.sharedMemPerBlockOptin) return pw::fail(cudaErrorInvalidValue);
  if (size_t(value) > pw::dynamic_shared_limit) pw::dynamic_shared_limit = value;
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Kernel, int threads, size_t shared_bytes) {
  if (threads <= 0) return pw::fail(cudaErrorInvalidValue);
  size_t most = pw::device.maxThreadsPerMultiProcessor / (threads <= 64 ? 64 : (threads + 31) / 32 * 32);
  size_t fitting = pw::device.sharedMemPerMultiprocessor / (shared_bytes + pw::device.reservedSharedMemPerBlock);
  return pw::answer(blocks, fitting < most ? fitting : most);
}

template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int *blocks, int *threads, Kernel, size_t = 0, int limit = 0) {
  int size = limit > 0 && limit < 256 ? limit : 256;
  pw::answer(blocks, pw::device.multiProcessorCount * 8);
  return pw::answer(threads, size);
}
