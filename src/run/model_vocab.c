/* model_vocab.c: compares a vocabulary with the one that a pretrained model came with. */
#include "run/model_vocab.h"

#include "config/model_types.h"
#include "util/log.h"
#include "util/units.h"

bool model_vocab_check_size(const Config *config, const Vocab *vocab, const char *source, Error *error)
{
    return !config->model.vocab_size || config->model.vocab_size == vocab_size(vocab) ||
           error_set(error, ERROR_INPUT,
                     "vocab_size = %d, but the vocabulary of %s has %d entries; set vocab_size = auto, or use the "
                     "vocabulary that the model is meant for",
                     config->model.vocab_size, source, vocab_size(vocab));
}

static const char *casing_word(const Vocab *vocab)
{
    return vocab_lower_case(vocab) ? "true" : "false";
}

/* A model's weights mean nothing under other entries, even as many. Stores how many the model's own vocabulary has. */
static bool check_against_own(const Config *config, const char *model, const Vocab *vocab, int *own_size, Error *error)
{
    Vocab *own = vocab_load_quietly(model, error);
    if (!own)
        return false;
    *own_size = vocab_size(own);
    const bool same_casing = vocab_lower_case(own) == vocab_lower_case(vocab);
    bool ok = vocab_starts_with(vocab, own) ||
              error_set(error, ERROR_INPUT,
                        "the model in %s was trained with another vocabulary (%d entries) than the one given (%d "
                        "entries); leave out vocab to use the model's own, or add new entries only at its end",
                        model, vocab_size(own), vocab_size(vocab));
    if (ok && !same_casing && config->lower_case == LOWER_CASE_AUTO)
        ok =
            error_set(error, ERROR_INPUT,
                      "the model in %s has lower_case = %s, and the vocabulary given has %s; set lower_case to the one "
                      "that you mean",
                      model, casing_word(own), casing_word(vocab));
    else if (ok && !same_casing)
        log_warning("lower_case = %s overrules the casing of the model in %s", casing_word(vocab), model);
    vocab_free(own);
    return ok;
}

/* Some models' tables are padded for speed, and some have rows for tokens that were added outside the vocabulary. */
static void report_rows(const Plan *plan, const Vocab *vocab)
{
    const ModelConfig *stored = plan_stored_model(plan);
    const char *model = plan_model_path(plan);
    const int size = vocab_size(vocab), added = size - plan_known_tokens(plan), pad = vocab_special_ids(vocab).pad;
    if (added)
        log_info("%s: lacks %s of the vocabulary, whose embeddings start from the mean of the other %s", model,
                 units_of(added, "token").text, units_count(size - added).text);
    else if (stored->vocab_size > size)
        log_warning("%s: has %d word embeddings but %d tokens in its vocabulary; the %d spare rows are left out", model,
                    stored->vocab_size, size, stored->vocab_size - size);
    if (model_first_position(stored) && stored->pad_token_id != pad)
        log_warning("%s: its config.json has pad_token_id %d, and its tokenizer pads with %d; positions count from the "
                    "former, as in transformers",
                    model, stored->pad_token_id, pad);
}

bool model_vocab_check(Plan *plan, Vocab *vocab, const char *source, Error *error)
{
    const Config *config = plan_config(plan);
    const ModelConfig *stored = plan_stored_model(plan);
    const char *model = plan_model_path(plan);
    if (!*model)
        return model_vocab_check_size(config, vocab, source, error);
    int own_size = vocab_size(vocab);
    if ((*config->vocab && !check_against_own(config, model, vocab, &own_size, error)) ||
        (config->model.vocab_size != stored->vocab_size && !model_vocab_check_size(config, vocab, source, error)))
        return false;
    plan_take_known_tokens(plan, (int)min_i64(own_size, stored->vocab_size));
    report_rows(plan, vocab);
    if (config->model.max_position_embeddings != stored->max_position_embeddings)
        vocab_set_max_length(vocab, model_longest_sequence(&config->model));
    return true;
}
