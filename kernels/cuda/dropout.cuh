/* dropout.cuh: the feature dropout of kernels/dropout.h, on the eight values that a thread holds of a row. */
#ifndef PRETRAIN_KERNELS_CUDA_DROPOUT_CUH
#define PRETRAIN_KERNELS_CUDA_DROPOUT_CUH

#include "kernels/cuda/vector.cuh"
#include "kernels/dropout.h"

/* `op` is a NormOp, a DropoutOp or a GateOp. */
template <typename Op>
__device__ __forceinline__ void drop_features(const Op &op, BatchHeader header, float keep_scale, int row, int column,
                                              Floats<8> &values)
{
    const int32_t listed = op.row_tokens ? op.row_tokens[row] : row;
    const uint32_t token = listed == BATCH_SPARE ? 0 : listed, seq_len = op.seq_len;
    const RandomBlock bits = dropout_feature_block(&op.dropout, header, token / seq_len, token % seq_len, column / 16);
    const uint32_t words[2] = {column % 16 ? bits.word[2] : bits.word[0], column % 16 ? bits.word[3] : bits.word[1]};
#pragma unroll
    for (int i = 0; i < 8; i++)
        values.at[i] = dropout_keeps(words[i / 4], i % 4, op.dropout.threshold) ? values.at[i] * keep_scale : 0;
}

#endif
