/* loss.c: softmax cross-entropy in place. A row is copied to fp32 scratch, which fits in L2 for any usual vocabulary,
 * so memory is read once and written once and each exponential is taken once. */
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/kernels.h"

/* Exponentials are summed in fp32 over this many classes, and in float64 beyond. */
enum { RUN_CLASSES = 1024, TASK_ELEMENTS = 1 << 16 };

typedef struct {
    const CrossEntropyOp *op;
    bool bf16;
    int64_t task_rows;
    Tally *tallies; /* one per task */
} Job;

/* Copies a row, with minus infinity past the last class, and returns its largest logit. */
static float load_row(const void *logits, int classes, bool bf16, float *values)
{
    Vector largest = vector_splat(-INFINITY);
    for (int i = 0; i < classes; i += LANES) {
        Vector value = tensor_load(logits, i, classes - i, bf16);
        if (classes - i < LANES)
            value = vector_select(LANE_NUMBERS < classes - i, value, vector_splat(-INFINITY));
        vector_store(values + i, value);
        largest = vector_max(value, largest);
    }
    float result = largest[0];
    for (int i = 1; i < LANES; i++)
        result = largest[i] > result ? largest[i] : result;
    return result;
}

static bool is_first_largest(const float *values, int label, float largest)
{
    if (values[label] != largest)
        return false;
    int first = 0;
    while (values[first] != largest)
        first++;
    return first == label;
}

/* Replaces each value with exp(value - largest) and returns their sum. */
static double exponentiate(float *values, int classes, float largest)
{
    double total = 0;
    for (int run = 0; run < classes; run += RUN_CLASSES) {
        Vector sum = {0};
        for (int i = run; i < min_i64(run + RUN_CLASSES, classes); i += LANES) {
            const Vector power = vector_exp2((vector_load(values + i) - largest) * LOG2_E);
            vector_store(values + i, power);
            sum += power;
        }
        total += vector_sum(sum);
    }
    return total;
}

static void score_row(const CrossEntropyOp *op, void *logits, int label, bool bf16, float *values, Tally *tally)
{
    const int classes = op->classes, width = op->width;
    const float largest = load_row(logits, classes, bf16, values), logit = values[label];
    tally->correct += is_first_largest(values, label, largest);
    const double total = exponentiate(values, classes, largest);
    tally->loss += log(total) + ((double)largest - logit);
    tally->count++;
    if (!op->weight)
        return;
    const float factor = (float)((double)*op->weight * *op->loss_scale / total);
    values[label] = (float)(values[label] - total);
    for (int i = 0; i < width; i += LANES)
        tensor_store(logits, i, i < classes ? vector_load(values + i) * factor : (Vector){0}, lanes_at(i, width), bf16);
}

static void score_rows(const void *context, int64_t task, void *scratch)
{
    const Job *job = context;
    const CrossEntropyOp *op = job->op;
    Tally tally = {0};
    for (int64_t row = task * job->task_rows; row < min_i64((task + 1) * job->task_rows, op->rows); row++) {
        void *logits = tensor_at(op->logits, row * op->width, job->bf16);
        if (op->labels[row] != BATCH_SPARE)
            score_row(op, logits, op->labels[row], job->bf16, scratch, &tally);
        else if (op->weight)
            memset(logits, 0, (size_t)op->width * (job->bf16 ? 2 : 4));
    }
    job->tallies[task] = tally;
}

void SIMD(cpu_cross_entropy)(Backend *backend, const CrossEntropyOp *op)
{
    Cpu *cpu = cpu_of(backend);
    const int64_t task_rows = divide_up(TASK_ELEMENTS, op->width), tasks = divide_up(op->rows, task_rows);
    const Job job = {op, cpu->bf16, task_rows, cpu_workspace(cpu, tasks * (int64_t)sizeof(Tally))};
    if (!cpu_run(cpu, tasks, score_rows, &job, round_up(op->width, LANES) * (int64_t)sizeof(float)))
        return;
    for (int64_t task = 0; task < tasks; task++) {
        op->tally->loss += job.tallies[task].loss;
        op->tally->correct += job.tallies[task].correct;
        op->tally->count += job.tallies[task].count;
    }
}
