#include "kernels/cuda/kernels.h"
bool hopper_attention_backward_serves(const Queue *, const AttentionOp *)
{
    return false;
}
void launch_hopper_attention_backward(Queue *, const AttentionOp *, const AttentionGradients *) {}
