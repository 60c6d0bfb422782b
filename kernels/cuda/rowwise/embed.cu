/* embed.cu: embedding lookups, and their gradients without atomics.
 *
 * Backward walks the tokens in the loader's sorted order, cut into chunks of equal length, so that a key as common as
 * [MASK] is shared among many blocks. A run of equal keys inside one chunk is added straight to the table. A run that
 * crosses chunks leaves a partial sum in each, and a second kernel adds them in order. */
#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/vector.cuh"

constexpr int EMBED_THREADS = 256, SCATTER_THREADS = 64, SCATTER_BATCH = 8, MIN_CHUNK_TOKENS = 32;

/* Threads  One thread per eight elements of y.
 * Bytes    Reads a word's row and writes one; the position and type rows stay in cache. */
template <typename T>
static __global__ void __launch_bounds__(EMBED_THREADS) embed_kernel(EmbedOp op)
{
    const int64_t vector = (int64_t)blockIdx.x * EMBED_THREADS + threadIdx.x, token = vector / (op.width / 8);
    if (token >= op.tokens)
        return;
    const int64_t column = 8 * vector - token * op.width;
    Packed<T> rows[LOOKUP_COUNT] = {};
#pragma unroll
    for (int kind = 0; kind < LOOKUP_COUNT; kind++)
        if (op.tables[kind])
            rows[kind] =
                load_packed((const T *)op.tables[kind] + (int64_t)op.lookups[kind].keys[token] * op.width + column);
    Floats<8> sum = {};
#pragma unroll
    for (const Packed<T> &row : rows)
        sum += unpack(row);
    store((T *)op.y + 8 * vector, sum);
}

void launch_embed(Queue *queue, const EmbedOp *op)
{
    with_element_type(queue, [&](auto element) {
        launch(queue, embed_kernel<decltype(element)>, blocks_for(op->tokens * op->width / 8, EMBED_THREADS),
               EMBED_THREADS, 0, *op);
    });
}

/* In both backward kernels blockIdx.x is the chunk, and a thread owns four columns. */
struct Scatter {
    Lookup lookup;
    int tokens, width, chunk_tokens;
    float *d_table;
    float *partials; /* [chunks, 2, width]: of the run that came from the chunk before, and of one that starts here */

    /* -1 outside the tokens. */
    __device__ __forceinline__ int key_at(int place) const
    {
        return place >= 0 && place < tokens ? lookup.keys[lookup.order[place]] : -1;
    }

    __device__ __forceinline__ float *partial(int chunk, bool starts_here) const
    {
        return partials + (2 * (int64_t)chunk + starts_here) * width + column();
    }

    __device__ __forceinline__ float *table_row(int key) const
    {
        return d_table + (int64_t)key * width + column();
    }

    static __device__ __forceinline__ int column()
    {
        return 4 * (int)(blockIdx.y * SCATTER_THREADS + threadIdx.x);
    }
};

template <typename T>
static __global__ void __launch_bounds__(SCATTER_THREADS) embed_backward_kernel(Scatter scatter, const T *d_y)
{
    if (Scatter::column() >= scatter.width)
        return;
    const int chunk = (int)blockIdx.x, begin = chunk * scatter.chunk_tokens;
    const int end = (int)min_i64(begin + scatter.chunk_tokens, scatter.tokens);
    const int key_before = scatter.key_at(begin - 1), key_after = scatter.key_at(end);
    int key = scatter.key_at(begin);
    Floats<4> sum = {};
    const auto end_run = [&] {
        if (key == key_before || key == key_after)
            store(scatter.partial(chunk, key != key_before), sum);
        else
            add_to_memory(scatter.table_row(key), sum);
    };
    for (int place = begin; place < end; place += SCATTER_BATCH) {
        int keys[SCATTER_BATCH];
        Packed<T, 4> terms[SCATTER_BATCH];
#pragma unroll
        for (int i = 0; i < SCATTER_BATCH; i++) {
            const int64_t token = scatter.lookup.order[min_i64(place + i, end - 1)];
            keys[i] = scatter.lookup.keys[token];
            terms[i] = load_packed<4>(d_y + token * scatter.width + Scatter::column());
        }
#pragma unroll
        for (int i = 0; i < SCATTER_BATCH; i++) {
            if (keys[i] != key) {
                end_run();
                key = keys[i], sum = {};
            }
            if (place + i < end)
                sum += unpack(terms[i]);
        }
    }
    end_run();
}

static __global__ void __launch_bounds__(SCATTER_THREADS) embed_join_runs_kernel(Scatter scatter)
{
    const int chunk = (int)blockIdx.x, begin = chunk * scatter.chunk_tokens, end = begin + scatter.chunk_tokens;
    const int key = scatter.key_at(end);
    if (Scatter::column() >= scatter.width || key < 0 || key != scatter.key_at(end - 1) ||
        key == scatter.key_at(begin - 1))
        return;
    int last = chunk + 1; /* bisect for the last chunk that starts with this key */
    for (int beyond = (int)gridDim.x; beyond - last > 1;) {
        const int middle = (last + beyond) / 2;
        (scatter.key_at(middle * scatter.chunk_tokens) == key ? last : beyond) = middle;
    }
    Floats<4> sum = load<4>(scatter.partial(chunk, true));
    for (int next = chunk + 1; next <= last; next += SCATTER_BATCH) {
        Floats<4> terms[SCATTER_BATCH] = {};
#pragma unroll
        for (int i = 0; i < SCATTER_BATCH; i++)
            if (next + i <= last)
                terms[i] = load<4>(scatter.partial(next + i, false));
#pragma unroll
        for (const Floats<4> &term : terms)
            sum += term;
    }
    add_to_memory(scatter.table_row(key), sum);
}

void launch_embed_backward(Queue *queue, const EmbedOp *op, const EmbedGradients *gradients)
{
    const int64_t max_chunks = QUEUE_SCRATCH_BYTES / (2 * (int64_t)sizeof(float) * op->width);
    const int chunk_tokens = (int)max_i64(MIN_CHUNK_TOKENS, divide_up(op->tokens, max_chunks));
    const dim3 grid(blocks_for(op->tokens, chunk_tokens), blocks_for(op->width / 4, SCATTER_THREADS));
    for (int kind = 0; kind < LOOKUP_COUNT; kind++) {
        if (!gradients->d_tables[kind])
            continue;
        const Scatter scatter = {op->lookups[kind], (int)op->tokens,           op->width,
                                 chunk_tokens,      gradients->d_tables[kind], queue->scratch};
        with_element_type(queue, [&](auto element) {
            using T = decltype(element);
            launch(queue, embed_backward_kernel<T>, grid, SCATTER_THREADS, 0, scatter, (const T *)gradients->d_y);
        });
        launch(queue, embed_join_runs_kernel, grid, SCATTER_THREADS, 0, scatter);
    }
}
