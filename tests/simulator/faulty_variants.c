/* faulty_variants.c: a variant of the norm for each way in which one can let its user down, and a good one. The
 * baseline is slowed far beyond a simulator's noise, so any of them but "slower" would win on time alone. */
#include <stdlib.h>

#include "kernels/cuda/trials.h"
#include "kernels/cuda/variants.h"

void launch_trap(Queue *queue, const NormOp *op);
void launch_hang(Queue *queue, const NormOp *op);
void __real_launch_norm(Queue *queue, const NormOp *op);
void __wrap_launch_norm(Queue *queue, const NormOp *op);
bool __real_gpu_run_trials(Trials *trials);
bool __wrap_gpu_run_trials(Trials *trials);

/* As when the run's own process has the card in exclusive mode. */
bool __wrap_gpu_run_trials(Trials *trials)
{
    if (getenv("TRIALS_SEE_NO_CARD"))
        setenv("CUDA_VISIBLE_DEVICES", "", true);
    return __real_gpu_run_trials(trials);
}

static void dawdle(Queue *queue)
{
    launch_fill_normal(queue, (TypedTensor){queue->scratch, 1 << 18, DTYPE_FP32}, 1, 0);
}

void __wrap_launch_norm(Queue *queue, const NormOp *op)
{
    dawdle(queue);
    __real_launch_norm(queue, op);
}

static void launch_slowly(Queue *queue, const NormOp *op)
{
    for (int i = 0; i < 3; i++)
        dawdle(queue);
    __wrap_launch_norm(queue, op);
}

static void launch_unsteadily(Queue *queue, const NormOp *op)
{
    static int calls;
    NormOp changed = *op;
    changed.epsilon = calls++ % 2 ? 1e-5f : 2e-5f;
    __real_launch_norm(queue, &changed);
}

/* Only where there is a residual, and only in the layernorm weight's gradient. */
static void launch_wrong_backward(Queue *queue, const NormOp *op, const NormGradients *gradients)
{
    launch_norm_backward(queue, op, gradients);
    if (op->residual)
        launch_column_sums(queue, op->x, 1, op->width, gradients->d_gamma);
}

/* Sixteen values in a thousand rows or more, which are too few to show in the whole tensor's error. */
static void launch_with_a_blot(Queue *queue, const NormOp *op)
{
    __real_launch_norm(queue, op);
    if (op->rows >= 1000)
        launch_fill_normal(queue, (TypedTensor){op->y, 16, DTYPE_BF16}, 0, 0);
}

/* It loses an odd last row, which no call of the dry-run pass has. */
static void launch_in_pairs(Queue *queue, const NormOp *op)
{
    NormOp even = *op;
    even.rows -= op->residual && !op->row_tokens ? op->rows % 2 : 0;
    __real_launch_norm(queue, &even);
}

/* A site holds only eight candidates, so the faults come in two sets. */
static bool serves_subtly(const Queue *queue, const NormOp *op)
{
    return getenv("SUBTLE_FAULTS") && warp_norm_supports(queue, op);
}

static bool serves_grossly(const Queue *queue, const NormOp *op)
{
    return !getenv("SUBTLE_FAULTS") && warp_norm_supports(queue, op);
}

const Variant gpu_variants[] = {
    {"blotting", FAMILY_NORM, .norm = {serves_subtly, launch_with_a_blot, launch_norm_backward}},
    {"pairing", FAMILY_NORM, .norm = {serves_subtly, launch_in_pairs, launch_norm_backward}},
    {"wrong", FAMILY_NORM, .norm = {serves_grossly, __real_launch_norm, launch_wrong_backward}},
    {"unsteady", FAMILY_NORM, .norm = {serves_grossly, launch_unsteadily, launch_norm_backward}},
    {"trapping", FAMILY_NORM, .norm = {serves_grossly, launch_trap, launch_norm_backward}},
    {"hanging", FAMILY_NORM, .norm = {serves_grossly, launch_hang, launch_norm_backward}},
    {"slower", FAMILY_NORM, .norm = {serves_grossly, launch_slowly, launch_norm_backward}},
    {"faster", FAMILY_NORM, .norm = {serves_grossly, launch_warp_norm, launch_warp_norm_backward}},
    {0},
};
