/* model.c: picks the architecture. */
#include "model/model.h"

#include "model/bert.h"
#include "model/modernbert.h"

Model *model_create(const ModelOptions *options, Parameters *parameters)
{
    static Model *(*const architectures[])(const ModelOptions *, Parameters *) = {
        [MODEL_TYPE_BERT] = bert_create, [MODEL_TYPE_MODERNBERT] = modernbert_create};
    return architectures[options->config.model_type](options, parameters);
}
