// Streams and events. Work is done in the order of the calls, which is one of the orders that CUDA allows.
#pragma once

#include "device.h"

struct CUstream_st {
  unsigned flags;
  int priority;
};

struct CUevent_st {
  unsigned flags;
  bool recorded;
  timespec time;
};

typedef CUstream_st *cudaStream_t;
typedef CUevent_st *cudaEvent_t;
typedef void (*cudaHostFn_t)(void *);
typedef void (*cudaStreamCallback_t)(cudaStream_t, cudaError_t, void *);

enum { cudaStreamDefault, cudaStreamNonBlocking };
enum { cudaEventDefault, cudaEventBlockingSync, cudaEventDisableTiming, cudaEventInterprocess = 4 };
#define cudaStreamLegacy (static_cast<cudaStream_t>(nullptr))
#define cudaStreamPerThread (static_cast<cudaStream_t>(nullptr))

namespace pw {

template <class Handle> cudaError_t destroy(Handle *handle) {
  if (!handle) return fail(cudaErrorInvalidResourceHandle);
  delete handle;
  return cudaSuccess;
}

}  // namespace pw

inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
  return pw::answer(stream, new CUstream_st{flags, priority});
}
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}
inline cudaError_t cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, 0); }
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return pw::destroy(stream); }
inline cudaError_t cudaStreamQuery(cudaStream_t stream) { return pw::hooks::await_stream(stream), cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return cudaStreamQuery(stream), pw::synchronized(); }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned = 0) {
  return pw::hooks::stream_follows(stream, event), cudaSuccess;
}
inline cudaError_t cudaStreamGetFlags(cudaStream_t s, unsigned *flags) { return pw::answer(flags, s ? s->flags : 0); }
inline cudaError_t cudaStreamGetPriority(cudaStream_t s, int *level) { return pw::answer(level, s ? s->priority : 0); }

inline cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -5;
  return cudaSuccess;
}

inline cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
  pw::hooks::await_stream(stream);
  function(data);
  return cudaSuccess;
}

inline cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned) {
  pw::hooks::await_stream(stream);
  callback(stream, cudaSuccess, data);
  return cudaSuccess;
}

inline cudaError_t cudaEventCreate(cudaEvent_t *event, unsigned flags = 0) {
  return pw::answer(event, new CUevent_st{flags, false, {}});
}
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { return cudaEventCreate(event, flags); }
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return pw::destroy(event); }
inline cudaError_t cudaEventQuery(cudaEvent_t event) { return pw::hooks::await_event(event), cudaSuccess; }
inline cudaError_t cudaEventSynchronize(cudaEvent_t event) { return cudaEventQuery(event), pw::synchronized(); }

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = nullptr) {
  if (!event) return pw::fail(cudaErrorInvalidResourceHandle);
  pw::hooks::event_recorded(event, stream);
  event->recorded = true;
  clock_gettime(CLOCK_MONOTONIC, &event->time);
  return cudaSuccess;
}

inline cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start || !end || !start->recorded || !end->recorded || ((start->flags | end->flags) & cudaEventDisableTiming))
    return pw::fail(cudaErrorInvalidResourceHandle);
  double seconds = (end->time.tv_sec - start->time.tv_sec) + (end->time.tv_nsec - start->time.tv_nsec) * 1e-9;
  return pw::answer(milliseconds, seconds * 1e3);
}
