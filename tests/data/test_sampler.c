/* test_sampler.c: the properties of rows, masks and pairs, on corpora whose ids tell where each token came from. */
#include <math.h>
#include <stdlib.h>

#include "data/rows/loader.h"
#include "data/rows/permutation.h"
#include "task/masking.h"
#include "task/task.h"
#include "tests/data/corpora.h"
#include "util/memory.h"

typedef struct {
    int64_t tokens;
    uint8_t *boundaries;
    Dataset *dataset;
} Numbered;

/* An example with its masks undone. */
typedef struct {
    int64_t position; /* of its row, in the run */
    int length, split, next_label;
    int32_t places[BATCH_MAX_SEQ_LEN]; /* in the corpus */
    int32_t inputs[BATCH_MAX_SEQ_LEN];
    bool masked[BATCH_MAX_SEQ_LEN];
} Seen;

typedef void Visit(const Numbered *corpus, const Seen *example, void *context);

static Numbered make_corpus(NumberedShape shape)
{
    uint8_t *boundaries = write_numbered_corpus("corpus", shape);
    return (Numbered){shape.tokens, boundaries, open_dataset("corpus")};
}

static void free_corpus(Numbered corpus)
{
    dataset_close(corpus.dataset);
    free(corpus.boundaries);
}

static Sampler *make_sampler(const Numbered *corpus, SamplerOptions options)
{
    Error error = {0};
    objective_set_labelers(&pretraining_objective, &options);
    Sampler *sampler = sampler_create(corpus->dataset, &options, &error);
    assert_ok(sampler, &error);
    return sampler;
}

static int32_t label_of(const Batch *batch, int64_t token)
{
    return batch->token_slots[token] == BATCH_SPARE ? BATCH_SPARE : batch->slot_labels[batch->token_slots[token]];
}

/* Checks the form [CLS] A [SEP] or [CLS] A [SEP] B [SEP] on the way. */
static void take_example(const Batch *batch, int64_t first, Seen *seen)
{
    const int32_t *ids = batch->lookups[LOOKUP_WORD].keys;
    const Span span = batch->spans[first];
    const int64_t last = first + span.end - span.begin - 1;
    assert_true(ids[first] == CLS && ids[last] == SEP && label_of(batch, last) == BATCH_SPARE);
    seen->length = seen->split = 0;
    seen->next_label = label_of(batch, first);
    for (int64_t token = first + 1; token <= last; token++) {
        assert_true(batch->spans[token].begin == span.begin && batch->spans[token].end == span.end);
        assert_true(batch->lookups[LOOKUP_TYPE].keys[token] == (seen->split > 0));
        const int32_t label = label_of(batch, token);
        if (ids[token] == SEP) {
            assert_true(label == BATCH_SPARE && seen->length > seen->split && (token == last || !seen->split));
            seen->split = token == last ? seen->split : seen->length;
            continue;
        }
        seen->inputs[seen->length] = ids[token];
        seen->masked[seen->length] = label != BATCH_SPARE;
        seen->places[seen->length++] = (label != BATCH_SPARE ? label : ids[token]) - FIRST_WORD;
        assert_true(seen->places[seen->length - 1] >= 0);
    }
    assert_true(seen->split > 0 || seen->next_label == BATCH_SPARE);
}

/* Shows every example of some steps to `visit`, and checks that each step's weights are those of its labels. */
static void visit_steps(const Numbered *corpus, const Sampler *sampler, int micro_batch, int64_t steps, Visit *visit,
                        void *context)
{
    static Seen seen;
    const int batch_size = sampler_options(sampler)->batch_size;
    Error error = {0};
    Loader *loader = loader_start(sampler, micro_batch, 1, steps, &error);
    for (int64_t step = 1; step <= steps; step++) {
        int64_t labels[2] = {0, 0};
        for (int row = 0; row < batch_size;) {
            const Batch *batch = loader_next(loader, &error);
            assert_ok(batch, &error);
            assert_true(batch->header->step == step && (int)batch->header->first_row == row);
            for (int64_t token = 0; token < batch_tokens(batch->shape);
                 token += batch->spans[token].end - batch->spans[token].begin) {
                if (batch->lookups[LOOKUP_WORD].keys[token] == PAD)
                    continue;
                take_example(batch, token, &seen);
                seen.position = (step - 1) * batch_size + row + token / batch->shape.seq_len;
                visit(corpus, &seen, context);
            }
            for (int64_t slot = 0; slot < batch_slots(batch->shape); slot++)
                labels[slot >= batch_first_slot(batch->shape, 1)] += batch->slot_tokens[slot] != BATCH_SPARE;
            row += batch->shape.rows;
            assert_true(row < batch_size ||
                        batch->header->loss_weights[0] == (labels[0] ? (float)(1.0 / (double)labels[0]) : 0));
            assert_true(row < batch_size ||
                        batch->header->loss_weights[1] == (labels[1] ? (float)(1.0 / (double)labels[1]) : 0));
        }
    }
    assert_null(loader_next(loader, &error));
    loader_stop(loader);
}

static void visit_epochs(const Numbered *corpus, SamplerOptions options, int epochs, Visit *visit, void *context)
{
    Sampler *sampler = make_sampler(corpus, options);
    visit_steps(corpus, sampler, 5, divide_up(epochs * sampler_stats(sampler).rows, options.batch_size), visit,
                context);
    sampler_destroy(sampler);
}

static void assert_one_run(const Numbered *corpus, const int32_t *places, int length)
{
    for (int i = 1; i < length; i++)
        assert_true(places[i] == places[0] + i && corpus->boundaries[places[i]] != BOUNDARY_DOCUMENT);
}

typedef struct {
    int64_t rows, examples, width;
    uint8_t *times[2]; /* by epoch and place */
} Coverage;

/* A random second segment counts for the real one that it replaces. */
static void cover(const Numbered *corpus, const Seen *example, void *context)
{
    Coverage *coverage = context;
    const int64_t epoch = example->position / coverage->rows;
    assert_one_run(corpus, example->places, example->next_label == 1 ? example->split : example->length);
    assert_true(example->places[0] + example->length <= corpus->tokens);
    for (int i = 0; epoch < 2 && i < example->length; i++)
        coverage->times[epoch][example->places[0] + i]++;
    coverage->examples += epoch == 0;
    coverage->width += epoch == 0 ? example->length + 2 + (example->split > 0) : 0;
}

static void every_token_comes_once_an_epoch_at_any_layout(void **state)
{
    (void)state;
    static const int lengths[] = {3, 4, 5, 8, 17, 64, 128, 512, 8192}, documents[] = {1, 3, 30, 300, 100000};
    RandomStream stream = random_stream(1, RANDOM_SYNTHETIC_ROWS, 0, 0);
    for (int trial = 0; trial < COUNT_OF(lengths) * COUNT_OF(documents); trial++) {
        const int seq_len = lengths[trial % COUNT_OF(lengths)];
        const int64_t tokens = 1 + (int64_t)random_below(&stream, (uint64_t)min_i64(200L * seq_len, 12000));
        const Numbered corpus =
            make_corpus((NumberedShape){tokens, documents[trial % COUNT_OF(documents)], 4099, (uint64_t)trial});
        for (int mode = 0; mode < 4; mode++) {
            const SamplerOptions options = {.seq_len = seq_len,
                                            .batch_size = 1 + (int)random_below(&stream, 12),
                                            .task.mask_prob = (double)random_below(&stream, 5) / 4,
                                            .task.whole_word_mask = random_below(&stream, 2),
                                            .task.nsp = mode & 1,
                                            .seed = random_u32(&stream),
                                            .single_pass = mode & 2};
            Sampler *sampler = make_sampler(&corpus, options);
            const RowStats stats = sampler_stats(sampler);
            Coverage coverage = {.rows = stats.rows, .times = {memory_allocate(tokens, 1), memory_allocate(tokens, 1)}};
            visit_steps(&corpus, sampler, 1 + (int)random_below(&stream, 12),
                        divide_up(2 * stats.rows, options.batch_size), cover, &coverage);
            for (int64_t i = 0; i < tokens; i++)
                assert_true(coverage.times[0][i] == 1 && coverage.times[1][i] == !options.single_pass);
            assert_int_equal(coverage.examples, stats.examples);
            assert_int_equal(coverage.width, stats.tokens);
            free(coverage.times[0]);
            free(coverage.times[1]);
            sampler_destroy(sampler);
        }
        free_corpus(corpus);
    }
}

static void hash_example(const Numbered *corpus, const Seen *example, void *context)
{
    (void)corpus;
    uint64_t *hash = context;
    for (int i = 0; i < example->length; i++)
        *hash = *hash * 1000003 +
                (uint64_t)(example->position + example->inputs[i] + example->masked[i] + example->next_label);
}

static void a_step_depends_on_the_seed_and_not_on_the_way_to_it(void **state)
{
    (void)state;
    const Numbered corpus = make_corpus((NumberedShape){5000, 200, 0, 0});
    SamplerOptions options = {.seq_len = 64, .batch_size = 6, .task.mask_prob = 0.15, .task.nsp = true, .seed = 7};
    Sampler *sampler = make_sampler(&corpus, options);
    options.seed++;
    Sampler *other = make_sampler(&corpus, options);
    uint64_t hashes[7] = {0};
    visit_steps(&corpus, other, 6, 30, hash_example, &hashes[0]);
    for (int micro_batch = 1; micro_batch <= 6; micro_batch++) {
        visit_steps(&corpus, sampler, micro_batch, 30, hash_example, &hashes[micro_batch]);
        assert_int_equal(hashes[micro_batch], hashes[1]);
    }
    assert_int_not_equal(hashes[0], hashes[1]);

    Error error = {0};
    Loader *continuous = loader_start(sampler, 6, 1, 1000, &error),
           *resumed = loader_start(sampler, 6, 29, 1000, &error);
    for (int step = 1; step < 29; step++)
        loader_next(continuous, &error);
    assert_memory_equal(loader_next(continuous, &error)->header, loader_next(resumed, &error)->header,
                        (size_t)batch_size_bytes(sampler_shape(sampler, 6)));
    loader_stop(continuous);
    loader_stop(resumed);
    sampler_destroy(sampler);
    sampler_destroy(other);
    free_corpus(corpus);
}

static void the_shuffle_sends_any_row_anywhere(void **state)
{
    (void)state;
    enum { ROWS = 13, EPOCHS = 13000 };
    int places[ROWS][ROWS] = {{0}}, neighbours = 0;
    for (uint32_t epoch = 0; epoch < EPOCHS; epoch++) {
        for (int index = 0; index < ROWS; index++)
            places[index][permutation_at(5, epoch, ROWS, index)]++;
        neighbours += permutation_at(5, epoch, ROWS, 1) == permutation_at(5, epoch, ROWS, 0) + 1;
    }
    /* Each count has mean 1,000 and standard deviation 30. */
    for (int index = 0; index < ROWS; index++)
        for (int row = 0; row < ROWS; row++)
            assert_between(places[index][row], 860, 1140);
    assert_between(neighbours, 860, 1140);
}

typedef struct {
    double examples, short_examples, broken_words;
    double tokens, masked, hidden, unchanged, masked_again, masked_pieces, torn_words;
    uint8_t *was_masked;
} MaskCounts;

static void tally_example(const Numbered *corpus, const Seen *example, void *context)
{
    MaskCounts *tally = context;
    tally->examples++;
    tally->short_examples += example->length < 112;
    tally->broken_words += corpus->boundaries[example->places[0]] == BOUNDARY_NONE;
    for (int i = 0; i < example->length; i++) {
        const int32_t place = example->places[i];
        const bool piece = corpus->boundaries[place] == BOUNDARY_NONE;
        tally->tokens++;
        tally->torn_words += i > 0 && piece && example->masked[i] != example->masked[i - 1];
        if (example->masked[i]) {
            assert_true(example->inputs[i] == MASK || example->inputs[i] >= FIRST_WORD);
            tally->masked++;
            tally->masked_pieces += piece;
            tally->hidden += example->inputs[i] == MASK;
            tally->unchanged += example->inputs[i] == FIRST_WORD + place;
            tally->masked_again += tally->was_masked[place];
        }
        tally->was_masked[place] = example->masked[i];
    }
}

static MaskCounts tally_epochs(const Numbered *corpus, SamplerOptions options, int epochs)
{
    MaskCounts tally = {.was_masked = memory_allocate(corpus->tokens, 1)};
    visit_epochs(corpus, options, epochs, tally_example, &tally);
    free(tally.was_masked);
    tally.was_masked = NULL;
    return tally;
}

static void rows_are_nearly_full_and_a_tenth_of_the_examples_short(void **state)
{
    (void)state;
    static const int documents[] = {20, 150, 1000000};
    for (int i = 0; i < COUNT_OF(documents); i++) {
        const Numbered corpus = make_corpus((NumberedShape){200000, documents[i], 0, 0});
        const MaskCounts tally = tally_epochs(&corpus, (SamplerOptions){.seq_len = 128, .batch_size = 1}, 1);
        assert_between(tally.broken_words, 0, 0.001 * tally.examples);
        if (documents[i] > corpus.tokens)
            assert_between(tally.short_examples / tally.examples, 0.07, 0.13);
        for (int seq_len = 128; seq_len <= 512; seq_len *= 4) {
            Sampler *sampler =
                make_sampler(&corpus, (SamplerOptions){.seq_len = seq_len, .batch_size = 1, .task.nsp = true});
            const RowStats stats = sampler_stats(sampler);
            assert_between((double)stats.tokens / (double)(stats.rows * seq_len), 0.96, 1);
            sampler_destroy(sampler);
        }
        free_corpus(corpus);
    }
}

static void masks_follow_the_rates_and_are_fresh_each_epoch(void **state)
{
    (void)state;
    const Numbered corpus = make_corpus((NumberedShape){40000, 300, 0, 0});
    for (int mode = 0; mode < 3; mode++) {
        const SamplerOptions options = {
            .seq_len = mode ? 128 : 8, .batch_size = 16, .task.mask_prob = 0.15, .task.whole_word_mask = mode == 2};
        const MaskCounts tally = tally_epochs(&corpus, options, 5);
        assert_between(tally.masked / tally.tokens, 0.149, 0.151);
        assert_between(tally.hidden / tally.masked, 0.79, 0.81);
        assert_between(tally.unchanged / tally.masked, 0.093, 0.107);
        /* Four epochs of the five have one before them. */
        assert_between(tally.masked_again / tally.masked, 0.11, 0.13);
        assert_between(tally.masked_pieces / tally.masked, 0.18, 0.21);
        assert_int_equal(tally.torn_words == 0, options.task.whole_word_mask);
    }
    free_corpus(corpus);
}

static void unknown_words_are_masked_only_when_nothing_else_is_left(void **state)
{
    (void)state;
    enum { LENGTH = 22, KNOWN = 5 };
    static RowContent maskable = {.count = LENGTH - 2};
    const BatchShape shape = {1, LENGTH, {LENGTH, 0}};
    void *block = memory_allocate(batch_size_bytes(shape), 1);
    const Batch batch = batch_view(block, shape);
    for (int quota = 1; quota <= maskable.count; quota++) {
        batch_clear(&batch, PAD);
        for (int i = 0; i < maskable.count; i++) {
            maskable.columns[i] = (uint16_t)(i + 1);
            maskable.starts_word[i] = true;
            batch.lookups[LOOKUP_WORD].keys[i + 1] = i % 4 == 3 ? FIRST_WORD : UNK;
        }
        const Masking masking = {quota / 20.0 + 1e-12, quota % 2, 50, {PAD, UNK, CLS, SEP, MASK}};
        RandomStream stream = random_stream(0, RANDOM_MASKS, (uint64_t)quota, 0);
        masking_apply(&masking, &maskable, &stream, &batch, 0, 0);
        int known = 0, unknown = 0;
        for (int slot = 0; slot < LENGTH; slot++) {
            known += batch.slot_labels[slot] == FIRST_WORD;
            unknown += batch.slot_labels[slot] == UNK;
        }
        assert_int_equal(known, min_i64(quota, KNOWN));
        assert_int_equal(known + unknown, quota);
    }
    free(block);
}

enum {
    CLUE_START,
    CLUE_END,
    CLUE_JUST_PAST_SENTENCE,
    CLUE_FIRST_LENGTH,
    CLUE_SECOND_LENGTH,
    CLUE_FULL,
    CLUE_SENTENCES,
    CLUES
};

typedef struct {
    double labels[CLUES][8][2]; /* by clue, its value, and label */
    double labelled, examples;
} Clues;

static void gather_clues(const Numbered *corpus, const Seen *example, void *context)
{
    Clues *clues = context;
    clues->examples++;
    if (example->next_label == BATCH_SPARE)
        return;
    const int32_t *second = example->places + example->split, first = example->places[0];
    const int length = example->length - example->split;
    assert_one_run(corpus, second, length);
    const bool other_document =
        memchr(corpus->boundaries + min_i64(first, second[0]) + 1, BOUNDARY_DOCUMENT, (size_t)abs(second[0] - first));
    assert_int_equal(other_document, example->next_label);
    assert_true(example->next_label == 1 || second[0] == first + example->split);
    const uint8_t *edges = corpus->boundaries + second[0];
    const int end = (int)min_i64(edges[length], BOUNDARY_SENTENCE);
    const int values[CLUES] = {
        [CLUE_START] = edges[0] + 4 * (corpus->boundaries[first + example->split] == BOUNDARY_SENTENCE),
        [CLUE_END] = end,
        [CLUE_JUST_PAST_SENTENCE] =
            end == BOUNDARY_WORD && length > 4 && memchr(edges + length - 4, BOUNDARY_SENTENCE, 4),
        [CLUE_FIRST_LENGTH] = example->split / 16,
        [CLUE_SECOND_LENGTH] = length / 16,
        [CLUE_FULL] = end + 4 * (example->length >= 123),
        [CLUE_SENTENCES] =
            (int)min_i64(boundary_count(edges + 1, length - 1, BOUNDARY_SENTENCE), 2) + 4 * (length > 32)};
    for (int clue = 0; clue < CLUES; clue++)
        clues->labels[clue][values[clue]][example->next_label]++;
    clues->labelled++;
}

static void no_length_or_edge_gives_the_nsp_label_away(void **state)
{
    (void)state;
    const Numbered corpus = make_corpus((NumberedShape){60000, 600, 0, 0});
    Clues clues = {0};
    visit_epochs(&corpus, (SamplerOptions){.seq_len = 128, .batch_size = 16, .task.mask_prob = 0.15, .task.nsp = true},
                 20, gather_clues, &clues);
    assert_between(clues.labelled / clues.examples, 0.95, 1);
    for (int i = 0; i < CLUES * 8; i++) {
        const double *labels = clues.labels[i / 8][i % 8];
        assert_between(fabs(labels[0] - labels[1]), 0, 4 * sqrt(labels[0] + labels[1]));
    }
    free_corpus(corpus);
}

static void one_document_gives_no_nsp_label(void **state)
{
    (void)state;
    const Numbered corpus = make_corpus((NumberedShape){2000, INT32_MAX, 0, 0});
    Clues clues = {0};
    visit_epochs(&corpus, (SamplerOptions){.seq_len = 64, .batch_size = 4, .task.nsp = true}, 1, gather_clues, &clues);
    assert_true(clues.examples > 0 && clues.labelled == 0);
    free_corpus(corpus);
}

static void synthetic_rows_are_full(void **state)
{
    (void)state;
    SamplerOptions options = {.seq_len = 43, .batch_size = 3, .task.mask_prob = 0.25, .task.nsp = true};
    objective_set_labelers(&pretraining_objective, &options);
    Sampler *sampler = sampler_create_synthetic(50, &options);
    Error error = {0};
    Loader *loader = loader_start(sampler, 3, 1, 1, &error);
    const Batch *batch = loader_next(loader, &error);
    assert_true(batch->header->loss_weights[0] == (float)(1.0 / 30) &&
                batch->header->loss_weights[1] == (float)(1.0 / 3));
    for (int64_t token = 0; token < batch_tokens(batch->shape); token++) {
        assert_int_equal(batch->spans[token].end - batch->spans[token].begin, 43);
        assert_in_range(batch->lookups[LOOKUP_WORD].keys[token], 0, 49);
    }
    loader_stop(loader);
    sampler_destroy(sampler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(every_token_comes_once_an_epoch_at_any_layout),
        fixture_test(a_step_depends_on_the_seed_and_not_on_the_way_to_it),
        fixture_test(the_shuffle_sends_any_row_anywhere),
        fixture_test(rows_are_nearly_full_and_a_tenth_of_the_examples_short),
        fixture_test(masks_follow_the_rates_and_are_fresh_each_epoch),
        fixture_test(unknown_words_are_masked_only_when_nothing_else_is_left),
        fixture_test(no_length_or_edge_gives_the_nsp_label_away),
        fixture_test(one_document_gives_no_nsp_label),
        fixture_test(synthetic_rows_are_full),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
