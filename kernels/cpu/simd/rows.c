/* rows.c: splits a row-wise operation among threads, and adds up its sums in a fixed order. */
#include "kernels/cpu/simd/kernels.h"

enum { MIN_GROUP_ROWS = 32, MAX_GROUPS = 256, TOTAL_COLUMNS = 512 };

typedef struct {
    const RowJob *job;
    bool bf16;
    int64_t groups, group_rows, group_floats;
    float *sums; /* [groups, group_floats] */
} Groups;

static void run_group(const void *context, int64_t group, void *scratch)
{
    (void)scratch;
    const Groups *groups = context;
    const RowJob *job = groups->job;
    float *sums = groups->sums + group * groups->group_floats;
    memset(sums, 0, (size_t)groups->group_floats * sizeof *sums);
    for (int64_t row = group * groups->group_rows; row < min_i64((group + 1) * groups->group_rows, job->rows); row++)
        job->function(job->context, row, sums, groups->bf16);
}

static void add_totals(const void *context, int64_t task, void *scratch)
{
    (void)scratch;
    const Groups *groups = context;
    const int width = groups->job->width, which = (int)(task % groups->job->sum_count);
    const int first = (int)(task / groups->job->sum_count) * TOTAL_COLUMNS;
    const int end = (int)min_i64(first + TOTAL_COLUMNS, width);
    float *total = groups->job->totals[which], *sums = groups->sums + (int64_t)which * width;
    if (!total)
        return;
    for (int64_t group = 1; group < groups->groups; group++)
        for (int i = first; i < end; i += LANES)
            floats_add(sums + i, floats_load(sums + group * groups->group_floats + i, lanes_at(i, end)),
                       lanes_at(i, end));
    for (int i = first; i < end; i += LANES)
        floats_add(total + i, floats_load(sums + i, lanes_at(i, end)), lanes_at(i, end));
}

void rows_run(Cpu *cpu, const RowJob *job)
{
    Groups groups = {.job = job, .bf16 = cpu->bf16};
    groups.group_rows = max_i64(MIN_GROUP_ROWS, divide_up(job->rows, MAX_GROUPS));
    groups.groups = divide_up(job->rows, groups.group_rows);
    groups.group_floats = round_up((int64_t)job->sum_count * job->width, CACHE_LINE_BYTES / sizeof(float));
    groups.sums = cpu_workspace(cpu, groups.groups * groups.group_floats * (int64_t)sizeof(float));
    if (cpu_run(cpu, groups.groups, run_group, &groups, 0) && job->rows > 0)
        cpu_run(cpu, job->sum_count * divide_up(job->width, TOTAL_COLUMNS), add_totals, &groups, 0);
}
