/* pretrained.h: the model that `init` names: one of our checkpoints, or any Hugging Face BERT or ModernBERT. */
#ifndef PRETRAIN_RUN_CHECKPOINT_PRETRAINED_H
#define PRETRAIN_RUN_CHECKPOINT_PRETRAINED_H

#include "config/config.h"
#include "formats/model_files.h"
#include "model/parameters.h"

typedef struct {
    char *folder; /* NULL without `init` */
    ModelFiles *files;
    bool has_mlm_head, has_nsp_head;
} Pretrained;

/* Finds the folder and takes the model's keys from it, and also seq_len and nsp unless they were given. Every tensor's
 * shape is checked against those keys, so a folder cannot make a run allocate more than its files hold. */
bool pretrained_open(Pretrained *pretrained, Config *config, Error *error);
/* Accepts a zeroed pretrained. */
void pretrained_close(Pretrained *pretrained);

/* The batch and the rate that BERT's authors fine-tune with, unless others were given. */
void pretrained_take_training_defaults(Config *config);

/* Names the tensors that the folder lacks, and those that it has to spare. */
void pretrained_report(const Pretrained *pretrained, const ModelConfig *model);
/* Draws the tensors that the folder lacks. */
bool pretrained_load(const Pretrained *pretrained, const Parameters *parameters, const Config *config, Error *error);

#endif
