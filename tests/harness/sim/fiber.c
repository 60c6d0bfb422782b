/* fiber.c: a test switches stacks millions of times, so on x86-64 it is done by hand, without the system call that
 * swapcontext makes. AddressSanitizer is told of every switch. */
#include "tests/harness/sim/fiber.h"

#include <sanitizer/common_interface_defs.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/harness/sim/sim.h"

enum { STACK_BYTES = 256 << 10, FENCE_BYTES = 64 << 10 };

#ifdef __x86_64__

typedef void *Context; /* the stack pointer, with the callee-saved registers and a return address above it */

void fiber_swap(Context *from, Context *to);
__asm__(".pushsection .text\n"
        ".globl fiber_swap\n"
        ".type fiber_swap, @function\n"
        "fiber_swap:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi)\n"
        "mov (%rsi), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection\n");

static void prepare_context(Context *context, char *stack, size_t size_bytes, void (*start)(void))
{
    uintptr_t *top = (uintptr_t *)(stack + size_bytes);
    top[-2] = (uintptr_t)start; /* top[-1] stands for its caller, and keeps the ABI's alignment */
    *context = top - 8;
}

#else

typedef ucontext_t Context;

#define fiber_swap swapcontext

static void prepare_context(Context *context, char *stack, size_t size_bytes, void (*start)(void))
{
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = size_bytes};
    makecontext(context, start, 0);
}

#endif

struct Fiber {
    Context context;
    const void *stack;
    size_t stack_bytes;
    void *fake_stack; /* AddressSanitizer's */
    void (*entry)(void);
};

static Fiber main_fiber, *leaving, *entering;

Fiber *fiber_main(void)
{
    return &main_fiber;
}

/* This is also how the main stack's bounds are learnt. */
static void arrive(void)
{
    __sanitizer_finish_switch_fiber(entering->fake_stack, &leaving->stack, &leaving->stack_bytes);
}

static void start(void)
{
    arrive();
    entering->entry();
}

Fiber *fiber_create(void (*entry)(void))
{
    static Fiber fibers[SIM_MAX_BLOCK_THREADS];
    static size_t count;
    char *memory = mmap(NULL, FENCE_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count == SIM_MAX_BLOCK_THREADS || memory == MAP_FAILED || mprotect(memory, FENCE_BYTES, PROT_NONE) != 0)
        sim_fault("cannot make another stack");
    Fiber *fiber = &fibers[count++];
    /* Staggered, or the tops of all stacks would compete for the same cache sets. */
    *fiber = (Fiber){.stack = memory + FENCE_BYTES, .stack_bytes = STACK_BYTES - count % 64 * 320, .entry = entry};
    prepare_context(&fiber->context, memory + FENCE_BYTES, fiber->stack_bytes, start);
    return fiber;
}

void fiber_switch(Fiber *from, Fiber *to)
{
    leaving = from;
    entering = to;
    __sanitizer_start_switch_fiber(&from->fake_stack, to->stack, to->stack_bytes);
    fiber_swap(&from->context, &to->context);
    arrive();
}
