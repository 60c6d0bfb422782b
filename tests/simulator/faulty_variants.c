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
    launch_fill_normal(queue, (Numbers){queue->scratch, 1 << 18, NUMBER_FP32}, 1, 0);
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

/* Only where there is a residual, and only in the gain's gradient. */
static void launch_wrong_backward(Queue *queue, const NormOp *op, const NormGradients *gradients)
{
    launch_norm_backward(queue, op, gradients);
    if (op->residual)
        launch_column_sums(queue, op->x, 1, op->width, gradients->d_gamma);
}

const Variant gpu_variants[] = {
    {"wrong", FAMILY_NORM, .norm = {warp_norm_serves, __real_launch_norm, launch_wrong_backward}},
    {"unsteady", FAMILY_NORM, .norm = {warp_norm_serves, launch_unsteadily, launch_norm_backward}},
    {"trapping", FAMILY_NORM, .norm = {warp_norm_serves, launch_trap, launch_norm_backward}},
    {"hanging", FAMILY_NORM, .norm = {warp_norm_serves, launch_hang, launch_norm_backward}},
    {"slower", FAMILY_NORM, .norm = {warp_norm_serves, launch_slowly, launch_norm_backward}},
    {"faster", FAMILY_NORM, .norm = {warp_norm_serves, launch_warp_norm, launch_warp_norm_backward}},
    {0},
};
