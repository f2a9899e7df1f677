// Device, managed and pinned memory, and the table that tells them apart.
#pragma once

#include <pthread.h>

#include <map>

#include "streams.h"

namespace pw {

struct Allocation {
  size_t bytes;
  Memory kind;
  // Counts allocations in the order in which they were made.
  size_t number = 0;
};

// By first byte. Never destroyed, since the destructors of globals may free memory.
inline std::map<const char *, Allocation> &allocations() {
  static auto *table = new std::map<const char *, Allocation>;
  return *table;
}

struct TableLock {
  static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  TableLock() { pthread_mutex_lock(&mutex); }
  ~TableLock() { pthread_mutex_unlock(&mutex); }
};

// The rest of the allocation that holds `pointer`; no bytes if there is none.
inline Allocation allocation_from(const void *pointer) {
  TableLock lock;
  auto *byte = static_cast<const char *>(pointer);
  auto found = allocations().upper_bound(byte);
  if (found == allocations().begin()) return {};
  --found;
  size_t offset = uintptr_t(byte) - uintptr_t(found->first);
  return offset < found->second.bytes ? Allocation{found->second.bytes - offset, found->second.kind} : Allocation{};
}

inline void enter(const void *start, size_t bytes, Memory kind) {
  static size_t made;
  TableLock lock;
  allocations()[static_cast<const char *>(start)] = {bytes, kind, ++made};
}

template <class T> cudaError_t allocate(T **pointer, size_t bytes, Memory kind) {
  if (!pointer) return fail(cudaErrorInvalidValue);
  void *start = bytes && bytes <= 4 * device.totalGlobalMem ? hooks::allocate(bytes, kind) : nullptr;
  // The caller may have cast the pointer's address to another type.
  memcpy(static_cast<void *>(pointer), &start, sizeof start);
  if (start) enter(start, bytes, kind);
  return start || !bytes ? cudaSuccess : fail(cudaErrorMemoryAllocation);
}

// Takes it out of the table if it is of either kind, and gives its size.
inline size_t withdraw(const void *start, Memory kind, Memory other_kind) {
  TableLock lock;
  auto found = allocations().find(static_cast<const char *>(start));
  if (found == allocations().end() || (found->second.kind != kind && found->second.kind != other_kind)) return 0;
  size_t bytes = found->second.bytes;
  allocations().erase(found);
  return bytes;
}

inline cudaError_t release(void *start, Memory kind, Memory other_kind) {
  if (!start) return cudaSuccess;
  if (observer) notify(Event::release, start, allocation_from(start).bytes);
  if (size_t bytes = withdraw(start, kind, other_kind)) {
    hooks::release(start, bytes);
    return cudaSuccess;
  }
  hooks::misuse(Misuse::release, kind == Memory::pinned ? "cudaFreeHost" : "cudaFree");
  return fail(cudaErrorInvalidValue);
}

}  // namespace pw

enum { cudaHostAllocDefault, cudaHostAllocPortable, cudaHostAllocMapped, cudaHostAllocWriteCombined = 4 };
enum { cudaHostRegisterDefault, cudaHostRegisterPortable, cudaHostRegisterMapped, cudaHostRegisterReadOnly = 8 };
enum { cudaMemAttachGlobal = 1, cudaMemAttachHost, cudaMemAttachSingle = 4 };
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice, cudaMemoryTypeManaged };
enum cudaMemLocationType { cudaMemLocationTypeInvalid, cudaMemLocationTypeDevice, cudaMemLocationTypeHost };
enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly, cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation, cudaMemAdviseSetAccessedBy, cudaMemAdviseUnsetAccessedBy
};

struct cudaMemLocation {
  cudaMemLocationType type;
  int id;
};

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
  void *devicePointer, *hostPointer;
};

#define PW_ALLOCATOR(name, kind, ...)                                                              \
  inline cudaError_t name(void **p, size_t bytes, ##__VA_ARGS__) { return pw::allocate(p, bytes, pw::Memory::kind); } \
  template <class T> cudaError_t name(T **p, size_t bytes, ##__VA_ARGS__) { return pw::allocate(p, bytes, pw::Memory::kind); }

PW_ALLOCATOR(cudaMalloc, device)
PW_ALLOCATOR(cudaMallocAsync, device, cudaStream_t)
PW_ALLOCATOR(cudaMallocManaged, managed, unsigned = cudaMemAttachGlobal)
PW_ALLOCATOR(cudaMallocHost, pinned, unsigned = 0)
PW_ALLOCATOR(cudaHostAlloc, pinned, unsigned)

#undef PW_ALLOCATOR

template <class T> cudaError_t cudaMallocPitch(T **pointer, size_t *pitch, size_t width, size_t height) {
  if (cudaError_t error = pw::answer(pitch, (width + 511) / 512 * 512)) return error;
  return cudaMalloc(pointer, *pitch * height);
}

inline cudaError_t cudaFree(void *start) { return pw::release(start, pw::Memory::device, pw::Memory::managed); }
inline cudaError_t cudaFreeAsync(void *start, cudaStream_t) { return cudaFree(start); }
inline cudaError_t cudaFreeHost(void *start) { return pw::release(start, pw::Memory::pinned, pw::Memory::pinned); }

inline cudaError_t cudaHostRegister(void *start, size_t bytes, unsigned) {
  if (!start || !bytes) return pw::fail(cudaErrorInvalidValue);
  if (pw::allocation_from(start).bytes) return pw::fail(cudaErrorHostMemoryAlreadyRegistered);
  pw::enter(start, bytes, pw::Memory::registered);
  pw::hooks::map_host(start, bytes, true);
  return cudaSuccess;
}

inline cudaError_t cudaHostUnregister(void *start) {
  size_t bytes = pw::withdraw(start, pw::Memory::registered, pw::Memory::registered);
  if (!bytes) return pw::fail(cudaErrorHostMemoryNotRegistered);
  pw::hooks::map_host(start, bytes, false);
  return cudaSuccess;
}

template <class T> cudaError_t cudaHostGetDevicePointer(T **device_pointer, void *host_pointer, unsigned) {
  if (!pw::allocation_from(host_pointer).bytes) return pw::fail(cudaErrorInvalidValue);
  memcpy(static_cast<void *>(device_pointer), &host_pointer, sizeof host_pointer);
  return cudaSuccess;
}

inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer) {
  auto [bytes, kind, number] = pw::allocation_from(pointer);
  cudaMemoryType type = !bytes                                                    ? cudaMemoryTypeUnregistered
                        : kind == pw::Memory::managed                             ? cudaMemoryTypeManaged
                        : kind == pw::Memory::device || kind == pw::Memory::symbol ? cudaMemoryTypeDevice
                                                                                  : cudaMemoryTypeHost;
  void *same = const_cast<void *>(pointer);
  return pw::answer(attributes, cudaPointerAttributes{type, 0, bytes ? same : nullptr,
                                                      type == cudaMemoryTypeDevice ? nullptr : same});
}

inline cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  pw::TableLock lock;
  size_t used = 0, all = pw::device.totalGlobalMem;
  for (auto &entry : pw::allocations()) used += entry.second.kind == pw::Memory::device ? entry.second.bytes : 0;
  pw::answer(total, all);
  return pw::answer(available, used < all ? all - used : 0);
}

// Hints that mean nothing on a CPU.
inline cudaError_t cudaMemPrefetchAsync(const void *, size_t, int, cudaStream_t = nullptr) { return cudaSuccess; }
inline cudaError_t cudaMemPrefetchAsync(const void *, size_t, cudaMemLocation, unsigned, cudaStream_t = nullptr) {
  return cudaSuccess;
}
template <class Where> cudaError_t cudaMemAdvise(const void *, size_t, cudaMemoryAdvise, Where) { return cudaSuccess; }
inline cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void *, size_t = 0, unsigned = 0) { return cudaSuccess; }
