/* unfused.c: each part goes through the back end's table, so a profile sees it under its own name. */
#include "kernels/unfused.h"

void unfused_linear_activation(Backend *backend, const LinearActivationOp *op)
{
    backend->ops.linear(backend, &op->linear);
    backend->ops.activation(backend, &op->activation);
}

void unfused_linear_activation_backward(Backend *backend, const LinearActivationOp *op,
                                        const LinearActivationGradients *gradients)
{
    const LinearGradients input = {
        .d_y = gradients->d_z, .d_y_fp8 = gradients->d_z_fp8, .d_x = gradients->activation.d_y};
    backend->ops.linear_backward(backend, &gradients->next, &input);
    backend->ops.activation_backward(backend, &op->activation, &gradients->activation);
}
