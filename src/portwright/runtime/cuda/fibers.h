// Stacks that take turns on one host thread.
#pragma once

#include <sys/mman.h>

#include "language.h"

#if defined(__x86_64__) && defined(__ELF__) && !defined(PW_PORTABLE_FIBERS)

// Saves the registers that a call preserves, and takes up another stack. It is a real function, so that the compiler
// expects any memory to change during it.
extern "C" void pw_switch_stack(void **save, void *resume);
asm(R"(
.ifndef pw_switch_stack
.pushsection .text.pw_switch_stack,"axG",@progbits,pw_switch_stack,comdat
.weak pw_switch_stack
.hidden pw_switch_stack
.type pw_switch_stack,@function
.p2align 4
pw_switch_stack:
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  ret
.size pw_switch_stack, .-pw_switch_stack
.popsection
.endif
)");

namespace pw {

struct Fiber {
  void *stack_pointer;

  void prepare(char *stack, size_t bytes, void (*entry)()) {
    void **top = reinterpret_cast<void **>(stack + bytes);
    top[-1] = nullptr;  // ends a backtrace
    top[-2] = reinterpret_cast<void *>(entry);
    stack_pointer = top - 8;
  }

  void switch_to(Fiber &next) { pw_switch_stack(&stack_pointer, next.stack_pointer); }
};

}  // namespace pw

#else
#include <ucontext.h>

namespace pw {

struct Fiber {
  ucontext_t context;

  void prepare(char *stack, size_t bytes, void (*entry)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = bytes;
    context.uc_link = nullptr;
    makecontext(&context, entry, 0);
  }

  void switch_to(Fiber &next) { swapcontext(&context, &next.context); }
};

}  // namespace pw
#endif

namespace pw {

// Address space, which takes memory only where it is touched.
inline char *reserve(size_t bytes) {
  void *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fatal("cannot reserve address space; raise `ulimit -v`");
#ifdef MADV_NOHUGEPAGE
  madvise(start, bytes, MADV_NOHUGEPAGE);
#endif
  return static_cast<char *>(start);
}

}  // namespace pw
