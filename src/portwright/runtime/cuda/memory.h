// Copies and fills, of allocations and of __device__ and __constant__ variables.
#pragma once

#include "allocations.h"

enum cudaMemcpyKind {
  cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault
};

struct cudaExtent {
  size_t width, height, depth;
};

struct cudaPos {
  size_t x, y, z;
};

struct cudaPitchedPtr {
  void *ptr;
  size_t pitch, xsize, ysize;
};

struct cudaMemcpy3DParms {
  struct cudaArray *srcArray;
  cudaPos srcPos;
  cudaPitchedPtr srcPtr;
  struct cudaArray *dstArray;
  cudaPos dstPos;
  cudaPitchedPtr dstPtr;
  cudaExtent extent;
  cudaMemcpyKind kind;
};

namespace pw {

template <class T, class = void> inline constexpr char element_of =
    std::is_same_v<std::remove_all_extents_t<T>, float> ? 'f' : std::is_same_v<std::remove_all_extents_t<T>, double> ? 'd' : 'b';
template <class T> inline constexpr char element_of<T, std::void_t<decltype(T::x)>> = element_of<decltype(T::x)>;

// A pointer that remembers what it points to, so that an observer can compare copies as numbers.
template <class Void> struct Typed {
  Void *address = nullptr;
  char element = 'b';
  Typed(decltype(nullptr)) {}
  template <class T> Typed(T *pointer) : address((Void *)pointer), element(element_of<std::remove_cv_t<T>>) {}
  template <class T, class = std::enable_if_t<std::is_class_v<std::decay_t<T>> && std::is_convertible_v<T, Void *>>>
  Typed(T &&wrapper) : address(wrapper) {}
};

inline cudaError_t awaited(cudaError_t error) { return hooks::await_stream(nullptr), error; }

inline bool is_on_device(Allocation place) {
  return place.bytes && (place.kind == Memory::device || place.kind == Memory::symbol);
}

// Whether one end of a copy can be used. `kind` is what the caller says of it.
inline bool usable(const void *pointer, size_t bytes, bool device_side, cudaMemcpyKind kind, const char *end) {
  Allocation place = allocation_from(pointer);
  bool stated = kind != cudaMemcpyDefault;
  if (place.bytes && place.bytes < bytes) return hooks::misuse(Misuse::bounds, end), false;
  if (!pointer) return hooks::misuse(Misuse::null_pointer, end), false;
  if (stated && device_side && !place.bytes) return hooks::misuse(Misuse::host_pointer, end), false;
  if (stated && !device_side && is_on_device(place)) hooks::misuse(Misuse::device_pointer, end);
  return true;
}

}  // namespace pw

inline cudaError_t cudaMemcpy2DAsync(pw::Typed<void> to, size_t to_pitch, pw::Typed<const void> from, size_t from_pitch,
                                     size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream = nullptr) {
  if (unsigned(kind) > cudaMemcpyDefault) return pw::fail(cudaErrorInvalidMemcpyDirection);
  if (!width || !height) return cudaSuccess;
  if (width > to_pitch || width > from_pitch) return pw::fail(cudaErrorInvalidPitchValue);
  if (!pw::usable(to.address, to_pitch * (height - 1) + width, kind & 1, kind, "destination of a copy") ||
      !pw::usable(from.address, from_pitch * (height - 1) + width, kind & 2, kind, "source of a copy"))
    return pw::fail(cudaErrorInvalidValue);
  bool observed = pw::observer && pw::allocation_from(from.address).bytes && kind != cudaMemcpyHostToDevice &&
                  kind != cudaMemcpyHostToHost && !pw::is_on_device(pw::allocation_from(to.address));
  for (size_t row = 0; row < height; row++) {
    char *start = static_cast<char *>(to.address) + row * to_pitch;
    pw::hooks::copy(start, static_cast<const char *>(from.address) + row * from_pitch, width, stream);
    if (observed) pw::notify(pw::Event::copy_to_host, start, width, to.element == 'b' ? from.element : to.element);
  }
  return cudaSuccess;
}

inline cudaError_t cudaMemcpy2D(pw::Typed<void> to, size_t to_pitch, pw::Typed<const void> from, size_t from_pitch,
                                size_t width, size_t height, cudaMemcpyKind kind) {
  return pw::awaited(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind));
}

inline cudaError_t cudaMemcpyAsync(pw::Typed<void> to, pw::Typed<const void> from, size_t bytes,
                                   cudaMemcpyKind kind, cudaStream_t stream = nullptr) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

inline cudaError_t cudaMemcpy(pw::Typed<void> to, pw::Typed<const void> from, size_t bytes, cudaMemcpyKind kind) {
  return pw::awaited(cudaMemcpyAsync(to, from, bytes, kind));
}

inline cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream = nullptr) {
  if (!width || !height) return cudaSuccess;
  if (width > pitch || !pw::usable(to, pitch * (height - 1) + width, true, cudaMemcpyDeviceToDevice, "target of cudaMemset"))
    return pw::fail(cudaErrorInvalidValue);
  for (size_t row = 0; row < height; row++) pw::hooks::fill(static_cast<char *>(to) + row * pitch, value, width, stream);
  return cudaSuccess;
}

inline cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
  return pw::awaited(cudaMemset2DAsync(to, pitch, value, width, height));
}
inline cudaError_t cudaMemset(void *to, int value, size_t bytes) { return cudaMemset2D(to, bytes, value, bytes, 1); }
inline cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream = nullptr) {
  return cudaMemset2DAsync(to, bytes, value, bytes, 1, stream);
}

inline cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) { return {width, height, depth}; }
inline cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline cudaPitchedPtr make_cudaPitchedPtr(void *start, size_t pitch, size_t x, size_t y) { return {start, pitch, x, y}; }

inline cudaError_t cudaMalloc3D(cudaPitchedPtr *place, cudaExtent extent) {
  *place = {nullptr, 0, extent.width, extent.height};
  return cudaMallocPitch(&place->ptr, &place->pitch, extent.width, extent.height * extent.depth);
}

inline cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  for (size_t z = 0; z < extent.depth; z++) {
    char *slice = static_cast<char *>(to.ptr) + z * to.ysize * to.pitch;
    if (cudaError_t error = cudaMemset2D(slice, to.pitch, value, extent.width, extent.height)) return error;
  }
  return cudaSuccess;
}

inline cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *copy, cudaStream_t stream = nullptr) {
  for (size_t z = 0; z < copy->extent.depth; z++) {
    auto slice = [z](cudaPitchedPtr array, cudaPos at) {
      return static_cast<char *>(array.ptr) + ((at.z + z) * array.ysize + at.y) * array.pitch + at.x;
    };
    if (cudaError_t error = cudaMemcpy2DAsync(slice(copy->dstPtr, copy->dstPos), copy->dstPtr.pitch, slice(copy->srcPtr, copy->srcPos),
                                              copy->srcPtr.pitch, copy->extent.width, copy->extent.height, copy->kind, stream))
      return error;
  }
  return cudaSuccess;
}
inline cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms *copy) { return pw::awaited(cudaMemcpy3DAsync(copy)); }

namespace pw {

template <class T> char *symbol_address(T &symbol) {
  char *start = (char *)__builtin_addressof(symbol);
  enter(start, sizeof symbol, Memory::symbol);
  return start;
}

}  // namespace pw

template <class T> cudaError_t cudaGetSymbolSize(size_t *bytes, T &symbol) { return pw::answer(bytes, sizeof symbol); }

template <class T> cudaError_t cudaGetSymbolAddress(void **address, T &symbol) {
  char *start = pw::symbol_address(symbol);
  memcpy(address, &start, sizeof start);
  return cudaSuccess;
}

template <class T>
cudaError_t cudaMemcpyToSymbolAsync(T &symbol, pw::Typed<const void> from, size_t bytes, size_t offset = 0,
                                    cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = nullptr) {
  if (!(kind & 1) && kind != cudaMemcpyDefault) return pw::fail(cudaErrorInvalidMemcpyDirection);
  return cudaMemcpyAsync(pw::symbol_address(symbol) + offset, from, bytes, kind, stream);
}

template <class T>
cudaError_t cudaMemcpyFromSymbolAsync(pw::Typed<void> to, T &symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = nullptr) {
  if (!(kind & 2) && kind != cudaMemcpyDefault) return pw::fail(cudaErrorInvalidMemcpyDirection);
  return cudaMemcpyAsync(to, pw::symbol_address(symbol) + offset, bytes, kind, stream);
}

template <class T>
cudaError_t cudaMemcpyToSymbol(T &symbol, pw::Typed<const void> from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return pw::awaited(cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind));
}

template <class T>
cudaError_t cudaMemcpyFromSymbol(pw::Typed<void> to, T &symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return pw::awaited(cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind));
}
