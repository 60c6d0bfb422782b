#include "kernels/cuda/kernels.h"
bool warp_norm_serves(const Queue *, const NormOp *)
{
    return false;
}
void launch_warp_norm(Queue *, const NormOp *) {}
void launch_warp_norm_backward(Queue *, const NormOp *, const NormGradients *) {}
