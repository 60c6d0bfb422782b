/* variants.h: the table of kernel variants. A variant is another way to run an operation, forward and backward, for
 * some cards and shapes. Its results match the baseline's up to rounding. */
#ifndef PRETRAIN_KERNELS_CUDA_VARIANTS_H
#define PRETRAIN_KERNELS_CUDA_VARIANTS_H

#include "kernels/cuda/gpu.h"
#include "kernels/cuda/kernels.h"

/* `supports` may depend on the card, the sizes and which optional tensors are given, but never on an address or on `y`.
 * Forward and backward must choose the same variant, because each variant has its own format for saved tensors. */
typedef struct {
    const char *name;
    Family family;
    bool needs_timing; /* it is faster on some data only, so KERNELS_SPECIALIZED leaves it out */
    union {
        struct {
            bool (*supports)(const Queue *queue, const NormOp *op);
            void (*forward)(Queue *queue, const NormOp *op);
            void (*backward)(Queue *queue, const NormOp *op, const NormGradients *gradients);
        } norm;
        struct {
            bool (*supports)(const Queue *queue, const AttentionOp *op);
            void (*forward)(Queue *queue, const AttentionOp *op);
            void (*backward)(Queue *queue, const AttentionOp *op, const AttentionGradients *gradients);
        } attention;
        struct {
            bool (*supports)(const Queue *queue, const LinearActivationOp *op);
            void (*forward)(Queue *queue, const LinearActivationOp *op);
            void (*backward)(Queue *queue, const LinearActivationOp *op, const LinearActivationGradients *gradients);
        } linear_activation;
    };
} Variant;

/* Within a family, those expected to be fastest come first. Ends with a NULL name. */
extern const Variant gpu_variants[];

/* `op` points to the family's Op struct. */
static inline bool variant_supports(const Variant *variant, const Queue *queue, Family family, const void *op)
{
    if (variant->family != family)
        return false;
    if (family == FAMILY_NORM)
        return variant->norm.supports(queue, op);
    return family == FAMILY_ATTENTION ? variant->attention.supports(queue, op)
                                      : variant->linear_activation.supports(queue, op);
}

#endif
