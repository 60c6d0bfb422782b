/* tokenizer_config.c: a class may do anything to text, so only those are run that are known to add nothing to their
 * files. */
#include "tokenizer/tokenizer_config.h"

#include <stdlib.h>

#include "tokenizer/bert_tokenizer.h"
#include "tokenizer/json_fields.h"
#include "tokenizer/special_tokens.h"
#include "tokenizer/vocab_json.h"
#include "util/log.h"
#include "util/memory.h"

typedef struct {
    const char *name;          /* "Fast" may follow it */
    const TokenizerType *type; /* NULL if it takes any */
    const char *model_type;    /* in a config.json that implies this class; may be NULL */
} KnownClass;

static const KnownClass classes[] = {
    {"PreTrainedTokenizer", NULL, NULL},
    {"TokenizersBackend", NULL, NULL},
    {BERT_TOKENIZER_CLASS, &wordpiece_tokenizer, "bert"},
    {"ConvBertTokenizer", &wordpiece_tokenizer, "convbert"},
    {"DistilBertTokenizer", &wordpiece_tokenizer, "distilbert"},
    {"DPRContextEncoderTokenizer", &wordpiece_tokenizer, NULL},
    {"DPRQuestionEncoderTokenizer", &wordpiece_tokenizer, NULL},
    {"ElectraTokenizer", &wordpiece_tokenizer, "electra"},
    {"LayoutLMTokenizer", &wordpiece_tokenizer, "layoutlm"},
    {"MobileBertTokenizer", &wordpiece_tokenizer, "mobilebert"},
    {"MPNetTokenizer", &wordpiece_tokenizer, "mpnet"},
    {"SqueezeBertTokenizer", &wordpiece_tokenizer, "squeezebert"},
    {"BartTokenizer", &bpe_tokenizer, "bart"},
    {"DebertaTokenizer", &bpe_tokenizer, "deberta"},
    {"GPT2Tokenizer", &bpe_tokenizer, NULL},
    {"GPTNeoXTokenizer", &bpe_tokenizer, NULL},
    {"LongformerTokenizer", &bpe_tokenizer, "longformer"},
    {"RobertaTokenizer", &bpe_tokenizer, "roberta"},
    {"AlbertTokenizer", &unigram_tokenizer, "albert"},
    {"CamembertTokenizer", &unigram_tokenizer, "camembert"},
    {"DebertaV2Tokenizer", &unigram_tokenizer, "deberta-v2"},
    {"XLMRobertaTokenizer", &unigram_tokenizer, "xlm-roberta"},
};

/* These models have a vocab.txt or a vocab.json, and rules that only their class knows. */
static const struct {
    const char *model_type, *name;
} other_classes[] = {{"roformer", "RoFormerTokenizer"},
                     {"esm", "EsmTokenizer"},
                     {"flaubert", "FlaubertTokenizer"},
                     {"xlm", "XLMTokenizer"}};

static const KnownClass *find_class(const char *name)
{
    for (int i = 0; name && i < COUNT_OF(classes); i++) {
        const size_t length = strlen(classes[i].name);
        if (strncmp(name, classes[i].name, length) == 0 && (!name[length] || strcmp(name + length, "Fast") == 0))
            return &classes[i];
    }
    return NULL;
}

/* NULL if it has none, or one for another type of model. */
static const char *class_of_model_type(const Vocab *vocab, const char *model_type)
{
    for (int i = 0; model_type && i < COUNT_OF(other_classes); i++)
        if (strcmp(model_type, other_classes[i].model_type) == 0)
            return other_classes[i].name;
    for (int i = 0; model_type && i < COUNT_OF(classes); i++)
        if (classes[i].model_type && strcmp(model_type, classes[i].model_type) == 0 && classes[i].type == vocab->type)
            return classes[i].name;
    return NULL;
}

static void read_class(Vocab *vocab, const json_t *model_config)
{
    const char *model_type = field_string(model_config, "model_type");
    const char *name = field_string(vocab->config, "tokenizer_class");
    name = name ? name : field_string(model_config, "tokenizer_class");
    if (!name && (name = class_of_model_type(vocab, model_type)))
        vocab->model_type = memory_format("%s", model_type);
    if (!name && !tokenizer_files_find(&vocab->files, "tokenizer.json"))
        name = vocab->type == &bpe_tokenizer ? "RobertaTokenizer" : BERT_TOKENIZER_CLASS;
    vocab->tokenizer_class = name ? memory_format("%s", name) : NULL;
    const json_t *code = json_object_get(vocab->config, "auto_map");
    if (name && !find_class(name))
        vocab_refuse_text(vocab, "the class %.80s", name);
    else if (json_is_array(code) || field_is_set(code, "AutoTokenizer"))
        vocab_refuse_text(vocab, "code of its own (auto_map)");
}

bool tokenizer_config_is_generic(const Vocab *vocab)
{
    const KnownClass *known = find_class(vocab->tokenizer_class);
    return known && !known->type && tokenizer_files_find(&vocab->files, "tokenizer.json");
}

void tokenizer_config_override(Vocab *vocab, json_t *step, const char *key, json_t *value)
{
    vocab->rules_overridden |= !json_equal(json_object_get(step, key), value);
    json_object_set_new(step, key, value);
}

static void override_steps(Vocab *vocab, const char *component, const char *list_key)
{
    static const struct {
        const char *setting, *type, *key;
    } overrides[] = {{"strip_accents", "BertNormalizer", "strip_accents"},
                     {"tokenize_chinese_chars", "BertNormalizer", "handle_chinese_chars"},
                     {"add_prefix_space", "ByteLevel", "add_prefix_space"}};
    json_t *steps = fields_list_steps(json_object_get(vocab->rules, component), list_key);
    for (size_t at = 0; at < json_array_size(steps); at++) {
        json_t *step = json_array_get(steps, at);
        for (int i = 0; i < COUNT_OF(overrides); i++) {
            json_t *value = json_object_get(vocab->config, overrides[i].setting);
            if (json_is_boolean(value) && field_is(step, "type", overrides[i].type))
                tokenizer_config_override(vocab, step, overrides[i].key, json_incref(value));
        }
        if (field_is(step, "type", "Metaspace") && !field_flag(vocab->config, "add_prefix_space", true))
            tokenizer_config_override(vocab, step, "prepend_scheme", json_string("never"));
    }
    json_decref(steps);
}

/* added_tokens_decoder is {"id": {"content": ..., options}}, and has the last word on a token's options. */
static bool read_added_tokens(Vocab *vocab, Error *error)
{
    json_t *tokens = json_object_get(vocab->config, "added_tokens_decoder");
    for (void *at = json_object_iter(tokens); at; at = json_object_iter_next(tokens, at)) {
        const json_t *token = json_object_iter_value(at);
        const char *content = field_string(token, "content");
        const long id = strtol(json_object_iter_key(at), NULL, 10);
        const bool is_next = content && id == vocab_size(vocab);
        if (is_next && !vocab_add_entry(vocab, text_of(content), error))
            return false;
        if (content && id >= 0 && id < vocab_size(vocab) && strcmp(vocab_token(vocab, (int32_t)id), content) == 0)
            vocab->flags[id] = (is_next ? TOKEN_OUTSIDE_MODEL : vocab->flags[id] & TOKEN_OUTSIDE_MODEL) |
                               vocab_json_token_flags(token);
    }
    return true;
}

bool tokenizer_config_apply(Vocab *vocab, const json_t *model_config, Error *error)
{
    read_class(vocab, model_config);
    if (!tokenizer_config_is_generic(vocab)) {
        /* BERT's class brings its own rules, so a file that does not mention any gets those. */
        if (vocab->type == &wordpiece_tokenizer && !json_object_get(vocab->rules, "pre_tokenizer"))
            json_object_update_missing_new(vocab->rules, bert_tokenizer_rules());
        override_steps(vocab, "normalizer", "normalizers");
        override_steps(vocab, "pre_tokenizer", "pretokenizers");
    }
    return read_added_tokens(vocab, error);
}

void tokenizer_config_warn(const Vocab *vocab)
{
    const KnownClass *known = find_class(vocab->tokenizer_class);
    if (vocab->unsupported)
        return;
    const bool has_bert_steps = field_is(json_object_get(vocab->rules, "normalizer"), "type", "BertNormalizer") &&
                                field_is(json_object_get(vocab->rules, "pre_tokenizer"), "type", "BertPreTokenizer");
    const SpecialNames names = vocab_special_names(vocab);
    if (known && known->type &&
        (known->type != vocab->type || (known->type == &wordpiece_tokenizer && !has_bert_steps)))
        log_warning_once(
            "%s: its tokenizer.json is followed here, but transformers 5 puts the rules of %s in the place "
            "of that file's; set tokenizer_class to " GENERIC_TOKENIZER_CLASS " in tokenizer_config.json",
            vocab->path, vocab->tokenizer_class);
    else if (!(known && known->type) && !vocab->is_bert && !special_tokens_have_template(vocab))
        log_warning_once("%s: the model sees each text between %s and %s, but its tokenizer.json has no post_processor "
                         "that adds them, so in transformers add them yourself",
                         vocab->path, names.cls, names.sep);
}
