/* attention.c: attention within packed rows, and its backward pass.
 *
 * Tensor cores take 16-bit operands, so in addition to fp32 error a kernel may round each probability, and each
 * gradient of a score, once to the back end's precision. It may also round q and k after rotating them, which loosens
 * the bounds considerably. Rotations by right angles are exact in any precision, so those cases keep the bounds
 * tight. */
#include <stdlib.h>
#include <string.h>

#include "kernels/rotary.h"
#include "tests/ops/cases.h"
#include "util/memory.h"

enum { QUERY, KEY, VALUE };

typedef enum { NO_ROTARY, RIGHT_ANGLES, ANY_ANGLES } Rotation;

/* Every case has room for keep bits and a bias gradient unless it says otherwise. */
enum { NO_KEEP_BITS = 1, NO_D_BIAS = 2, FEW_WANTED = 4, MOST_WANTED = 8, FP8_COPIES = 16, LONG_FOR_TILES = 32 };

typedef struct {
    int32_t rows, seq_len, heads, head_size;
    int longest; /* examples of up to this many tokens, then padding; 0 for one example a row */
    double dropout;
    double stddev; /* of q, k and v, and so the square root of the scores'; 0 for 1.2 */
    int window_radius;
    Rotation rotation;
    int extras;
} Shape;

typedef struct {
    AttentionOp op;
    AttentionGradients gradients;
    const Span *spans;
    const int32_t *wanted;
    Buffer *qkv, *y, *log_sums, *d_y;
    Fp8Output *y_fp8;
    const Buffer *rotary;
    double *rotated, *rotation_tolerances; /* as qkv */
    Sum *d_qkv_sums;
} Call;

/* One query of one head, and its softmax. */
typedef struct {
    int row, head, column;
    Span span;
    int64_t output; /* where its result starts in y */
    double probabilities[BATCH_MAX_SEQ_LEN], factors[BATCH_MAX_SEQ_LEN];
    double log_sum, relative_tolerance;
} Query;

static void forward(Backend *backend, const void *call)
{
    backend->ops.attention(backend, &((const Call *)call)->op);
}

static void backward(Backend *backend, const void *call)
{
    backend->ops.attention_backward(backend, &((const Call *)call)->op, &((const Call *)call)->gradients);
}

static int64_t place(const Call *call, const Query *query, int part, int column)
{
    const AttentionOp *op = &call->op;
    return ((((int64_t)query->row * op->seq_len + column) * 3 + part) * op->heads + query->head) * op->head_size;
}

static Expected dot(const double *a, const double *b, int count)
{
    Sum sum = {0};
    for (int i = 0; i < count; i++)
        sum_add(&sum, a[i] * b[i], 0);
    return sum_result(sum);
}

/* Calls visit for each pair of features of q and k, with the index of its first feature, and its cosine and sine. */
static void visit_pairs(const Call *call, void (*visit)(const Call *call, int64_t at, double cosine, double sine))
{
    const int size = call->op.head_size, width = call->op.heads * size;
    for (int64_t at = 0; call->rotary && at < call->qkv->count; at++) {
        const double *angle = &call->rotary->before[at / (3 * (int64_t)width) % call->op.seq_len * size + at % size];
        if (at / width % 3 != VALUE && at % size < size / 2)
            visit(call, at, angle[0], angle[size / 2]);
    }
}

static void rotate(const Call *call, int64_t at, double cosine, double sine)
{
    const int64_t other = at + call->op.head_size / 2;
    const double x = call->qkv->before[at], y = call->qkv->before[other];
    call->rotated[at] = x * cosine - y * sine;
    call->rotated[other] = y * cosine + x * sine;
    const double unit = cosine * sine == 0 ? 0 : rounding_unit(call->qkv->precision) + 4 * FP32_UNIT;
    call->rotation_tolerances[at] = call->rotation_tolerances[other] = unit * sqrt(x * x + y * y);
}

static void rotate_back(const Call *call, int64_t at, double cosine, double sine)
{
    Sum *first = &call->d_qkv_sums[at], *second = first + call->op.head_size / 2;
    const Expected x = sum_result(*first), y = sum_result(*second);
    *first = *second = (Sum){0};
    sum_add(first, x.value * cosine, x.tolerance * fabs(cosine));
    sum_add(first, y.value * sine, y.tolerance * fabs(sine));
    sum_add(second, y.value * cosine, y.tolerance * fabs(cosine));
    sum_add(second, -x.value * sine, x.tolerance * fabs(sine));
}

static Expected raw_score(const Call *call, int64_t query, int64_t key)
{
    Expected score = dot(&call->rotated[query], &call->rotated[key], call->op.head_size);
    for (int i = 0; i < call->op.head_size; i++)
        score.tolerance += fabs(call->rotated[query + i]) * call->rotation_tolerances[key + i] +
                           fabs(call->rotated[key + i]) * call->rotation_tolerances[query + i];
    return score;
}

static void take_softmax(const Call *call, Query *query)
{
    const double scale = 1 / sqrt(call->op.head_size);
    double largest = -INFINITY, score_tolerance = 0, total = 0;
    for (int key = query->span.begin; key < query->span.end; key++) {
        const Expected score = raw_score(call, place(call, query, QUERY, query->column), place(call, query, KEY, key));
        query->probabilities[key] = score.value * scale;
        query->factors[key] = rig_attention_factor(&call->op.dropout, query->row, query->head, query->column, key);
        largest = fmax(largest, score.value * scale);
        score_tolerance = fmax(score_tolerance, score.tolerance * scale);
    }
    for (int key = query->span.begin; key < query->span.end; key++)
        total += query->probabilities[key] = exp(query->probabilities[key] - largest);
    for (int key = query->span.begin; key < query->span.end; key++)
        query->probabilities[key] /= total;
    query->log_sum = largest / M_LN2 + log2(total);
    query->relative_tolerance = 2 * score_tolerance + sum_unit(query->span.end - query->span.begin);
}

/* sums += weight * values, where the weight may first be rounded and the values be off by their tolerances. */
static void add_scaled(const Call *call, Sum *sums, Expected weight, const double *values, const double *tolerances)
{
    const Precision precision = call->qkv->precision;
    const double tolerance = weight.tolerance + rounding_unit(precision) * (fabs(weight.value) + weight.tolerance) +
                             2 * rounding_floor(precision);
    for (int i = 0; i < call->op.head_size; i++)
        sum_add(&sums[i], weight.value * values[i],
                tolerance * fabs(values[i]) + fabs(weight.value) * (tolerances ? tolerances[i] : 0));
}

static Expected kept_probability(const Query *query, int key)
{
    const double kept = query->probabilities[key] * query->factors[key];
    return (Expected){kept, kept * query->relative_tolerance};
}

static void expect_output(const Call *call, const Query *query)
{
    Sum sums[OPS_MAX_HEAD_SIZE];
    for (int i = 0; i < call->op.head_size; i++)
        sums[i] = (Sum){0};
    for (int key = query->span.begin; key < query->span.end; key++)
        add_scaled(call, sums, kept_probability(query, key), &call->rotated[place(call, query, VALUE, key)], NULL);
    for (int i = 0; i < call->op.head_size; i++)
        rig_expect(call->y, query->output + i, sum_result(sums[i]));
    for (int i = 0; i < call->op.head_size; i++)
        rig_expect_fp8(call->y_fp8, query->output + i, sum_result(sums[i]));
    rig_expect(call->log_sums, ((int64_t)query->row * call->op.heads + query->head) * call->op.seq_len + query->column,
               (Expected){query->log_sum, query->relative_tolerance / M_LN2});
}

static void add_gradients(const Call *call, const Query *query)
{
    const int size = call->op.head_size;
    const double *qkv = call->rotated, *d_y = &call->d_y->before[query->output], scale = 1 / sqrt(size);
    Expected d_probabilities[BATCH_MAX_SEQ_LEN];
    Sum mean_sum = {0};
    for (int key = query->span.begin; key < query->span.end; key++) {
        const Expected product = dot(d_y, &qkv[place(call, query, VALUE, key)], size);
        d_probabilities[key] = (Expected){product.value * query->factors[key], product.tolerance * query->factors[key]};
        sum_add(&mean_sum, query->probabilities[key] * d_probabilities[key].value, 0);
    }
    /* A kernel may take this mean from the stored y, which was checked but is rounded. */
    Expected mean = sum_result(mean_sum);
    const Expected from_output = dot(d_y, &call->y->before[query->output], size);
    mean.tolerance += fabs(from_output.value - mean.value) + from_output.tolerance;

    const int64_t own = place(call, query, QUERY, query->column);
    for (int key = query->span.begin; key < query->span.end; key++) {
        const double weight = query->probabilities[key] * scale;
        Expected d_score = {weight * (d_probabilities[key].value - mean.value),
                            weight * (d_probabilities[key].tolerance + mean.tolerance)};
        d_score.tolerance += fabs(d_score.value) * query->relative_tolerance;
        const int64_t other = place(call, query, KEY, key);
        add_scaled(call, &call->d_qkv_sums[own], d_score, &qkv[other], &call->rotation_tolerances[other]);
        add_scaled(call, &call->d_qkv_sums[other], d_score, &qkv[own], &call->rotation_tolerances[own]);
        add_scaled(call, &call->d_qkv_sums[place(call, query, VALUE, key)], kept_probability(query, key), d_y, NULL);
    }
}

static void visit_queries(const Call *call, void (*visit)(const Call *call, const Query *query))
{
    const AttentionOp *op = &call->op;
    Query *query = memory_allocate(1, sizeof *query);
    for (int token = 0; token < op->rows * op->seq_len; token++) {
        if (call->wanted && call->wanted[token] == BATCH_SPARE)
            continue;
        query->row = token / op->seq_len;
        query->column = token % op->seq_len;
        query->span = call->spans[token];
        while (op->window_radius && query->column - query->span.begin > op->window_radius)
            query->span.begin++;
        while (op->window_radius && query->span.end - 1 - query->column > op->window_radius)
            query->span.end--;
        for (query->head = 0; query->head < op->heads; query->head++) {
            query->output = ((int64_t)token * op->heads + query->head) * op->head_size;
            take_softmax(call, query);
            visit(call, query);
        }
    }
    free(query);
}

/* The first row is full, and of three rows the last is all padding. */
static void pack_row(Rig *rig, const Shape *shape, int row, Span *spans)
{
    const int used = row == 0 || !shape->longest ? shape->seq_len : row == 2 ? 0 : shape->seq_len * 3 / 4;
    for (int begin = 0, end; begin < shape->seq_len; begin = end) {
        const int length = shape->longest ? 1 + rig_below(rig, shape->longest) : used;
        end = begin < used ? (int)min_i64(begin + length, used) : begin + 1;
        for (int column = begin; column < end; column++)
            spans[column] = (Span){(uint16_t)begin, (uint16_t)end};
    }
}

static const Buffer *make_rotary(Rig *rig, const Shape *shape)
{
    const int size = shape->head_size, half = size / 2;
    Buffer *buffer = rig_floats(rig, "rotary", (int64_t)shape->seq_len * size, 1);
    float *table = memory_allocate(buffer->count, sizeof *table);
    rotary_fill(table, shape->seq_len, size, 50);
    for (int feature = 0; shape->rotation == RIGHT_ANGLES && feature < half; feature++) {
        const int quarters = 1 + rig_below(rig, 3);
        for (int column = 0; column < shape->seq_len; column++) {
            table[column * size + feature] = (const float[]){1, 0, -1, 0}[column * quarters % 4];
            table[column * size + half + feature] = (const float[]){0, 1, 0, -1}[column * quarters % 4];
        }
    }
    for (int64_t i = 0; i < buffer->count; i++)
        buffer->before[i] = table[i];
    free(table);
    return buffer;
}

/* The second row wants no query at all. Returns which outputs are unwanted: y's, then the log sums'. */
static bool *choose_wanted(Rig *rig, const Shape *shape, Call *call)
{
    const int64_t width = (int64_t)shape->heads * shape->head_size;
    const Buffer *buffer = rig_indices(rig, "wanted", call->y->count / width);
    int32_t *wanted = buffer->bytes;
    bool *ignored = memory_allocate(call->y->count + call->log_sums->count, sizeof *ignored);
    for (int token = 0; token < shape->rows * shape->seq_len; token++) {
        const bool is_wanted =
            token / shape->seq_len != 1 && rig_below(rig, 100) < (shape->extras & FEW_WANTED ? 16 : 90);
        wanted[token] = is_wanted ? rig_below(rig, 1000) : BATCH_SPARE;
    }
    for (int64_t i = 0; i < call->y->count; i++)
        ignored[i] = wanted[i / width] == BATCH_SPARE;
    for (int64_t i = 0; i < call->log_sums->count; i++)
        ignored[call->y->count + i] =
            wanted[i / shape->seq_len / shape->heads * shape->seq_len + i % shape->seq_len] == BATCH_SPARE;
    call->y->ignored = ignored;
    call->log_sums->ignored = ignored + call->y->count;
    call->wanted = wanted;
    call->op.wanted = buffer->device;
    return ignored;
}

/* A back end may leave q and k rotated. The values must stay. */
static void expect_inputs_kept(const Call *call)
{
    for (int64_t i = 0; call->rotary && i < call->qkv->count; i++)
        if (call->qkv->after[i] != call->qkv->before[i])
            rig_expect(call->qkv, i, (Expected){call->rotated[i], call->rotation_tolerances[i]});
}

static void check_backward(Rig *rig, const Shape *shape, Call *call)
{
    const int64_t count = call->y->count, width = 3 * (int64_t)shape->heads * shape->head_size;
    call->d_y = rig_tensor(rig, "d_y", count, 1);
    for (int64_t i = 0; call->y->ignored && i < count; i++)
        call->d_y->before[i] *= !call->y->ignored[i];
    Output d_qkv = rig_output(rig, "d_qkv", 3 * count, FP8_E5M2, shape->extras & FP8_COPIES);
    Buffer *d_bias = shape->extras & NO_D_BIAS ? NULL : rig_floats(rig, "d_bias", width, 3);
    call->gradients = (AttentionGradients){call->d_y->device, d_qkv.tensor->device,
                                           rig_scratch_floats(rig, "scratch", call->log_sums->count)->device,
                                           device_of(d_bias), d_qkv.fp8.copy};
    rig_run(rig, backward, call);
    call->d_qkv_sums = memory_allocate(3 * count, sizeof(Sum));
    visit_queries(call, add_gradients);
    visit_pairs(call, rotate_back);
    for (int64_t column = 0; column < width; column++) {
        Sum sum = {0};
        sum_add(&sum, input_at(d_bias, column), 0);
        for (int64_t i = column; i < 3 * count; i += width) {
            const Expected term = sum_result(call->d_qkv_sums[i]);
            rig_expect_output(&d_qkv, i, term);
            /* A stored gradient has been checked, and gives the sum a far tighter bound than its own. */
            if (d_qkv.fp8.values)
                sum_add(&sum, term.value, maybe_rounded(call->y->precision, term).tolerance);
            else
                sum_add(&sum, d_qkv.tensor->after[i],
                        maybe_rounded(call->y->precision, (Expected){d_qkv.tensor->after[i], 0}).tolerance);
        }
        if (d_bias)
            rig_expect(d_bias, column, sum_result(sum));
    }
    rig_expect_amax(&d_qkv.fp8);
    free(call->d_qkv_sums);
}

/* A GPU's baseline in fp32 has no tiles: it walks any span 32 keys at a time, which is slow to simulate. So a case that
 * is long only to cross the limits of tiled kernels is cut there. Other cases give it long rows and long examples. */
static Shape shape_for(const Target *target, Shape shape)
{
    if (shape.extras & LONG_FOR_TILES && target->backend->is_gpu && target->precision == PRECISION_FP32 &&
        !target->kernels) {
        shape.seq_len /= 4;
        shape.longest /= 4;
    }
    return shape;
}

static void check(const Target *target, const void *given)
{
    const Shape fitted = shape_for(target, *(const Shape *)given), *shape = &fitted;
    const int64_t tokens = (int64_t)shape->rows * shape->seq_len, count = tokens * shape->heads * shape->head_size;
    const int64_t bits_bytes = attention_keep_bits_bytes(shape->rows, shape->seq_len, shape->heads);
    Rig *rig = rig_begin(target);
    const Buffer *spans = rig_indices(rig, "spans", tokens);
    for (int row = 0; row < shape->rows; row++)
        pack_row(rig, shape, row, (Span *)spans->bytes + (int64_t)row * shape->seq_len);
    Fp8Output y_fp8 = rig_fp8_output(rig, "y", count, FP8_E4M3,
                                     shape->extras & FP8_COPIES && !(shape->extras & (FEW_WANTED | MOST_WANTED)));
    Call call = {.spans = spans->bytes, .y_fp8 = &y_fp8};
    call.qkv = rig_tensor(rig, "qkv", 3 * count, shape->stddev ? shape->stddev : 1.2);
    call.y = rig_blank_tensor(rig, "y", count);
    call.log_sums = rig_blank_floats(rig, "log_sums", tokens * shape->heads);
    call.rotary = shape->rotation ? make_rotary(rig, shape) : NULL;
    call.op = (AttentionOp){shape->rows,          shape->seq_len,         shape->heads,
                            shape->head_size,     call.qkv->device,       spans->device,
                            call.y->device,       call.log_sums->device,  rig_dropout(rig, shape->dropout),
                            shape->window_radius, device_of(call.rotary), .y_fp8 = y_fp8.copy};
    if (shape->dropout > 0 && bits_bytes && !(shape->extras & NO_KEEP_BITS))
        call.op.keep_bits = rig_private(rig, "keep bits", bits_bytes)->device;
    const int64_t sums_bytes =
        attention_unfinished_sums_bytes(shape->rows, shape->seq_len, shape->heads * shape->head_size);
    if (sums_bytes)
        call.op.unfinished_sums = rig_private(rig, "unfinished sums", sums_bytes)->device;
    bool *ignored = shape->extras & (FEW_WANTED | MOST_WANTED) ? choose_wanted(rig, shape, &call) : NULL;
    rig_run(rig, forward, &call);
    call.rotated =
        memcpy(memory_allocate(3 * count, sizeof(double)), call.qkv->before, (size_t)(3 * count) * sizeof(double));
    call.rotation_tolerances = memory_allocate(3 * count, sizeof(double));
    visit_pairs(&call, rotate);
    expect_inputs_kept(&call);
    visit_queries(&call, expect_output);
    rig_expect_amax(&y_fp8);
    check_backward(rig, shape, &call);
    free(ignored);
    free(call.rotation_tolerances);
    free(call.rotated);
    rig_end(rig);
}

/* rows, seq_len, heads, head_size, longest example, dropout, stddev, window_radius, rotation, extras */
const Case attention_cases[] = {
    {"attention 64, one token", check, &(Shape){2, 1, 1, 64, 0, 0, 0, 0, NO_ROTARY, 0}},
    {"attention 64, whole tiles", check, &(Shape){1, 128, 2, 64, 0, 0, 0, 0, NO_ROTARY, 0}},
    {"attention 64, one past a tile, dropout", check, &(Shape){1, 129, 1, 64, 0, 0.1, 0, 0, NO_ROTARY, 0}},
    {"attention 64, packed, dropout", check, &(Shape){3, 150, 2, 64, 90, 0.3, 0, 0, NO_ROTARY, 0}},
    {"attention 64, large scores", check, &(Shape){2, 75, 1, 64, 70, 0, 8, 0, NO_ROTARY, 0}},
    {"attention 32, one short of a tile", check, &(Shape){2, 63, 3, 32, 0, 0, 0, 0, NO_ROTARY, 0}},
    {"attention 32, packed", check, &(Shape){3, 203, 2, 32, 40, 0, 0, 0, NO_ROTARY, 0}},
    {"attention 32, tiny examples, heavy dropout", check, &(Shape){2, 70, 2, 32, 4, 0.6, 0, 0, NO_ROTARY, 0}},
    {"attention 32, large scores, dropout", check, &(Shape){1, 140, 1, 32, 0, 0.1, 8, 0, NO_ROTARY, 0}},
    {"attention 32, one long example", check, &(Shape){1, 531, 1, 32, 0, 0.1, 0, 0, NO_ROTARY, 0}},
    {"attention 32, the longest row", check, &(Shape){1, BATCH_MAX_SEQ_LEN, 1, 32, 12, 0.1, 0, 0, NO_ROTARY, 0}},
    {"attention 1", check, &(Shape){2, 19, 8, 1, 10, 0, 0, 0, NO_ROTARY, 0}},
    {"attention 13, packed, dropout", check, &(Shape){3, 45, 8, 13, 30, 0.2, 0, 0, NO_ROTARY, 0}},
    {"attention 26, large scores", check, &(Shape){1, 37, 4, 26, 0, 0, 8, 0, NO_ROTARY, 0}},
    {"attention 16, a long example", check, &(Shape){1, 261, 1, 16, 0, 0.1, 0, 0, NO_ROTARY, 0}},
    {"attention 128, packed", check, &(Shape){2, 70, 1, 128, 60, 0.1, 0, 0, NO_ROTARY, 0}},
    {"attention 256", check, &(Shape){1, 35, 2, OPS_MAX_HEAD_SIZE, 0, 0.1, 0, 0, NO_ROTARY, 0}},
    {"attention 64, a window", check, &(Shape){1, 300, 1, 64, 0, 0.1, 0, 37, NO_ROTARY, 0}},
    {"attention 32, the narrowest window, packed", check, &(Shape){3, 140, 1, 32, 50, 0, 0, 1, NO_ROTARY, 0}},
    {"attention 64, right-angle rotary, packed, dropout", check,
     &(Shape){3, 150, 2, 64, 90, 0.2, 0, 0, RIGHT_ANGLES, 0}},
    {"attention 32, right-angle rotary, a window", check, &(Shape){2, 203, 2, 32, 0, 0, 0, 64, RIGHT_ANGLES, 0}},
    {"attention 26, right-angle rotary, a window", check, &(Shape){2, 75, 4, 26, 60, 0.1, 0, 9, RIGHT_ANGLES, 0}},
    {"attention 64, rotary, a window", check, &(Shape){1, 261, 1, 64, 0, 0.1, 0.5, 20, ANY_ANGLES, 0}},
    {"attention 32, rotary, packed", check, &(Shape){2, 131, 1, 32, 70, 0, 0.5, 0, ANY_ANGLES, 0}},
    {"attention 2, rotary", check, &(Shape){1, 19, 4, 2, 0, 0, 0, 0, ANY_ANGLES, 0}},
    {"attention 256, rotary", check, &(Shape){1, 35, 1, OPS_MAX_HEAD_SIZE, 0, 0, 0.5, 0, ANY_ANGLES, 0}},
    {"attention 32, rotary, the longest row", check,
     &(Shape){1, BATCH_MAX_SEQ_LEN, 1, 32, 0, 0, 0.5, 3, ANY_ANGLES, 0}},
    {"attention 64, 128 tokens, packed, dropout", check, &(Shape){3, 128, 2, 64, 50, 0.2, 0, 0, NO_ROTARY, 0}},
    {"attention 64, 97 tokens, a window, no keep bits", check,
     &(Shape){2, 97, 1, 64, 0, 0.2, 0, 9, RIGHT_ANGLES, NO_KEEP_BITS | NO_D_BIAS}},
    {"attention 64, 110 tokens, fp8 copies", check, &(Shape){2, 110, 1, 64, 90, 0.1, 0, 0, NO_ROTARY, FP8_COPIES}},
    {"attention 64, 512 tokens, dropout", check, &(Shape){1, 512, 1, 64, 0, 0.1, 0, 0, NO_ROTARY, LONG_FOR_TILES}},
    {"attention 64, 500 tokens, packed, heavy dropout", check, &(Shape){2, 500, 1, 64, 200, 0.6, 0, 0, NO_ROTARY, 0}},
    {"attention 64, tiny examples, no d_bias", check, &(Shape){3, 270, 1, 64, 5, 0.1, 0, 0, NO_ROTARY, NO_D_BIAS}},
    {"attention 64, large scores in a long example", check, &(Shape){1, 300, 1, 64, 0, 0, 8, 0, NO_ROTARY, 0}},
    {"attention 64, dropout without keep bits", check,
     &(Shape){2, 150, 1, 64, 120, 0.2, 0, 0, NO_ROTARY, NO_KEEP_BITS}},
    {"attention 64, past 512 tokens, dropout", check,
     &(Shape){1, 650, 1, 64, 400, 0.1, 0, 0, NO_ROTARY, LONG_FOR_TILES}},
    {"attention 64, past 512 tokens, right-angle rotary", check,
     &(Shape){1, 700, 1, 64, 0, 0, 0, 0, RIGHT_ANGLES, NO_D_BIAS | LONG_FOR_TILES}},
    {"attention 64, past 1024 tokens, right-angle rotary, a window", check,
     &(Shape){2, 1100, 1, 64, 900, 0, 0, 64, RIGHT_ANGLES, NO_D_BIAS | LONG_FOR_TILES}},
    {"attention 64, more heads than a GPU has room for", check, &(Shape){70, 9, 4, 64, 6, 0.1, 0, 0, NO_ROTARY, 0}},
    {"attention 64, few wanted, packed, dropout", check,
     &(Shape){3, 300, 2, 64, 200, 0.1, 0, 0, NO_ROTARY, FEW_WANTED}},
    {"attention 64, most wanted, right-angle rotary", check,
     &(Shape){1, 333, 1, 64, 0, 0, 0, 0, RIGHT_ANGLES, MOST_WANTED}},
    {"attention 32, few wanted, right-angle rotary, a window", check,
     &(Shape){3, 600, 1, 32, 0, 0.2, 0, 30, RIGHT_ANGLES, FEW_WANTED}},
    {"attention 64, most wanted, packed, dropout", check,
     &(Shape){1, 200, 1, 64, 120, 0.3, 0, 0, NO_ROTARY, MOST_WANTED}},
    {"attention 13, few wanted", check, &(Shape){3, 45, 8, 13, 30, 0.2, 0, 0, NO_ROTARY, FEW_WANTED}},
    {"attention 64, fp8 copies, packed, dropout", check, &(Shape){3, 150, 2, 64, 90, 0.1, 0, 0, NO_ROTARY, FP8_COPIES}},
    {"attention 64, fp8 copies, right-angle rotary, past 512 tokens", check,
     &(Shape){1, 600, 1, 64, 0, 0, 0, 64, RIGHT_ANGLES, FP8_COPIES}},
    {"attention 32, fp8 copies", check, &(Shape){2, 70, 1, 32, 0, 0, 0, 0, NO_ROTARY, FP8_COPIES}},
    {"attention 64, fp8 copies, few wanted", check,
     &(Shape){3, 150, 1, 64, 90, 0.1, 0, 0, NO_ROTARY, FP8_COPIES | FEW_WANTED}},
    {"attention 16, fp8 copies", check, &(Shape){2, 37, 2, 16, 20, 0.1, 0, 0, NO_ROTARY, FP8_COPIES}},
    {0},
};
