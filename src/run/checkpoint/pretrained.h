/* pretrained.h: the model that `init` names: one of our checkpoints, or any Hugging Face model of a supported
 * architecture. */
#ifndef PRETRAIN_RUN_CHECKPOINT_PRETRAINED_H
#define PRETRAIN_RUN_CHECKPOINT_PRETRAINED_H

#include "formats/model_files.h"
#include "model/architecture.h"
#include "run/plan.h"
#include "task/task.h"

typedef struct {
    char *folder; /* NULL without `init` */
    ModelFiles *files;
    const Architecture *architecture;
    const Objective *objective;
    bool has_head[BATCH_SLOT_GROUPS]; /* for each of the objective's tasks */
} Pretrained;

/* Finds the folder and gives the plan the model's keys, and also seq_len and the tasks that it was trained with, unless
 * the user gave those. Every tensor's shape is checked against the keys, so a folder cannot make a run allocate more
 * than its files hold. */
bool pretrained_open(Pretrained *pretrained, Plan *plan, const Objective *objective, Error *error);
/* Accepts a zeroed one. */
void pretrained_close(Pretrained *pretrained);

/* The first task that is on and whose head the folder lacks, or NULL. */
const Task *pretrained_find_missing_head(const Pretrained *pretrained, const TaskConfig *config);
/* Names the tensors that the folder lacks, and those in it that are not used. */
void pretrained_report(const Pretrained *pretrained, const ModelConfig *model);
/* Tensors that the folder lacks get random values. */
bool pretrained_load(const Pretrained *pretrained, const Parameters *parameters, const Config *config, Error *error);

#endif
