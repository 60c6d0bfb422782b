/* test_tokenizer.c: BERT's rules for text, and vocabularies as tools and people save them. */
#include <stdio.h>
#include <stdlib.h>

#include "data/input/sentences.h"
#include "tests/data/corpora.h"
#include "tokenizer/words.h"
#include "util/file.h"

#define SPECIALS "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"

static char joined[8192];

static const char *words_of(const char *text, bool lower_case)
{
    WordScanner scanner = words_start(text_of(text), lower_case);
    int length = 0;
    joined[0] = '\0';
    for (Word word; words_next(&scanner, &word);)
        length += sprintf(joined + length, "%s%.*s", length ? "|" : "", word.length, word.text);
    return joined;
}

static void text_is_normalized_and_split_as_in_bert(void **state)
{
    (void)state;
    static const struct {
        const char *text, *uncased, *cased;
    } cases[] = {
        {" It's $5+X_y ", "it|'|s|$|5|+|x|_|y", "It|'|s|$|5|+|X|_|y"},
        {"a\tb\u00A0c\u2028d\u3000e", "a|b|c|d|e", "a|b|c|d|e"},
        {"a\vb\x7F"
         "c\u200Bd\uFFFDe\uE000f",
         "abcdef", "abcdef"},
        {"\u00C9te\u0301", "ete", "\u00C9te\u0301"},
        {"\u0130\u03A3", "i\u03C3", "\u0130\u03A3"},
        {"a\u4E2D\u6587b\u304B\u304C", "a|\u4E2D|\u6587|b\u304B\u304B", "a|\u4E2D|\u6587|b\u304B\u304C"},
        {"\uD55C", "\u1112\u1161\u11AB", "\uD55C"},
        {"a\u2260b\u20ACc", "a|=|b\u20ACc", "a\u2260b\u20ACc"},
        {"\uF900\uFB01", "\u8C48|\uFB01", "\uF900|\uFB01"},
        {"a\u2E43b\u166Dc", "a\u2E43b|\u166D|c", "a\u2E43b|\u166D|c"},
        {"x\U0001D16D\U0001D165", "x\U0001D165\U0001D16D", "x\U0001D16D\U0001D165"},
        {"\u0301 .\u0301", ".", "\u0301|.|\u0301"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(words_of(cases[i].text, true), cases[i].uncased);
        assert_string_equal(words_of(cases[i].text, false), cases[i].cased);
    }
}

static void invalid_bytes_are_dropped_and_counted(void **state)
{
    (void)state;
    const char *text = "ca\xFF"
                       "f\xC3\xA9\xC0\x80 \xED\xA0\x80x\xE2\x82";
    assert_string_equal(words_of(text, true), "cafe|x");
    WordScanner scanner = words_start(text_of(text), true);
    for (Word word; words_next(&scanner, &word);)
        continue;
    assert_int_equal(scanner.invalid_bytes, 8);
}

static void longest_piece_comes_first_and_an_unmatched_part_makes_the_word_unknown(void **state)
{
    (void)state;
    Vocab *vocab = make_vocab("un una ##a ##ff ##ffa ##ble ##able # \u0431 ##\u0431", CASING_LOWER);
    assert_string_equal(pieces_of(vocab, "unaffable unble", SPECIALS_AS_TEXT), "una ##ffa ##ble un ##ble");
    assert_string_equal(pieces_of(vocab, "unaffz a ##a", SPECIALS_AS_TEXT), "[UNK] [UNK] # # [UNK]");
    assert_string_equal(pieces_of(vocab, "\u0411\u0431 \u0431\u0432", SPECIALS_AS_TEXT), "\u0431 ##\u0431 [UNK]");
    vocab_free(vocab);
}

static void a_word_above_100_characters_is_unknown(void **state)
{
    (void)state;
    Vocab *vocab = make_vocab("a ##a \U00010428 ##\U00010428 .", CASING_LOWER);
    static const char *const letters[] = {"a", "\U00010428"};
    static const int lengths[] = {100, 101, 150};
    for (int letter = 0; letter < COUNT_OF(letters); letter++) {
        for (int i = 0; i < COUNT_OF(lengths); i++) {
            char text[1024], *end = text;
            for (int count = 0; count < lengths[i]; count++)
                end = stpcpy(end, letters[letter]);
            stpcpy(end, ".");
            assert_int_equal(strcmp(pieces_of(vocab, text, SPECIALS_AS_TEXT), "[UNK] .") == 0, lengths[i] > 100);
        }
    }
    vocab_free(vocab);
}

static void special_tokens_are_text_except_in_a_prompt(void **state)
{
    (void)state;
    Vocab *vocab = make_vocab("a mask [ ]", CASING_LOWER);
    assert_string_equal(pieces_of(vocab, "a[MASK]a [mask]", SPECIALS_AS_TEXT), "a [ mask ] a [ mask ]");
    assert_string_equal(pieces_of(vocab, "a[MASK]a [mask][SEP][", SPECIALS_AS_TOKENS), "a [MASK] a [ mask ] [SEP] [");
    vocab_free(vocab);
}

static void sentences_end_at_stops_but_not_at_abbreviations(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"It rains. ", "Go."},   {"Dr. Li and J. Doe paid 3.50 ! ", "ok"},
                                           {"\"Why?\" ", "No."},    {"\u96E8\u3002\u300D", "\u96EA"},
                                           {"A title\n\n", "Text"}, {"1 @.@ 5 m . ", "x"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        snprintf(joined, sizeof joined, "%s%s", cases[i][0], cases[i][1]);
        assert_int_equal(sentence_length(text_of(joined)), strlen(cases[i][0]));
    }
}

static Vocab *load(const char *path, Casing casing)
{
    Error error = {0};
    Vocab *vocab = vocab_load(path, casing, &error);
    assert_ok(vocab, &error);
    return vocab;
}

static uint64_t fingerprint_of(const char *path, Casing casing)
{
    Vocab *vocab = load(path, casing);
    const uint64_t fingerprint = vocab_fingerprint(vocab);
    vocab_free(vocab);
    return fingerprint;
}

static void every_way_of_saving_a_vocabulary_reads_the_same(void **state)
{
    (void)state;
    fixture_write("plain.txt", SPECIALS "b\n##\u00E9\n");
    fixture_write("windows.txt", "\uFEFF[PAD]\r\n[UNK]\r\n[CLS] \r\n[SEP]\r\n[MASK]\r\nb\r\n##\u00E9\r\n\r\n");
    fixture_write(
        "tokenizer.json",
        "{\"added_tokens\": [{\"id\": 4, \"content\": \"[MASK]\"}], \"model\": {\"continuing_subword_prefix\": \"##\","
        "\"vocab\": {\"##\\u00e9\": 6, \"b\": 5, \"[PAD]\": 0, \"[UNK]\": 1, \"[CLS]\": 2, \"[SEP]\": 3}}}");
    assert_int_equal(fixture_run("iconv -f UTF-8 -t UTF-16 plain.txt >wide.txt; head -c -1 plain.txt >open.txt").status,
                     0);
    fixture_write("tokenizer_config.json", "{\"model_max_length\": 1000000000000000019884624838656}");
    static const char *const paths[] = {"windows.txt", "wide.txt", "open.txt", "tokenizer.json", "."};
    for (int i = 0; i < COUNT_OF(paths); i++)
        assert_int_equal(fingerprint_of(paths[i], CASING_AUTO), fingerprint_of("plain.txt", CASING_LOWER));
    assert_int_not_equal(fingerprint_of("plain.txt", CASING_KEEP), fingerprint_of("plain.txt", CASING_LOWER));
}

static void blank_and_repeated_lines_keep_their_ids(void **state)
{
    (void)state;
    fixture_write("vocab.txt", SPECIALS "a\n\na\nb\n");
    assert_string_equal(fixture_run("echo a b | pretrain tokenize --vocab vocab.txt").out, "[7, 8]\n");
}

static void casing_comes_from_the_record_or_else_the_entries(void **state)
{
    (void)state;
    Vocab *cased = make_vocab("The the", CASING_AUTO), *uncased = make_vocab("the <S> [unusedA]", CASING_AUTO);
    Vocab *ambiguous = make_vocab("the", CASING_KEEP);
    assert_false(vocab_lower_case(cased));
    assert_true(vocab_lower_case(uncased));
    Error error = {0};
    assert_ok(file_make_folder("model", &error) && vocab_save(ambiguous, "model", 128, &error), &error);
    assert_int_equal(fingerprint_of("model", CASING_AUTO), vocab_fingerprint(ambiguous));
    assert_contains(fixture_read("model/tokenizer_config.json"), "\"model_max_length\": 128");
    const Outcome contradicted = fixture_run("pretrain tokenize --vocab model --lower-case true");
    assert_contains(contradicted.err, "model: lower_case = true overrules its recorded do_lower_case");
    assert_ok(vocab_save(cased, "model", 128, &error), &error);
    assert_contains(fixture_run("pretrain tokenize --vocab model --lower-case true").err,
                    "model: is a cased vocabulary");
    vocab_free(cased);
    vocab_free(uncased);
    vocab_free(ambiguous);
}

static void bad_vocabularies_are_refused_by_name(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "bad: none of its 0 entries is [PAD]"},
        {"[PAD]\n[UNK]\n[CLS]\n[SEP]\n", "is [MASK]"},
        {SPECIALS "caf\xE9\n", "bad:6: an entry is not a line of UTF-8"},
        {"{\"model\": {\"type\": \"BPE\"}}", "bad: has no model.vocab"},
        {"{\"model\":\n{", "bad:2: is not valid JSON"},
        {"{\"model\": {\"continuing_subword_prefix\": \"##\", \"vocab\": {\"a\": 4000000000}}}", "\"a\" has no id"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Error error = {0};
        fixture_write("bad", cases[i][0]);
        assert_null(vocab_load("bad", CASING_AUTO, &error));
        assert_int_equal(error.kind, ERROR_INPUT);
        assert_contains(error.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(text_is_normalized_and_split_as_in_bert),
        fixture_test(invalid_bytes_are_dropped_and_counted),
        fixture_test(longest_piece_comes_first_and_an_unmatched_part_makes_the_word_unknown),
        fixture_test(a_word_above_100_characters_is_unknown),
        fixture_test(special_tokens_are_text_except_in_a_prompt),
        fixture_test(sentences_end_at_stops_but_not_at_abbreviations),
        fixture_test(every_way_of_saving_a_vocabulary_reads_the_same),
        fixture_test(blank_and_repeated_lines_keep_their_ids),
        fixture_test(casing_comes_from_the_record_or_else_the_entries),
        fixture_test(bad_vocabularies_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
