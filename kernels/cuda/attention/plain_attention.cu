/* plain_attention.cu: attention without tensor cores, for fp32, for other head sizes, and as the reference and fallback
 * for flash attention.
 *
 * Threads  A warp owns one head of one token and walks the token's span 32 others at a time. A lane first scores one of
 *          them, then sums every 32nd feature over all of them. No shared memory, no barriers.
 * Bytes    Nothing of size seq_len^2 is stored. Loads through L1 set the time.
 * Numbers  Scores are in base-2 units and the softmax is online. Spans are symmetric, so the queries that attend to a
 *          key are those of the key's own span. With rotary positions, the other token is rotated by its distance from
 *          this one, so gradients need no inverse rotation. */
#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/vector.cuh"

constexpr int PLAIN_WARPS = 4, PLAIN_THREADS = 32 * PLAIN_WARPS, FEATURES_PER_LANE = OPS_MAX_HEAD_SIZE / 32;

using Features = Floats<FEATURES_PER_LANE>;

/* One head of the tokens of one row. */
template <typename T>
struct HeadRows {
    T *first;
    int64_t stride;

    __device__ __forceinline__ T *operator[](int token) const
    {
        return first + token * stride;
    }
};

template <typename T>
struct PlainWarp {
    const AttentionOp &op;
    int lane, token, head, row;
    float score_scale, keep_scale;

    __device__ __forceinline__ explicit PlainWarp(const AttentionOp &attention)
        : op(attention), lane((int)threadIdx.x % 32), score_scale(rsqrtf((float)op.head_size)),
          keep_scale(dropout_scale(op.dropout.threshold))
    {
        const int64_t warp = (int64_t)blockIdx.x * PLAIN_WARPS + threadIdx.x / 32;
        token = (int)(warp % op.seq_len), head = (int)(warp / op.seq_len % op.heads);
        row = (int)(warp / op.seq_len / op.heads);
    }

    /* Part `part` of a tensor shaped [tokens, parts, heads, head_size]. */
    __device__ __forceinline__ HeadRows<T> rows_of(const void *tensor, int part = 0, int parts = 1) const
    {
        const int64_t stride = (int64_t)parts * op.heads * op.head_size;
        return {(T *)tensor + (int64_t)row * op.seq_len * stride + (int64_t)(part * op.heads + head) * op.head_size,
                stride};
    }

    __device__ __forceinline__ int64_t statistic(int of_token) const
    {
        return ((int64_t)row * op.heads + head) * op.seq_len + of_token;
    }

    __device__ __forceinline__ Span span() const
    {
        return attention_span(&op, row, token);
    }

    /* Feature d, rotated by `distance` positions. */
    __device__ __forceinline__ float feature(const T *head_row, int d, int distance) const
    {
        if (!op.rotary || !distance)
            return load_one(head_row + d);
        const int half = op.head_size / 2, pair = d < half ? d : d - half;
        const float *angle = op.rotary + (int64_t)(distance < 0 ? -distance : distance) * op.head_size + pair;
        const float sine = (distance < 0) == (d < half) ? angle[half] : -angle[half];
        return load_one(head_row + d) * angle[0] + load_one(head_row + (d < half ? d + half : pair)) * sine;
    }

    __device__ __forceinline__ float dot(const T *a, const T *b, int distance = 0) const
    {
        float sum = 0;
        for (int d = 0; d < op.head_size; d++)
            sum += load_one(a + d) * feature(b, d, distance);
        return sum;
    }

    __device__ __forceinline__ float score(int query, int key) const
    {
        return dot(rows_of(op.qkv, 0, 3)[query], rows_of(op.qkv, 1, 3)[key], key - query) * (score_scale * LOG2_E);
    }

    /* The pair's dropout factor: 0 if dropped, and the keep scale otherwise. */
    __device__ __forceinline__ float keep(int query, int key) const
    {
        if (!op.dropout.threshold)
            return 1;
        const RandomBlock bits = dropout_attention_block(&op.dropout, *op.dropout.header, row, head, query, key);
        const int word = query % 32 / 8;
        const uint32_t bytes = word == 0   ? bits.word[0]
                               : word == 1 ? bits.word[1]
                               : word == 2 ? bits.word[2]
                                           : bits.word[3];
        return dropout_keeps(bytes, key % 32 / 8, op.dropout.threshold) ? keep_scale : 0;
    }

    /* sum += weight of lane i * rows[first + i], for the tokens below `end`. */
    __device__ __forceinline__ void add_rows(Features &sum, float weight, HeadRows<T> rows, int first, int end,
                                             bool rotates = false) const
    {
        for (int i = 0; i < 32 && first + i < end; i++) {
            const float factor = shuffle_from(weight, i);
#pragma unroll
            for (int j = 0; j < FEATURES_PER_LANE; j++) {
                if (32 * j + lane >= op.head_size)
                    break;
                sum.at[j] += factor * feature(rows[first + i], 32 * j + lane, rotates ? first + i - token : 0);
            }
        }
    }

    __device__ __forceinline__ void store_row(HeadRows<T> rows, const Features &sum, float factor) const
    {
#pragma unroll
        for (int j = 0; j < FEATURES_PER_LANE; j++)
            if (32 * j + lane < op.head_size)
                store_one(rows[token] + 32 * j + lane, sum.at[j] * factor);
    }

    /* The pair's probability after dropout, and the gradient of its score. */
    __device__ __forceinline__ float2 backward_pair(const void *d_y, int query, int key, float row_dot) const
    {
        const float probability = fast_exp2(score(query, key) - op.log_sums[statistic(query)]), kept = keep(query, key);
        const float d_probability = kept * dot(rows_of(d_y)[query], rows_of(op.qkv, 2, 3)[key]);
        return make_float2(probability * kept, probability * (d_probability - row_dot));
    }
};

template <typename T>
static __global__ void __launch_bounds__(PLAIN_THREADS) plain_attention_kernel(AttentionOp op)
{
    const PlainWarp<T> warp(op);
    if (warp.row >= op.rows)
        return;
    const Span span = warp.span();
    float largest = -FLT_MAX, total = 0;
    Features y = {};
    for (int first = span.begin; first < span.end; first += 32) {
        const int key = first + warp.lane;
        const float score = key < span.end ? warp.score(warp.token, key) : -INFINITY;
        const float new_largest = fmaxf(largest, warp_max(score)), rescale = fast_exp2(largest - new_largest);
        const float weight = fast_exp2(score - new_largest);
        largest = new_largest;
        total = total * rescale + warp_sum(weight);
#pragma unroll
        for (float &feature : y.at)
            feature *= rescale;
        warp.add_rows(y, weight * warp.keep(warp.token, key), warp.rows_of(op.qkv, 2, 3), first, span.end);
    }
    warp.store_row(warp.rows_of(op.y), y, 1 / total);
    if (warp.lane == 0)
        op.log_sums[warp.statistic(warp.token)] = largest + log2f(total);
}

/* Also leaves rowsum(d_y * y) in the scratch tensor. */
template <typename T>
static __global__ void __launch_bounds__(PLAIN_THREADS)
    plain_attention_queries_kernel(AttentionOp op, AttentionGradients gradients)
{
    const PlainWarp<T> warp(op);
    if (warp.row >= op.rows)
        return;
    const Span span = warp.span();
    const float row_dot = warp.dot(warp.rows_of(gradients.d_y)[warp.token], warp.rows_of(op.y)[warp.token]);
    if (warp.lane == 0)
        gradients.scratch[warp.statistic(warp.token)] = row_dot;
    Features d_q = {};
    for (int first = span.begin; first < span.end; first += 32) {
        const int key = first + warp.lane;
        const float d_score = key < span.end ? warp.backward_pair(gradients.d_y, warp.token, key, row_dot).y : 0;
        warp.add_rows(d_q, d_score, warp.rows_of(op.qkv, 1, 3), first, span.end, true);
    }
    warp.store_row(warp.rows_of(gradients.d_qkv, 0, 3), d_q, warp.score_scale);
}

template <typename T>
static __global__ void __launch_bounds__(PLAIN_THREADS)
    plain_attention_keys_kernel(AttentionOp op, AttentionGradients gradients)
{
    const PlainWarp<T> warp(op);
    if (warp.row >= op.rows)
        return;
    const Span span = warp.span();
    Features d_k = {}, d_v = {};
    for (int first = span.begin; first < span.end; first += 32) {
        const int query = first + warp.lane;
        float2 pair = make_float2(0, 0);
        if (query < span.end)
            pair = warp.backward_pair(gradients.d_y, query, warp.token, gradients.scratch[warp.statistic(query)]);
        warp.add_rows(d_v, pair.x, warp.rows_of(gradients.d_y), first, span.end);
        warp.add_rows(d_k, pair.y, warp.rows_of(op.qkv, 0, 3), first, span.end, true);
    }
    warp.store_row(warp.rows_of(gradients.d_qkv, 1, 3), d_k, warp.score_scale);
    warp.store_row(warp.rows_of(gradients.d_qkv, 2, 3), d_v, 1);
}

static unsigned plain_blocks(const AttentionOp *op)
{
    return blocks_for((int64_t)op->rows * op->heads * op->seq_len, PLAIN_WARPS);
}

void launch_plain_attention(Queue *queue, const AttentionOp *op)
{
    with_element_type(queue, [&](auto element) {
        launch(queue, plain_attention_kernel<decltype(element)>, plain_blocks(op), PLAIN_THREADS, 0, *op);
    });
    launch_fp8_copy(queue, op->y, (int64_t)op->rows * op->seq_len, op->heads * op->head_size, FP8_E4M3, op->y_fp8);
}

void launch_plain_attention_backward(Queue *queue, const AttentionOp *op, const AttentionGradients *gradients)
{
    with_element_type(queue, [&](auto element) {
        using T = decltype(element);
        launch(queue, plain_attention_queries_kernel<T>, plain_blocks(op), PLAIN_THREADS, 0, *op, *gradients);
        launch(queue, plain_attention_keys_kernel<T>, plain_blocks(op), PLAIN_THREADS, 0, *op, *gradients);
    });
    const int64_t tokens = (int64_t)op->rows * op->seq_len;
    const int32_t width = 3 * op->heads * op->head_size;
    if (gradients->d_bias)
        launch_column_sums(queue, gradients->d_qkv, tokens, width, gradients->d_bias);
    launch_fp8_copy(queue, gradients->d_qkv, tokens, width, FP8_E5M2, gradients->d_qkv_fp8);
}
