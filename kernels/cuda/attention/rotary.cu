/* rotary.cu: rotates the queries and keys in place, once, for the tensor-core attention kernels.
 *
 * Threads  A thread takes eight features of a head's first half and their partners in its second, for q and for k, so
 *          one load of the angles serves both.
 * Bytes    Reads and writes q and k once. Bandwidth sets the time. */
#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/vector.cuh"

constexpr int ROTARY_THREADS = 256;

template <typename T>
static __global__ void __launch_bounds__(ROTARY_THREADS) rotary_kernel(AttentionOp op)
{
    const unsigned half = op.head_size / 2, width = op.heads * op.head_size;
    const unsigned thread = blockIdx.x * ROTARY_THREADS + threadIdx.x, token = thread / (width / 16);
    if (token >= (unsigned)(op.rows * op.seq_len))
        return;
    const unsigned pair = thread % (width / 16) * 8, feature = pair % half;
    T *first = (T *)op.qkv + (int64_t)token * 3 * width + (2 * pair - feature);
    const float *angles = op.rotary + (token % op.seq_len * op.head_size + feature);
    const Packed<T> fetched[2][2] = {{load_packed(first), load_packed(first + half)},
                                     {load_packed(first + width), load_packed(first + width + half)}};
    const Floats<8> cosines = load(angles), sines = load(angles + half);
#pragma unroll
    for (int part = 0; part < 2; part++) {
        Floats<8> x = unpack(fetched[part][0]), y = unpack(fetched[part][1]);
#pragma unroll
        for (int i = 0; i < 8; i++)
            rotate_pair(x.at[i], y.at[i], cosines.at[i], sines.at[i]);
        store(first + part * width, x);
        store(first + part * width + half, y);
    }
}

void launch_rotary(Queue *queue, const AttentionOp *op)
{
    const int64_t threads = op->rotary ? (int64_t)op->rows * op->seq_len * op->heads * op->head_size / 16 : 0;
    launch(queue, queue->precision == PRECISION_BF16 ? rotary_kernel<Bf16> : rotary_kernel<Fp16>,
           blocks_for(threads, ROTARY_THREADS), ROTARY_THREADS, 0, *op);
}
