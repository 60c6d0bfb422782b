/* grid.c: runs a kernel, one block at a time, with one fiber per thread.
 *
 * A lane runs until it must wait for its warp, and a warp until it must wait for its block. So one warp is always as
 * far ahead of the others as the barriers allow, and a missing barrier shows in either the normal or the reversed
 * order. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/sim/fiber.h"
#include "tests/harness/sim/sim.h"
#include "util/base.h"

enum { MAX_WARPS = SIM_MAX_BLOCK_THREADS / SIM_WARP_LANES, MAX_COPIES = 64, MAX_COPY_BYTES = 16 };

typedef struct {
    void *to;
    uint8_t bytes[MAX_COPY_BYTES];
    size_t size_bytes;
} Copy;

typedef struct {
    Fiber *fiber;
    SimIndex index;
    int copy_count;
} Thread;

/* The masks have one bit per lane. */
typedef struct {
    uint32_t alive, runnable, waiting;
    SimWarpAction *action;
    void *operands[SIM_WARP_LANES];
} Warp;

SimSettings sim_settings;
SimCounts sim_counts;
SimIndex threadIdx, blockIdx, blockDim, gridDim;

static Thread threads[SIM_MAX_BLOCK_THREADS];
static Copy copies[SIM_MAX_BLOCK_THREADS][MAX_COPIES];
static Warp warps[MAX_WARPS];

static struct {
    void (*body)(const void *arguments);
    const void *arguments;
    int thread_count, warp_count, alive;
    int running; /* -1 on the host */
    char *shared;
    size_t shared_bytes;
    int at_barrier, barrier_line;
} block = {.running = -1};

void sim_fault(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("device fault: ", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    if (block.running >= 0)
        fprintf(stderr, ", in thread %d of block (%u, %u, %u)", block.running, blockIdx.x, blockIdx.y, blockIdx.z);
    fputc('\n', stderr);
    abort();
}

static int first_lane(uint32_t lanes)
{
    return sim_settings.reversed ? 31 - __builtin_clz(lanes) : __builtin_ctz(lanes);
}

/* -1 once all have left the kernel. */
static int next_thread(void)
{
    int warp = block.running / SIM_WARP_LANES;
    if (block.running >= 0 && warps[warp].runnable)
        return warp * SIM_WARP_LANES + first_lane(warps[warp].runnable);
    for (int i = 0; i < block.warp_count; i++) {
        warp = sim_settings.reversed ? block.warp_count - 1 - i : i;
        if (warps[warp].runnable)
            return warp * SIM_WARP_LANES + first_lane(warps[warp].runnable);
    }
    if (block.alive)
        sim_fault("deadlock: threads wait at a barrier or a warp operation that others never reach");
    return -1;
}

static Fiber *fiber_of(int thread)
{
    return thread < 0 ? fiber_main() : threads[thread].fiber;
}

static void switch_to(int next)
{
    const int previous = block.running;
    if (next == previous)
        return;
    block.running = next;
    if (next >= 0)
        threadIdx = threads[next].index;
    fiber_switch(fiber_of(previous), fiber_of(next));
}

int sim_lane(void)
{
    return block.running % SIM_WARP_LANES;
}

static Warp *stop_running(void)
{
    Warp *warp = &warps[block.running / SIM_WARP_LANES];
    warp->runnable &= ~(1u << sim_lane());
    return warp;
}

/* After a barrier the first warp goes first again, whichever came last. */
static int open_barrier_if_full(void)
{
    if (!block.alive || block.at_barrier < block.alive)
        return next_thread();
    block.at_barrier = 0;
    int first = -1;
    for (int i = 0; i < block.warp_count; i++) {
        warps[i].runnable = warps[i].alive;
        if (warps[i].alive && (first < 0 || sim_settings.reversed))
            first = i * SIM_WARP_LANES + first_lane(warps[i].alive);
    }
    return first;
}

void sim_barrier(int line)
{
    if (block.at_barrier++ && line != block.barrier_line)
        sim_fault("threads of one block wait at different barriers, on lines %d and %d", block.barrier_line, line);
    block.barrier_line = line;
    stop_running();
    switch_to(open_barrier_if_full());
}

void sim_warp_collective(SimWarpAction *act, void *operands)
{
    Warp *warp = stop_running();
    if (warp->waiting && warp->action != act)
        sim_fault("lanes of one warp wait in different warp operations");
    warp->action = act;
    warp->operands[sim_lane()] = operands;
    warp->waiting |= 1u << sim_lane();
    if (warp->waiting == UINT32_MAX) {
        act(warp->operands);
        warp->runnable = warp->waiting;
        warp->waiting = 0;
    }
    switch_to(next_thread());
}

static void run_threads_forever(void)
{
    for (;;) {
        threads[block.running].copy_count = 0;
        block.body(block.arguments);
        Warp *warp = stop_running();
        warp->alive &= ~(1u << sim_lane());
        block.alive--;
        switch_to(open_barrier_if_full());
    }
}

static SimIndex index_within(SimIndex size, int64_t number)
{
    return (SimIndex){(unsigned)(number % size.x), (unsigned)(number / size.x % size.y),
                      (unsigned)(number / size.x / size.y)};
}

static void run_block(void)
{
    memset(block.shared, SIM_NAN_BYTE, block.shared_bytes);
    for (int i = 0; i < block.warp_count; i++) {
        const int64_t lanes = min_i64(block.thread_count - i * SIM_WARP_LANES, SIM_WARP_LANES);
        warps[i].alive = warps[i].runnable = lanes == SIM_WARP_LANES ? UINT32_MAX : (1u << (lanes & 31)) - 1;
    }
    block.alive = block.thread_count;
    switch_to(next_thread());
}

void sim_run_grid(const SimLaunch *launch, const void *arguments)
{
    gridDim = launch->grid_size;
    blockDim = launch->block_size;
    block.body = launch->body;
    block.arguments = arguments;
    block.thread_count = (int)(blockDim.x * blockDim.y * blockDim.z);
    block.warp_count = (int)divide_up(block.thread_count, SIM_WARP_LANES);
    block.shared_bytes = launch->shared_bytes;
    if (posix_memalign((void **)&block.shared, 128, block.shared_bytes) != 0)
        sim_fault("out of host memory");
    for (int i = 0; i < block.thread_count; i++) {
        threads[i].index = index_within(blockDim, i);
        if (!threads[i].fiber)
            threads[i].fiber = fiber_create(run_threads_forever);
    }
    const int64_t blocks = (int64_t)gridDim.x * gridDim.y * gridDim.z;
    for (int64_t i = 0; i < blocks; i++) {
        blockIdx = index_within(gridDim, sim_settings.reversed ? blocks - 1 - i : i);
        run_block();
    }
    free(block.shared);
    sim_counts.launches++;
}

void *sim_shared_memory(void)
{
    return block.shared;
}

void sim_require_shared(const void *address, size_t size_bytes)
{
    const uintptr_t offset = (uintptr_t)address - (uintptr_t)block.shared;
    if (offset > block.shared_bytes || offset + size_bytes > block.shared_bytes || offset % size_bytes)
        sim_fault("%zu bytes at offset %td are misaligned, or outside the %zu of shared memory", size_bytes,
                  (ptrdiff_t)offset, block.shared_bytes);
}

void sim_copy_async(void *to, const void *from, size_t size_bytes)
{
    Thread *thread = &threads[block.running];
    if ((uintptr_t)from % size_bytes)
        sim_fault("the source of a copy to shared memory is misaligned");
    sim_require_shared(to, size_bytes);
    if (sim_settings.architecture < 80) {
        memcpy(to, from, size_bytes);
        return;
    }
    if (thread->copy_count == MAX_COPIES)
        sim_fault("more copies are in flight than the harness has room for");
    Copy *copy = &copies[block.running][thread->copy_count++];
    *copy = (Copy){.to = to, .size_bytes = size_bytes};
    memcpy(copy->bytes, from, size_bytes);
    memset(to, SIM_NAN_BYTE, size_bytes);
}

void sim_wait_copies(void)
{
    const Copy *list = copies[block.running];
    for (int i = 0; i < threads[block.running].copy_count; i++)
        memcpy(list[i].to, list[i].bytes, list[i].size_bytes);
    threads[block.running].copy_count = 0;
}
