/* test_encodings.c: --encoding, and the files that lose bytes without it. */
#include "tests/data/commands.h"
#include "tests/data/corpora.h"

#define PREPARE "pretrain prepare --vocab vocab.txt --overwrite "

static void a_named_encoding_gives_the_clean_files_tokens(void **state)
{
    (void)state;
    /* cp1258's converter holds the last letter back. */
    static const char *const cases[][2] = {{"cp1252", "It wasn’t the café—it was 1990–1995"},
                                           {"cp1251", "Мама мыла раму"},
                                           {"shift_jis", "水車が回る表"},
                                           {"ISO-2022-JP", "水車が回る"},
                                           {"UTF-16BE", "水車が回る"},
                                           {"UTF-32LE", "水車が回る"},
                                           {"cp1258", "cà phê xanh"},
                                           {"utf8", "café"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Outcome outcome = fixture_run(
            "set -e; e=%s; printf %%s '%s' >clean; iconv -f UTF-8 -t $e clean >coded; pretrain vocab clean --out "
            "vocab.txt;"
            "pretrain vocab coded --encoding $e --out other.txt; cmp vocab.txt other.txt;" PREPARE
            "clean --out a;" PREPARE
            "coded --encoding $e --out b; cmp a/00000.shard b/00000.shard; pretrain tokenize --vocab a <clean >ids;"
            "pretrain tokenize --vocab a --encoding $e <coded | cmp - ids",
            cases[i][0], cases[i][1]);
        if (outcome.status != 0)
            fail_msg("%s: %s%s", cases[i][0], outcome.out, outcome.err);
        assert_lacks(outcome.err, "dropped");
        assert_lacks(outcome.err, "--encoding");
    }
}

static void each_file_that_loses_bytes_is_named(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    succeed("mkdir d; yes 'One two. Six.' | head -c 5000000 >d/clean; for i in $(seq 30); do printf 'caf\\351\\n' "
            ">d/$i; done;"
            "printf 'one \\222\\222\\n' >d/last");
    static const char *const commands[] = {PREPARE "d --out a", "pretrain vocab d --out new.txt",
                                           "pretrain prepare d --out b"};
    for (int i = 0; i < COUNT_OF(commands); i++) {
        assert_string_equal(
            fixture_run("%s 2>log >/dev/null; grep -c 'dropped.*--encoding cp1252' log", commands[i]).out, "31\n");
        assert_contains(fixture_read("log"), "d/30: dropped 1 byte as");
        assert_contains(fixture_read("log"), "d/last: dropped 2 bytes as");
    }
    assert_contains(succeed(PREPARE "d --encoding cp1252 --out a"), "dropped     nothing");
    assert_contains(messages("pretrain tokenize --vocab vocab.txt <d/1"), "standard input: dropped 1 byte as");
    assert_contains(messages(PREPARE "d/1 --encoding ascii --out a"), "d/1: dropped 1 byte as not valid ascii");
}

static void an_encoding_applies_to_unmarked_text_alone(void **state)
{
    (void)state;
    const ReadOptions latin = {.encoding = "cp1252"};
    fixture_write("marked", "\uFEFFone \u4E00");
    assert_string_equal(read_back("marked", latin, NULL), "one \u4E00");
    write_bytes("wide", "\xFF\xFE\0\x4E", 4);
    assert_string_equal(read_back("wide", latin, NULL), "\u4E00");
    const uint16_t ids[] = {ONE, 0xE9, TWO, THREE};
    write_bytes("ids", ids, sizeof ids);
    assert_string_equal(
        read_back("ids", (ReadOptions){.encoding = "cp1252", .has_separator = true, .separator = 0xE9}, NULL),
        "one || two three");
    fixture_write("plain", "one café");
    assert_contains(messages(PREPARE "plain --encoding cp1252 --out a"),
                    "plain: is valid UTF-8, but is read as cp1252");
}

static void an_unknown_encoding_is_refused_before_any_write(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    fixture_write("a", "one");
    static const char *const commands[] = {PREPARE "a --out new/a", "pretrain vocab a --out new/a",
                                           "pretrain tokenize --vocab vocab.txt",
                                           "pretrain embed --model m a --out new"};
    for (int i = 0; i < COUNT_OF(commands); i++)
        assert_contains(fixture_run("%s --encoding klingon", commands[i]).err,
                        "error: encoding \"klingon\" is unknown");
    assert_contains(read_back("a", (ReadOptions){.encoding = "klingon"}, NULL), "is unknown");
    succeed("test ! -e new && test ! -e read-back");
}

static void another_encoding_makes_another_corpus(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    succeed("echo one >a; pretrain prepare a --vocab vocab.txt --out b; pretrain prepare a --vocab vocab.txt --out b "
            "--encoding ''");
    assert_contains(refusal("pretrain prepare a --vocab vocab.txt --out b --encoding cp1252"),
                    "other inputs or settings");
}

static void an_unknown_layout_is_answered_with_the_known_ones(void **state)
{
    (void)state;
    int format = 0;
    Error error = {0};
    assert_true(format_find("csv", &format, &error));
    assert_string_equal(format_name(format), "csv");
    assert_false(format_find("excel", &format, &error));
    assert_contains(error.message, "\"excel\" is unknown; choose one of: auto, sentences, ");
    assert_contains(error.message, ", tfrecord");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_named_encoding_gives_the_clean_files_tokens),
        fixture_test(each_file_that_loses_bytes_is_named),
        fixture_test(an_encoding_applies_to_unmarked_text_alone),
        fixture_test(an_unknown_encoding_is_refused_before_any_write),
        fixture_test(another_encoding_makes_another_corpus),
        fixture_test(an_unknown_layout_is_answered_with_the_known_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
