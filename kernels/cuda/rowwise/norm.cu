/* norm.cu: bias + dropout + residual + layernorm, and its backward pass with the three parameter gradients.
 *
 * Threads  A block takes a slab of rows (columns.cuh). A thread owns the same eight columns of every row that it sees,
 *          so parameters and their gradients stay in registers at any width. The blockDim.x threads of a group share a
 *          batch of rows, all loaded before the first is used, and reduce the rows' statistics through shared memory.
 * Bytes    With a residual and dropout, an element costs two reads and two writes each way. Bandwidth sets the time.
 * Numbers  Variance is taken about the mean, since E[x^2] - E[x]^2 cancels when the mean is large. */
#include "kernels/cuda/common/dropout.cuh"
#include "kernels/cuda/common/output.cuh"
#include "kernels/cuda/rowwise/norm.cuh"

constexpr int NORM_MAX_THREADS = OPS_MAX_NORM_WIDTH / 8, NORM_MAX_WARPS = NORM_MAX_THREADS / 32, NORM_SLAB_UNIT = 32;
constexpr int NORM_BATCH = 4, NORM_BACKWARD_BATCH = 2;
constexpr size_t EXCHANGE_BYTES = sizeof(float4) * 2 * NORM_MAX_WARPS;

/* Sums each of four values over the thread's group. Successive calls alternate `buffer` between 0 and 1, so that one
 * barrier per call is enough. */
static __device__ __forceinline__ Floats<4> group_sums(const Floats<4> &values, int buffer)
{
    const int warps = (int)blockDim.x / 32;
    float4 *exchange = (float4 *)shared_memory() + buffer * NORM_MAX_WARPS + threadIdx.y * warps;
    const float4 own =
        make_float4(warp_sum(values.at[0]), warp_sum(values.at[1]), warp_sum(values.at[2]), warp_sum(values.at[3]));
    if (threadIdx.x % 32 == 0)
        exchange[threadIdx.x / 32] = own;
    __syncthreads();
    Floats<4> sums = {};
#pragma unroll 1
    for (int warp = 0; warp < warps; warp++) {
        const float4 term = exchange[warp];
        sums += Floats<4>{{term.x, term.y, term.z, term.w}};
    }
    return sums;
}

/* The thread's position in a NormOp. */
struct NormThread {
    int column, first_row, end_row;
    bool has_columns;
    BatchHeader header;
    float keep_scale;

    __device__ __forceinline__ NormThread(const NormOp &op, int slab_rows)
        : column(8 * (int)threadIdx.x), first_row((int)blockIdx.x * slab_rows),
          end_row((int)min_i64(op.rows, first_row + slab_rows)), has_columns(column < op.width),
          header(op.dropout.threshold ? *op.dropout.header : BatchHeader{}),
          keep_scale(dropout_scale(op.dropout.threshold))
    {
    }

    __device__ __forceinline__ bool works_on(int row) const
    {
        return has_columns && row < end_row;
    }

    __device__ __forceinline__ int64_t offset(const NormOp &op, int row) const
    {
        return (int64_t)row * op.width + column;
    }

    __device__ __forceinline__ Floats<8> parameter(const float *vector) const
    {
        return vector && has_columns ? load(vector + column) : Floats<8>{};
    }

    __device__ __forceinline__ void drop(const NormOp &op, int row, Floats<8> &values) const
    {
        drop_features(op, header, keep_scale, row, column, values);
    }
};

/* Turns a batch of x into the sums that the layernorm reads, and stores them. Rows that are out of range for the thread
 * are zeros. */
template <typename T>
static __device__ __forceinline__ void form_sums(const NormOp &op, const NormThread &thread, const Floats<8> &bias,
                                                 int first, Floats<8> (&sums)[NORM_BATCH])
{
    const bool drops = op.dropout.threshold && !op.dropout_last;
    Packed<T> x[NORM_BATCH] = {}, residual[NORM_BATCH] = {};
#pragma unroll
    for (int r = 0; r < NORM_BATCH; r++) {
        if (thread.works_on(first + r)) {
            x[r] = load_packed((const T *)op.x + thread.offset(op, first + r));
            if (op.residual)
                residual[r] = load_packed((const T *)op.residual + thread.offset(op, first + r));
        }
    }
#pragma unroll
    for (int r = 0; r < NORM_BATCH; r++) {
        if (thread.works_on(first + r) && (op.bias || op.residual || drops)) {
            Floats<8> sum = unpack(x[r]);
            sum += bias;
            if (drops)
                thread.drop(op, first + r, sum);
            sum += unpack(residual[r]);
            x[r] = pack<T>(sum);
            store_packed((T *)op.x + thread.offset(op, first + r), x[r]);
        }
        sums[r] = unpack(x[r]);
    }
}

template <typename T>
static __global__ void __launch_bounds__(NORM_MAX_THREADS) norm_kernel(NormOp op, int slab_rows)
{
    const NormThread thread(op, slab_rows);
    const Floats<8> bias = thread.parameter(op.bias), gamma = thread.parameter(op.gamma),
                    beta = thread.parameter(op.beta);
    const float per_column = 1.0f / (float)op.width;
    Output<T, E4m3> output(op.y_fp8);
    for (int start = thread.first_row; start < thread.end_row; start += NORM_BATCH * (int)blockDim.y) {
        const int first = start + NORM_BATCH * (int)threadIdx.y;
        Floats<8> values[NORM_BATCH];
        form_sums<T>(op, thread, bias, first, values);

        Floats<NORM_BATCH> totals = {}, squares = {};
#pragma unroll
        for (int r = 0; r < NORM_BATCH; r++)
#pragma unroll
            for (const float value : values[r].at)
                totals.at[r] += value;
        totals = group_sums(totals, 0);
#pragma unroll
        for (int r = 0; r < NORM_BATCH; r++) {
#pragma unroll
            for (float &value : values[r].at) {
                value -= totals.at[r] * per_column;
                squares.at[r] += value * value;
            }
        }
        squares = group_sums(thread.has_columns ? squares : Floats<NORM_BATCH>{}, 1);

#pragma unroll
        for (int r = 0; r < NORM_BATCH; r++) {
            if (!thread.works_on(first + r))
                continue;
            const float rstd = rsqrtf(squares.at[r] * per_column + op.epsilon);
#pragma unroll
            for (int i = 0; i < 8; i++)
                values[r].at[i] = fmaf(values[r].at[i] * rstd, gamma.at[i], beta.at[i]);
            if (op.dropout.threshold && op.dropout_last)
                thread.drop(op, first + r, values[r]);
            store((T *)op.y + thread.offset(op, first + r), values[r]);
            output.store_copy(thread.offset(op, first + r), values[r]);
            if (threadIdx.x == 0) {
                op.mean[first + r] = totals.at[r] * per_column;
                op.rstd[first + r] = rstd;
            }
        }
    }
    output.finish();
}

/* One row's inputs to the backward pass; zeros for a row that is out of range for the thread. */
template <typename T>
struct NormRow {
    Packed<T> sum, d_y;
    float mean, rstd;
};

template <typename T>
static __device__ __forceinline__ void fetch_rows(const NormOp &op, const NormThread &thread, const T *d_y, int first,
                                                  NormRow<T> (&rows)[NORM_BACKWARD_BATCH])
{
#pragma unroll
    for (int r = 0; r < NORM_BACKWARD_BATCH; r++) {
        rows[r] = {};
        if (thread.works_on(first + r)) {
            const int64_t offset = thread.offset(op, first + r);
            rows[r] = {load_packed((const T *)op.x + offset), load_packed(d_y + offset), op.mean[first + r],
                       op.rstd[first + r]};
        }
    }
}

/* With n the normalised sum and g = d_y * gamma: d_sum = rstd * (g - mean(g) - n * mean(g * n)). The next batch is
 * fetched while this one's means are exchanged. PRE_NORM is for a sum that has other consumers, whose gradient is
 * d_sum. */
template <typename T, bool PRE_NORM>
static __global__ void __launch_bounds__(NORM_MAX_THREADS)
    norm_backward_kernel(NormOp op, NormGradients gradients, int slab_rows, float *partials)
{
    constexpr int BATCH = NORM_BACKWARD_BATCH;
    const NormThread thread(op, slab_rows);
    const Floats<8> gamma = thread.parameter(op.gamma);
    const float per_column = 1.0f / (float)op.width;
    const int own = BATCH * (int)threadIdx.y, step = BATCH * (int)blockDim.y;
    Floats<8> d_gamma = {}, d_beta = {}, d_bias = {};
    Output<T, E5m2> output(gradients.d_x_fp8);
    NormRow<T> rows[BATCH];
    fetch_rows(op, thread, (const T *)gradients.d_y, thread.first_row + own, rows);
    for (int start = thread.first_row, buffer = 0; start < thread.end_row; start += step, buffer ^= 1) {
        const int first = start + own;
        Floats<8> normed[BATCH], g[BATCH];
        Floats<2 *BATCH> sums = {};
        float rstd[BATCH];
#pragma unroll
        for (int r = 0; r < BATCH; r++) {
            normed[r] = unpack(rows[r].sum), g[r] = unpack(rows[r].d_y), rstd[r] = rows[r].rstd;
            if (op.dropout.threshold && op.dropout_last && thread.works_on(first + r))
                thread.drop(op, first + r, g[r]);
#pragma unroll
            for (int i = 0; i < 8; i++) {
                normed[r].at[i] = (normed[r].at[i] - rows[r].mean) * rstd[r];
                d_gamma.at[i] += g[r].at[i] * normed[r].at[i];
                d_beta.at[i] += g[r].at[i];
                g[r].at[i] *= gamma.at[i];
                sums.at[2 * r] += g[r].at[i];
                sums.at[2 * r + 1] += g[r].at[i] * normed[r].at[i];
            }
        }
        fetch_rows(op, thread, (const T *)gradients.d_y, first + step, rows);
        constexpr bool EARLY = PRE_NORM && sizeof(T) == 2; /* fp32 has no registers to spare */
        Packed<T> others[BATCH] = {};
#pragma unroll
        for (int r = 0; r < BATCH; r++)
            if (EARLY && thread.works_on(first + r))
                others[r] = load_packed((const T *)gradients.d_sum + thread.offset(op, first + r));
        sums = group_sums(sums, buffer);
#pragma unroll
        for (int r = 0; r < BATCH; r++) {
            if (!thread.works_on(first + r))
                continue;
            const float mean_g = sums.at[2 * r] * per_column, mean_gn = sums.at[2 * r + 1] * per_column;
#pragma unroll
            for (int i = 0; i < 8; i++)
                g[r].at[i] = rstd[r] * (g[r].at[i] - mean_g - normed[r].at[i] * mean_gn);
            if constexpr (PRE_NORM)
                g[r] += EARLY ? unpack(others[r]) : load((const T *)gradients.d_sum + thread.offset(op, first + r));
            store((T *)gradients.d_y + thread.offset(op, first + r), g[r]);
            if (gradients.d_x) {
                thread.drop(op, first + r, g[r]);
                output.store_either(gradients.d_x, thread.offset(op, first + r), g[r]);
            } else {
                output.store_copy(thread.offset(op, first + r), g[r]);
            }
            d_bias += g[r];
        }
    }
    output.finish();
    partials += (int64_t)blockIdx.x * norm_sum_count(gradients) * op.width;
    reduce_columns(d_gamma, partials, op.width);
    if (gradients.d_beta)
        reduce_columns(d_beta, partials + op.width, op.width);
    if (gradients.d_bias)
        reduce_columns(d_bias, partials + 2 * op.width, op.width);
}

/* Up to 256 threads, so that several blocks share a multiprocessor and one's wait at a barrier overlaps another's
 * loads. */
static dim3 norm_block(int width)
{
    const unsigned lanes = 32 * blocks_for(width, 8 * 32);
    return dim3(lanes, lanes > 128 ? 1 : lanes > 64 ? 2 : 4);
}

void launch_norm(Queue *queue, const NormOp *op)
{
    with_element_type(queue, [&](auto element) {
        launch(queue, norm_kernel<decltype(element)>, blocks_for(op->rows, NORM_SLAB_UNIT), norm_block(op->width),
               EXCHANGE_BYTES, *op, NORM_SLAB_UNIT);
    });
}

void launch_norm_backward(Queue *queue, const NormOp *op, const NormGradients *gradients)
{
    const ColumnSums sums = norm_sums(*gradients);
    const int slab_rows = slab_rows_for(op->rows, (int64_t)sums.count * op->width, NORM_SLAB_UNIT);
    const unsigned slabs = blocks_for(op->rows, slab_rows);
    const dim3 block = norm_block(op->width);
    with_element_type(queue, [&](auto element) {
        using T = decltype(element);
        launch(queue, gradients->d_sum ? norm_backward_kernel<T, true> : norm_backward_kernel<T, false>, slabs, block,
               max_i64(EXCHANGE_BYTES, (int64_t)reduce_shared_bytes(block)), *op, *gradients, slab_rows,
               queue->scratch);
    });
    launch_add_partials(queue, sums, (int)slabs, op->width);
}
