/* vocab.c: a vocabulary in memory, and how two compare. */
#include "tokenizer/vocab_internal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/encoding.h"
#include "tokenizer/bert_tokenizer.h"
#include "tokenizer/json_fields.h"
#include "util/memory.h"

const char *const bert_special_tokens[ROLE_COUNT] = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"};

Vocab *vocab_create(void)
{
    Vocab *vocab = memory_allocate(1, sizeof *vocab);
    *vocab = (Vocab){.entries = string_table_create(),
                     .flags = memory_allocate(VOCAB_MAX_SIZE, 1),
                     .model.unk = NO_TOKEN,
                     .config = json_object()};
    return vocab;
}

void vocab_free(Vocab *vocab)
{
    if (!vocab)
        return;
    string_table_destroy(&vocab->entries);
    free(vocab->flags);
    free(vocab->model.merges);
    free(vocab->model.scores);
    json_decref(vocab->rules);
    normalizer_free(vocab->normalizer);
    free(vocab->pre_tokenizer);
    free(vocab->unsupported);
    free(vocab->path);
    tokenizer_files_free(&vocab->files);
    json_decref(vocab->config);
    free(vocab->tokenizer_class);
    free(vocab->model_type);
    free(vocab);
}

bool vocab_add_entry(Vocab *vocab, Text entry, Error *error)
{
    if (vocab_size(vocab) == VOCAB_MAX_SIZE)
        return error_set(error, ERROR_INPUT, "a vocabulary may have %d entries at most; check that this is one",
                         VOCAB_MAX_SIZE);
    if (entry.length > VOCAB_MAX_ENTRY_BYTES)
        return error_set(error, ERROR_INPUT, "an entry is longer than %d bytes; a vocabulary has one token a line",
                         VOCAB_MAX_ENTRY_BYTES);
    if (encoding_count_utf8(entry).invalid_bytes > 0 || memchr(entry.bytes, '\0', (size_t)entry.length))
        return error_set(error, ERROR_INPUT, "an entry is not a line of UTF-8 text; save the file as UTF-8");
    string_table_append(&vocab->entries, entry.bytes, (int)entry.length);
    return true;
}

int32_t vocab_find(const Vocab *vocab, const char *token)
{
    return token && *token ? string_table_find(&vocab->entries, token, (int)strlen(token)) : NO_TOKEN;
}

void vocab_refuse_text(Vocab *vocab, const char *format, ...)
{
    char part[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(part, sizeof part, format, arguments);
    va_end(arguments);
    if (!vocab->unsupported)
        vocab->unsupported = memory_format("%s", part);
}

/* The decoder tells this too, and may be the only one to if the tokenizer is not supported. */
static void find_spelling(Vocab *vocab, const char *component, const char *key)
{
    json_t *steps = fields_list_steps(json_object_get(vocab->rules, component), key);
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        const char *mark = field_is(step, "type", "Metaspace") ? field_string(step, "replacement")
                           : field_is(json_object_get(step, "pattern"), "String", "\u2581") ? "\u2581"
                                                                                            : NULL;
        if (mark && strlen(mark) < sizeof vocab->space_mark)
            memcpy(vocab->space_mark, mark, strlen(mark) + 1);
        vocab->byte_level |= field_is(step, "type", "ByteLevel");
    }
    json_decref(steps);
}

void vocab_finish(Vocab *vocab)
{
    find_spelling(vocab, "decoder", "decoders");
    find_spelling(vocab, "pre_tokenizer", "pretokenizers");
    for (int32_t id = 0; id < vocab_size(vocab); id++) {
        if (!(vocab->flags[id] & TOKEN_SPECIAL) && !vocab_is_special(vocab, id))
            continue;
        /* A byte-level word holds the space before it, so the mask that stands for one must take that too. */
        if (!(vocab->flags[id] & TOKEN_ADDED) && id == vocab->roles[ROLE_MASK] && vocab->byte_level)
            vocab->flags[id] |= TOKEN_LSTRIP;
        vocab->flags[id] |= TOKEN_ADDED | TOKEN_SPECIAL;
    }
    Error error;
    if (!(vocab->normalizer = normalizer_read(json_object_get(vocab->rules, "normalizer"), &error)) ||
        !(vocab->pre_tokenizer = pre_tokenizer_read(json_object_get(vocab->rules, "pre_tokenizer"), &error)))
        vocab_refuse_text(vocab, "%s", error.message);
    vocab->is_bert = !vocab->unsupported && bert_tokenizer_suits(vocab);
}

int32_t vocab_size(const Vocab *vocab)
{
    return vocab->entries.count;
}

const char *vocab_token(const Vocab *vocab, int32_t id)
{
    return string_table_text(&vocab->entries, id);
}

SpecialIds vocab_special_ids(const Vocab *vocab)
{
    const int32_t *ids = vocab->roles;
    return (SpecialIds){ids[ROLE_PAD], ids[ROLE_UNK], ids[ROLE_CLS], ids[ROLE_SEP], ids[ROLE_MASK]};
}

SpecialNames vocab_special_names(const Vocab *vocab)
{
    SpecialNames names;
    char *const by_role[ROLE_COUNT] = {names.pad, names.unk, names.cls, names.sep, names.mask};
    for (int role = 0; role < ROLE_COUNT; role++) {
        char *shown = vocab->roles[role] == NO_TOKEN ? NULL : vocab_show_token(vocab, vocab->roles[role]);
        snprintf(by_role[role], sizeof names.pad, "%s", shown ? shown : "unknown");
        free(shown);
    }
    return names;
}

bool vocab_is_special(const Vocab *vocab, int32_t id)
{
    const SpecialIds special = vocab_special_ids(vocab);
    return id == special.pad || id == special.unk || id == special.cls || id == special.sep || id == special.mask;
}

bool vocab_check_reads_text(const Vocab *vocab, Error *error)
{
    return !vocab->unsupported ||
           error_set(error, ERROR_INPUT,
                     "%s: its tokenizer has %s, which pretrain cannot apply to text; tokenize with transformers, and "
                     "give JSON Lines of input_ids in the place of the text (for fill and embed, use transformers)",
                     vocab->path, vocab->unsupported);
}

bool vocab_lower_case(const Vocab *vocab)
{
    return vocab->lower_case;
}

bool vocab_is_bpe(const Vocab *vocab)
{
    return vocab->type == &bpe_tokenizer;
}

/* Entries are hashed as the lines of a vocab.txt are read, without the whitespace at their ends. */
uint64_t vocab_fingerprint(const Vocab *vocab)
{
    XXH64_state_t hash;
    XXH64_reset(&hash, vocab->fingerprint_seed);
    for (int32_t id = 0; id < vocab_size(vocab); id++) {
        const Text entry = text_trim_end(vocab_entry(vocab, id));
        XXH64_update(&hash, entry.bytes, (size_t)entry.length);
        XXH64_update(&hash, "", 1);
    }
    return XXH64_digest(&hash);
}

/* Scores are compared as floats, because tokenizers changes their last digits when it saves a file again. */
static bool model_starts_with(const ModelSettings *model, const ModelSettings *other)
{
    if (strcmp(model->prefix, other->prefix) != 0 || model->max_word_characters != other->max_word_characters ||
        model->unk != other->unk || model->fuse_unk != other->fuse_unk ||
        model->byte_fallback != other->byte_fallback || model->ignore_merges != other->ignore_merges ||
        model->merge_count < other->merge_count || model->score_count < other->score_count)
        return false;
    for (int32_t id = 0; id < other->score_count; id++)
        if ((float)model->scores[id] != (float)other->scores[id])
            return false;
    return !other->merge_count || memcmp(model->merges, other->merges, (size_t)other->merge_count * sizeof(Merge)) == 0;
}

static bool has_same_steps(const Vocab *vocab, const Vocab *other)
{
    if (vocab->unsupported || other->unsupported)
        return vocab->unsupported && other->unsupported && strcmp(vocab->unsupported, other->unsupported) == 0;
    return normalizer_hash(vocab->normalizer) == normalizer_hash(other->normalizer) &&
           pre_tokenizer_hash(vocab->pre_tokenizer) == pre_tokenizer_hash(other->pre_tokenizer);
}

bool vocab_starts_with(const Vocab *vocab, const Vocab *other)
{
    if (vocab->type != other->type || vocab_size(vocab) < vocab_size(other) || !has_same_steps(vocab, other) ||
        memcmp(vocab->roles, other->roles, sizeof vocab->roles) != 0 ||
        !model_starts_with(&vocab->model, &other->model))
        return false;
    for (int32_t id = 0; id < vocab_size(other); id++)
        if (strcmp(vocab_token(vocab, id), vocab_token(other, id)) != 0)
            return false;
    return true;
}

/* Special tokens are left out, since they are never matched in training text. */
static int matching_flags(const Vocab *vocab, int32_t id)
{
    return vocab->flags[id] & TOKEN_SPECIAL ? 0 : vocab->flags[id] & ~TOKEN_OUTSIDE_MODEL;
}

bool vocab_tokenizes_alike(const Vocab *vocab, const Vocab *other)
{
    if (!vocab_starts_with(vocab, other) || vocab_size(vocab) != vocab_size(other) ||
        vocab->model.merge_count != other->model.merge_count || vocab->lower_case != other->lower_case ||
        vocab->strips_accents != other->strips_accents)
        return false;
    for (int32_t id = 0; id < vocab_size(vocab); id++)
        if (matching_flags(vocab, id) != matching_flags(other, id))
            return false;
    return true;
}
