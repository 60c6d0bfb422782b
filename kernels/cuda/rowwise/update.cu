/* update.cu: the gradient norm, the step's decision, and AdamW and LAMB.
 *
 * Threads  One block per chunk of a tensor; a thread takes four elements at a time.
 * Bytes    A parameter costs 4 bytes for the norm, then 34 for AdamW with 16-bit weights. LAMB adds 16, since it needs
 *          a tensor's norms before it can update any of it. Bandwidth sets the time.
 * Numbers  Chunks are summed in fp32, and across chunks in double precision, both in a fixed order. */
#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/vector.cuh"

constexpr int UPDATE_THREADS = 256, DECIDE_THREADS = 1024;

/* Calls visit(offset) for the thread's share of the block's chunk. */
template <typename Visit>
static __device__ __forceinline__ void for_chunk(const UpdateChunk &chunk, Visit visit)
{
    for (int i = 4 * (int)threadIdx.x; i < chunk.count; i += 4 * UPDATE_THREADS)
        visit(chunk.offset + i);
}

static __device__ __forceinline__ float sum_of_squares(const Floats<4> &v)
{
    return v.at[0] * v.at[0] + v.at[1] * v.at[1] + v.at[2] * v.at[2] + v.at[3] * v.at[3];
}

static __global__ void __launch_bounds__(UPDATE_THREADS) gradient_squares_kernel(UpdateOp op, float *chunk_squares)
{
    constexpr int VECTORS = UPDATE_CHUNK_ELEMENTS / (4 * UPDATE_THREADS);
    const UpdateChunk chunk = op.chunks[blockIdx.x];
    Floats<4> gradients[VECTORS] = {};
#pragma unroll
    for (int v = 0; v < VECTORS; v++) {
        const int i = 4 * (v * UPDATE_THREADS + (int)threadIdx.x);
        if (i < chunk.count)
            gradients[v] = load<4>(op.gradients + chunk.offset + i);
    }
    float squares = 0;
#pragma unroll
    for (const Floats<4> &vector : gradients)
        squares += sum_of_squares(vector);
    squares = block_sum(squares, (float *)shared_memory());
    if (threadIdx.x == 0)
        chunk_squares[blockIdx.x] = squares;
}

static __global__ void __launch_bounds__(DECIDE_THREADS)
    decide_kernel(UpdateOp op, const float *chunk_squares, bool dynamic_scale)
{
    double squares = 0;
    for (int chunk = (int)threadIdx.x; chunk < op.chunk_count; chunk += DECIDE_THREADS)
        squares += chunk_squares[chunk];
    squares = block_sum(squares, (double *)shared_memory());
    if (threadIdx.x == 0)
        *op.decision = update_decide(&op.settings, squares, dynamic_scale, op.scaler);
}

/* Adam's coefficients for one chunk. */
struct Adam {
    UpdateDecision decision;
    float beta1, beta2, one_minus_beta1, one_minus_beta2, weight_decay;

    __device__ __forceinline__ Adam(const UpdateOp &op, const UpdateChunk &chunk)
        : decision(*op.decision), beta1((float)op.settings.beta1), beta2((float)op.settings.beta2),
          one_minus_beta1((float)(1 - op.settings.beta1)), one_minus_beta2((float)(1 - op.settings.beta2)),
          weight_decay(chunk.decays ? op.settings.weight_decay : 0)
    {
    }

    /* Updates the moments, and returns the direction of the step. */
    __device__ __forceinline__ Floats<4> advance(const UpdateOp &op, int64_t offset, const Floats<4> &master) const
    {
        const Floats<4> gradient = load<4>(op.gradients + offset);
        Floats<4> m = load<4>(op.first_moments + offset), v = load<4>(op.second_moments + offset), direction;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float g = gradient.at[i] * decision.gradient_factor;
            m.at[i] = beta1 * m.at[i] + one_minus_beta1 * g;
            v.at[i] = beta2 * v.at[i] + one_minus_beta2 * g * g;
            direction.at[i] = m.at[i] * decision.first_correction /
                                  (sqrtf(v.at[i] * decision.second_correction) + op.settings.epsilon) +
                              weight_decay * master.at[i];
        }
        store(op.first_moments + offset, m);
        store(op.second_moments + offset, v);
        return direction;
    }
};

template <typename T>
static __device__ __forceinline__ void take_step(const UpdateOp &op, int64_t offset, Floats<4> master,
                                                 const Floats<4> &direction, float rate)
{
#pragma unroll
    for (int i = 0; i < 4; i++)
        master.at[i] -= rate * direction.at[i];
    store(op.master + offset, master);
    if (op.weights)
        store((T *)op.weights + offset, master);
    store(op.gradients + offset, Floats<4>{});
}

static __device__ __forceinline__ void discard_gradients(const UpdateOp &op, const UpdateChunk &chunk)
{
    for_chunk(chunk, [&](int64_t offset) { store(op.gradients + offset, Floats<4>{}); });
}

template <typename T>
static __global__ void __launch_bounds__(UPDATE_THREADS) adamw_kernel(UpdateOp op)
{
    const UpdateChunk chunk = op.chunks[blockIdx.x];
    const Adam adam(op, chunk);
    if (adam.decision.skipped)
        return discard_gradients(op, chunk);
    const float rate = *op.learning_rate;
    for_chunk(chunk, [&](int64_t offset) {
        const Floats<4> master = load<4>(op.master + offset);
        take_step<T>(op, offset, master, adam.advance(op, offset, master), rate);
    });
}

/* Overwrites the gradient with the direction, and stores the chunk's sums of squares of the weights and of the
 * direction. */
static __global__ void __launch_bounds__(UPDATE_THREADS) lamb_direction_kernel(UpdateOp op, float2 *chunk_squares)
{
    const UpdateChunk chunk = op.chunks[blockIdx.x];
    const Adam adam(op, chunk);
    if (adam.decision.skipped)
        return;
    float weight_squares = 0, direction_squares = 0;
    for_chunk(chunk, [&](int64_t offset) {
        const Floats<4> master = load<4>(op.master + offset), direction = adam.advance(op, offset, master);
        store(op.gradients + offset, direction);
        weight_squares += sum_of_squares(master);
        direction_squares += sum_of_squares(direction);
    });
    float *exchange = (float *)shared_memory();
    weight_squares = block_sum(weight_squares, exchange);
    direction_squares = block_sum(direction_squares, exchange + 32);
    if (threadIdx.x == 0)
        chunk_squares[blockIdx.x] = make_float2(weight_squares, direction_squares);
}

/* Only the block of a tensor's first chunk works; it stores the tensor's ratio in that chunk's place. */
static __global__ void __launch_bounds__(UPDATE_THREADS)
    lamb_ratio_kernel(UpdateOp op, const float2 *chunk_squares, float *ratios)
{
    const UpdateChunk chunk = op.chunks[blockIdx.x];
    if (chunk.first_chunk != (int)blockIdx.x || op.decision->skipped)
        return;
    double weight_squares = 0, direction_squares = 0;
    for (int i = chunk.first_chunk + (int)threadIdx.x; i < chunk.end_chunk; i += UPDATE_THREADS) {
        weight_squares += chunk_squares[i].x;
        direction_squares += chunk_squares[i].y;
    }
    double *exchange = (double *)shared_memory();
    weight_squares = block_sum(weight_squares, exchange);
    direction_squares = block_sum(direction_squares, exchange + 32);
    if (threadIdx.x == 0)
        ratios[blockIdx.x] =
            update_trust_ratio(chunk.decays ? op.settings.weight_decay : 0, weight_squares, direction_squares);
}

template <typename T>
static __global__ void __launch_bounds__(UPDATE_THREADS) lamb_step_kernel(UpdateOp op, const float *ratios)
{
    const UpdateChunk chunk = op.chunks[blockIdx.x];
    if (op.decision->skipped)
        return discard_gradients(op, chunk);
    const float rate = *op.learning_rate * ratios[chunk.first_chunk];
    for_chunk(chunk, [&](int64_t offset) {
        take_step<T>(op, offset, load<4>(op.master + offset), load<4>(op.gradients + offset), rate);
    });
}

void launch_update(Queue *queue, const UpdateOp *op)
{
    constexpr size_t EXCHANGE_BYTES = sizeof(double) * 64;
    const unsigned chunks = op->chunk_count;
    launch(queue, gradient_squares_kernel, chunks, UPDATE_THREADS, EXCHANGE_BYTES, *op, queue->scratch);
    launch(queue, decide_kernel, 1, DECIDE_THREADS, EXCHANGE_BYTES, *op, queue->scratch,
           queue->precision == PRECISION_FP16);
    float2 *chunk_squares = (float2 *)queue->scratch;
    float *ratios = (float *)(chunk_squares + chunks);
    with_element_type(queue, [&](auto element) {
        using T = decltype(element);
        if (op->settings.kind == OPTIMIZER_ADAMW)
            return launch(queue, adamw_kernel<T>, chunks, UPDATE_THREADS, 0, *op);
        launch(queue, lamb_direction_kernel, chunks, UPDATE_THREADS, EXCHANGE_BYTES, *op, chunk_squares);
        launch(queue, lamb_ratio_kernel, chunks, UPDATE_THREADS, EXCHANGE_BYTES, *op, chunk_squares, ratios);
        launch(queue, lamb_step_kernel<T>, chunks, UPDATE_THREADS, 0, *op, ratios);
    });
}
