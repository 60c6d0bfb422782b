#include "kernels/cuda/kernels.h"
bool hopper_attention_serves(const Queue *, const AttentionOp *)
{
    return false;
}
void launch_hopper_attention(Queue *, const AttentionOp *) {}
