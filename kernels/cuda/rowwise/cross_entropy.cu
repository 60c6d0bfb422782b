/* cross_entropy.cu: softmax cross-entropy, whose gradient replaces the logits.
 *
 * Threads  One block per row. Wide rows get 1024 threads, so that few rows are in flight and the second pass over a row
 *          finds it in L2.
 * Bytes    A logit costs one read from memory and one write. Bandwidth sets the time.
 * Numbers  Each thread keeps a running maximum, so one pass gives the softmax's denominator. The rows' losses are added
 *          by one block, in double precision and a fixed order. */
#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/vector.cuh"

constexpr int ENTROPY_MAX_THREADS = 1024, ENTROPY_BATCH = 2, TALLY_THREADS = 512;

struct RowResult {
    float loss;
    int32_t correct;
};

/* Calls use(column, logits) for the thread's vectors of a row, with -infinity in the columns past the classes. */
template <typename T, typename Use>
static __device__ __forceinline__ void for_logits(const CrossEntropyOp &op, const T *row, Use use)
{
    const int stride = 8 * (int)blockDim.x;
    for (int first = 8 * (int)threadIdx.x; first < op.width; first += ENTROPY_BATCH * stride) {
        Packed<T> fetched[ENTROPY_BATCH] = {};
#pragma unroll
        for (int b = 0; b < ENTROPY_BATCH; b++)
            if (first + b * stride < op.width)
                fetched[b] = load_packed(row + first + b * stride);
#pragma unroll
        for (int b = 0; b < ENTROPY_BATCH; b++) {
            const int column = first + b * stride;
            if (column >= op.width)
                break;
            Floats<8> logits = unpack(fetched[b]);
            if (column + 8 > op.classes) {
#pragma unroll
                for (int i = 0; i < 8; i++)
                    logits.at[i] = column + i < op.classes ? logits.at[i] : -INFINITY;
            }
            use(column, logits);
        }
    }
}

template <typename T>
static __global__ void __launch_bounds__(ENTROPY_MAX_THREADS)
    cross_entropy_kernel(CrossEntropyOp op, RowResult *results)
{
    T *row = (T *)op.logits + (int64_t)blockIdx.x * op.width;
    const int label = op.labels[blockIdx.x];
    if (label == BATCH_SPARE) {
        for (int column = 8 * (int)threadIdx.x; op.weight && column < op.width; column += 8 * (int)blockDim.x)
            store_packed(row + column, Packed<T>{});
        return;
    }
    const float target = load_one(row + label);
    float own_max = -FLT_MAX, own_sum = 0;
    int earlier_ties = 0;
    for_logits(op, row, [&](int column, const Floats<8> &logits) {
        float new_max = own_max;
#pragma unroll
        for (const float logit : logits.at)
            new_max = fmaxf(new_max, logit);
        own_sum *= fast_exp2((own_max - new_max) * LOG2_E);
        own_max = new_max;
#pragma unroll
        for (const float logit : logits.at)
            own_sum += fast_exp2((logit - new_max) * LOG2_E);
        if (new_max == target) { /* a tie matters only if nothing is larger */
#pragma unroll
            for (int i = 0; i < 8; i++)
                earlier_ties += logits.at[i] == target && column + i < label;
        }
    });
    float *exchange = (float *)shared_memory();
    const float row_max = block_max(own_max, exchange);
    const float row_sum = block_sum(own_sum * fast_exp2((own_max - row_max) * LOG2_E), exchange + 32);
    earlier_ties = block_sum(earlier_ties, (int *)exchange + 64);
    if (threadIdx.x == 0)
        results[blockIdx.x] = {logf(row_sum) + (row_max - target), row_max == target && earlier_ties == 0};
    if (!op.weight)
        return;

    const float weight = *op.weight * *op.loss_scale, factor = weight / row_sum;
    for_logits(op, row, [&](int column, Floats<8> logits) {
#pragma unroll
        for (int i = 0; i < 8; i++)
            logits.at[i] =
                fmaf(fast_exp2((logits.at[i] - row_max) * LOG2_E), factor, column + i == label ? -weight : 0);
        store(row + column, logits);
    });
}

static __global__ void __launch_bounds__(TALLY_THREADS) tally_kernel(CrossEntropyOp op, const RowResult *results)
{
    double loss = 0;
    int correct = 0, count = 0;
    for (int64_t row = threadIdx.x; row < op.rows; row += TALLY_THREADS) {
        if (op.labels[row] != BATCH_SPARE) {
            loss += results[row].loss;
            correct += results[row].correct;
            count++;
        }
    }
    double *exchange = (double *)shared_memory();
    loss = block_sum(loss, exchange);
    correct = block_sum(correct, (int *)(exchange + 32));
    count = block_sum(count, (int *)(exchange + 48));
    if (threadIdx.x == 0)
        *op.tally = {op.tally->loss + loss, op.tally->correct + correct, op.tally->count + count};
}

void launch_cross_entropy(Queue *queue, const CrossEntropyOp *op)
{
    static_assert(BATCH_MAX_TOKENS * sizeof(RowResult) <= QUEUE_SCRATCH_BYTES, "a result for every token fits");
    const unsigned threads = (unsigned)min_i64(32 * divide_up(op->width, 32 * 8 * ENTROPY_BATCH), ENTROPY_MAX_THREADS);
    RowResult *results = (RowResult *)queue->scratch;
    with_element_type(queue, [&](auto element) {
        launch(queue, cross_entropy_kernel<decltype(element)>, (unsigned)op->rows, threads, sizeof(float) * 3 * 32, *op,
               results);
    });
    launch(queue, tally_kernel, 1, TALLY_THREADS, sizeof(double) * 64, *op, results);
}
