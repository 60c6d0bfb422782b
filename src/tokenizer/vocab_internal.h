/* vocab_internal.h: the inside of a Vocab, for the code that builds, runs or saves one. */
#ifndef PRETRAIN_TOKENIZER_VOCAB_INTERNAL_H
#define PRETRAIN_TOKENIZER_VOCAB_INTERNAL_H

#include "tokenizer/normalizer.h"
#include "tokenizer/pre_tokenizer.h"
#include "tokenizer/string_table.h"
#include "tokenizer/tokenizer_files.h"
#include "tokenizer/tokenizer_type.h"

enum { VOCAB_MAX_ENTRY_BYTES = 1024, NO_TOKEN = -1 };

typedef enum { ROLE_PAD, ROLE_UNK, ROLE_CLS, ROLE_SEP, ROLE_MASK, ROLE_COUNT } SpecialRole;

/* "[PAD]" and so on, as BERT and trained vocabularies spell them. */
extern const char *const bert_special_tokens[ROLE_COUNT];

/* An added token is matched in the text before the model sees it. The next five are its options in tokenizer.json. */
typedef enum {
    TOKEN_ADDED = 1 << 0,
    TOKEN_SINGLE_WORD = 1 << 1,
    TOKEN_LSTRIP = 1 << 2,
    TOKEN_RSTRIP = 1 << 3,
    TOKEN_NORMALIZED = 1 << 4,
    TOKEN_SPECIAL = 1 << 5,
    TOKEN_OUTSIDE_MODEL = 1 << 6, /* model.vocab lacks it */
} TokenFlag;

typedef struct {
    int32_t left, right, merged;
} Merge;

/* The model's settings. Each type uses some of them. */
typedef struct {
    char prefix[16]; /* of a piece that continues a word */
    int max_word_characters;
    int32_t unk; /* what an unknown piece becomes, or NO_TOKEN to drop it */
    bool fuse_unk, byte_fallback, ignore_merges;
    Merge *merges; /* by rank */
    int32_t merge_count;
    double *scores; /* by id */
    int32_t score_count;
} ModelSettings;

struct Vocab {
    const TokenizerType *type; /* NULL for a model that is not supported */
    StringTable entries;
    uint8_t *flags; /* by id: TokenFlag bits */
    ModelSettings model;
    int32_t roles[ROLE_COUNT];

    json_t *rules; /* the tokenizer.json that is followed, without added_tokens, model.vocab and model.merges */
    Normalizer *normalizer;
    PreTokenizer *pre_tokenizer;
    char *unsupported; /* the first part that cannot be run, or NULL. The two above may then be NULL */
    bool is_bert;      /* exactly BERT's rules, which a vocab.txt and a casing describe in full */
    bool lower_case, strips_accents;
    bool fingerprint_seed; /* the casing that is recorded or inferred, even if no normalizer follows it */
    bool byte_level;       /* entries are spelt in the alphabet of byte_level.h */
    char space_mark[5];    /* what entries have in the place of a space, or empty */

    char *path;
    TokenizerFiles files;
    json_t *config;        /* tokenizer_config.json as it is to be saved; an empty object without one */
    char *tokenizer_class; /* declared or implied; NULL if nothing names one */
    char *model_type;      /* of the config.json that came with it, if the class follows from that; else NULL */
    bool rules_overridden; /* `rules` differs from the tokenizer.json in `files` */
    bool casing_overruled; /* by vocab_load's caller */
    int stated_max_length; /* 0 until vocab_set_max_length */
};

/* A vocabulary is built by adding entries, giving it a type and rules, and then calling vocab_finish. */
Vocab *vocab_create(void);
/* Fails if there are too many entries, or this one is too long or not UTF-8. */
bool vocab_add_entry(Vocab *vocab, Text entry, Error *error);
/* NO_TOKEN if it is absent or NULL. */
int32_t vocab_find(const Vocab *vocab, const char *token);
/* Limits the vocabulary to token ids. The text completes "its tokenizer has". */
void vocab_refuse_text(Vocab *vocab, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Makes the special tokens added ones, and reads the normalizer and the pre-tokenizer from `rules`. */
void vocab_finish(Vocab *vocab);

/* Writes the token's text, with a space first if it starts a word, and returns its length. */
int vocab_spell(const Vocab *vocab, int32_t id, char text[VOCAB_MAX_ENTRY_BYTES + 1]);

static inline Text vocab_entry(const Vocab *vocab, int32_t id)
{
    return (Text){string_table_text(&vocab->entries, id), string_table_length(&vocab->entries, id)};
}

#endif
