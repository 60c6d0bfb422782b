/* test_shards.c: what is written reads back, and what is damaged or mismatched is named. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/rows/loader.h"
#include "task/task.h"
#include "tests/data/corpora.h"
#include "util/memory.h"

static const NumberedShape small = {.tokens = 5000, .mean_document_tokens = 100, .shard_tokens = 2100};

static int64_t size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_size;
}

static void any_run_reads_back_across_blocks_and_shards(void **state)
{
    (void)state;
    /* Ids of two bytes up to the very last value, and of four. */
    static const int64_t sizes[] = {1, 1024, 65536 - FIRST_WORD, 65537 - FIRST_WORD};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        const int64_t tokens = sizes[i];
        uint8_t *written = write_numbered_corpus("a", (NumberedShape){tokens, 50, 20000, 0});
        Dataset *dataset = open_dataset("a");
        assert_int_equal(dataset_token_count(dataset), tokens);
        int64_t document = -1;
        for (int64_t first = 0; first < tokens; first++) {
            document += written[first] == BOUNDARY_DOCUMENT;
            if (first % 499 > 0 && first % 20000 > 0 && first != tokens - 1)
                continue;
            int32_t ids[2500];
            uint8_t boundaries[COUNT_OF(ids)];
            TokenRun run = {first, COUNT_OF(ids), ids, boundaries, 0};
            Error error = {0};
            assert_ok(dataset_read(dataset, &run, &error), &error);
            assert_int_equal(run.document, document);
            for (int64_t at = 0; at < run.count; at++) {
                assert_int_equal(boundaries[at], written[min_i64(first + at, tokens)]);
                assert_true(first + at >= tokens || ids[at] == FIRST_WORD + first + at);
            }
        }
        assert_int_equal(dataset_document_count(dataset), document + 1);
        dataset_close(dataset);
        free(written);
    }
}

static void a_shard_that_is_cut_swapped_or_missing_is_refused_on_opening(void **state)
{
    (void)state;
    free(write_numbered_corpus("a", small));
    static const char *const cases[][2] = {
        {"truncate -s -1 b/00001.shard", "b/00001.shard: this shard is damaged: it is truncated"},
        {"truncate -s 0 b/00001.shard", "b/00001.shard: this shard is damaged: it is truncated"},
        {"echo >>b/00002.shard", "b/00002.shard: this shard is damaged: it has"},
        {"cp b/00000.shard b/00001.shard", "b/00001.shard: this shard is damaged: it is not the one"},
        {"rm b/00002.shard", "b/00002.shard: cannot read it"},
        {"rm b/corpus.json", "b: has no corpus.json"},
        {"sed -i s/5000/5001/ b/corpus.json", "b/corpus.json: is damaged"},
        {"sed -i 's/\"version\": 1/\"version\": 2/' b/corpus.json", "has format version 2"},
        {"sed -i s/t77/u77/ b/vocab.txt", "b/vocab.txt: it or tokenizer_config.json has changed"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(fixture_run("rm -rf b; cp -r a b; %s", cases[i][0]).status, 0);
        assert_contains(open_error("b"), cases[i][1]);
        assert_contains(open_error("b"), "run `pretrain prepare` again");
    }
}

/* Runs an epoch, checking that whatever is delivered is unaltered, and gives the error that ended it. The shell command
 * runs once the shards and the row table are open. */
static Error train_an_epoch_after(const char *command)
{
    Error error = {0};
    Dataset *dataset = dataset_open(&(DatasetOptions){.path = "a"}, &error);
    SamplerOptions options = {.seq_len = 64, .batch_size = 4};
    objective_set_labelers(&pretraining_objective, &options);
    Sampler *sampler = dataset ? sampler_create(dataset, &options, &error) : NULL;
    if (command)
        assert_int_equal(fixture_run("%s", command).status, 0);
    const int64_t steps = sampler ? divide_up(sampler_stats(sampler).rows, options.batch_size) : 0;
    Loader *loader = sampler ? loader_start(sampler, options.batch_size, 1, steps, &error) : NULL;
    const Batch *batch;
    for (int64_t step = 0; step < steps && (batch = loader_next(loader, &error)); step++) {
        const int32_t *ids = batch->lookups[LOOKUP_WORD].keys;
        for (int64_t i = 1; i < batch_tokens(batch->shape); i++)
            assert_true(ids[i] < FIRST_WORD || ids[i - 1] == CLS || ids[i] == ids[i - 1] + 1);
    }
    loader_stop(loader);
    sampler_destroy(sampler);
    dataset_close(dataset);
    return error;
}

static Error train_an_epoch(void)
{
    return train_an_epoch_after(NULL);
}

static struct rlimit usual_limit;

static int enter_with_few_descriptors(void **state)
{
    const bool ok = getrlimit(RLIMIT_NOFILE, &usual_limit) == 0 &&
                    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, usual_limit.rlim_max}) == 0;
    return ok ? fixture_enter_folder(state) : -1;
}

static int leave_with_usual_descriptors(void **state)
{
    return setrlimit(RLIMIT_NOFILE, &usual_limit) == 0 ? fixture_leave_folder(state) : -1;
}

#define few_descriptors_test(test)                                                                                     \
    cmocka_unit_test_setup_teardown(test, enter_with_few_descriptors, leave_with_usual_descriptors)

static void more_shards_than_descriptors_read_back_even_after_a_move(void **state)
{
    (void)state;
    enum { TOKENS = 6000 };
    free(write_numbered_corpus("a", (NumberedShape){TOKENS, 100, 30, 0}));
    assert_int_equal(train_an_epoch().kind, ERROR_NONE);
    Dataset *dataset = open_dataset("a");
    assert_int_equal(rename("a", "b"), 0);
    dataset_moved(dataset, (FolderMove){"a", "b"});
    static int32_t ids[TOKENS];
    static uint8_t boundaries[TOKENS];
    Error error = {0};
    assert_ok(dataset_read(dataset, &(TokenRun){0, TOKENS, ids, boundaries, 0}, &error), &error);
    for (int i = 0; i < TOKENS; i++)
        assert_int_equal(ids[i], FIRST_WORD + i);
    assert_ok(dataset_check_all(dataset, &error), &error);
    dataset_close(dataset);
}

/* The first shards stay open, and the later ones are opened when they are read. */
static void a_shard_that_changes_while_in_use_is_named(void **state)
{
    (void)state;
    free(write_numbered_corpus("whole", (NumberedShape){3000, 100, 100, 0}));
    free(write_numbered_corpus("cuts", (NumberedShape){3000, 20, 100, 1}));
    static const char *const cases[][2] = {
        {"truncate -s 200 a/00001.shard", "a/00001.shard: this shard is damaged: it is truncated"},
        {"truncate -s 0 a/00020.shard", "a/00020.shard: this shard is damaged: it is truncated"},
        {"cp cuts/00001.shard a", "a/00001.shard: this shard is damaged: it was replaced"},
        {"cp a/00021.shard new; mv new a/00020.shard", "a/00020.shard: this shard is damaged: it was replaced"},
        {"rm a/00020.shard", "a/00020.shard: cannot read it"},
        {"rm a/00020.shard; mkfifo a/00020.shard", "a/00020.shard: cannot read it"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        fixture_run("rm -rf a; cp -r whole a");
        assert_contains(train_an_epoch_after(cases[i][0]).message, cases[i][1]);
    }
}

/* The row table fits such a shard, and each block passes its checksum. */
static void other_ids_with_the_same_boundaries_are_never_delivered(void **state)
{
    (void)state;
    fixture_run("printf '[PAD]\\n[UNK]\\n[CLS]\\n[SEP]\\n[MASK]\\na\\nb\\n' >vocab.txt; "
                "echo a b | pretrain prepare - --vocab vocab.txt --out a; "
                "echo b a | pretrain prepare - --vocab vocab.txt --out b");
    assert_contains(train_an_epoch_after("cp b/00000.shard a").message, "it was replaced while it was in use");
}

static void open_shards_outlast_their_removal(void **state)
{
    (void)state;
    free(write_numbered_corpus("a", small));
    assert_int_equal(train_an_epoch_after("rm -r a").kind, ERROR_NONE);
}

static void a_flipped_bit_anywhere_is_named_before_it_is_trained_on(void **state)
{
    (void)state;
    free(write_numbered_corpus("a", small));
    assert_int_equal(train_an_epoch().kind, ERROR_NONE);
    const char *path = "a/00001.shard";
    for (int64_t offset = 0; offset < size_of(path); offset += offset < 140 ? 7 : 131) {
        flip_bit(path, offset);
        assert_contains(train_an_epoch().message, "a/00001.shard: this shard is damaged");
        flip_bit(path, offset);
    }
}

static void a_damaged_row_table_is_rebuilt_or_named(void **state)
{
    (void)state;
    free(write_numbered_corpus("a", small));
    train_an_epoch();
    glob_t found;
    assert_int_equal(glob("a/*.rows", 0, NULL, &found), 0);
    flip_bit(found.gl_pathv[0], 20);
    assert_int_equal(train_an_epoch().kind, ERROR_NONE);
    flip_bit(found.gl_pathv[0], 200);
    assert_contains(train_an_epoch().message, ".rows: this row table is damaged");
    assert_int_equal(unlink(found.gl_pathv[0]), 0);
    assert_int_equal(train_an_epoch().kind, ERROR_NONE);
    globfree(&found);
}

static void folders_join_only_with_one_vocabulary(void **state)
{
    (void)state;
    free(write_numbered_corpus("a", small));
    free(write_numbered_corpus("b", (NumberedShape){small.tokens, 100, 0, 1}));
    free(write_numbered_corpus("other", (NumberedShape){40, 100, 0, 0}));
    fixture_run("cp -r a copy; echo one >text");
    Dataset *a = open_dataset("a"), *b = open_dataset("b"), *both = open_dataset("a,b"), *copy = open_dataset("copy");
    assert_int_equal(dataset_token_count(both), 2 * small.tokens);
    assert_int_equal(dataset_document_count(both), dataset_document_count(a) + dataset_document_count(b));
    assert_int_equal(dataset_fingerprint(copy), dataset_fingerprint(a));
    assert_int_not_equal(dataset_fingerprint(b), dataset_fingerprint(a));
    assert_int_not_equal(dataset_fingerprint(both), dataset_fingerprint(b));
    assert_contains(open_error("a,other"),
                    "other: its shards were made with another vocabulary (45 entries, uncased) than a (5005");
    assert_contains(open_error("a,text"), "text is text and a holds shards");
    Dataset *const opened[] = {a, b, both, copy};
    for (int i = 0; i < COUNT_OF(opened); i++)
        dataset_close(opened[i]);
}

static void another_vocabulary_of_the_same_size_or_another_casing_is_refused(void **state)
{
    (void)state;
    free(write_numbered_corpus("a", (NumberedShape){2, 100, 0, 0}));
    Vocab *vocab = make_vocab("t6 t5", CASING_LOWER);
    Error error = {0};
    assert_null(dataset_open(&(DatasetOptions){.path = "a", .vocab = vocab}, &error));
    assert_contains(error.message, "the entries differ");
    assert_null(dataset_open(&(DatasetOptions){.path = "a", .casing = CASING_KEEP}, &error));
    assert_contains(error.message, "a: its shards are uncased, which contradicts lower_case");
    vocab_free(vocab);
}

static int64_t tokens_of_text(void)
{
    Error error = {0};
    TextCache *cache = text_cache_open(&(TextCacheOptions){.folder = "cache/train"}, &error);
    assert_ok(cache, &error);
    Dataset *dataset = dataset_open(&(DatasetOptions){.path = "text", .cache = cache}, &error);
    assert_ok(dataset && text_cache_commit(cache, &error), &error);
    const int64_t tokens = dataset_token_count(dataset);
    dataset_close(dataset);
    text_cache_close(cache);
    return tokens;
}

static void text_is_prepared_once_and_again_when_it_changes(void **state)
{
    (void)state;
    const char *inode = "stat -c %i cache/train/shards/00000.shard; ln -f cache/train/shards/00000.shard kept";
    fixture_write("text", "a b\n");
    assert_int_equal(tokens_of_text(), 2);
    const char *before = fixture_run("%s", inode).out;
    assert_int_equal(tokens_of_text(), 2);
    assert_string_equal(fixture_run("%s", inode).out, before);
    fixture_write("text", "a b c\n");
    assert_int_equal(tokens_of_text(), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(any_run_reads_back_across_blocks_and_shards),
        fixture_test(a_shard_that_is_cut_swapped_or_missing_is_refused_on_opening),
        few_descriptors_test(more_shards_than_descriptors_read_back_even_after_a_move),
        few_descriptors_test(a_shard_that_changes_while_in_use_is_named),
        fixture_test(other_ids_with_the_same_boundaries_are_never_delivered),
        fixture_test(open_shards_outlast_their_removal),
        fixture_test(a_flipped_bit_anywhere_is_named_before_it_is_trained_on),
        fixture_test(a_damaged_row_table_is_rebuilt_or_named),
        fixture_test(folders_join_only_with_one_vocabulary),
        fixture_test(another_vocabulary_of_the_same_size_or_another_casing_is_refused),
        fixture_test(text_is_prepared_once_and_again_when_it_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
