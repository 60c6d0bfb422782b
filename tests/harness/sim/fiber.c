/* fiber.c: a test switches stacks millions of times, so on x86-64 it is done by hand, without the system call that
 * swapcontext makes. AddressSanitizer treats all the fibers' stacks as one, and is told only about switches into and
 * out of it. */
#include "tests/harness/sim/fiber.h"

#include <sanitizer/common_interface_defs.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/harness/sim/sim.h"

enum {
    STACK_BYTES = 256 << 10,
    GUARD_BYTES = 64 << 10,
    SLOT_BYTES = STACK_BYTES + GUARD_BYTES,
    ALL_STACKS_BYTES = SIM_MAX_BLOCK_THREADS * SLOT_BYTES
};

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
    void (*entry)(void);
};

static Fiber main_fiber, *leaving, *entering;
static char *stacks; /* SLOT_BYTES per fiber, each starting with guard pages */
static const void *main_stack;
static size_t main_stack_bytes;
static void *main_fake_stack, *fibers_fake_stack;

Fiber *fiber_main(void)
{
    return &main_fiber;
}

static void arrive(void)
{
    if (leaving == &main_fiber)
        __sanitizer_finish_switch_fiber(fibers_fake_stack, &main_stack, &main_stack_bytes);
    else if (entering == &main_fiber)
        __sanitizer_finish_switch_fiber(main_fake_stack, NULL, NULL);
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
    if (!stacks)
        stacks = mmap(NULL, ALL_STACKS_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *stack = stacks + count * SLOT_BYTES + GUARD_BYTES;
    if (count == SIM_MAX_BLOCK_THREADS || stacks == MAP_FAILED ||
        mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE) != 0)
        sim_fault("cannot make another stack");
    Fiber *fiber = &fibers[count++];
    fiber->entry = entry;
    /* Staggered, or the tops of all stacks would compete for the same cache sets. */
    prepare_context(&fiber->context, stack, STACK_BYTES - count % 64 * 320, start);
    return fiber;
}

void fiber_switch(Fiber *from, Fiber *to)
{
    leaving = from;
    entering = to;
    if (from == &main_fiber)
        __sanitizer_start_switch_fiber(&main_fake_stack, stacks, ALL_STACKS_BYTES);
    else if (to == &main_fiber)
        __sanitizer_start_switch_fiber(&fibers_fake_stack, main_stack, main_stack_bytes);
    fiber_swap(&from->context, &to->context);
    arrive();
}
