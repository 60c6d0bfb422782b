/* runtime.c: memory and threads for the CPU back end. Nothing is queued: each operation is done when it returns. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "kernels/cpu/backend.h"
#include "util/clock.h"
#include "util/memory.h"

/* An allocation's size is kept in a header before it. */
enum { HEADER_BYTES = 256, PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20, KIB = 1024 };

static int64_t available_bytes(Backend *backend)
{
    const Cpu *cpu = cpu_of(backend);
    /* The system does not count pages that we hold but have yet to touch. */
    const int64_t untouched = cpu->held_bytes - memory_resident_bytes();
    const int64_t available = memory_available_bytes() - max_i64(untouched, 0);
    return max_i64(cpu->share_bytes ? min_i64(available, cpu->share_bytes - cpu->held_bytes) : available, 0);
}

void cpu_share_memory(Backend *backend, int ranks)
{
    cpu_of(backend)->share_bytes = cpu_of(backend)->held_bytes + available_bytes(backend) / ranks;
}

static int64_t peak_bytes(Backend *backend)
{
    return max_i64(cpu_of(backend)->peak_bytes, memory_peak_bytes());
}

static void *allocate(Backend *backend, int64_t size_bytes, Error *error)
{
    /* Linux overcommits and kills the process later, so a large request is checked first. */
    const bool huge = size_bytes >= HUGE_PAGE_BYTES;
    void *block = NULL;
    if ((huge && size_bytes > available_bytes(backend)) ||
        posix_memalign(&block, huge ? HUGE_PAGE_BYTES : HEADER_BYTES, (size_t)(HEADER_BYTES + size_bytes)) != 0) {
        error_write(error, ERROR_SYSTEM,
                    "out of memory: %.1f MiB wanted and %.1f MiB available; stop other programs, or raise the job's "
                    "memory limit",
                    (double)size_bytes / (KIB * KIB), (double)available_bytes(backend) / (KIB * KIB));
        return NULL;
    }
    /* Without huge pages, walking down a matrix's column touches a new page on every row. */
    if (huge)
        madvise(block, (size_t)size_bytes, MADV_HUGEPAGE);
    Cpu *cpu = cpu_of(backend);
    cpu->held_bytes += size_bytes;
    cpu->peak_bytes = max_i64(cpu->peak_bytes, cpu->held_bytes);
    *(int64_t *)block = size_bytes;
    return (char *)block + HEADER_BYTES;
}

static void release(Backend *backend, void *memory)
{
    if (!memory)
        return;
    void *block = (char *)memory - HEADER_BYTES;
    cpu_of(backend)->held_bytes -= *(int64_t *)block;
    free(block);
}

static bool reserve(Cpu *cpu, CpuBuffer *buffer, int64_t size_bytes)
{
    if (!cpu->failure.kind && (!buffer->memory || size_bytes > buffer->size_bytes)) {
        release(&cpu->base, buffer->memory);
        *buffer = (CpuBuffer){allocate(&cpu->base, size_bytes, &cpu->failure), size_bytes};
    }
    return !cpu->failure.kind;
}

void *cpu_workspace(Cpu *cpu, int64_t size_bytes)
{
    return reserve(cpu, &cpu->workspace, size_bytes) ? cpu->workspace.memory : NULL;
}

#if defined(__x86_64__)
enum { FLUSH_DENORMALS = 0x8040 }; /* MXCSR's flush-to-zero and denormals-are-zero bits */
#define read_float_mode() __builtin_ia32_stmxcsr()
#define write_float_mode(mode) __builtin_ia32_ldmxcsr((unsigned)(mode))
#elif defined(__aarch64__)
enum { FLUSH_DENORMALS = 1 << 24 }; /* FPCR.FZ */
static uint64_t read_float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
#define write_float_mode(mode) __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory")
#else
enum { FLUSH_DENORMALS = 0 };
#define read_float_mode() 0
#define write_float_mode(mode) (void)(mode)
#endif

typedef struct {
    CpuTask *run;
    const void *job;
    char *scratch;
    int64_t scratch_bytes;
} Launch;

static void run_task(void *context, int64_t task, int thread)
{
    const Launch *launch = context;
    const uint64_t mode = read_float_mode();
    write_float_mode(mode | FLUSH_DENORMALS);
    launch->run(launch->job, task, launch->scratch + thread * launch->scratch_bytes);
    write_float_mode(mode);
}

bool cpu_run(Cpu *cpu, int64_t count, CpuTask *run, const void *job, int64_t scratch_bytes)
{
    /* Whole pages, so that one core's prefetcher does not pull in another's lines. */
    Launch launch = {run, job, NULL, round_up(scratch_bytes, PAGE_BYTES)};
    if (!reserve(cpu, &cpu->scratch, launch.scratch_bytes * pool_threads(cpu->pool)))
        return false;
    launch.scratch = cpu->scratch.memory;
    pool_run(cpu->pool, count, run_task, &launch);
    return true;
}

static bool check(Backend *backend, Error *error)
{
    const Cpu *cpu = cpu_of(backend);
    if (cpu->failure.kind)
        *error = cpu->failure;
    return !cpu->failure.kind;
}

static void zero_page(void *context, int64_t page, int thread)
{
    (void)thread;
    const CpuBuffer *buffer = context;
    const int64_t offset = page * HUGE_PAGE_BYTES;
    memset(buffer->memory + offset, 0, (size_t)min_i64(HUGE_PAGE_BYTES, buffer->size_bytes - offset));
}

static void zero(Backend *backend, void *memory, int64_t size_bytes)
{
    pool_run(cpu_of(backend)->pool, divide_up(size_bytes, HUGE_PAGE_BYTES), zero_page,
             &(CpuBuffer){memory, size_bytes});
}

static void upload(Backend *backend, void *to, const void *from, int64_t size_bytes)
{
    (void)backend;
    memcpy(to, from, (size_t)size_bytes);
}

static bool download(Backend *backend, void *to, const void *from, int64_t size_bytes, Error *error)
{
    memcpy(to, from, (size_t)size_bytes);
    return check(backend, error);
}

static void fetch_begin(Backend *backend, const void *from, int64_t size_bytes)
{
    Cpu *cpu = cpu_of(backend);
    assert(size_bytes <= OPS_MAX_FETCH_BYTES && cpu->fetches_begun - cpu->fetches_ended < OPS_MAX_FETCHES);
    memcpy(cpu->fetches[cpu->fetches_begun++ % OPS_MAX_FETCHES], from, (size_t)size_bytes);
}

static bool fetch_end(Backend *backend, void *to, int64_t size_bytes, Error *error)
{
    Cpu *cpu = cpu_of(backend);
    assert(size_bytes <= OPS_MAX_FETCH_BYTES && cpu->fetches_ended < cpu->fetches_begun);
    return download(backend, to, cpu->fetches[cpu->fetches_ended++ % OPS_MAX_FETCHES], size_bytes, error);
}

static bool is_idle(Backend *backend)
{
    (void)backend;
    return true;
}

static void *snapshot_memory(Backend *backend, int64_t size_bytes)
{
    Error ignored;
    if (size_bytes > available_bytes(backend) / 2)
        return NULL;
    return cpu_of(backend)->snapshot_memory = allocate(backend, size_bytes, &ignored);
}

static void snapshot_fence(Backend *backend)
{
    (void)backend;
}

static void replay(Backend *backend, Graph **graph, void (*record)(void *context), void *context)
{
    (void)backend, (void)graph;
    record(context);
}

/* A sampling profiler needs no marks. */
static void set_profiling(Backend *backend, bool on)
{
    (void)backend, (void)on;
}

static void name_range(Backend *backend, const char *name)
{
    (void)backend, (void)name;
}

static void timer_start(Backend *backend)
{
    cpu_of(backend)->timer_start_seconds = clock_seconds();
}

static void timer_stop(Backend *backend, double *seconds)
{
    *seconds += clock_seconds() - cpu_of(backend)->timer_start_seconds;
}

static void close_backend(Backend *backend)
{
    Cpu *cpu = cpu_of(backend);
    release(backend, cpu->scratch.memory);
    release(backend, cpu->workspace.memory);
    release(backend, cpu->snapshot_memory);
    pool_destroy(cpu->pool);
    free(cpu);
}

const Runtime cpu_runtime = {
    .allocate = allocate,
    .release = release,
    .available_bytes = available_bytes,
    .peak_bytes = peak_bytes,
    .zero = zero,
    .upload = upload,
    .download = download,
    .fetch_begin = fetch_begin,
    .fetch_end = fetch_end,
    .wait = check,
    .is_idle = is_idle,
    .snapshot_memory = snapshot_memory,
    .snapshot_begin = upload,
    .snapshot_fence = snapshot_fence,
    .snapshot_end = check,
    .replay = replay,
    .set_profiling = set_profiling,
    .name_range = name_range,
    .timer_start = timer_start,
    .timer_stop = timer_stop,
    .close = close_backend,
};
