/* embed.c: the operations that pick rows by index: embeddings and gather. */
#include "kernels/cpu/simd/kernels.h"

enum { TOKENS_PER_TASK = 64 };

static void embed_row(const void *context, int64_t token, float *sums, bool bf16)
{
    (void)sums;
    const EmbedOp op = *(const EmbedOp *)context;
    for (int i = 0; i < op.width; i += LANES) {
        const int count = lanes_at(i, op.width);
        Vector sum = {0};
        for (int kind = 0; kind < LOOKUP_COUNT; kind++)
            if (op.tables[kind])
                sum += tensor_load(op.tables[kind], (int64_t)op.lookups[kind].keys[token] * op.width + i, count, bf16);
        tensor_store(op.y, token * op.width + i, sum, count, bf16);
    }
}

void SIMD(cpu_embed)(Backend *backend, const EmbedOp *op)
{
    rows_run(cpu_of(backend), &(RowJob){.rows = op->tokens, .width = op->width, .function = embed_row, .context = op});
}

typedef struct {
    const EmbedOp *op;
    const EmbedGradients *gradients;
    bool bf16;
} Backward;

/* A task sums each run of equal keys that starts in its range of the sorted order, so only one task writes a table
 * row. */
static void add_runs(const void *context, int64_t task, void *scratch)
{
    const Backward *job = context;
    const Lookup lookup = job->op->lookups[task % LOOKUP_COUNT];
    float *table = job->gradients->d_tables[task % LOOKUP_COUNT], *sum = scratch;
    if (!table)
        return;
    const int width = job->op->width;
    const int64_t tokens = job->op->tokens, first = task / LOOKUP_COUNT * TOKENS_PER_TASK;
    for (int64_t start = first; start < min_i64(first + TOKENS_PER_TASK, tokens); start++) {
        const int64_t key = lookup.keys[lookup.order[start]];
        if (start > 0 && lookup.keys[lookup.order[start - 1]] == key)
            continue;
        memset(sum, 0, (size_t)width * sizeof *sum);
        for (int64_t at = start; at < tokens && lookup.keys[lookup.order[at]] == key; at++) {
            const void *d_y = tensor_at(job->gradients->d_y, (int64_t)lookup.order[at] * width, job->bf16);
            for (int i = 0; i < width; i += LANES)
                floats_add(sum + i, tensor_load(d_y, i, lanes_at(i, width), job->bf16), lanes_at(i, width));
        }
        for (int i = 0; i < width; i += LANES)
            floats_add(table + key * width + i, floats_load(sum + i, lanes_at(i, width)), lanes_at(i, width));
    }
}

void SIMD(cpu_embed_backward)(Backend *backend, const EmbedOp *op, const EmbedGradients *gradients)
{
    Cpu *cpu = cpu_of(backend);
    cpu_run(cpu, LOOKUP_COUNT * divide_up(op->tokens, TOKENS_PER_TASK), add_runs, &(Backward){op, gradients, cpu->bf16},
            op->width * (int64_t)sizeof(float));
}

static void gather_row(const void *context, int64_t row, float *sums, bool bf16)
{
    (void)sums;
    const GatherOp *op = context;
    void *to = tensor_at(op->y, row * gather_stride(op), bf16);
    const size_t size_bytes = (size_t)op->width * (bf16 ? 2 : 4);
    if (op->indices[row] == BATCH_SPARE)
        memset(to, 0, size_bytes);
    else
        memcpy(to, tensor_at(op->x, (int64_t)op->indices[row] * gather_stride(op), bf16), size_bytes);
}

static void add_gathered_row(const void *context, int64_t row, float *sums, bool bf16)
{
    (void)sums;
    const GatherOp *op = context;
    if (op->indices[row] == BATCH_SPARE)
        return;
    const int64_t to = row * gather_stride(op), from = (int64_t)op->indices[row] * gather_stride(op);
    for (int i = 0; i < op->width; i += LANES) {
        const int count = lanes_at(i, op->width);
        const Vector sum = tensor_load(op->y, to + i, count, bf16) + tensor_load(op->x, from + i, count, bf16);
        tensor_store(op->y, to + i, sum, count, bf16);
    }
}

void SIMD(cpu_gather)(Backend *backend, const GatherOp *op)
{
    rows_run(cpu_of(backend), &(RowJob){.rows = op->rows,
                                        .width = op->width,
                                        .function = op->add_to_y ? add_gathered_row : gather_row,
                                        .context = op});
}
