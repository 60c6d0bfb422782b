/* vocab_save.c: writes a vocabulary as the files that Hugging Face's tokenizers read. */
#include <stdlib.h>

#include "tokenizer/vocab_internal.h"
#include "util/file.h"
#include "util/folder.h"
#include "util/memory.h"

bool vocab_save_file(const Vocab *vocab, const char *path, Error *error)
{
    return vocab->type->save(vocab, path, error);
}

static bool write_in_folder(const char *folder, const char *name, Blob contents, Error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    const bool ok = file_write(path, contents.bytes, contents.size_bytes, error);
    free(path);
    return ok;
}

/* Releases `json`. */
static bool write_json(const char *folder, const char *name, json_t *json, int indent, const char *ending, Error *error)
{
    char *dump = json_dumps(json, JSON_INDENT(indent));
    json_decref(json);
    if (!dump)
        return error_set(error, ERROR_SYSTEM, "%s/%s: no memory to write it", folder, name);
    char *text = memory_format("%s%s", dump, ending);
    const bool ok = write_in_folder(folder, name, (Blob){text, (int64_t)strlen(text)}, error);
    free(text);
    free(dump);
    return ok;
}

static bool write_config(const Vocab *vocab, const char *folder, int model_max_length, Error *error)
{
    json_t *config = json_pack("{s:b, s:i, s:s}", "do_lower_case", vocab->lower_case, "model_max_length",
                               model_max_length, "tokenizer_class", vocab->type->tokenizer_class);
    return write_json(folder, "tokenizer_config.json", config, 2, "\n", error);
}

bool vocab_save(const Vocab *vocab, const char *folder, int model_max_length, Error *error)
{
    bool ok = true;
    if (vocab->type->save) {
        char *path = memory_format("%s/%s", folder, vocab->type->file_name);
        ok = vocab_save_file(vocab, path, error);
        free(path);
    }
    const Blob *copies = vocab->copied_files;
    ok = ok && (copies[0].bytes || write_config(vocab, folder, model_max_length, error));
    for (int i = 0; ok && i < VOCAB_TOKENIZER_FILES; i++)
        ok = !copies[i].bytes || write_in_folder(folder, vocab_tokenizer_files[i], copies[i], error);
    return ok;
}

/* The generic class has no default special tokens, so each is named. */
static bool write_fast_config(const Vocab *vocab, const char *folder, int model_max_length, Error *error)
{
    const char *const *names = vocab->type->special_tokens;
    json_t *config =
        json_pack("{s:s, s:b, s:i, s:[s, s], s:s, s:s, s:s, s:s, s:s}", "tokenizer_class", "PreTrainedTokenizerFast",
                  "do_lower_case", vocab->lower_case, "model_max_length", model_max_length, "model_input_names",
                  "input_ids", "attention_mask", "pad_token", names[ROLE_PAD], "unk_token", names[ROLE_UNK],
                  "cls_token", names[ROLE_CLS], "sep_token", names[ROLE_SEP], "mask_token", names[ROLE_MASK]);
    return write_json(folder, "tokenizer_config.json", config, 1, "", error);
}

bool vocab_save_as_json(const Vocab *vocab, const char *folder, int model_max_length, Error *error)
{
    if (!vocab_save(vocab, folder, model_max_length, error))
        return false;
    return folder_holds(folder, "tokenizer.json") ||
           (write_json(folder, "tokenizer.json", vocab->type->to_json(vocab), 1, "", error) &&
            write_fast_config(vocab, folder, model_max_length, error));
}

void vocab_set_max_length(Vocab *vocab, int length)
{
    Blob *copy = &vocab->copied_files[0];
    json_t *config =
        copy->bytes ? json_loadb(copy->bytes, (size_t)copy->size_bytes, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    if (json_object_set_new(config, "model_max_length", json_integer(length)) == 0) {
        free(copy->bytes);
        copy->bytes = json_dumps(config, JSON_INDENT(2));
        copy->size_bytes = (int64_t)strlen(copy->bytes);
    }
    json_decref(config);
}
