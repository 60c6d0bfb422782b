/* model_vocab.c: compares a vocabulary with the one that a pretrained model came with. */
#include "run/model_vocab.h"

#include "util/log.h"

bool model_vocab_check_size(const Config *config, const Vocab *vocab, const char *source, Error *error)
{
    return !config->model.vocab_size || config->model.vocab_size == vocab_size(vocab) ||
           error_set(error, ERROR_INPUT,
                     "vocab_size = %d, but the vocabulary of %s has %d entries; set vocab_size = auto, or use the "
                     "vocabulary that the model is meant for",
                     config->model.vocab_size, source, vocab_size(vocab));
}

/* A model's weights mean nothing under another vocabulary, even one of the same size. */
static bool check_model_vocab(const char *model, const Vocab *vocab, Error *error)
{
    Vocab *own = vocab_load(model, CASING_AUTO, error);
    const bool ok = own && (vocab_fingerprint(own) == vocab_fingerprint(vocab) ||
                            error_set(error, ERROR_INPUT,
                                      "the model in %s was trained with another vocabulary or casing (%d entries, "
                                      "lower_case = %s) than the one given (%d entries, lower_case = %s); leave out "
                                      "vocab and lower_case to use the model's own",
                                      model, vocab_size(own), vocab_lower_case(own) ? "true" : "false",
                                      vocab_size(vocab), vocab_lower_case(vocab) ? "true" : "false"));
    vocab_free(own);
    return ok;
}

/* Some models' tables are padded for speed, and some have rows for tokens that were added outside the vocabulary. */
static bool has_spare_rows(const Config *config, const char *model, const Vocab *vocab)
{
    const int spare = config->model.vocab_size - vocab_size(vocab);
    if (!*model || spare <= 0)
        return false;
    log_warning("%s: has %d word embeddings but %d tokens in its vocabulary; the %d spare rows are left out", model,
                config->model.vocab_size, vocab_size(vocab), spare);
    return true;
}

bool model_vocab_check(Plan *plan, Vocab *vocab, const char *source, Error *error)
{
    const Config *config = plan_config(plan);
    const char *model = plan_model_path(plan);
    return (!*model || check_model_vocab(model, vocab, error)) &&
           (has_spare_rows(config, model, vocab) || model_vocab_check_size(config, vocab, source, error));
}
