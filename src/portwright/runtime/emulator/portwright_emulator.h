// What a program built for the emulator calls: the runtime's hooks, and the calls that its rewriting adds.
#pragma once

// Tells the build that this object needs the emulator's library.
__attribute__((used)) static const char pw_emulator_mark[] = "portwright-cuda-emulator";

namespace pw::hooks {

void *allocate(size_t bytes, Memory kind);
void release(void *start, size_t bytes);
void map_host(void *start, size_t bytes, bool mapped);
void copy(void *to, const void *from, size_t bytes, CUstream_st *stream);
void fill(void *to, int value, size_t bytes, CUstream_st *stream);
void misuse(Misuse kind, const char *what);

void event_recorded(void *event, CUstream_st *stream);
void stream_follows(CUstream_st *stream, void *event);
void await_stream(CUstream_st *stream);
void await_event(void *event);
void await_device();

void barrier_reached(Site site);
void barrier_passed();
void warp_joined(int warp, unsigned lanes);
void warp_abandoned(int warp, unsigned missing, Site site);
void thread_entered(int thread);
void thread_left();

}  // namespace pw::hooks

namespace pw::emulator {

void *shared_variable(size_t bytes, const char *name);
bool device_variable(const volatile void *start, size_t bytes, const char *name, bool managed);
void limit_threads(unsigned most, unsigned = 0, unsigned = 0);
void reached_end();
void device_text_only(Site site);

}  // namespace pw::emulator
