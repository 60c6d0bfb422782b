/* casing.c: finds the casing that the files record and the one that the entries suggest, and settles on one. */
#include "tokenizer/casing.h"

#include <utf8proc.h>

#include "tokenizer/json_fields.h"
#include "tokenizer/marks.h"
#include "tokenizer/tokenizer_config.h"
#include "tokenizer/wordpiece_trainer.h"
#include "util/log.h"

enum { LETTERS = 26, FEWEST_MARKED_ENTRIES = 4 };

/* Uncased text never reaches an entry with a mark. */
static bool has_many_marks(const StringTable *entries)
{
    int64_t marked = 0;
    for (int32_t id = 0; id < entries->count; id++)
        marked += marks_occur_in(text_of(string_table_text(entries, id)));
    return marked >= FEWEST_MARKED_ENTRIES && marked * 50 > entries->count;
}

/* Uncased vocabularies hold a few stray capitals, and many in names such as [MASK] and <S>; cased ones hold the whole
 * alphabet, and usually thousands of words. CASING_AUTO means that too few entries have a case to decide. */
static Casing casing_of_entries(const StringTable *entries)
{
    int64_t upper = 0, lower = 0, alphabet = 0;
    for (int32_t id = 0; id < entries->count; id++) {
        const char *text = string_table_text(entries, id);
        int32_t first = 0;
        utf8proc_iterate((const uint8_t *)text, -1, &first);
        upper += first > 0 && utf8proc_tolower(first) != first;
        lower += first > 0 && utf8proc_toupper(first) != first;
        alphabet += first >= 'A' && first <= 'Z' && !text[1];
    }
    if (alphabet >= LETTERS || upper * 100 > lower)
        return CASING_KEEP;
    /* A small vocabulary that was trained on text without capitals has none either. A larger one with marks and no
     * capitals is for lower-cased text that keeps its accents. */
    if (entries->count < WORDPIECE_MIN_SIZE_FOR_ASCII && has_many_marks(entries))
        return CASING_KEEP;
    return lower >= LETTERS ? CASING_LOWER : CASING_AUTO;
}

static Casing casing_of_field(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value) ? CASING_LOWER : json_is_false(value) ? CASING_KEEP : CASING_AUTO;
}

static Casing first_of(Casing casing, Casing fallback)
{
    return casing != CASING_AUTO ? casing : fallback;
}

static const char *truth_of(Casing casing)
{
    return casing == CASING_KEEP ? "false" : "true";
}

static void warn(const Vocab *vocab, Casing requested, Casing recorded, Casing inferred)
{
    const Casing casing = first_of(requested, first_of(recorded, inferred));
    const char *setting = requested == CASING_AUTO ? "its recorded do_lower_case" : "lower_case";
    if (inferred == CASING_KEEP && casing == CASING_LOWER)
        log_warning_once("%s: is a cased vocabulary, but %s is true, so its entries with capitals go unused%s",
                         vocab->path, setting, requested == CASING_AUTO ? "; lower_case = false overrules that" : "");
    else if (inferred == CASING_LOWER && casing == CASING_KEEP)
        log_warning_once("%s: is an uncased vocabulary, but %s is false, so words with capitals become unknown%s",
                         vocab->path, setting, requested == CASING_AUTO ? "; lower_case = true overrules that" : "");
    else if (recorded != CASING_AUTO && recorded != casing)
        log_warning_once("%s: lower_case = %s overrules its recorded do_lower_case, which is %s, and is what will be "
                         "saved",
                         vocab->path, truth_of(casing), truth_of(recorded));
}

/* A strip_accents that only repeated the old casing follows the new one. */
static void overrule(Vocab *vocab, json_t *normalizer, Casing old)
{
    vocab->casing_overruled = true;
    if (casing_of_field(normalizer, "strip_accents") == old)
        tokenizer_config_override(vocab, normalizer, "strip_accents", json_null());
    if (casing_of_field(vocab->config, "strip_accents") == old)
        json_object_set_new(vocab->config, "strip_accents", json_null());
}

static void set_bert_casing(Vocab *vocab, json_t *normalizer, Casing requested, Casing inferred, bool quiet)
{
    const bool is_generic = tokenizer_config_is_generic(vocab);
    const Casing in_rules = casing_of_field(normalizer, "lowercase");
    const Casing in_config = casing_of_field(vocab->config, "do_lower_case");
    const Casing recorded = is_generic ? first_of(in_rules, in_config) : first_of(in_config, in_rules);
    const Casing casing = first_of(first_of(requested, recorded), first_of(inferred, CASING_LOWER));
    if (!quiet)
        warn(vocab, requested, recorded, inferred);
    if (recorded != CASING_AUTO && casing != recorded)
        overrule(vocab, normalizer, recorded);
    vocab->lower_case = casing == CASING_LOWER;
    vocab->strips_accents = field_flag(normalizer, "strip_accents", vocab->lower_case);
    tokenizer_config_override(vocab, normalizer, "lowercase", json_boolean(vocab->lower_case));
    /* BERT's class lower-cases unless the config says not to, whatever tokenizer.json says. */
    const bool is_needed = !is_generic && vocab->type == &wordpiece_tokenizer && !vocab->lower_case;
    if (vocab->casing_overruled || is_needed || (recorded == CASING_AUTO && requested != CASING_AUTO))
        json_object_set_new(vocab->config, "do_lower_case", json_boolean(vocab->lower_case));
}

bool casing_decide(Vocab *vocab, Casing requested, bool quiet, Error *error)
{
    json_t *steps = fields_list_steps(json_object_get(vocab->rules, "normalizer"), "normalizers"), *bert = NULL;
    bool has_lowercase_step = false;
    for (size_t i = 0; i < json_array_size(steps); i++) {
        json_t *step = json_array_get(steps, i);
        bert = field_is(step, "type", "BertNormalizer") ? step : bert;
        has_lowercase_step |= field_is(step, "type", "Lowercase");
    }
    json_decref(steps);
    const Casing inferred = casing_of_entries(&vocab->entries);
    const bool has_setting = bert && !has_lowercase_step && !vocab->unsupported;
    if (has_setting)
        set_bert_casing(vocab, bert, requested, inferred, quiet);
    const Casing in_rules = has_lowercase_step ? CASING_LOWER : casing_of_field(bert, "lowercase");
    const Casing stated = first_of(casing_of_field(vocab->config, "do_lower_case"), in_rules);
    vocab->fingerprint_seed = first_of(stated, inferred) != CASING_KEEP;
    if (has_setting)
        return true;
    vocab->lower_case = vocab->unsupported ? vocab->fingerprint_seed : has_lowercase_step;
    return requested == CASING_AUTO || (requested == CASING_LOWER) == vocab->lower_case ||
           error_set(error, ERROR_INPUT,
                     "lower_case = %s cannot be followed, since only BERT's normalizer has that setting, and this "
                     "tokenizer %s by rules of its own; leave lower_case out",
                     truth_of(requested), vocab->lower_case ? "lower-cases text" : "keeps capitals");
}
