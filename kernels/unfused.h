/* unfused.h: fused operations of ops.h run as two separate ones, for a back end that has no fused kernel. */
#ifndef PRETRAIN_KERNELS_UNFUSED_H
#define PRETRAIN_KERNELS_UNFUSED_H

#include "kernels/ops.h"

void unfused_linear_activation(Backend *backend, const LinearActivationOp *op);
void unfused_linear_activation_backward(Backend *backend, const LinearActivationOp *op,
                                        const LinearActivationGradients *gradients);

#endif
