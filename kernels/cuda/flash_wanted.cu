#include "kernels/cuda/kernels.h"
bool wanted_attention_serves(const Queue *, const AttentionOp *)
{
    return false;
}
void launch_wanted_attention(Queue *, const AttentionOp *) {}
void launch_wanted_attention_backward(Queue *, const AttentionOp *, const AttentionGradients *) {}
