/* attention.c: flash attention, forward and backward, on the GEMM's packed tiles.
 *
 * Threads  A task is one head of one row. It packs the head's keys and values once, then processes TILE wanted
 *          queries at a time against the key tiles that their spans cover. No other task writes its outputs, so the
 *          backward needs only one pass.
 * Layout   Scores are [key][query], one query per lane, so that the softmax never sums across a vector.
 * Memory   A few tiles, and at most seven [seq_len, head_size] arrays, for each thread.
 * Numbers  Scores are scaled to base 2. The dot-product path rounds probabilities and their gradients to bf16 before
 *          multiplying by them, as a tensor core does. With rotary positions, a task works on rotated copies of its
 *          queries and keys. */
#include <float.h>

#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/kernels.h"
#include "kernels/cpu/simd/masks.h"
#include "kernels/cpu/simd/microkernel.h"

enum { TILE = 64, MAX_TILES = BATCH_MAX_SEQ_LEN / TILE };

_Static_assert(TILE % MASK_TILE == 0 && TILE % TILE_COLUMNS == 0, "a tile is whole dropout tiles and whole panels");

typedef struct {
    const AttentionOp *op;
    const AttentionGradients *gradients; /* NULL in the forward pass */
    bool bf16, bf16_dot;
} Job;

/* The current TILE queries, stored at the start of a task's scratch. Lanes past `count` have empty spans. */
typedef struct {
    float scores[TILE][TILE], d_scores[TILE][TILE];
    uint32_t mask[TILE / MASK_TILE][MASK_STRIDE][TILE];
    int32_t tokens[TILE], begins[TILE], ends[TILE];
    float row_max[TILE], row_sum[TILE]; /* forward: the online softmax */
    float log_sums[TILE], dots[TILE];   /* backward: its log denominators, and y . d_y */
    int count, next_token;
    int first_key, end_key;       /* the keys that some query attends to */
    int shared_first, shared_end; /* the keys that every query attends to */
} Queries;

/* One task. Its accumulators are [any, padded_size]. */
typedef struct {
    const AttentionOp *op;
    bool bf16, bf16_dot;
    int row, head, size, padded_size;
    float scale;
    Matrix q, k, v; /* [seq_len, size] */
    Queries *queries;
    uint32_t *free_words;
} Head;

/* Enough for a packed tile in any layout. */
static int64_t operand_words(int head_size, bool bf16_dot)
{
    return max_i64(packed_words(TILE, TILE, bf16_dot),
                   max_i64(packed_words(TILE, head_size, bf16_dot), packed_words(head_size, TILE, bf16_dot)));
}

static int64_t scratch_bytes(const Job *job)
{
    const int64_t tiles = divide_up(job->op->seq_len, TILE);
    const int64_t operands = job->gradients ? 3 * tiles + 5 : 2 * tiles + 2,
                  sums = (job->gradients ? 2 * tiles + 3 : 2) + (job->op->rotary ? 2 * tiles : 0);
    const int64_t words = operands * operand_words(job->op->head_size, job->bf16_dot) +
                          sums * TILE * round_up(job->op->head_size, TILE_COLUMNS);
    return round_up(sizeof(Queries), CACHE_LINE_BYTES) + words * (int64_t)sizeof(uint32_t);
}

static uint32_t *take_operand(Head *head)
{
    uint32_t *words = head->free_words;
    head->free_words += operand_words(head->size, head->bf16_dot);
    return words;
}

static Matrix take_accumulator(Head *head, int rows)
{
    const Matrix sums = matrix_of(head->free_words, head->padded_size, false);
    head->free_words += round_up(rows, TILE) * head->padded_size;
    return sums;
}

static void clear_accumulator(Matrix sums, int rows)
{
    memset(sums.data, 0, (size_t)(rows * sums.stride) * sizeof(float));
}

/* This head's [seq_len, size] of part `part` in a tensor of [tokens, parts, heads, size]. */
static Matrix head_matrix(const Head *head, const void *tensor, int parts, int part)
{
    const int64_t width = (int64_t)head->op->heads * head->size;
    return matrix_from(matrix_of(tensor, parts * width, head->bf16), (int64_t)head->row * head->op->seq_len,
                       part * width + (int64_t)head->head * head->size);
}

/* `to` is fp32 and may be `from`. A `sign` of -1 applies the inverse rotation. */
static void rotate_row(const Head *head, Matrix to, Matrix from, int row, int token, float sign)
{
    const int half_size = head->size / 2;
    const float *angles = head->op->rotary + (int64_t)token * head->size;
    float *rotated = matrix_from(to, row, 0).data;
    for (int i = 0; i < half_size; i += LANES) {
        const Vector x = tensor_load(from.data, row * from.stride + i, half_size - i, from.bf16);
        const Vector y = tensor_load(from.data, row * from.stride + half_size + i, half_size - i, from.bf16);
        const Vector cosine = floats_load(angles + i, half_size - i),
                     sine = floats_load(angles + half_size + i, half_size - i) * sign;
        floats_store(rotated + i, x * cosine - y * sine, half_size - i);
        floats_store(rotated + half_size + i, y * cosine + x * sine, half_size - i);
    }
}

static Matrix rotated_copy(Head *head, Matrix matrix)
{
    const Matrix rotated = take_accumulator(head, head->op->seq_len);
    for (int token = 0; token < head->op->seq_len; token++)
        rotate_row(head, rotated, matrix, token, token, 1);
    return rotated;
}

static Head open_head(const Job *job, int64_t task, void *scratch)
{
    const AttentionOp *op = job->op;
    Head head = {.op = op, .bf16 = job->bf16, .bf16_dot = job->bf16_dot, .size = op->head_size, .queries = scratch};
    head.queries->next_token = 0;
    head.row = (int)(task / op->heads);
    head.head = (int)(task % op->heads);
    head.padded_size = (int)round_up(head.size, TILE_COLUMNS);
    head.scale = 1 / sqrtf((float)head.size);
    head.q = head_matrix(&head, op->qkv, 3, 0);
    head.k = head_matrix(&head, op->qkv, 3, 1);
    head.v = head_matrix(&head, op->qkv, 3, 2);
    head.free_words = (uint32_t *)((char *)scratch + round_up(sizeof(Queries), CACHE_LINE_BYTES));
    if (op->rotary) {
        head.q = rotated_copy(&head, head.q);
        head.k = rotated_copy(&head, head.k);
    }
    return head;
}

static int tile_tokens(const Head *head, int first)
{
    return (int)min_i64(TILE, head->op->seq_len - first);
}

/* A tile of tokens, as a right operand whose depth is the tokens. */
static Packed pack_features(const Head *head, uint32_t *words, Matrix tile, int tokens)
{
    return pack_right(words, matrix_transposed(tile), head->size, tokens, head->bf16_dot);
}

static Packed pack_key_features(Head *head, Matrix matrix, int first)
{
    return pack_features(head, take_operand(head), matrix_from(matrix, first, 0), tile_tokens(head, first));
}

static Packed pack_keys(Head *head, Matrix matrix, int first)
{
    return pack_left(take_operand(head), matrix_from(matrix, first, 0), tile_tokens(head, first), head->size,
                     head->bf16_dot);
}

static void *row_of(Matrix matrix, int row)
{
    return tensor_at(matrix.data, row * matrix.stride, matrix.bf16);
}

/* The current queries' rows of `matrix`. Wanted ones are not neighbours, so they are copied to `spare`, an accumulator.
 */
static Matrix query_tile(const Head *head, Matrix matrix, Matrix spare)
{
    const Queries *queries = head->queries;
    if (!head->op->wanted)
        return matrix_from(matrix, queries->tokens[0], 0);
    spare.bf16 = matrix.bf16;
    for (int q = 0; q < queries->count; q++)
        memcpy(row_of(spare, q), row_of(matrix, queries->tokens[q]), (size_t)head->size * (matrix.bf16 ? 2 : 4));
    return spare;
}

/* The scores of a short tile are computed for whole panels, which the packing fills with zeros. */
static Packed pack_queries(const Head *head, uint32_t *words, Matrix tile)
{
    Packed packed = pack_right(words, tile, head->queries->count, head->size, head->bf16_dot);
    packed.lines = (int)round_up(packed.lines, TILE_COLUMNS);
    return packed;
}

static bool is_wanted(const Head *head, int token)
{
    return !head->op->wanted || head->op->wanted[head->row * head->op->seq_len + token] != BATCH_SPARE;
}

/* Moves on to the next TILE wanted queries. False if the row has no more. */
static bool next_queries(const Head *head)
{
    Queries *queries = head->queries;
    memset(queries->tokens, 0, sizeof queries->tokens);
    for (queries->count = 0; queries->count < TILE && queries->next_token < head->op->seq_len; queries->next_token++)
        if (is_wanted(head, queries->next_token))
            queries->tokens[queries->count++] = queries->next_token;
    queries->first_key = queries->shared_end = head->op->seq_len;
    queries->end_key = queries->shared_first = 0;
    for (int i = 0; i < TILE; i++) {
        const Span span =
            i < queries->count ? attention_span(head->op, head->row, queries->tokens[i]) : (Span){UINT16_MAX, 0};
        queries->begins[i] = span.begin;
        queries->ends[i] = span.end;
        queries->first_key = (int)min_i64(queries->first_key, span.begin);
        queries->end_key = (int)max_i64(queries->end_key, span.end);
        queries->shared_first = (int)max_i64(queries->shared_first, span.begin);
        queries->shared_end = (int)min_i64(queries->shared_end, span.end);
    }
    return queries->count > 0;
}

/* The dropout bytes of MASK_TILE keys. */
static void draw_mask(const Head *head, uint32_t key, uint32_t words[MASK_STRIDE][TILE])
{
    const Queries *queries = head->queries;
    const Dropout *dropout = &head->op->dropout;
    const uint32_t row = (uint32_t)head->row, number = (uint32_t)head->head;
    if (head->op->wanted) {
        for (int q = 0; q < queries->count; q += LANES)
            mask_attention_at(dropout, row, number, words_load(queries->tokens + q), key, &words[0][q], TILE);
    } else {
        for (int q = 0; q < queries->count; q += MASK_TILE)
            mask_attention(dropout, row, number, (uint32_t)queries->tokens[q], key, &words[0][q], TILE);
    }
}

/* Fills in a tile's raw scores, minus infinity outside the spans, and its dropout bytes. */
static void score_tile(const Head *head, const Packed *keys, const Packed *packed_queries, int first_key)
{
    Queries *queries = head->queries;
    multiply_packed(keys, packed_queries, (Matrix){0}, matrix_of(queries->scores, TILE, false), NULL);
    const bool all_visible = first_key >= queries->shared_first && first_key + keys->lines <= queries->shared_end;
    for (int q = 0; q < queries->count && !all_visible; q += LANES) {
        const Integers begins = (Integers)words_load(queries->begins + q) - first_key;
        const Integers ends = (Integers)words_load(queries->ends + q) - first_key;
        for (int k = 0; k < keys->lines; k++) {
            const Vector score = vector_load(&queries->scores[k][q]);
            const Integers visible = (begins <= k) & (ends > k);
            vector_store(&queries->scores[k][q], vector_select(visible, score, vector_splat(-INFINITY)));
        }
    }
    for (int k = 0; k < keys->lines && head->op->dropout.threshold; k += MASK_TILE)
        draw_mask(head, (uint32_t)(first_key + k), queries->mask[k / MASK_TILE]);
}

INLINE Vector dropout_factors(const Queries *queries, unsigned k, int q, uint32_t threshold, float scale)
{
    if (!threshold)
        return vector_splat(1);
    const Words words = words_load(&queries->mask[k / MASK_TILE][k % MASK_STRIDE][q]);
    return mask_factors(words >> (k % MASK_TILE / MASK_STRIDE * 8) & 0xff, threshold, scale);
}

/* Replaces the scores with exponentials relative to each query's running maximum. `rescale` receives the factor for
 * what was accumulated under the previous maximum. */
static void online_softmax_step(const Head *head, int keys, float *rescale)
{
    Queries *queries = head->queries;
    const uint32_t threshold = head->op->dropout.threshold;
    const float scale = head->scale * LOG2_E, keep_scale = dropout_scale(threshold);
    for (int q = 0; q < queries->count; q += LANES) {
        const Vector before = vector_load(queries->row_max + q);
        Vector row_max = before, total = {0};
        for (int k = 0; k < keys; k++)
            row_max = vector_max(vector_load(&queries->scores[k][q]), row_max);
        for (int k = 0; k < keys; k++) {
            const Vector weight = vector_exp2((vector_load(&queries->scores[k][q]) - row_max) * scale);
            total += weight;
            vector_store(&queries->scores[k][q], weight * dropout_factors(queries, k, q, threshold, keep_scale));
        }
        const Vector factor = vector_exp2((before - row_max) * scale);
        vector_store(rescale + q, factor);
        vector_store(queries->row_max + q, row_max);
        vector_store(queries->row_sum + q, vector_fma(vector_load(queries->row_sum + q), factor, total));
    }
}

static void store_row(const Head *head, Matrix to, int to_row, Matrix sums, int sum_row, float factor)
{
    const float *from = matrix_from(sums, sum_row, 0).data;
    for (int i = 0; i < head->size; i += LANES)
        tensor_store(to.data, to_row * to.stride + i, floats_load(from + i, head->size - i) * factor, head->size - i,
                     to.bf16);
}

static void forward_head(const void *context, int64_t task, void *scratch)
{
    Head head = open_head(context, task, scratch);
    const AttentionOp *op = head.op;
    Queries *queries = head.queries;
    Packed keys[MAX_TILES], values[MAX_TILES];
    for (int first = 0; first < op->seq_len; first += TILE) {
        keys[first / TILE] = pack_keys(&head, head.k, first);
        values[first / TILE] = pack_key_features(&head, head.v, first);
    }
    uint32_t *query_words = take_operand(&head), *weight_words = take_operand(&head);
    const Matrix sums = take_accumulator(&head, TILE), spare = take_accumulator(&head, TILE);
    const Matrix y = head_matrix(&head, op->y, 1, 0);
    const Matrix weights_by_query = matrix_transposed(matrix_of(queries->scores, TILE, false));
    while (next_queries(&head)) {
        for (int q = 0; q < TILE; q++) {
            queries->row_max[q] = -FLT_MAX; /* finite, so that a fully masked tile gives no NaN */
            queries->row_sum[q] = 0;
        }
        const Packed packed_queries = pack_queries(&head, query_words, query_tile(&head, head.q, spare));
        Matrix earlier = {0};
        for (int tile = queries->first_key / TILE; tile * TILE < queries->end_key; tile++, earlier = sums) {
            float rescale[TILE];
            score_tile(&head, &keys[tile], &packed_queries, tile * TILE);
            online_softmax_step(&head, keys[tile].lines, rescale);
            for (int q = 0; q < queries->count && earlier.data; q++)
                if (rescale[q] != 1)
                    store_row(&head, sums, q, sums, q, rescale[q]);
            const Packed weights =
                pack_left(weight_words, weights_by_query, queries->count, keys[tile].lines, head.bf16_dot);
            multiply_packed(&weights, &values[tile], earlier, sums, NULL);
        }
        for (int q = 0; q < queries->count; q++) {
            store_row(&head, y, queries->tokens[q], sums, q, 1 / queries->row_sum[q]);
            op->log_sums[task * op->seq_len + queries->tokens[q]] =
                queries->row_max[q] * (head.scale * LOG2_E) + log2f(queries->row_sum[q]);
        }
    }
}

static void load_softmax_statistics(const Head *head, int64_t task, Matrix d_y)
{
    Queries *queries = head->queries;
    const Matrix y = head_matrix(head, head->op->y, 1, 0);
    for (int q = 0; q < TILE; q++) {
        Vector dot = {0};
        for (int i = 0; i < head->size && q < queries->count; i += LANES) {
            const int64_t at = queries->tokens[q] * y.stride + i;
            dot = vector_fma(tensor_load(y.data, at, head->size - i, y.bf16),
                             tensor_load(d_y.data, at, head->size - i, y.bf16), dot);
        }
        queries->dots[q] = vector_sum(dot);
        queries->log_sums[q] =
            q < queries->count ? head->op->log_sums[task * head->op->seq_len + queries->tokens[q]] : 0;
    }
}

/* In: the scores, and the gradients of the probabilities after dropout. Out, in place: the probabilities after dropout,
 * and the gradients of the scores. */
static void softmax_backward(const Head *head, int keys)
{
    Queries *queries = head->queries;
    const uint32_t threshold = head->op->dropout.threshold;
    const float keep_scale = dropout_scale(threshold);
    const Vector scale = vector_splat(head->scale * LOG2_E);
    for (int q = 0; q < queries->count; q += LANES) {
        const Vector offset = -vector_load(queries->log_sums + q), dot = vector_load(queries->dots + q);
        for (int k = 0; k < keys; k++) {
            const Vector probability = vector_exp2(vector_fma(vector_load(&queries->scores[k][q]), scale, offset));
            const Vector factor = dropout_factors(queries, k, q, threshold, keep_scale);
            const Vector d_probability = vector_load(&queries->d_scores[k][q]) * factor;
            vector_store(&queries->scores[k][q], probability * factor);
            vector_store(&queries->d_scores[k][q], probability * (d_probability - dot));
        }
    }
}

/* sums += source right^T, where the source is a tile of scores. */
static void add_product(const Head *head, uint32_t *words, Matrix source, int lines, int depth, const Packed *right,
                        Matrix sums)
{
    const Packed left = pack_left(words, source, lines, depth, head->bf16_dot);
    multiply_packed(&left, right, sums, sums, NULL);
}

static void store_unrotated(const Head *head, Matrix to, int token, Matrix sums, int row)
{
    if (head->op->rotary)
        rotate_row(head, sums, sums, row, token, -1);
    store_row(head, to, token, sums, row, head->scale);
}

static void clear_unwanted(const Head *head, Matrix d_q)
{
    for (int token = 0; token < head->op->seq_len; token++)
        if (!is_wanted(head, token))
            memset(row_of(d_q, token), 0, (size_t)head->size * (d_q.bf16 ? 2 : 4));
}

static void backward_head(const void *context, int64_t task, void *scratch)
{
    Head head = open_head(context, task, scratch);
    const AttentionGradients *gradients = ((const Job *)context)->gradients;
    const int seq_len = head.op->seq_len;
    Queries *queries = head.queries;
    Packed keys[MAX_TILES], values[MAX_TILES], key_features[MAX_TILES];
    for (int first = 0; first < seq_len; first += TILE) {
        keys[first / TILE] = pack_keys(&head, head.k, first);
        values[first / TILE] = pack_keys(&head, head.v, first);
        key_features[first / TILE] = pack_key_features(&head, head.k, first);
    }
    uint32_t *words[5];
    for (int i = 0; i < COUNT_OF(words); i++)
        words[i] = take_operand(&head);
    const Matrix d_y = head_matrix(&head, gradients->d_y, 1, 0);
    const Matrix d_q = take_accumulator(&head, TILE), d_k = take_accumulator(&head, seq_len),
                 d_v = take_accumulator(&head, seq_len);
    const Matrix weights = matrix_of(queries->scores, TILE, false),
                 d_scores = matrix_of(queries->d_scores, TILE, false);
    const Matrix spare_q = take_accumulator(&head, TILE), spare_d_y = take_accumulator(&head, TILE);
    const Matrix to_q = head_matrix(&head, gradients->d_qkv, 3, 0);
    clear_unwanted(&head, to_q);
    clear_accumulator(d_k, seq_len);
    clear_accumulator(d_v, seq_len);
    while (next_queries(&head)) {
        load_softmax_statistics(&head, task, d_y);
        clear_accumulator(d_q, TILE);
        const Matrix q_tile = query_tile(&head, head.q, spare_q), d_y_tile = query_tile(&head, d_y, spare_d_y);
        const Packed q_tokens = pack_queries(&head, words[0], q_tile),
                     d_y_tokens = pack_queries(&head, words[1], d_y_tile);
        const Packed q_features = pack_features(&head, words[2], q_tile, queries->count);
        const Packed d_y_features = pack_features(&head, words[3], d_y_tile, queries->count);
        for (int tile = queries->first_key / TILE; tile * TILE < queries->end_key; tile++) {
            const int key = tile * TILE, count = keys[tile].lines;
            score_tile(&head, &keys[tile], &q_tokens, key);
            multiply_packed(&values[tile], &d_y_tokens, (Matrix){0}, d_scores, NULL);
            softmax_backward(&head, count);
            add_product(&head, words[4], weights, count, queries->count, &d_y_features, matrix_from(d_v, key, 0));
            add_product(&head, words[4], d_scores, count, queries->count, &q_features, matrix_from(d_k, key, 0));
            add_product(&head, words[4], matrix_transposed(d_scores), queries->count, count, &key_features[tile], d_q);
        }
        for (int q = 0; q < queries->count; q++)
            store_unrotated(&head, to_q, queries->tokens[q], d_q, q);
    }
    const Matrix to_k = head_matrix(&head, gradients->d_qkv, 3, 1), to_v = head_matrix(&head, gradients->d_qkv, 3, 2);
    for (int key = 0; key < seq_len; key++) {
        store_unrotated(&head, to_k, key, d_k, key);
        store_row(&head, to_v, key, d_v, key, 1);
    }
}

static void run_heads(Cpu *cpu, const AttentionOp *op, const AttentionGradients *gradients)
{
    const Job job = {op, gradients, cpu->bf16, cpu->bf16_dot};
    cpu_run(cpu, (int64_t)op->rows * op->heads, gradients ? backward_head : forward_head, &job, scratch_bytes(&job));
}

void SIMD(cpu_attention)(Backend *backend, const AttentionOp *op)
{
    run_heads(cpu_of(backend), op, NULL);
}

void SIMD(cpu_attention_backward)(Backend *backend, const AttentionOp *op, const AttentionGradients *gradients)
{
    run_heads(cpu_of(backend), op, gradients);
    const LinearOp qkv = {.rows = (int64_t)op->rows * op->seq_len, .outputs = 3 * op->heads * op->head_size};
    SIMD(cpu_linear_backward)(backend, &qkv, &(LinearGradients){.d_y = gradients->d_qkv, .d_bias = gradients->d_bias});
}
