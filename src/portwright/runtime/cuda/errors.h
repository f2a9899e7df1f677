// Error codes, and the last error of each host thread.
#pragma once

#include "language.h"

#define PW_ERRORS(X)                                                                               \
  X(cudaSuccess, 0, "no error")                                                                    \
  X(cudaErrorInvalidValue, 1, "invalid argument")                                                  \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                                                 \
  X(cudaErrorInitializationError, 3, "initialization error")                                       \
  X(cudaErrorCudartUnloading, 4, "driver shutting down")                                           \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                            \
  X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                                      \
  X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                                           \
  X(cudaErrorInvalidHostPointer, 16, "invalid host pointer")                                       \
  X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                                   \
  X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")                      \
  X(cudaErrorInsufficientDriver, 35, "CUDA driver version is insufficient for CUDA runtime version") \
  X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                                 \
  X(cudaErrorNoDevice, 100, "no CUDA-capable device is detected")                                  \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                         \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                                \
  X(cudaErrorNotReady, 600, "device not ready")                                                    \
  X(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered")                      \
  X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")                 \
  X(cudaErrorLaunchTimeout, 702, "the launch timed out and was terminated")                        \
  X(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")                      \
  X(cudaErrorAssert, 710, "device-side assert triggered")                                          \
  X(cudaErrorHostMemoryAlreadyRegistered, 712, "part or all of the requested memory range is already mapped") \
  X(cudaErrorHostMemoryNotRegistered, 713, "pointer does not correspond to a registered memory region") \
  X(cudaErrorMisalignedAddress, 716, "misaligned address")                                         \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                                     \
  X(cudaErrorNotSupported, 801, "operation not supported")                                         \
  X(cudaErrorUnknown, 999, "unknown error")

#define PW_VALUE(name, value, text) name = value,
#define PW_NAME(name, value, text) case name: return #name;
#define PW_TEXT(name, value, text) case name: return text;

enum cudaError { PW_ERRORS(PW_VALUE) };
typedef cudaError cudaError_t;

inline const char *cudaGetErrorName(cudaError_t error) {
  switch (error) { PW_ERRORS(PW_NAME) }
  return "unrecognized error code";
}

inline const char *cudaGetErrorString(cudaError_t error) {
  switch (error) { PW_ERRORS(PW_TEXT) }
  return "unrecognized error code";
}

#undef PW_ERRORS
#undef PW_VALUE
#undef PW_NAME
#undef PW_TEXT

namespace pw {

inline thread_local cudaError_t last_error = cudaSuccess;

inline cudaError_t fail(cudaError_t error) { return last_error = error; }

// The usual end of a query: the answer goes through a pointer, which must not be null.
template <class T, class Value> cudaError_t answer(T *place, Value value) {
  if (!place) return fail(cudaErrorInvalidValue);
  *place = static_cast<T>(value);
  return cudaSuccess;
}

}  // namespace pw

inline cudaError_t cudaPeekAtLastError() { return pw::last_error; }

inline cudaError_t cudaGetLastError() {
  cudaError_t error = pw::last_error;
  pw::last_error = cudaSuccess;
  return error;
}
