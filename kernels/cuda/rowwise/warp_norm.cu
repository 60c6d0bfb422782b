/* warp_norm.cu: norm.cu's two operations with one warp per row, for 16-bit rows of up to 1,024 elements.
 *
 * Threads  Lane i holds the 16-byte vectors i, i + 32, ... of its row in registers, so the row is read once. The grid
 *          just fills the card, and each warp strides over the rows without barriers.
 * Shared   The parameters. Backward, also each warp's sums for d_beta and d_bias and its row of d_sum: in registers,
 *          they would halve the number of warps, and so the loads in flight.
 *          Turing has room for one block only, and there d_bias's sums do stay in registers.
 * Bytes    With a residual and dropout, an element costs two reads and two writes each way. Bandwidth sets the time.
 * Numbers  Variance is taken about the mean. Which rows a warp sums depends on the number of multiprocessors, so the
 *          parameter gradients' last bits depend on the card. */
#include "kernels/cuda/common/dropout.cuh"
#include "kernels/cuda/common/keep_bits.cuh"
#include "kernels/cuda/common/output.cuh"
#include "kernels/cuda/rowwise/norm.cuh"

/* A warp's load covers 256 columns. VECTORS below is the number of such loads in a row. */
constexpr int WARP_COLUMNS = 32 * 8, MAX_VECTORS = 4;
/* Warps per block, and blocks per SM. */
constexpr int FORWARD_WARPS = 8, FORWARD_BLOCKS = 4, BACKWARD_BLOCKS = 2;
template <int VECTORS>
constexpr int BACKWARD_WARPS = VECTORS < MAX_VECTORS ? 12 : 8;
/* Each block loads the parameters and writes partial sums, which is not worth it for fewer rows per warp. */
constexpr int MIN_ROWS_PER_WARP = 4;

/* Only a row's last vector can lie past its end. */
template <int VECTORS>
static __device__ __forceinline__ bool has_vector(const NormOp &op, int v)
{
    return v < VECTORS - 1 || WARP_COLUMNS * v + 8 * (int)threadIdx.x < op.width;
}

/* Zeros past the row's end. `from` is the lane's first vector. */
template <typename T, int VECTORS>
static __device__ __forceinline__ void load_row(const NormOp &op, const T *from, Packed<T> (&row)[VECTORS])
{
#pragma unroll
    for (int v = 0; v < VECTORS; v++)
        row[v] = has_vector<VECTORS>(op, v) ? load_packed(from + WARP_COLUMNS * v) : Packed<T>{};
}

/* One float per column, in shared memory. The halves of a lane's eight are stored in separate arrays, padded by four
 * vectors, so there are no bank conflicts either by lanes or in column order. */
template <int VECTORS>
struct SharedRow {
    float4 halves[2][32 * VECTORS + 4];

    /* Columns 4 * index to 4 * index + 3. */
    __device__ __forceinline__ float4 &four(unsigned index)
    {
        return halves[index % 2][index / 2];
    }

    __device__ __forceinline__ Floats<8> get(int v) const
    {
        const float4 low = halves[0][32 * v + threadIdx.x], high = halves[1][32 * v + threadIdx.x];
        return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
    }

    __device__ __forceinline__ void set(int v, const Floats<8> &values)
    {
        halves[0][32 * v + threadIdx.x] = make_float4(values.at[0], values.at[1], values.at[2], values.at[3]);
        halves[1][32 * v + threadIdx.x] = make_float4(values.at[4], values.at[5], values.at[6], values.at[7]);
    }

    __device__ __forceinline__ void add(int v, const Floats<8> &term)
    {
        Floats<8> sum = get(v);
        sum += term;
        set(v, sum);
    }

    /* The whole block calls this, before a barrier. An absent parameter is zeros, as are the columns past the end. */
    __device__ __forceinline__ void fetch(const float *parameter, int width)
    {
        const int index = (int)(32 * threadIdx.y + threadIdx.x);
        if (4 * index < WARP_COLUMNS * VECTORS)
            four(index) = parameter && 4 * index < width ? ((const float4 *)parameter)[index] : make_float4(0, 0, 0, 0);
    }
};
static_assert(4 * 32 * FORWARD_WARPS >= WARP_COLUMNS * MAX_VECTORS && BACKWARD_WARPS<MAX_VECTORS> >= FORWARD_WARPS,
              "a block has a thread for every four columns");

/* The dropout mask for the lane's part of a row, in one word. */
template <int VECTORS>
struct RowDropout {
    const BatchHeader header;
    const float keep_scale;
    uint32_t bits = 0; /* element i of vector v has bit 8 * (i % 4) + 7 - (2 * v + i / 4) */

    __device__ __forceinline__ explicit RowDropout(const Dropout &dropout)
        : header(dropout.threshold ? *dropout.header : BatchHeader{}), keep_scale(dropout_scale(dropout.threshold))
    {
    }

    /* A Philox call covers one vector of two neighbouring lanes. So the even lane draws for the even vectors and the
     * odd lane for the odd ones, and they swap. */
    __device__ __forceinline__ void draw(const NormOp &op, int row)
    {
        if (!op.dropout.threshold)
            return;
        const TokenPlace place = token_place(op, row);
        const uint32_t odd = threadIdx.x % 2;
        uint32_t own = 0;
#pragma unroll
        for (int call = 0; 2 * call < VECTORS; call++) {
            const uint32_t group = 16 * (2 * call + odd) + threadIdx.x / 2;
            own |= keep_bits_of(dropout_feature_block(&op.dropout, header, place.row, place.column, group), call,
                                op.dropout.threshold);
        }
        const uint32_t other = shuffle_xor(own, 1);
        bits = ((odd ? other << 2 : own) & 0xccccccccu) | ((odd ? own : other >> 2) & 0x33333333u);
    }

    __device__ __forceinline__ void apply(int v, Floats<8> &values) const
    {
#pragma unroll
        for (int i = 0; i < 8; i++)
            values.at[i] = bits & 0x80u << 8 * (i % 4) >> (2 * v + i / 4) ? values.at[i] * keep_scale : 0;
    }

    template <typename T>
    __device__ __forceinline__ void zero_dropped(Packed<T> (&row)[VECTORS]) const
    {
#pragma unroll
        for (int n = 0; n < 4 * VECTORS; n++)
            row[n / 4].words[n % 4] &= permute_bytes(bits << n / 2, 0, n % 2 ? 0xbbaa : 0x9988);
    }
};

/* Turns a row of x into the sum that the layernorm reads, and stores it. */
template <typename T, int VECTORS>
static __device__ __forceinline__ void form_sum(const NormOp &op, int row, int64_t offset,
                                                const SharedRow<VECTORS> &bias, RowDropout<VECTORS> &dropout,
                                                Packed<T> (&x)[VECTORS])
{
    const bool drops = op.dropout.threshold && !op.dropout_last;
    Packed<T> residual[VECTORS] = {};
    load_row(op, (const T *)op.x + offset, x);
    if (op.residual)
        load_row(op, (const T *)op.residual + offset, residual);
    dropout.draw(op, row);
    if (!op.bias && !op.residual && !drops)
        return;
#pragma unroll
    for (int v = 0; v < VECTORS; v++) {
        Floats<8> sum = unpack(x[v]);
        sum += bias.get(v);
        if (drops)
            dropout.apply(v, sum);
        sum += unpack(residual[v]);
        x[v] = pack<T>(sum);
        if (has_vector<VECTORS>(op, v))
            store_packed((T *)op.x + offset + WARP_COLUMNS * v, x[v]);
    }
}

template <typename T, int VECTORS>
static __global__ void __launch_bounds__(32 * FORWARD_WARPS, FORWARD_BLOCKS) warp_norm_kernel(NormOp op)
{
    SharedRow<VECTORS> *shared = (SharedRow<VECTORS> *)shared_memory();
    SharedRow<VECTORS> &bias = shared[0], &gamma = shared[1], &beta = shared[2];
    bias.fetch(op.bias, op.width), gamma.fetch(op.gamma, op.width), beta.fetch(op.beta, op.width);
    RowDropout<VECTORS> dropout(op.dropout);
    Output<T, E4m3> output(op.y_fp8);
    const float per_column = 1.0f / (float)op.width;
    __syncthreads();
    for (int row = (int)(blockIdx.x * FORWARD_WARPS + threadIdx.y); row < op.rows; row += gridDim.x * FORWARD_WARPS) {
        const int64_t offset = (int64_t)row * op.width + 8 * threadIdx.x;
        Packed<T> sum[VECTORS];
        form_sum(op, row, offset, bias, dropout, sum);

        Floats<8> values[VECTORS];
        float total = 0, squares = 0;
#pragma unroll
        for (int v = 0; v < VECTORS; v++) {
            values[v] = unpack(sum[v]);
#pragma unroll
            for (const float value : values[v].at)
                total += value;
        }
        const float mean = warp_sum(total) * per_column;
#pragma unroll
        for (int v = 0; v < VECTORS; v++) {
            const float centre = has_vector<VECTORS>(op, v) ? mean : 0;
#pragma unroll
            for (float &value : values[v].at) {
                value -= centre;
                squares = fmaf(value, value, squares);
            }
        }
        const float rstd = rsqrtf(fmaf(warp_sum(squares), per_column, op.epsilon));
        if (threadIdx.x == 0)
            op.mean[row] = mean, op.rstd[row] = rstd;

#pragma unroll
        for (int v = 0; v < VECTORS; v++) {
            if (!has_vector<VECTORS>(op, v))
                break;
            const Floats<8> gain = gamma.get(v);
            Floats<8> y = beta.get(v);
#pragma unroll
            for (int i = 0; i < 8; i++)
                y.at[i] = fmaf(values[v].at[i] * rstd, gain.at[i], y.at[i]);
            if (op.dropout.threshold && op.dropout_last)
                dropout.apply(v, y);
            store((T *)op.y + offset + WARP_COLUMNS * v, y);
            output.store_copy(offset + WARP_COLUMNS * v, y);
        }
    }
    output.finish();
}

/* The backward kernel's shared memory holds gamma; one row of sums per warp, first for d_beta and at the end for
 * d_gamma; another per warp for d_bias, if that is given and not BIAS_IN_REGISTERS; and one packed row per warp for
 * d_sum, if that is given. */
template <int VECTORS, bool BIAS_IN_REGISTERS>
struct BackwardShared {
    static constexpr int WARPS = BACKWARD_WARPS<VECTORS>;
    SharedRow<VECTORS> *gamma, *sums, *bias_sums;
    uint4 *d_sum; /* the lane's first vector */

    static __host__ __device__ bool has_bias_sums(const NormGradients &gradients)
    {
        return !BIAS_IN_REGISTERS && gradients.d_bias;
    }

    static size_t bytes(const NormGradients &gradients)
    {
        return sizeof(SharedRow<VECTORS>) * (1 + (has_bias_sums(gradients) ? 2 : 1) * WARPS) +
               (gradients.d_sum ? sizeof(uint4) * 32 * VECTORS * WARPS : 0);
    }

    __device__ __forceinline__ explicit BackwardShared(const NormGradients &gradients)
        : gamma((SharedRow<VECTORS> *)shared_memory()), sums(gamma + 1), bias_sums(sums + WARPS),
          d_sum((uint4 *)(bias_sums + (has_bias_sums(gradients) ? WARPS : 0)) + 32 * VECTORS * threadIdx.y +
                threadIdx.x)
    {
    }
};

/* The whole block calls this, after a barrier. Adds the warps' rows in order. */
template <int VECTORS>
static __device__ __forceinline__ void reduce_warps(SharedRow<VECTORS> *rows, float factor, float *partials, int width)
{
    const int index = (int)(32 * threadIdx.y + threadIdx.x);
    if (4 * index >= width)
        return;
    Floats<4> total = {};
#pragma unroll 4
    for (int warp = 0; warp < BACKWARD_WARPS<VECTORS>; warp++) {
        const float4 term = rows[warp].four(index);
        total += Floats<4>{{term.x, term.y, term.z, term.w}};
    }
    for (float &value : total.at)
        value *= factor;
    store(partials + 4 * index, total);
}

/* The same for sums in registers, which are staged through `rows` once the block has finished with it. */
template <int VECTORS>
static __device__ __forceinline__ void reduce_registers(const Floats<8> (&sums)[VECTORS], SharedRow<VECTORS> *rows,
                                                        float factor, float *partials, int width)
{
    __syncthreads();
#pragma unroll
    for (int v = 0; v < VECTORS; v++)
        rows[threadIdx.y].set(v, sums[v]);
    __syncthreads();
    reduce_warps(rows, factor, partials, width);
}

/* One row of the backward pass. With n the normalised sum and g = d_y * gamma, the sum's gradient is
 * rstd * (g - mean(g) - n * mean(g * n)). The row stays packed between its two passes, to save registers. So with
 * dropout_last, the mask only zeroes d_y, and its scale is applied to the results. */
template <typename T, int VECTORS, bool BIAS_IN_REGISTERS>
struct BackwardRow {
    const NormOp &op;
    const NormGradients &gradients;
    const BackwardShared<VECTORS, BIAS_IN_REGISTERS> &shared;
    RowDropout<VECTORS> &dropout;
    int64_t offset = 0;
    Packed<T> sum[VECTORS] = {}, d_y[VECTORS] = {};
    float mean = 0, rstd = 0;

    __device__ __forceinline__ void fetch(int row)
    {
        offset = (int64_t)row * op.width + 8 * threadIdx.x;
        load_row(op, (const T *)op.x + offset, sum);
        load_row(op, (const T *)gradients.d_y + offset, d_y);
        mean = op.mean[row], rstd = op.rstd[row];
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            if (gradients.d_sum && has_vector<VECTORS>(op, v))
                async_copy_16_bytes(shared.d_sum + 32 * v, (const T *)gradients.d_sum + offset + WARP_COLUMNS * v);
        dropout.draw(op, row);
        if (op.dropout.threshold && op.dropout_last)
            dropout.zero_dropped(d_y);
    }

    /* Adds to d_gamma and d_beta, and returns the row's sums of g and of g * n. */
    __device__ __forceinline__ float2 reduce(Floats<8> (&d_gamma)[VECTORS]) const
    {
        float plain = 0, weighted = 0;
#pragma unroll
        for (int v = 0; v < VECTORS; v++) {
            const Floats<8> d = unpack(d_y[v]);
            if (gradients.d_beta)
                shared.sums[threadIdx.y].add(v, d);
            const Floats<8> x = unpack(sum[v]), gain = shared.gamma->get(v);
#pragma unroll
            for (int i = 0; i < 8; i++) {
                const float term = d.at[i] * fmaf(x.at[i], rstd, -mean * rstd);
                d_gamma[v].at[i] += term;
                plain = fmaf(d.at[i], gain.at[i], plain);
                weighted = fmaf(term, gain.at[i], weighted);
            }
        }
        return make_float2(warp_sum(plain), warp_sum(weighted));
    }

    /* The XOR with a run-time zero hides from the compiler that these words were unpacked before. It would otherwise
     * keep the first pass's floats alive, and spill them. */
    __device__ __forceinline__ Floats<8> unpack_again(Packed<T> packed) const
    {
        const auto zero = (uint32_t)(op.width >> 31);
#pragma unroll
        for (uint32_t &word : packed.words)
            word ^= zero;
        return unpack(packed);
    }

    /* Stores the gradients of the sum and of x, and adds to d_bias. */
    __device__ __forceinline__ void write(float mean_g, float mean_gn, float d_y_scale, Output<T, E5m2> &output,
                                          Floats<8> (&d_bias)[VECTORS]) const
    {
        const float slope = -rstd * mean_gn, intercept = fmaf(-mean, slope, -mean_g);
        async_wait();
#pragma unroll
        for (int v = 0; v < VECTORS; v++) {
            if (!has_vector<VECTORS>(op, v))
                break;
            Floats<8> d = unpack_again(d_y[v]);
            const Floats<8> x = unpack_again(sum[v]), gain = shared.gamma->get(v);
#pragma unroll
            for (int i = 0; i < 8; i++)
                d.at[i] = rstd * d_y_scale * fmaf(d.at[i], gain.at[i], fmaf(x.at[i], slope, intercept));
            if (gradients.d_sum) {
                const uint4 other = shared.d_sum[32 * v];
                d += unpack(Packed<T>{{other.x, other.y, other.z, other.w}});
            }
            store((T *)gradients.d_y + offset + WARP_COLUMNS * v, d);
            if (gradients.d_x) {
                dropout.apply(v, d);
                output.store_either(gradients.d_x, offset + WARP_COLUMNS * v, d);
            } else {
                output.store_copy(offset + WARP_COLUMNS * v, d);
            }
            if (BIAS_IN_REGISTERS)
                d_bias[v] += d;
            else if (gradients.d_bias)
                shared.bias_sums[threadIdx.y].add(v, d);
        }
    }
};

template <typename T, int VECTORS, bool BIAS_IN_REGISTERS>
static __global__ void __launch_bounds__(32 * BACKWARD_WARPS<VECTORS>, BIAS_IN_REGISTERS ? 1 : BACKWARD_BLOCKS)
    warp_norm_backward_kernel(NormOp op, NormGradients gradients, float *partials)
{
    constexpr int WARPS = BACKWARD_WARPS<VECTORS>;
    const BackwardShared<VECTORS, BIAS_IN_REGISTERS> shared(gradients);
    shared.gamma->fetch(op.gamma, op.width);
#pragma unroll
    for (int v = 0; v < VECTORS; v++) {
        shared.sums[threadIdx.y].set(v, {});
        if (shared.has_bias_sums(gradients))
            shared.bias_sums[threadIdx.y].set(v, {});
    }
    RowDropout<VECTORS> dropout(op.dropout);
    Output<T, E5m2> output(gradients.d_x_fp8);
    const float per_column = 1.0f / (float)op.width;
    const float d_y_scale = op.dropout_last ? dropout.keep_scale : 1;
    Floats<8> d_gamma[VECTORS] = {}, d_bias[VECTORS] = {};
    __syncthreads();
    for (int row = (int)(blockIdx.x * WARPS + threadIdx.y); row < op.rows; row += gridDim.x * WARPS) {
        BackwardRow<T, VECTORS, BIAS_IN_REGISTERS> own = {op, gradients, shared, dropout};
        own.fetch(row);
        const float2 totals = own.reduce(d_gamma);
        own.write(totals.x * per_column, totals.y * per_column, d_y_scale, output, d_bias);
    }
    output.finish();

    partials += (int64_t)blockIdx.x * norm_sum_count(gradients) * op.width;
    __syncthreads();
    if (gradients.d_beta)
        reduce_warps(shared.sums, d_y_scale, partials + op.width, op.width);
    if (BIAS_IN_REGISTERS)
        reduce_registers(d_bias, shared.sums, 1, partials + 2 * op.width, op.width);
    else if (gradients.d_bias)
        reduce_warps(shared.bias_sums, 1, partials + 2 * op.width, op.width);
    reduce_registers(d_gamma, shared.sums, d_y_scale, partials, op.width);
}

static unsigned grid_for(const Queue *queue, const NormOp *op, int warps, int blocks_per_sm)
{
    return (unsigned)min_i64(divide_up(op->rows, MIN_ROWS_PER_WARP * warps), blocks_per_sm * queue->multiprocessors);
}

template <typename T, int VECTORS>
static void launch_forward(Queue *queue, const NormOp *op)
{
    launch(queue, warp_norm_kernel<T, VECTORS>, grid_for(queue, op, FORWARD_WARPS, FORWARD_BLOCKS),
           dim3(32, FORWARD_WARPS), 3 * sizeof(SharedRow<VECTORS>), *op);
}

template <typename T, int VECTORS, bool BIAS_IN_REGISTERS = false>
static void launch_backward(Queue *queue, const NormOp *op, const NormGradients *gradients)
{
    const size_t shared_bytes = BackwardShared<VECTORS, BIAS_IN_REGISTERS>::bytes(*gradients);
    /* Every card from Ampere on has room for d_bias's sums. Turing, whose only 16-bit type is fp16, may not. */
    if constexpr (std::is_same<T, Fp16>::value && VECTORS > 1 && !BIAS_IN_REGISTERS)
        if (queue->sm < 80 && shared_bytes > 64 << 10)
            return launch_backward<T, VECTORS, true>(queue, op, gradients);
    const unsigned blocks = grid_for(queue, op, BACKWARD_WARPS<VECTORS>, BIAS_IN_REGISTERS ? 1 : BACKWARD_BLOCKS);
    launch(queue, warp_norm_backward_kernel<T, VECTORS, BIAS_IN_REGISTERS>, blocks, dim3(32, BACKWARD_WARPS<VECTORS>),
           shared_bytes, *op, *gradients, queue->scratch);
    launch_add_partials(queue, norm_sums(*gradients), (int)blocks, op->width);
}

bool warp_norm_supports(const Queue *queue, const NormOp *op)
{
    return queue->precision != PRECISION_FP32 && op->width <= WARP_COLUMNS * MAX_VECTORS;
}

/* Calls body(T{}, a constant whose `value` is VECTORS). */
template <typename Body>
static void with_row_type(const Queue *queue, const NormOp *op, Body body)
{
    const auto with_vectors = [&](auto element) {
        const unsigned vectors = blocks_for(op->width, WARP_COLUMNS);
        vectors == 1   ? body(element, std::integral_constant<int, 1>{})
        : vectors == 2 ? body(element, std::integral_constant<int, 2>{})
        : vectors == 3 ? body(element, std::integral_constant<int, 3>{})
                       : body(element, std::integral_constant<int, MAX_VECTORS>{});
    };
    queue->precision == PRECISION_BF16 ? with_vectors(Bf16{}) : with_vectors(Fp16{});
}

void launch_warp_norm(Queue *queue, const NormOp *op)
{
    with_row_type(queue, op, [&](auto element, auto vectors) {
        launch_forward<decltype(element), decltype(vectors)::value>(queue, op);
    });
}

void launch_warp_norm_backward(Queue *queue, const NormOp *op, const NormGradients *gradients)
{
    with_row_type(queue, op, [&](auto element, auto vectors) {
        launch_backward<decltype(element), decltype(vectors)::value>(queue, op, gradients);
    });
}
