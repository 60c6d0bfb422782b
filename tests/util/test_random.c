/* test_random.c: the generator, its streams, and the dropout masks drawn from it. */
#include <math.h>
#include <string.h>

#include "kernels/dropout.h"
#include "tests/support/fixture.h"

static bool same(RandomBlock a, RandomBlock b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

/* The answers are from kat_vectors in D. E. Shaw Research's Random123. */
static void philox_gives_the_published_answers(void **state)
{
    (void)state;
    assert_true(same(random_block(0, 0, 0, 0, 0), (RandomBlock){{0x5f6fb709, 0x0d893f64, 0x4f121f81, 0x4f730a48}}));
    assert_true(same(random_block(UINT64_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX),
                     (RandomBlock){{0x5207ddc2, 0x45165e59, 0x4d8ee751, 0x8c52f662}}));
    assert_true(same(random_block(0x299f31d0a4093822, 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344),
                     (RandomBlock){{0x4dfccaba, 0x190a87f0, 0xc47362ba, 0xb6b5242a}}));
}

static void streams_share_no_draws(void **state)
{
    (void)state;
    enum { DRAWS = 9 };
    RandomStream streams[] = {random_stream(1, RANDOM_MASKS, 0, 0), random_stream(2, RANDOM_MASKS, 0, 0),
                              random_stream(1, RANDOM_PAIRS, 0, 0), random_stream(1, RANDOM_MASKS, 1, 0),
                              random_stream(1, RANDOM_MASKS, 0, 1), random_stream(1, RANDOM_MASKS, 1ull << 32, 0)};
    uint32_t seen[COUNT_OF(streams) * DRAWS];
    for (int i = 0; i < COUNT_OF(seen); i++) {
        seen[i] = random_u32(&streams[i / DRAWS]);
        for (int earlier = 0; earlier < i; earlier++)
            assert_int_not_equal(seen[i], seen[earlier]);
    }
}

static void assert_share(int count, int draws, double probability)
{
    assert_true(fabs(count - draws * probability) < 5 * sqrt(draws * probability * (1 - probability)));
}

static void draws_are_uniform_and_in_range(void **state)
{
    (void)state;
    enum { DRAWS = 70000, BINS = 7 };
    RandomStream stream = random_stream(3, RANDOM_PACKING, 5, 8);
    int small[BINS] = {0}, large[BINS] = {0}, fractions[BINS] = {0};
    for (int i = 0; i < DRAWS; i++) {
        const uint64_t below = random_below(&stream, BINS), wide = random_below(&stream, (uint64_t)BINS << 40);
        const double fraction = random_uniform(&stream);
        assert_true(below < BINS && wide >> 40 < BINS && fraction >= 0 && fraction < 1);
        small[below]++;
        large[wide >> 40]++;
        fractions[(int)(fraction * BINS)]++;
    }
    for (int bin = 0; bin < BINS; bin++) {
        assert_share(small[bin], DRAWS, 1.0 / BINS);
        assert_share(large[bin], DRAWS, 1.0 / BINS);
        assert_share(fractions[bin], DRAWS, 1.0 / BINS);
    }
}

static void dropout_keeps_the_mean(void **state)
{
    (void)state;
    assert_int_equal(dropout_threshold(0), 0);
    assert_int_equal(dropout_threshold(0.1), 26);
    assert_int_equal(dropout_threshold(0.9999), 255);
    for (uint32_t threshold = 0; threshold < 256; threshold++) {
        for (int byte = 0; byte < 4; byte++) {
            int kept = 0;
            for (uint32_t value = 0; value < 256; value++) {
                const uint32_t others = value % 2 ? ~(255u << 8 * byte) : 0;
                assert_int_equal(dropout_keeps(value << 8 * byte | others, byte, threshold), value >= threshold);
                kept += value >= threshold;
            }
            assert_true(fabs(kept / 256.0 * dropout_scale(threshold) - 1) < 1e-7);
        }
    }
}

static void dropout_follows_the_global_row_and_every_coordinate(void **state)
{
    (void)state;
    const Dropout dropout = {.threshold = 26, .site = 1, .key = 9}, other_site = {.threshold = 26, .site = 2, .key = 9};
    const BatchHeader header = {.step = 4, .first_row = 6}, earlier_rows = {.step = 4, .first_row = 2};
    const BatchHeader later = {.step = 5, .first_row = 6};
    const RandomBlock blocks[] = {
        dropout_feature_block(&dropout, header, 0, 1, 1),        dropout_feature_block(&dropout, header, 1, 1, 1),
        dropout_feature_block(&dropout, header, 0, 2, 1),        dropout_feature_block(&dropout, header, 0, 1, 2),
        dropout_feature_block(&dropout, later, 0, 1, 1),         dropout_feature_block(&other_site, header, 0, 1, 1),
        dropout_attention_block(&dropout, header, 0, 0, 0, 0),   dropout_attention_block(&dropout, header, 1, 0, 0, 0),
        dropout_attention_block(&dropout, header, 0, 1, 0, 0),   dropout_attention_block(&dropout, later, 0, 0, 0, 0),
        dropout_attention_block(&other_site, header, 0, 0, 0, 0)};
    for (int i = 0; i < COUNT_OF(blocks); i++)
        for (int j = 0; j < i; j++)
            assert_false(same(blocks[i], blocks[j]));
    assert_true(same(blocks[0], dropout_feature_block(&dropout, earlier_rows, 4, 1, 1)));
    assert_true(same(blocks[6], dropout_attention_block(&dropout, earlier_rows, 4, 0, 0, 0)));
}

static void only_one_lattice_shares_an_attention_block(void **state)
{
    (void)state;
    const Dropout dropout = {.threshold = 26, .key = 9};
    const RandomBlock chosen = dropout_attention_block(&dropout, (BatchHeader){0}, 0, 0, 43, 85);
    for (uint32_t query = 0; query < 128; query++)
        for (uint32_t key = 0; key < 128; key++)
            assert_int_equal(same(chosen, dropout_attention_block(&dropout, (BatchHeader){0}, 0, 0, query, key)),
                             query / 32 == 1 && query % 8 == 3 && key / 32 == 2 && key % 8 == 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(philox_gives_the_published_answers),
        cmocka_unit_test(streams_share_no_draws),
        cmocka_unit_test(draws_are_uniform_and_in_range),
        cmocka_unit_test(dropout_keeps_the_mean),
        cmocka_unit_test(dropout_follows_the_global_row_and_every_coordinate),
        cmocka_unit_test(only_one_lattice_shares_an_attention_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
