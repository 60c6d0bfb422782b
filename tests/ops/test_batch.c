/* test_batch.c: the layout of a micro-batch and the indices derived from it. */
#include <stdlib.h>
#include <string.h>

#include "kernels/batch.h"
#include "tests/support/fixture.h"
#include "util/memory.h"
#include "util/random.h"

static Batch make_batch(BatchShape shape, int filler)
{
    void *block = memory_allocate(batch_size_bytes(shape), 1);
    return batch_view(memset(block, filler, (size_t)batch_size_bytes(shape)), shape);
}

static void claim(const Batch *batch, const void *array, int64_t size_bytes)
{
    uint8_t *block = (uint8_t *)batch->header;
    const int64_t start = (const uint8_t *)array - block;
    assert_int_equal(start % 16, 0);
    assert_in_range(start + size_bytes, 0, batch_size_bytes(batch->shape));
    for (int64_t at = start; at < start + size_bytes; at++)
        assert_int_equal(block[at]++, 0);
}

static void arrays_are_aligned_and_apart(void **state)
{
    (void)state;
    const BatchShape shapes[] = {{1, 1, {1, 0}}, {3, 37, {5, 2}}, {2, 64, {16, 0}}};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        const Batch batch = make_batch(shapes[i], 0);
        const int64_t token_bytes = 4 * batch_tokens(shapes[i]), slot_bytes = 4 * batch_slots(shapes[i]);
        claim(&batch, batch.header, sizeof *batch.header);
        for (int kind = 0; kind < LOOKUP_COUNT; kind++) {
            claim(&batch, batch.lookups[kind].keys, token_bytes);
            claim(&batch, batch.lookups[kind].order, token_bytes);
        }
        claim(&batch, batch.spans, token_bytes);
        claim(&batch, batch.token_slots, token_bytes);
        claim(&batch, batch.slot_tokens, slot_bytes);
        claim(&batch, batch.slot_labels, slot_bytes);
        free(batch.header);
    }
}

static void positions_restart_and_slots_invert(void **state)
{
    (void)state;
    const Batch batch = make_batch((BatchShape){2, 6, {2, 1}}, 0xff);
    batch_clear(&batch, 9);
    for (int column = 0; column < 5; column++)
        batch.spans[6 + column] = column < 2 ? (Span){0, 2} : (Span){2, 5};
    batch.slot_tokens[2] = 10;
    batch.slot_tokens[5] = 6;
    batch_finish(&batch);
    const int32_t positions[] = {0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 2, 0};
    const int32_t token_slots[] = {-1, -1, -1, -1, -1, -1, 5, -1, -1, -1, 2, -1};
    assert_memory_equal(batch.lookups[LOOKUP_POSITION].keys, positions, sizeof positions);
    assert_memory_equal(batch.token_slots, token_slots, sizeof token_slots);
    for (int token = 0; token < 6; token++) {
        assert_int_equal(batch.lookups[LOOKUP_WORD].keys[token], 9);
        assert_int_equal(batch.lookups[LOOKUP_TYPE].keys[token], 0);
        assert_memory_equal(&batch.spans[token], (&(Span){token, token + 1}), sizeof(Span));
        assert_int_equal(batch.slot_labels[token], BATCH_SPARE);
    }
    free(batch.header);
}

/* The bounds take none, one, two and three passes of the sort. */
static void orders_sort_by_key_and_then_token(void **state)
{
    (void)state;
    enum { TOKENS = 3 * 1001 };
    const uint64_t bounds[] = {1, 40, 30522, INT32_MAX};
    RandomStream random = random_stream(1, RANDOM_MASKS, 0, 0);
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        const Batch batch = make_batch((BatchShape){3, TOKENS / 3, {1, 0}}, 0xff);
        const Lookup words = batch.lookups[LOOKUP_WORD];
        batch_clear(&batch, 0);
        for (int token = 0; token < TOKENS; token++)
            words.keys[token] = token % 3 == 2 ? words.keys[token / 2] : (int32_t)random_below(&random, bounds[i]);
        batch_finish(&batch);
        int64_t previous = -1;
        for (int place = 0; place < TOKENS; place++) {
            assert_in_range(words.order[place], 0, TOKENS - 1);
            const int64_t rank = (int64_t)words.keys[words.order[place]] * TOKENS + words.order[place];
            assert_true(rank > previous);
            previous = rank;
        }
        free(batch.header);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_are_aligned_and_apart),
        cmocka_unit_test(positions_restart_and_slots_invert),
        cmocka_unit_test(orders_sort_by_key_and_then_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
