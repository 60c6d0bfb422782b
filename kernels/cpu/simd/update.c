/* update.c: the optimizer step. One pass computes the gradient norm and a second does all of AdamW. LAMB needs each
 * tensor's norms before it can update the weights, so it stores its direction in the gradient buffer and applies it in
 * a third pass. */
#include "kernels/cpu/simd/kernels.h"

/* Neighbouring chunks go to one thread, whose prefetcher then sees long streams. */
enum { CHUNKS_PER_TASK = 8, CONVERT_ELEMENTS = 1 << 16 };

typedef struct {
    float gradient_squares, weight_squares, direction_squares;
    float trust_ratio;
} ChunkSums;

typedef struct Job Job;
struct Job {
    const UpdateOp *op;
    bool bf16;
    ChunkSums *sums;
    void (*pass)(const Job *job, UpdateChunk chunk, ChunkSums *sums);
};

static void sum_gradient_squares(const Job *job, UpdateChunk chunk, ChunkSums *sums)
{
    const float *gradients = job->op->gradients + chunk.offset;
    Vector squares[4] = {0}; /* several, to hide the latency of each sum */
    for (int run = 0; run < chunk.count; run += 4 * LANES) {
        UNROLLED
        for (int i = 0; i < 4; i++) {
            const Vector gradient = floats_load(gradients + run + i * LANES, chunk.count - run - i * LANES);
            squares[i] = vector_fma(gradient, gradient, squares[i]);
        }
    }
    sums->gradient_squares = vector_sum((squares[0] + squares[1]) + (squares[2] + squares[3]));
}

static void clear_gradients(const Job *job, UpdateChunk chunk, ChunkSums *sums)
{
    (void)sums;
    memset(job->op->gradients + chunk.offset, 0, (size_t)chunk.count * sizeof(float));
}

INLINE void store_weights(const UpdateOp *op, int64_t at, Vector master, int count, bool bf16)
{
    floats_store(op->master + at, master, count);
    floats_store(op->gradients + at, (Vector){0}, count);
    if (op->weights)
        tensor_store(op->weights, at, master, count, bf16);
}

static void update_moments(const Job *job, UpdateChunk chunk, ChunkSums *sums)
{
    const UpdateOp op = *job->op;
    const UpdateDecision decision = *op.decision;
    const float beta1 = (float)op.settings.beta1, one_minus_beta1 = (float)(1 - op.settings.beta1);
    const float beta2 = (float)op.settings.beta2, one_minus_beta2 = (float)(1 - op.settings.beta2);
    const float decay = chunk.decays ? op.settings.weight_decay : 0, rate = *op.learning_rate;
    Vector weight_squares = {0}, direction_squares = {0};
    for (int i = 0; i < chunk.count; i += LANES) {
        const int count = lanes_at(i, chunk.count);
        const int64_t at = chunk.offset + i;
        const Vector gradient = floats_load(op.gradients + at, count) * decision.gradient_factor;
        const Vector master = floats_load(op.master + at, count);
        const Vector first = beta1 * floats_load(op.first_moments + at, count) + one_minus_beta1 * gradient;
        const Vector second =
            beta2 * floats_load(op.second_moments + at, count) + one_minus_beta2 * gradient * gradient;
        const Vector denominator = vector_sqrt(second * decision.second_correction) + op.settings.epsilon;
        const Vector direction = first * decision.first_correction / denominator + decay * master;
        floats_store(op.first_moments + at, first, count);
        floats_store(op.second_moments + at, second, count);
        if (op.settings.kind == OPTIMIZER_LAMB) {
            floats_store(op.gradients + at, direction, count);
            weight_squares += master * master;
            direction_squares += vector_keep(LANE_NUMBERS < count, direction * direction);
        } else {
            store_weights(&op, at, master - rate * direction, count, job->bf16);
        }
    }
    sums->weight_squares = vector_sum(weight_squares);
    sums->direction_squares = vector_sum(direction_squares);
}

static void apply_lamb_step(const Job *job, UpdateChunk chunk, ChunkSums *sums)
{
    const UpdateOp op = *job->op;
    const float rate = *op.learning_rate * sums->trust_ratio;
    for (int i = 0; i < chunk.count; i += LANES) {
        const int count = lanes_at(i, chunk.count);
        const int64_t at = chunk.offset + i;
        const Vector master = floats_load(op.master + at, count) - rate * floats_load(op.gradients + at, count);
        store_weights(&op, at, master, count, job->bf16);
    }
}

static void run_chunks(const void *context, int64_t task, void *scratch)
{
    (void)scratch;
    const Job *job = context;
    for (int64_t i = task * CHUNKS_PER_TASK; i < min_i64((task + 1) * CHUNKS_PER_TASK, job->op->chunk_count); i++)
        job->pass(job, job->op->chunks[i], &job->sums[i]);
}

static bool run_pass(Cpu *cpu, Job *job, void (*pass)(const Job *job, UpdateChunk chunk, ChunkSums *sums))
{
    job->pass = pass;
    return cpu_run(cpu, divide_up(job->op->chunk_count, CHUNKS_PER_TASK), run_chunks, job, 0);
}

static void find_trust_ratios(const UpdateOp *op, ChunkSums *sums)
{
    for (int first = 0; first < op->chunk_count; first = op->chunks[first].end_chunk) {
        double weight_squares = 0, direction_squares = 0;
        for (int i = first; i < op->chunks[first].end_chunk; i++) {
            weight_squares += sums[i].weight_squares;
            direction_squares += sums[i].direction_squares;
        }
        const float decay = op->chunks[first].decays ? op->settings.weight_decay : 0;
        for (int i = first; i < op->chunks[first].end_chunk; i++)
            sums[i].trust_ratio = update_trust_ratio(decay, weight_squares, direction_squares);
    }
}

void SIMD(cpu_update)(Backend *backend, const UpdateOp *op)
{
    Cpu *cpu = cpu_of(backend);
    Job job = {op, cpu->bf16, cpu_workspace(cpu, op->chunk_count * (int64_t)sizeof(ChunkSums)), NULL};
    if (!run_pass(cpu, &job, sum_gradient_squares))
        return;
    double squares = 0;
    for (int i = 0; i < op->chunk_count; i++)
        squares += job.sums[i].gradient_squares;
    *op->decision = update_decide(&op->settings, squares, false, op->scaler);
    run_pass(cpu, &job, op->decision->skipped ? clear_gradients : update_moments);
    if (!op->decision->skipped && op->settings.kind == OPTIMIZER_LAMB) {
        find_trust_ratios(op, job.sums);
        run_pass(cpu, &job, apply_lamb_step);
    }
}

typedef struct {
    void *to;
    const float *from;
    int64_t count;
    bool bf16;
} Conversion;

static void convert_range(const void *context, int64_t task, void *scratch)
{
    (void)scratch;
    const Conversion job = *(const Conversion *)context;
    const int64_t start = task * CONVERT_ELEMENTS;
    const int length = (int)min_i64(CONVERT_ELEMENTS, job.count - start);
    for (int i = 0; i < length; i += LANES) {
        const int count = lanes_at(i, length);
        tensor_store(job.to, start + i, floats_load(job.from + start + i, count), count, job.bf16);
    }
}

void SIMD(cpu_convert)(Backend *backend, void *to, const float *from, int64_t count)
{
    Cpu *cpu = cpu_of(backend);
    cpu_run(cpu, divide_up(count, CONVERT_ELEMENTS), convert_range, &(Conversion){to, from, count, cpu->bf16}, 0);
}
