/* architecture.c: a row for each value of the model_type key. */
#include "model/architecture.h"

#include <string.h>

#include "config/model_types.h"
#include "util/memory.h"

static const Architecture *const architectures[] = {
    [MODEL_TYPE_BERT] = &bert_architecture,           [MODEL_TYPE_MODERNBERT] = &modernbert_architecture,
    [MODEL_TYPE_ROBERTA] = &roberta_architecture,     [MODEL_TYPE_XLM_ROBERTA] = &xlm_roberta_architecture,
    [MODEL_TYPE_CAMEMBERT] = &camembert_architecture, [MODEL_TYPE_DISTILBERT] = &distilbert_architecture,
};
_Static_assert(sizeof architectures / sizeof(Architecture *) == MODEL_TYPE_COUNT, "every model type has a row");

const Architecture *architecture_of(const ModelConfig *config)
{
    return architectures[config->model_type];
}

bool architecture_is_rotary(const ModelConfig *config)
{
    return model_types[config->model_type].rotary;
}

char *architecture_list_titles(void)
{
    char *text = memory_format("%s", architectures[0]->title);
    for (int i = 1; i < MODEL_TYPE_COUNT; i++)
        memory_append(&text, "%s%s", i + 1 < MODEL_TYPE_COUNT ? ", " : " and ", architectures[i]->title);
    return text;
}

const char *architecture_tied_name(const Architecture *architecture, const char *name)
{
    const TensorNames *names = &architecture->names;
    if (strcmp(name, names->word_embeddings) == 0)
        return names->decoder_weight;
    return strcmp(name, names->lm_bias) == 0 ? names->decoder_bias : NULL;
}
