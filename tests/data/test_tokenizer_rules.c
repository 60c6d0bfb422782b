/* test_tokenizer_rules.c: running what a tokenizer.json says, on prompts and on whole documents. The expected pieces
 * are those of Hugging Face's tokenizers; `make parity` compares far more. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/data/tokenizers.h"
#include "util/memory.h"

#define TINY                                                                                                           \
    " --hidden_size 32 --num_hidden_layers 1 --num_attention_heads 1 --intermediate_size 32 --seq_len 32 "             \
    "--batch_size 2 --steps 1 --device cpu --threads 1"

static const char *const paths[] = {"bpe.json", "unigram.json", "wordpiece.json"};

static void each_model_follows_its_file(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"bpe.json", "the the's aaaaa", "t he Ġthe 's Ġ aaaa a"},
        {"bpe.json", "a     b\n e\u0301", "a        b Ċ Ġ Ã©"},
        {"bpe.json", "a <mask>.", "a <mask> ."},
        {"bpe.json", "a\377a", "aa"},
        {"unigram.json", "abc ab", "▁a bc ▁ab"},
        {"unigram.json", "\uFB01\n\n~", "▁ab ▁a a a a"},
        {"unigram.json", "a\u4E2D\u6587b", "▁a <unk> b"},
        {"wordpiece.json", "M\u00D6CHTE E11.9 yorks \uFF54he", "möchte e11.9 york @@s the"},
        {"wordpiece.json", "new york  new yorks", "New York new york @@s"},
        {"wordpiece.json", "yorksssss [go]", "[what] [go]"},
    };
    copy_tokenizers();
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Vocab *vocab = load_tokenizer(cases[i][0]);
        assert_string_equal(pieces_of(vocab, cases[i][1], SPECIALS_AS_TOKENS), cases[i][2]);
        vocab_free(vocab);
    }
}

/* The last two models hold their special tokens as ordinary pieces too. */
static void a_special_token_in_a_corpus_is_text(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"a <mask>", "a Ġ < m a s k >"}, {"a<s>", "▁a < s >"}, {"[go]", "[what]"}};
    copy_tokenizers();
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Vocab *vocab = load_tokenizer(paths[i]);
        assert_string_equal(pieces_of(vocab, cases[i][0], SPECIALS_AS_TEXT), cases[i][1]);
        vocab_free(vocab);
    }
}

static void assert_shards(const char *command, const char *expected)
{
    assert_int_equal(fixture_run("%s --overwrite --out shards", command).status, 0);
    Dataset *dataset = open_dataset("shards");
    char *text = render_dataset(dataset);
    assert_string_equal(text, expected);
    free(text);
    dataset_close(dataset);
}

static void a_document_is_its_lines_joined_by_a_space(void **state)
{
    (void)state;
    copy_tokenizers();
    fixture_write("lines", " the. the \r\nthe\n\nthe\n");
    assert_shards("pretrain prepare lines --layout paragraphs --vocab bpe.json", "the . | Ġthe Ġthe || the");
    assert_shards("pretrain prepare lines --layout sentences --vocab bpe.json", "the . Ġthe | Ġthe || the");
    assert_shards("pretrain prepare lines --layout documents --vocab bpe.json", "Ġthe . | Ġthe Ġ || the || the");
    fixture_write("records.jsonl", "{\"text\": \"the.\\nthe\"}\n{\"text\": [\"\", \"the\", \"\", \"the\"]}\n");
    assert_shards("pretrain prepare records.jsonl --vocab bpe.json", "the . | Ċ the || the | Ġthe");
    fixture_write("wide", "ab\u3002ab ~~\n");
    assert_shards("pretrain prepare wide --vocab unigram.json", "▁ab<unk> | ab ▁aaaaaaaa");
}

static char *random_text(int64_t size_bytes, const char *const *words, int count)
{
    char *text = memory_allocate(size_bytes + 32, 1), *end = text;
    for (uint64_t bits = 1; end - text < size_bytes; bits = bits * 6364136223846793005u + 1442695040888963407u)
        end = stpcpy(end, words[(bits >> 33) % (uint64_t)count]);
    return text;
}

static void assert_shards_hold_whole(const char *path, const char *text)
{
    fixture_write("text", text);
    const Outcome outcome =
        fixture_run("pretrain prepare text --layout documents --vocab %s --overwrite --out s", path);
    assert_int_equal(outcome.status, 0);
    assert_lacks(outcome.err, "cut there");
    Dataset *dataset = open_dataset("s");
    Tokenizer *tokenizer = tokenizer_create(dataset_vocab(dataset), SPECIALS_AS_TEXT);
    Tokens whole = {0};
    tokenizer_encode(tokenizer, text_of(text), &whole);
    assert_int_equal(dataset_token_count(dataset), whole.count);
    TokenRun run = {.count = whole.count,
                    .ids = memory_allocate(whole.count, sizeof(int32_t)),
                    .boundaries = memory_allocate(whole.count, 1)};
    Error error = {0};
    assert_ok(dataset_read(dataset, &run, &error), &error);
    assert_true(memcmp(run.ids, whole.ids, (size_t)whole.count * sizeof *run.ids) == 0);
    free(run.ids);
    free(run.boundaries);
    tokens_free(&whole);
    tokenizer_destroy(tokenizer);
    dataset_close(dataset);
}

/* The first text fills more than a buffer of the pipeline. The second has no place to cut, and under Unigram has more
 * tokens than bytes. */
static void a_long_document_has_the_ids_of_the_whole(void **state)
{
    (void)state;
    static const char *const words[] = {"new york ", "new ", "the", " ", "  ", "a", "~", ". ", "e\u0301", "\t", "'s"};
    copy_tokenizers();
    char *spaced = random_text(5 << 20, words, COUNT_OF(words)), *unspaced = random_text(300 << 10, words + 5, 2);
    for (int i = 0; i < COUNT_OF(paths); i++) {
        assert_shards_hold_whole(paths[i], spaced);
        assert_shards_hold_whole(paths[i], unspaced);
    }
    free(spaced);
    free(unspaced);
    assert_contains(messages("head -c 2500000 /dev/zero | tr '\\0' a | pretrain prepare - --vocab bpe.json --out cut"),
                    "a document has over 2 MiB that this tokenizer cannot take in parts");
}

static double seconds_to_encode(Tokenizer *tokenizer, const char *unit, int64_t size_bytes)
{
    char *text = random_text(size_bytes, &unit, 1);
    Tokens tokens = {0};
    const clock_t start = clock();
    tokenizer_encode(tokenizer, text_of(text), &tokens);
    const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    tokens_free(&tokens);
    free(text);
    return seconds;
}

/* Quadratic time would be 256 times as long, and minutes. */
static void hostile_text_takes_linear_time(void **state)
{
    (void)state;
    static const char *const units[] = {"a", " ", "\u0301\u0323", "\U0001F1E6", "<mask> ", "new yor", "\377a", "'"};
    copy_tokenizers();
    for (int i = 0; i < COUNT_OF(paths); i++) {
        Vocab *vocab = load_tokenizer(paths[i]);
        Tokenizer *tokenizer = tokenizer_create(vocab, SPECIALS_AS_TOKENS);
        for (int unit = 0; unit < COUNT_OF(units); unit++) {
            const double small = seconds_to_encode(tokenizer, units[unit], 1 << 16);
            assert_between(seconds_to_encode(tokenizer, units[unit], 1 << 20), 0, 64 * small + 0.5);
        }
        tokenizer_destroy(tokenizer);
        vocab_free(vocab);
    }
}

static void commands_take_the_models_mask_and_show_text(void **state)
{
    (void)state;
    copy_tokenizers();
    fixture_write("text", "the caf\u00E9 the a. the the\nthe a the. the a\n");
    succeed("pretrain --vocab bpe.json --data text --layout documents --whole_word_mask true --out run" TINY);
    const char *own = succeed("pretrain fill --model run/latest --device cpu --json --top-k 99 'the <mask>.'");
    assert_string_equal(succeed("pretrain fill --model run/latest --device cpu --json --top-k 99 'the [MASK].'"), own);
    assert_contains(own, "\"token\": \"the\", \"id\": 24");
    assert_contains(own, "\"token\": \"\u00E9\"");
    assert_contains(own, "\"token\": \"\\\\xc3\"");
    assert_contains(refusal("pretrain fill --model run/latest --device cpu 'the mask'"), "has no <mask>; write <mask>");
    const char *shown = succeed("pretrain batches --vocab bpe.json --data text --layout documents --nsp false" TINY);
    assert_contains(shown, " the a");
    assert_lacks(shown, "Ġ");
    assert_contains(succeed("pretrain eval --model run/latest --data text --device cpu --json"), "mlm_loss");
    succeed(
        "printf 'the\\nthe a\\n' | pretrain embed - --model run/latest --layout sentences --device cpu --out lines.npy;"
        "echo 'the the a' | pretrain embed - --model run/latest --device cpu --out joined.npy; cmp lines.npy "
        "joined.npy");
}

static void a_trained_bpe_loses_nothing(void **state)
{
    (void)state;
    const char *text = "Low lower  lowest \u4E2D\u6587\t\U0001F600 [MASK] \x01";
    fixture_write("text", "low lower\nlowest low\nlow low\n");
    assert_contains(succeed("pretrain vocab text --tokenizer bpe --size 264 --out ours.json"), "264 entries, cased");
    Vocab *vocab = load_tokenizer("ours.json");
    assert_string_equal(pieces_of(vocab, "low low Low", SPECIALS_AS_TEXT), "low Ġlow Ġ L o w");
    Tokenizer *tokenizer = tokenizer_create(vocab, SPECIALS_AS_TEXT);
    Tokens tokens = {0};
    tokenizer_encode(tokenizer, text_of(text), &tokens);
    char *decoded = vocab_decode(vocab, tokens.ids, tokens.count);
    assert_string_equal(decoded, "Low lower  lowest \u4E2D\u6587\t\U0001F600 [MASK] \\x01");
    free(decoded);
    tokens_free(&tokens);
    tokenizer_destroy(tokenizer);
    vocab_free(vocab);

    succeed(
        "pretrain prepare text --tokenizer bpe --vocab-size 264 --out shards && cmp ours.json shards/tokenizer.json");
    assert_contains(refusal("pretrain prepare text --vocab-size 264 --out shards"), "other inputs or settings");
    succeed("pretrain --data text --tokenizer bpe --vocab_size 264 --out run" TINY
            " && cmp ours.json run/latest/tokenizer.json");
    assert_contains(fixture_read("run/latest/tokenizer_config.json"), "\"mask_token\": \"[MASK]\"");
    assert_contains(succeed("pretrain vocab text --tokenizer bpe --size 264 --lower-case true --out ours.json"),
                    "uncased");
    assert_string_equal(succeed("echo LOW | pretrain tokenize --vocab ours.json"), "[262]\n");
    assert_contains(refusal("pretrain vocab text --tokenizer bpe --size 260 --out small.json"), "between 261");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(each_model_follows_its_file),
        fixture_test(a_special_token_in_a_corpus_is_text),
        fixture_test(a_document_is_its_lines_joined_by_a_space),
        fixture_test(a_long_document_has_the_ids_of_the_whole),
        fixture_test(hostile_text_takes_linear_time),
        fixture_test(commands_take_the_models_mask_and_show_text),
        fixture_test(a_trained_bpe_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
