/* vocab_save.c: writing a vocabulary as Hugging Face's tokenizers read it. */
#include <jansson.h>
#include <stdlib.h>

#include "tokenizer/vocab_entries.h"
#include "tokenizer/words.h"
#include "util/file.h"
#include "util/folder.h"
#include "util/memory.h"

bool vocab_save_entries(const Vocab *vocab, const char *path, Error *error)
{
    const StringTable *entries = vocab_entries(vocab);
    const int64_t size_bytes = entries->starts[entries->count];
    char *text = memory_allocate(size_bytes, 1);
    for (int64_t at = 0; at < size_bytes; at++)
        text[at] = (char)(entries->text[at] ? entries->text[at] : '\n');
    const bool ok = file_write(path, text, size_bytes, error);
    free(text);
    return ok;
}

static bool write_within(const char *folder, const char *name, CarriedFile file, Error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    const bool ok = !file.bytes || file_write(path, file.bytes, file.size_bytes, error);
    free(path);
    return ok;
}

bool vocab_save(const Vocab *vocab, const char *folder, int model_max_length, Error *error)
{
    char *path = memory_format("%s/vocab.txt", folder);
    char *config = memory_format("{\n  \"do_lower_case\": %s,\n  \"model_max_length\": %d,\n"
                                 "  \"tokenizer_class\": \"BertTokenizer\"\n}\n",
                                 vocab_lower_case(vocab) ? "true" : "false", model_max_length);
    /* Another kind of tokenizer's entries would pass for WordPiece there. */
    bool ok = vocab_is_foreign(vocab) || vocab_save_entries(vocab, path, error);
    for (int i = 0; ok && i < VOCAB_TOKENIZER_FILES; i++) {
        const CarriedFile carried = vocab_carried_files(vocab)[i], own = {config, (int64_t)strlen(config)};
        ok = write_within(folder, vocab_tokenizer_files[i], i == 0 && !carried.bytes ? own : carried, error);
    }
    free(config);
    free(path);
    return ok;
}

/* What transformers' BertTokenizer is made of, in the form of the `tokenizers` library. */
static json_t *describe_tokenizer(const Vocab *vocab)
{
    const SpecialIds special = vocab_special_ids(vocab);
    const int32_t ids[VOCAB_SPECIAL_COUNT] = {special.pad, special.unk, special.cls, special.sep, special.mask};
    json_t *words = json_object(), *added = json_array();
    for (int32_t id = 0; id < vocab_size(vocab); id++)
        json_object_set_new(words, vocab_token(vocab, id), json_integer(id));
    for (int i = 0; i < VOCAB_SPECIAL_COUNT; i++)
        json_array_append_new(added, json_pack("{s:i, s:s, s:b, s:b, s:b, s:b, s:b}", "id", ids[i], "content",
                                               vocab_special_names[i], "single_word", false, "lstrip", false, "rstrip",
                                               false, "normalized", false, "special", true));
    json_t *normalizer = json_pack("{s:s, s:b, s:b, s:n, s:b}", "type", "BertNormalizer", "clean_text", true,
                                   "handle_chinese_chars", true, "strip_accents", "lowercase", vocab_lower_case(vocab));
    json_t *framing = json_pack("{s:s, s:[s, i], s:[s, i]}", "type", "BertProcessing", "sep", "[SEP]", special.sep,
                                "cls", "[CLS]", special.cls);
    json_t *model =
        json_pack("{s:s, s:s, s:s, s:i, s:o}", "type", "WordPiece", "unk_token", "[UNK]", "continuing_subword_prefix",
                  "##", "max_input_chars_per_word", WORD_MAX_CHARACTERS, "vocab", words);
    return json_pack("{s:s, s:o, s:o, s:{s:s}, s:o, s:{s:s, s:s, s:b}, s:o}", "version", "1.0", "added_tokens", added,
                     "normalizer", normalizer, "pre_tokenizer", "type", "BertPreTokenizer", "post_processor", framing,
                     "decoder", "type", "WordPiece", "prefix", "##", "cleanup", true, "model", model);
}

static bool write_json(const char *folder, const char *name, json_t *json, Error *error)
{
    char *text = json_dumps(json, JSON_INDENT(1));
    const bool ok = write_within(folder, name, (CarriedFile){text, (int64_t)strlen(text)}, error);
    free(text);
    json_decref(json);
    return ok;
}

bool vocab_save_as_json(const Vocab *vocab, const char *folder, int model_max_length, Error *error)
{
    if (!vocab_save(vocab, folder, model_max_length, error))
        return false;
    return folder_holds(folder, "tokenizer.json") ||
           (write_json(folder, "tokenizer.json", describe_tokenizer(vocab), error) &&
            write_json(folder, "tokenizer_config.json",
                       json_pack("{s:s, s:b, s:i, s:[s, s], s:s, s:s, s:s, s:s, s:s}", "tokenizer_class",
                                 "PreTrainedTokenizerFast", "do_lower_case", vocab_lower_case(vocab),
                                 "model_max_length", model_max_length, "model_input_names", "input_ids",
                                 "attention_mask", "pad_token", "[PAD]", "unk_token", "[UNK]", "cls_token", "[CLS]",
                                 "sep_token", "[SEP]", "mask_token", "[MASK]"),
                       error));
}
