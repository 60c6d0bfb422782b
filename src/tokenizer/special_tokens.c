/* special_tokens.c: what the tokenizer does decides first: the tokens that its template adds, and the one that its
 * model gives for an unknown piece. Then come the declarations, and last the usual spellings. */
#include "tokenizer/special_tokens.h"

#include "tokenizer/json_fields.h"
#include "tokenizer/vocab_json.h"

const char *const special_token_keys[ROLE_COUNT] = {"pad_token", "unk_token", "cls_token", "sep_token", "mask_token"};

static const char *const roberta_special_tokens[ROLE_COUNT] = {"<pad>", "<unk>", "<s>", "</s>", "<mask>"};

static bool adds_tokens(const json_t *processor)
{
    return !field_is(processor, "type", "ByteLevel") && !(field_is(processor, "type", "TemplateProcessing") &&
                                                          json_array_size(json_object_get(processor, "single")) == 1);
}

bool special_tokens_have_template(const Vocab *vocab)
{
    json_t *steps = fields_list_steps(json_object_get(vocab->rules, "post_processor"), "processors");
    bool found = false;
    for (size_t i = 0; i < json_array_size(steps); i++)
        found |= adds_tokens(json_array_get(steps, i));
    json_decref(steps);
    return found;
}

static int32_t checked_id(const Vocab *vocab, const json_t *id)
{
    const double number = json_is_number(id) ? json_number_value(id) : NO_TOKEN;
    return number >= 0 && number < vocab_size(vocab) ? (int32_t)number : NO_TOKEN;
}

static int32_t template_token(const Vocab *vocab, const json_t *processor, size_t place)
{
    const json_t *piece = json_array_get(json_object_get(processor, "single"), place);
    const char *name = field_string(json_object_get(piece, "SpecialToken"), "id");
    const json_t *ids = json_object_get(json_object_get(json_object_get(processor, "special_tokens"), name), "ids");
    return json_array_size(ids) == 1 ? checked_id(vocab, json_array_get(ids, 0)) : NO_TOKEN;
}

/* Examples are always one token, the text and another token, so no other template is supported. */
static void read_processor(Vocab *vocab, const json_t *processor)
{
    int32_t *cls = &vocab->roles[ROLE_CLS], *sep = &vocab->roles[ROLE_SEP];
    const char *type = field_string(processor, "type");
    if (*cls != NO_TOKEN) {
        vocab_refuse_text(vocab, "two post-processors that add tokens");
    } else if (field_is(processor, "type", "BertProcessing") || field_is(processor, "type", "RobertaProcessing")) {
        *cls = checked_id(vocab, json_array_get(json_object_get(processor, "cls"), 1));
        *sep = checked_id(vocab, json_array_get(json_object_get(processor, "sep"), 1));
    } else if (!field_is(processor, "type", "TemplateProcessing")) {
        vocab_refuse_text(vocab, "the post-processor %.80s", type ? type : "without a type");
    } else if (json_array_size(json_object_get(processor, "single")) == 3) {
        *cls = template_token(vocab, processor, 0);
        *sep = template_token(vocab, processor, 2);
    }
    if (*cls == NO_TOKEN || *sep == NO_TOKEN) {
        vocab_refuse_text(vocab, "a %.80s that does not put one token before a text and one after", type ? type : "");
        *cls = *sep = NO_TOKEN;
    }
}

static void read_template(Vocab *vocab)
{
    json_t *steps = fields_list_steps(json_object_get(vocab->rules, "post_processor"), "processors");
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (adds_tokens(json_array_get(steps, i)))
            read_processor(vocab, json_array_get(steps, i));
    json_decref(steps);
}

/* A token is declared by a string, or by an object with its options. Returns its id, or NO_TOKEN. */
static int32_t declare(Vocab *vocab, const json_t *token)
{
    const int32_t id =
        vocab_find(vocab, json_is_object(token) ? field_string(token, "content") : json_string_value(token));
    if (id == NO_TOKEN)
        return id;
    uint8_t *flags = &vocab->flags[id];
    if (!(*flags & TOKEN_SPECIAL))
        *flags &= (uint8_t)~TOKEN_NORMALIZED;
    if (!(*flags & TOKEN_SPECIAL) && json_is_object(token))
        *flags |= vocab_json_token_flags(token);
    *flags |= TOKEN_SPECIAL;
    return id;
}

static void declare_others(Vocab *vocab, const json_t *declarations)
{
    static const char *const lists[] = {"additional_special_tokens", "extra_special_tokens"};
    static const char *const ends[] = {"bos_token", "eos_token"};
    for (int i = 0; i < COUNT_OF(lists); i++) {
        const json_t *list = json_object_get(declarations, lists[i]);
        for (size_t at = 0; at < json_array_size(list); at++)
            declare(vocab, json_array_get(list, at));
    }
    for (int i = 0; i < COUNT_OF(ends); i++) {
        const int32_t id = declare(vocab, json_object_get(declarations, ends[i]));
        if (vocab->roles[ROLE_CLS + i] == NO_TOKEN)
            vocab->roles[ROLE_CLS + i] = id;
    }
}

static void read_declarations(Vocab *vocab, const json_t *map)
{
    const json_t *const files[] = {vocab->config, map};
    for (int i = 0; i < COUNT_OF(files); i++) {
        for (int role = 0; role < ROLE_COUNT; role++) {
            const int32_t id = declare(vocab, json_object_get(files[i], special_token_keys[role]));
            vocab->roles[role] = vocab->roles[role] == NO_TOKEN ? id : vocab->roles[role];
        }
    }
    for (int i = 0; i < COUNT_OF(files); i++)
        declare_others(vocab, files[i]);
}

/* Some vocabularies have both spellings, and then the one that the template uses is meant. */
static bool guess_by_spelling(Vocab *vocab, Error *error)
{
    const int32_t cls = vocab->roles[ROLE_CLS];
    const bool like_bert = cls != NO_TOKEN
                               ? vocab_token(vocab, cls)[0] != '<'
                               : vocab->type == &wordpiece_tokenizer || vocab_find(vocab, "<s>") == NO_TOKEN;
    const char *const *usual = like_bert ? bert_special_tokens : roberta_special_tokens;
    const char *const *other = like_bert ? roberta_special_tokens : bert_special_tokens;
    for (int role = 0; role < ROLE_COUNT; role++) {
        int32_t *id = &vocab->roles[role];
        *id = *id != NO_TOKEN ? *id : vocab_find(vocab, usual[role]);
        *id = *id != NO_TOKEN ? *id : vocab_find(vocab, other[role]);
        if (*id != NO_TOKEN || (role == ROLE_UNK && vocab->type != &wordpiece_tokenizer))
            continue;
        return error_set(error, ERROR_INPUT,
                         "none of its %d entries is %s; a vocabulary has %s, %s, %s, %s and %s among its entries, or "
                         "comes in a folder whose tokenizer_config.json names one of them as %s",
                         vocab_size(vocab), usual[role], usual[ROLE_PAD], usual[ROLE_UNK], usual[ROLE_CLS],
                         usual[ROLE_SEP], usual[ROLE_MASK], special_token_keys[role]);
    }
    return true;
}

bool special_tokens_find(Vocab *vocab, const json_t *map, Error *error)
{
    for (int role = 0; role < ROLE_COUNT; role++)
        vocab->roles[role] = role == ROLE_UNK ? vocab->model.unk : NO_TOKEN;
    read_template(vocab);
    read_declarations(vocab, map);
    if (!guess_by_spelling(vocab, error))
        return false;
    if (vocab->type == &wordpiece_tokenizer)
        vocab->model.unk = vocab->roles[ROLE_UNK];
    return true;
}
