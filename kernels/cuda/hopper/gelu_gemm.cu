#include "kernels/cuda/kernels.h"
bool hopper_gelu_gemm_serves(const Queue *, const LinearActivationOp *)
{
    return false;
}
void launch_hopper_gelu_gemm(Queue *, const LinearActivationOp *) {}
void launch_hopper_gelu_gemm_backward(Queue *, const LinearActivationOp *, const LinearActivationGradients *) {}
