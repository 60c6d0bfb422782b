/* test_commands.c: `prepare`, `vocab`, `tokenize` and `batches`, run as a user would. */
#include <jansson.h>
#include <stdlib.h>

#include "tests/data/commands.h"
#include "tests/data/corpora.h"

#define SAMPLE "\"$PRETRAIN_SOURCE/data/sample/train.txt\""

static void prepare_says_what_it_found_and_dropped(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    fixture_write("a.jsonl", "{\"text\": \"One twos. Seven\xFF\"}\n{\"text\": \"\"}\n{\n{\"text\": \"six\"}\n");
    const Outcome outcome =
        fixture_run("gzip <a.jsonl | pretrain prepare - --vocab vocab.txt --out a --skip-bad-records");
    assert_int_equal(outcome.status, 0);
    static const char *const report[] = {"21 entries, uncased",
                                         "documents   2, with 3 sentences",
                                         "tokens      6, 1.20 a word",
                                         "shortest 1, median 1, mean 3, longest 5",
                                         "[UNK]       1 (16.667%)",
                                         "not valid Unicode: 1",
                                         "bad records: 1",
                                         "documents without a token: 1"};
    for (int i = 0; i < COUNT_OF(report); i++)
        assert_contains(outcome.out, report[i]);
    assert_contains(outcome.err, "standard input: gzip, layout jsonl");
    assert_contains(outcome.err, "standard input:3: is not valid JSON");
    assert_contains(outcome.err, "16.7% of the tokens are [UNK]");
}

static void shards_are_the_same_bytes_at_any_thread_count(void **state)
{
    (void)state;
    succeed("for i in $(seq 150); do cat " SAMPLE "; done >text; pretrain vocab " SAMPLE " --size 500 --out vocab.txt");
    succeed(
        "for n in 1 2 7; do pretrain prepare text --vocab vocab.txt --holdout 0.1 --threads $n --out $n || exit; done");
    succeed("diff -r 1 2 && diff -r 1 7");
    const long tokens =
        strtol(succeed("pretrain tokenize --vocab vocab.txt <" SAMPLE " | grep -o '[0-9]*' | wc -l"), NULL, 10);
    Dataset *both = open_dataset("1,1/eval");
    assert_int_equal(dataset_token_count(both), 150 * tokens);
    dataset_close(both);
}

static void held_out_documents_are_found_and_never_trained_on(void **state)
{
    (void)state;
    succeed("seq 1000 | sed 's/.*/w& w&/' >text; pretrain prepare text --layout documents --holdout 0.05 --out a");
    Dataset *train = open_dataset("a"), *held = open_dataset(dataset_holdout_path(train));
    assert_int_equal(dataset_document_count(train), 950);
    assert_int_equal(dataset_document_count(held), 50);
    assert_null(dataset_holdout_path(held));
    dataset_close(train);
    dataset_close(held);
    const char *words = "for d in a a/eval; do pretrain batches --data $d --seq-len 512 --batch-size 20 --mask-prob "
                        "0.000001 | grep -o 'w[0-9][0-9]* ' | sort -u; done | sort | uniq -u | wc -l";
    assert_string_equal(succeed(words), "1000\n");
}

/* The process is killed once it has written tokens, while its input is still open. */
static void kill_a_prepare(void)
{
    succeed("mkfifo pipe; \"$PRETRAIN\" prepare pipe --vocab vocab.txt --out a --overwrite & exec 3>pipe; "
            "yes one two three | head -c 20000000 >&3; kill -9 $!; wait; rm pipe; ls a/.partial/00000.shard.partial-*");
}

static void an_interrupted_prepare_never_passes_for_a_corpus(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    kill_a_prepare();
    assert_contains(open_error("a"), "a: has no corpus.json, so its preparation did not finish");
    succeed("echo five six >text; pretrain prepare text --vocab vocab.txt --out a && test ! -e a/.partial");
    kill_a_prepare();
    Dataset *dataset = open_dataset("a");
    assert_int_equal(dataset_token_count(dataset), 2);
    dataset_close(dataset);
}

static void a_full_disk_is_reported_and_leaves_nothing(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    const Outcome outcome = fixture_run("yes one | head -c 9000000 >text; trap '' XFSZ; ulimit -f 100; pretrain "
                                        "prepare text --vocab vocab.txt --out a");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "00000.shard: cannot write it");
    succeed("test ! -e a");
}

static void prepare_replaces_only_what_it_is_told_to(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    succeed("echo one >1; echo two six >2; mkdir a model; echo mine >a/notes; echo mine >model/vocab.txt");
    succeed("pretrain prepare 1 --vocab vocab.txt --out a && pretrain prepare 1 --vocab a --out a");
    assert_contains(refusal("pretrain prepare 2 --vocab vocab.txt --out a"), "a: already holds a corpus");
    assert_contains(refusal("pretrain prepare 2 --vocab vocab.txt --out model --overwrite"),
                    "model/vocab.txt: is not part of a corpus");
    assert_contains(refusal("echo one | pretrain prepare - --out b"), "run `pretrain vocab` first");
    assert_contains(succeed("pretrain prepare 2 --vocab vocab.txt --out a --overwrite"), "tokens      2,");
    assert_string_equal(succeed("cat a/notes model/vocab.txt"), "mine\nmine\n");
}

static void the_most_frequent_pairs_become_entries(void **state)
{
    (void)state;
    fixture_write("text", "Low low low low lower lower new new new\n");
    succeed("pretrain vocab text --size 15 --out vocab.txt");
    assert_string_equal(fixture_read("vocab.txt"),
                        "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n##w\nl\n##o\n##e\nn\n##r\nlo\nlow\nne\nnew\n");
    assert_contains(fixture_run("pretrain vocab text --size 99 --lower-case false --out vocab.txt").err,
                    "every word already has an entry");
    assert_contains(fixture_read("vocab.txt"), "\nLow\n");
    assert_contains(refusal("pretrain vocab text --out ./text"), "is one of the inputs");
}

static void a_trained_vocabulary_repeats_and_spells_unseen_text(void **state)
{
    (void)state;
    succeed("pretrain vocab " SAMPLE " --size 1000 --out a && gzip <" SAMPLE
            " | pretrain vocab - --size 1000 --out b && cmp a b");
    assert_string_equal(succeed("sort -u a | wc -l"), "1000\n");
    assert_string_equal(succeed("echo 'Quartz jinx 1907 & {co}' | pretrain tokenize --vocab a | grep -cw 1; true"),
                        "0\n");
}

static void a_vocabulary_is_trained_on_more_words_than_are_kept(void **state)
{
    (void)state;
    succeed(
        "seq 1300000 | sed '0~1000s/$/ needle/' >text; pretrain vocab text --size 1500 --out a && grep -x needle a");
}

static void tokenize_prints_an_array_a_line(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    assert_string_equal(succeed("printf 'One twos\\r\\n\\n[SEP]' | pretrain tokenize --vocab vocab.txt"),
                        "[5, 6, 11]\n[]\n[3]\n");
    assert_string_equal(succeed("echo '[SEP]' | pretrain tokenize --vocab vocab.txt --plain"), "[16, 18, 17]\n");
    fixture_write("a", "{\"text\": \"o\\u0000ne\\nsix\"}\n{\"text\": 1}\n");
    assert_string_equal(succeed("head -1 a | pretrain tokenize --vocab vocab.txt --jsonl"), "[5, 10]\n");
    assert_contains(refusal("pretrain tokenize --vocab vocab.txt --jsonl <a"), "standard input:2: has no string");
}

static void batches_shows_masks_as_text_and_as_json(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    fixture_write("text", "one twos three\n");
    const char *command = "pretrain batches --data text --vocab vocab.txt --seq-len 8 --batch-size 2 --steps 9";
    assert_contains(fixture_run("%s", command).out, "[CLS] {[MASK] => one} twos three [SEP]\n");
    const char *lines = fixture_run("%s --json --mask-prob 0.5", command).out;
    for (int line = 0; line < 18; line++, lines = strchr(lines, '\n') + 1) {
        json_t *example = json_loads(lines, JSON_DISABLE_EOF_CHECK, NULL), *ids, *labels, *types;
        int step, row, next, scored = 0;
        assert_int_equal(json_unpack(example, "{si si si so so so}", "step", &step, "row", &row, "next_sentence_label",
                                     &next, "input_ids", &ids, "labels", &labels, "token_type_ids", &types),
                         0);
        assert_true(step == 1 + line / 2 && row == line % 2 && next == -100 && json_array_size(types) == 6);
        static const int original[] = {CLS, ONE, TWO, PLURAL, THREE, SEP};
        for (size_t i = 0; i < 6; i++) {
            const json_int_t label = json_integer_value(json_array_get(labels, i));
            assert_int_equal(label == -100 ? json_integer_value(json_array_get(ids, i)) : label, original[i]);
            scored += label != -100;
        }
        assert_int_equal(scored, 2);
        json_decref(example);
    }
    assert_string_equal(lines, "");
}

static void tables_are_not_misread(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    fixture_write("kinds.csv", "id,type,body\n1,html,one\n2,text,two\n3,html,three\n");
    assert_contains(refusal("pretrain prepare kinds.csv --vocab vocab.txt --out a"), "has no column \"text\"");
    fixture_write("speech.tsv", "id\ttext\tby\n1\t\"one\ta\n2\ttwo\ta\n3\tthree\"\ta\n4\t\"four\nfive\"\ta\n");
    assert_contains(succeed("pretrain prepare speech.tsv --vocab vocab.txt --out b"), "documents   4,");
}

static void a_folder_gives_its_text_and_nothing_else(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    succeed("mkdir -p set/data all; cp vocab.txt set; echo 'A card.' >set/README.md; "
            "printf '{\"body\": \"one two\"}\\n{\"body\": \"six\"}\\n' >set/data/a.jsonl");
    assert_contains(succeed("pretrain prepare set --field body --vocab set/vocab.txt --holdout 0.01 --out all/a"),
                    "held out    1 of the documents");
    assert_contains(succeed("pretrain batches --data all/a --evaluation --nsp false"), "six");
    assert_contains(refusal("pretrain prepare set --vocab vocab.txt --out set/"), "is also an input");
    assert_contains(refusal("pretrain batches --data all"), "--data 'all/*'");
    assert_contains(refusal("pretrain batches --data all/a --data all/a"), "with commas");
    assert_contains(refusal("pretrain batches --data all/a set"), "joined by commas");
    succeed("mkdir scratch; TMPDIR=scratch pretrain batches --data " SAMPLE " --steps 1000 | head -n 1; rmdir scratch");
}

static void vocab_training_warns_of_what_it_cannot_keep(void **state)
{
    (void)state;
    fixture_write("hindi.txt", "\u0915\u0941\u0932 \u0915\u0932 \u0915\u0947\u0932\n");
    assert_contains(succeed("pretrain vocab hindi.txt --out a.txt 2>&1"), "add --lower-case false");
    assert_null(strstr(succeed("pretrain vocab hindi.txt --lower-case false --out b.txt 2>&1"), "strips marks"));
    assert_contains(succeed("printf 'a %0200d' 0 | pretrain vocab - --out c.txt 2>&1"),
                    "50% of the words have over 100");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(prepare_says_what_it_found_and_dropped),
        fixture_test(shards_are_the_same_bytes_at_any_thread_count),
        fixture_test(held_out_documents_are_found_and_never_trained_on),
        fixture_test(an_interrupted_prepare_never_passes_for_a_corpus),
        fixture_test(a_full_disk_is_reported_and_leaves_nothing),
        fixture_test(prepare_replaces_only_what_it_is_told_to),
        fixture_test(the_most_frequent_pairs_become_entries),
        fixture_test(a_trained_vocabulary_repeats_and_spells_unseen_text),
        fixture_test(a_vocabulary_is_trained_on_more_words_than_are_kept),
        fixture_test(tokenize_prints_an_array_a_line),
        fixture_test(batches_shows_masks_as_text_and_as_json),
        fixture_test(tables_are_not_misread),
        fixture_test(a_folder_gives_its_text_and_nothing_else),
        fixture_test(vocab_training_warns_of_what_it_cannot_keep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
