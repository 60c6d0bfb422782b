/* lookup.c: the operations that move rows: embeddings, their gradients, and gather. */
#include <stdlib.h>

#include "tests/ops/cases.h"
#include "util/memory.h"

typedef struct {
    int64_t tokens;
    int32_t width;
    int32_t table_rows[LOOKUP_COUNT]; /* 0 for a table that is absent */
    double common_fraction;           /* of the tokens that take the middle row, as [MASK] does */
    bool frozen[LOOKUP_COUNT];
} EmbedShape;

typedef struct {
    EmbedOp op;
    EmbedGradients gradients;
} EmbedCall;

static void embed(Backend *backend, const void *call)
{
    backend->ops.embed(backend, &((const EmbedCall *)call)->op);
}

static void embed_backward(Backend *backend, const void *call)
{
    backend->ops.embed_backward(backend, &((const EmbedCall *)call)->op, &((const EmbedCall *)call)->gradients);
}

/* Returns the host's copy of the keys. */
static const int32_t *add_lookup(Rig *rig, const EmbedShape *shape, int32_t table_rows, Lookup *lookup)
{
    const Buffer *keys = rig_indices(rig, "keys", shape->tokens);
    const Buffer *order = rig_indices(rig, "order", shape->tokens);
    int32_t *key_of = keys->bytes, *next = order->bytes;
    for (int64_t token = 0; token < shape->tokens; token++)
        key_of[token] =
            random_uniform(&rig->random) < shape->common_fraction ? table_rows / 2 : rig_below(rig, table_rows);
    for (int32_t key = 0; key < table_rows; key++)
        for (int32_t token = 0; token < shape->tokens; token++)
            if (key_of[token] == key)
                *next++ = token;
    *lookup = (Lookup){keys->device, order->device};
    return key_of;
}

static void expect_table_gradient(Buffer *d_table, const Buffer *d_y, const int32_t *keys, int64_t width)
{
    Sum *sums = memory_allocate(d_table->count, sizeof *sums);
    for (int64_t i = 0; i < d_y->count; i++)
        sum_add(&sums[keys[i / width] * width + i % width], d_y->before[i], 0);
    for (int64_t i = 0; i < d_table->count; i++) {
        sum_add(&sums[i], d_table->before[i], 0);
        rig_expect(d_table, i, sum_result(sums[i]));
    }
    free(sums);
}

static void check_embed(const Target *target, const void *given)
{
    const EmbedShape *shape = given;
    const int64_t width = shape->width;
    Rig *rig = rig_begin(target);
    Buffer *y = rig_blank_tensor(rig, "y", shape->tokens * width);
    EmbedCall call = {.op = {.tokens = shape->tokens, .width = shape->width, .y = y->device}};
    const Buffer *tables[LOOKUP_COUNT] = {NULL};
    const int32_t *keys[LOOKUP_COUNT] = {NULL};
    for (int kind = 0; kind < LOOKUP_COUNT; kind++) {
        if (!shape->table_rows[kind])
            continue;
        keys[kind] = add_lookup(rig, shape, shape->table_rows[kind], &call.op.lookups[kind]);
        tables[kind] = rig_tensor(rig, "table", shape->table_rows[kind] * width, 1);
        call.op.tables[kind] = tables[kind]->device;
    }
    rig_run(rig, embed, &call);
    for (int64_t i = 0; i < y->count; i++) {
        Sum sum = {0};
        for (int kind = 0; kind < LOOKUP_COUNT; kind++)
            if (tables[kind])
                sum_add(&sum, tables[kind]->before[keys[kind][i / width] * width + i % width], 0);
        rig_expect(y, i, sum_result(sum));
    }

    const char *names[LOOKUP_COUNT] = {"d_tables[word]", "d_tables[position]", "d_tables[type]"};
    const Buffer *d_y = rig_tensor(rig, "d_y", y->count, 1);
    Buffer *d_tables[LOOKUP_COUNT] = {NULL};
    for (int kind = 0; kind < LOOKUP_COUNT; kind++) {
        if (tables[kind] && !shape->frozen[kind])
            d_tables[kind] = rig_floats(rig, names[kind], tables[kind]->count, 3);
        call.gradients.d_tables[kind] = device_of(d_tables[kind]);
    }
    call.op.y = NULL;
    call.gradients.d_y = d_y->device;
    rig_run(rig, embed_backward, &call);
    for (int kind = 0; kind < LOOKUP_COUNT; kind++)
        if (d_tables[kind])
            expect_table_gradient(d_tables[kind], d_y, keys[kind], width);
    rig_end(rig);
}

typedef struct {
    int64_t rows, source_rows;
    int32_t width;
    double unused_fraction;
    int32_t stride;
    bool add_to_y;
} GatherShape;

static void gather(Backend *backend, const void *op)
{
    backend->ops.gather(backend, op);
}

static void check_gather(const Target *target, const void *given)
{
    const GatherShape *shape = given;
    const int64_t stride = shape->stride ? shape->stride : shape->width, count = shape->rows * stride;
    Rig *rig = rig_begin(target);
    const Buffer *x = rig_tensor(rig, "x", shape->source_rows * stride, 1);
    const Buffer *indices = rig_indices(rig, "indices", shape->rows);
    int32_t *sources = indices->bytes;
    for (int64_t row = 0; row < shape->rows; row++)
        sources[row] =
            random_uniform(&rig->random) < shape->unused_fraction ? BATCH_SPARE : rig_below(rig, shape->source_rows);
    Buffer *y = shape->stride || shape->add_to_y ? rig_tensor(rig, "y", count, 1) : rig_blank_tensor(rig, "y", count);
    rig_run(
        rig, gather,
        &(GatherOp){shape->rows, shape->width, x->device, indices->device, y->device, shape->stride, shape->add_to_y});
    for (int64_t i = 0; i < y->count; i++) {
        const int32_t source = sources[i / stride];
        const double gathered = source == BATCH_SPARE ? 0 : x->before[source * stride + i % stride];
        if (i % stride >= shape->width || (shape->add_to_y && source == BATCH_SPARE))
            rig_expect_unchanged(y, i);
        else if (shape->add_to_y)
            rig_expect(y, i, (Expected){y->before[i] + gathered, FP32_UNIT * fabs(y->before[i] + gathered)});
        else
            rig_expect(y, i, (Expected){gathered, 0});
    }
    rig_end(rig);
}

const Case lookup_cases[] = {
    {"embed, one token", check_embed, &(EmbedShape){.tokens = 1, .width = 8, .table_rows = {5, 3, 2}}},
    {"embed, mostly distinct keys", check_embed, &(EmbedShape){.tokens = 203, .width = 72, .table_rows = {900, 67, 2}}},
    {"embed, long runs of one key", check_embed,
     &(EmbedShape){.tokens = 2501, .width = 24, .table_rows = {300, 37, 2}, .common_fraction = 0.4}},
    {"embed, one key for all", check_embed,
     &(EmbedShape){.tokens = 512, .width = 16, .table_rows = {9, 1, 2}, .common_fraction = 1}},
    {"embed, wide", check_embed, &(EmbedShape){.tokens = 70, .width = 2056, .table_rows = {11, 5, 1}}},
    {"embed, words alone", check_embed, &(EmbedShape){.tokens = 129, .width = 40, .table_rows = {30, 0, 0}}},
    {"embed, a frozen table", check_embed,
     &(EmbedShape){.tokens = 65, .width = 264, .table_rows = {30, 8, 2}, .frozen = {[LOOKUP_WORD] = true}}},
    {"gather, with unused slots", check_gather, &(GatherShape){77, 200, 72, 0.3, 0, false}},
    {"gather, wide", check_gather, &(GatherShape){5, 3, 2056, 0, 0, false}},
    {"gather, all unused", check_gather, &(GatherShape){1031, 1, 8, 1, 0, false}},
    {"gather, strided", check_gather, &(GatherShape){77, 30, 40, 0.6, 120, false}},
    {"gather, added to y", check_gather, &(GatherShape){203, 30, 72, 0.8, 0, true}},
    {"gather, added to y, wide and strided", check_gather, &(GatherShape){13, 20, 776, 0.3, 784, true}},
    {0},
};
