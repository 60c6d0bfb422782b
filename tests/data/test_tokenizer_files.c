/* test_tokenizer_files.c: what a tokenizer's files declare, what is refused, and what shards and checkpoints carry. */
#include <stdlib.h>

#include "tests/data/tokenizers.h"
#include "util/file.h"

#define SPECIALS "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"
#define TINY                                                                                                           \
    " --hidden_size 32 --num_hidden_layers 1 --num_attention_heads 1 --intermediate_size 32 --seq_len 16 "             \
    "--max_position_embeddings 64 --nsp false --batch_size 2 --steps 1 --device cpu --threads 1"

static void save(const Vocab *vocab, const char *folder)
{
    Error error = {0};
    assert_ok(file_make_folder(folder, &error) && vocab_save(vocab, folder, 64, &error), &error);
}

static void special_tokens_are_found_by_role(void **state)
{
    (void)state;
    copy_tokenizers();
    succeed("mkdir t; sed 's/\\[PAD\\]/[nothing]/; s/\\[MASK\\]/[hole]/' wordpiece.json >t/tokenizer.json");
    assert_contains(refusal("pretrain tokenize --vocab t"), "tokenizer_config.json names one of them as pad_token");
    fixture_write("t/tokenizer_config.json", "{\"pad_token\": \"[nothing]\"}");
    fixture_write("t/special_tokens_map.json", "{\"mask_token\": {\"content\": \"[hole]\"}}");
    Vocab *declared = load_tokenizer("t"), *spelt = load_tokenizer("bpe.json");
    const SpecialIds found[] = {vocab_special_ids(declared), vocab_special_ids(spelt)};
    const SpecialIds expected[] = {{0, 1, 2, 3, 4}, {.pad = 1, .unk = 3, .cls = 0, .sep = 2, .mask = 4}};
    assert_memory_equal(found, expected, sizeof found);
    vocab_free(declared);
    vocab_free(spelt);
    assert_contains(succeed("echo nowhere | pretrain prepare - --vocab t --out shards"), "[what]      1 (100");
}

static void vocab_json_is_read_with_its_merges(void **state)
{
    (void)state;
    succeed("mkdir t");
    fixture_write("t/vocab.json",
                  "{\"<s>\": 0, \"<pad>\": 1, \"</s>\": 2, \"<mask>\": 3, \"#\": 4, \"Ġ\": 5, \"##\": 6}");
    assert_contains(refusal("echo a | pretrain tokenize --vocab t"), "needs merges.txt");
    fixture_write("t/merges.txt", "\uFEFF#version: 0.2\r\n# #\r\n\r\n");
    assert_string_equal(succeed("echo '### <mask>' | pretrain tokenize --vocab t/vocab.json"), "[6, 4, 3]\n");
    succeed("echo '###' | pretrain prepare - --vocab t --out s && cmp t/merges.txt s/merges.txt && cmp t/vocab.json "
            "s/vocab.json");
    assert_contains(fixture_read("s/tokenizer_config.json"), "RobertaTokenizer");
    fixture_write("t/tokenizer_config.json", "{\"add_prefix_space\": true}");
    assert_string_equal(succeed("echo '##' | pretrain tokenize --vocab t"), "[5, 6]\n");
    fixture_write("t/merges.txt", "# #\n##\n");
    assert_contains(refusal("pretrain tokenize --vocab t"), "t/merges.txt:2: is not two tokens");
    assert_contains(refusal(": >t/merges.txt; pretrain tokenize --vocab t"), "t/merges.txt: is empty");
}

static void what_is_not_supported_is_refused_by_name_and_trains_from_ids(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"bpe", "s/\"NFC\"/\"Novel\"/", "the normalizer Novel"},
        {"bpe", "s/\"trim_offsets\"/\"novel\"/", "the pre-tokenizer ByteLevel with the option novel"},
        {"bpe", "s/\"merges\"/\"dropout\": 0.1, &/", "a BPE model with the option dropout"},
        {"bpe", "s/\"merges\"/\"end_of_word_suffix\": \"@\", &/", "the option end_of_word_suffix"},
        {"bpe", "s/\"h e\"/\"h x\"/", "a merge (number 2)"},
        {"bpe", "s/RobertaProcessing/Novel/", "the post-processor Novel"},
        {"unigram", "s/ {2,}/a*b/", "the normalizer Replace with the pattern \"a*b\""},
        {"unigram", "s/charsmap\": \"A/charsmap\": \"_/", "a damaged precompiled_charsmap"},
        {"unigram", "s/{\"SpecialToken\": {\"id\": \"<s>\", \"type_id\": 0}}, //", "does not put one token before"},
        {"unigram", "s/\"Metaspace\"/\"UnicodeScripts\"/", "the pre-tokenizer UnicodeScripts"},
        {"wordpiece", "s/\"WordPiece\"/\"WordLevel\"/", "the model WordLevel"},
    };
    copy_tokenizers();
    fixture_write("ids.jsonl", "[5, 6, 7]\n");
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(fixture_run("sed '%s' %s.json >odd.json", cases[i][1], cases[i][0]).status, 0);
        assert_contains(refusal("echo a | pretrain tokenize --vocab odd.json"), cases[i][2]);
        succeed("pretrain prepare ids.jsonl --vocab odd.json --overwrite --out s && cmp odd.json s/tokenizer.json");
        assert_contains(refusal("echo a | pretrain prepare - --vocab s --out text"), cases[i][2]);
    }
}

static void a_tokenizer_of_another_class_is_carried_unchanged(void **state)
{
    (void)state;
    succeed("mkdir t; echo model >t/spiece.model; echo notes >t/README.md");
    fixture_write("t/vocab.txt", SPECIALS "a\nb\n");
    fixture_write("t/tokenizer_config.json",
                  "{\"tokenizer_class\": \"BertJapaneseTokenizer\", \"do_lower_case\": false}");
    fixture_write("ids.jsonl", "[5, 6, 5]\n[6, 6]\n");
    assert_contains(refusal("echo a | pretrain tokenize --vocab t"),
                    "t: its tokenizer has the class BertJapaneseTokenizer");
    succeed("pretrain --vocab t --data ids.jsonl --out run" TINY);
    succeed("for name in vocab.txt tokenizer_config.json spiece.model; do cmp t/$name run/latest/$name || exit; done;"
            "test ! -e run/latest/README.md");
    assert_contains(refusal("pretrain fill --model run/latest --device cpu '[MASK]'"), "BertJapaneseTokenizer");

    /* config.json may name the class instead, and a new model's will not. */
    succeed("mv t/tokenizer_config.json t/config.json; pretrain prepare ids.jsonl --vocab t --out s");
    assert_contains(refusal("echo a | pretrain tokenize --vocab s"), "BertJapaneseTokenizer");
}

static void a_config_gains_only_what_the_new_folder_cannot_tell(void **state)
{
    (void)state;
    const char *config = "{\"model_max_length\": 1000000000000000019884624838656, \"stride\": 3}";
    copy_tokenizers();
    succeed("mkdir t same; cp bpe.json t/tokenizer.json; echo '{\"model_type\": \"roberta\"}' | tee t/config.json "
            ">same/config.json");
    fixture_write("t/tokenizer_config.json", config);
    Vocab *vocab = load_tokenizer("t");
    save(vocab, "same");
    assert_string_equal(fixture_read("same/tokenizer_config.json"), config);
    save(vocab, "other");
    assert_contains(fixture_read("other/tokenizer_config.json"),
                    "\"stride\": 3,\n  \"tokenizer_class\": \"RobertaTokenizer\"");
    vocab_set_max_length(vocab, 2048);
    save(vocab, "same");
    assert_string_equal(fixture_read("same/tokenizer_config.json"),
                        "{\n  \"model_max_length\": 2048,\n  \"stride\": 3\n}\n");
    succeed("cmp bpe.json same/tokenizer.json && cmp bpe.json other/tokenizer.json");
    vocab_free(vocab);
}

static void an_overruled_casing_is_saved_with_one_warning(void **state)
{
    (void)state;
    copy_tokenizers();
    succeed("mkdir t; printf '" SPECIALS
            "' >vocab.txt; printf '%s\\n' a b c d e f g h i j k l m n o p q r s t u v w x y z >>vocab.txt");
    Error error = {0};
    Vocab *wrong = vocab_load("vocab.txt", CASING_KEEP, &error);
    assert_ok(wrong && vocab_save_as_json(wrong, "t", 64, &error), &error);
    fixture_write("t/tokenizer_config.json", "{\"do_lower_case\": false, \"note\": 1}");
    assert_contains(messages("echo A | pretrain tokenize --vocab t"), "lower_case = true overrules that");
    const char *said = messages("echo 'A b C' >text; pretrain --vocab t --lower_case true --data text --out run" TINY);
    assert_contains(said, "t: lower_case = true overrules its recorded do_lower_case");
    assert_lacks(said, "cased vocabulary");
    assert_contains(fixture_read("run/latest/tokenizer_config.json"), "\"do_lower_case\": true,\n  \"note\": 1");
    assert_contains(fixture_read("run/latest/tokenizer.json"), "\"lowercase\": true");
    Vocab *right = load_tokenizer("run/latest");
    assert_string_equal(pieces_of(right, "A \u00C9", SPECIALS_AS_TEXT), "a e");
    assert_true(vocab_starts_with(right, wrong));
    assert_false(vocab_tokenizes_alike(right, wrong));
    vocab_free(wrong);
    vocab_free(right);
    assert_contains(refusal("pretrain tokenize --vocab bpe.json --lower-case true"),
                    "keeps capitals by rules of its own");
    succeed("echo a | pretrain tokenize --vocab bpe.json --lower-case false");
}

static void a_config_can_change_berts_rules_and_add_tokens(void **state)
{
    (void)state;
    succeed("mkdir t");
    fixture_write("t/vocab.txt", SPECIALS "\u00E9\ne\n\u4E2D\n##\u4E2D\n");
    fixture_write("t/added_tokens.json", "{\"x-1\": 9, \"[E]\": 10}");
    fixture_write("t/tokenizer_config.json",
                  "{\"do_lower_case\": true, \"strip_accents\": false, "
                  "\"tokenize_chinese_chars\": false, \"additional_special_tokens\": [\"[E]\"]}");
    Vocab *vocab = load_tokenizer("t");
    assert_string_equal(pieces_of(vocab, "\u00C9\u4E2D eX-1e[E]", SPECIALS_AS_TOKENS), "\u00E9 ##\u4E2D e x-1 e [E]");
    assert_string_equal(pieces_of(vocab, "[E]", SPECIALS_AS_TEXT), "[UNK] e [UNK]");
    save(vocab, "saved");
    Vocab *again = load_tokenizer("saved");
    assert_true(vocab_tokenizes_alike(vocab, again));
    vocab_free(vocab);
    vocab_free(again);
}

static void vocabularies_compare_by_entries_and_rules(void **state)
{
    (void)state;
    static const struct {
        const char *edit;
        bool starts_with, alike;
    } cases[] = {
        {"s/\"trim_offsets\": true}/\"use_regex\": true}/; s/\"Ġ t\"/[\"Ġ\", \"t\"]/", true, true},
        {"s/\"added_tokens\": \\[/&{\"id\": 32, \"content\": \"more\"},/", true, false},
        {"s/\"NFC\"/\"NFKC\"/", false, false},
        {"s/\"Ġ t\", \"h e\"/\"h e\", \"Ġ t\"/", false, false},
        {"s/\"k\"/\"q\"/", false, false},
    };
    copy_tokenizers();
    Vocab *vocab = load_tokenizer("bpe.json");
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(
            fixture_run("sed '%s' bpe.json >other.json && ! cmp bpe.json other.json", cases[i].edit).status, 0);
        Vocab *other = load_tokenizer("other.json");
        assert_int_equal(vocab_starts_with(other, vocab), cases[i].starts_with);
        assert_int_equal(vocab_tokenizes_alike(other, vocab), cases[i].alike);
        vocab_free(other);
    }
    vocab_free(vocab);
}

static void shards_made_by_other_rules_are_noticed(void **state)
{
    (void)state;
    copy_tokenizers();
    succeed(
        "sed s/NFC/NFKC/ bpe.json >other.json; echo 'the the a' >text; pretrain prepare text --vocab bpe.json --out s");
    assert_contains(refusal("pretrain prepare text --vocab other.json --out s"), "other inputs or settings");
    assert_contains(messages("pretrain batches --vocab other.json --data s" TINY),
                    "the same entries as the one in use, but other rules");
    assert_lacks(messages("pretrain batches --vocab bpe.json --data s" TINY), "other rules");
}

/* Shards and checkpoints store it, so it must never change. This is the release's value. */
static void the_fingerprint_of_a_tokenizer_with_runs_of_spaces_stays(void **state)
{
    (void)state;
    copy_tokenizers();
    succeed("mkdir t; sed 's/<s>/[CLS]/; s,</s>,[SEP],; s/<pad>/[PAD]/; s/<unk>/[UNK]/; s/<mask>/[MASK]/;"
            "s/\"   \"/\"x\"/' bpe.json >t/tokenizer.json");
    Vocab *vocab = load_tokenizer("t");
    assert_int_equal(vocab_fingerprint(vocab), 0xEA26B22A40271C1Au);
    vocab_free(vocab);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(special_tokens_are_found_by_role),
        fixture_test(vocab_json_is_read_with_its_merges),
        fixture_test(what_is_not_supported_is_refused_by_name_and_trains_from_ids),
        fixture_test(a_tokenizer_of_another_class_is_carried_unchanged),
        fixture_test(a_config_gains_only_what_the_new_folder_cannot_tell),
        fixture_test(an_overruled_casing_is_saved_with_one_warning),
        fixture_test(a_config_can_change_berts_rules_and_add_tokens),
        fixture_test(vocabularies_compare_by_entries_and_rules),
        fixture_test(shards_made_by_other_rules_are_noticed),
        fixture_test(the_fingerprint_of_a_tokenizer_with_runs_of_spaces_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
