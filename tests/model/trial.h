/* trial.h: a few training steps of a small model, dropout on, over hand-built batches. */
#ifndef PRETRAIN_TESTS_TRIAL_H
#define PRETRAIN_TESTS_TRIAL_H

#include "engine/engine.h"
#include "tests/ops/target.h"

/* The groups of slots in pretraining. */
enum { MLM, NSP };
enum { TRIAL_ROWS = 6, TRIAL_MAX_STEPS = 3 };

typedef struct {
    ModelType type;
    int steps;
    int micro_rows; /* the last micro-batch is short unless this divides TRIAL_ROWS */
    int heads;      /* of 64 features in all */
    int layers;     /* 0 for two of BERT's, or three of ModernBERT's */
    int adapter_size;
    OptimizerKind optimizer;
    HiddenAct activation;
    bool nsp, recompute, no_graphs;
    bool no_masks;
    bool evaluate;    /* after every micro-batch */
    float loss_scale; /* 0 for the engine's choice */
} Recipe;

typedef struct {
    Recipe recipe;
    Backend *backend;
    Engine *engine;
    const Parameters *parameters;
    StepReport reports[TRIAL_MAX_STEPS];
    Losses evaluations;
    /* Laid out as the parameters are. */
    float *gradients; /* of the first step, without the loss scale */
    float *changes;   /* of the weights, over all steps */
} Trial;

/* Opens a back end of its own and takes the recipe's steps. */
Trial *trial_run(const Target *target, Recipe recipe);
void trial_free(Trial *trial);

/* The loss of the first step's batch and dropout, at the present weights, which it leaves as they are. */
double trial_loss(Trial *trial);

extern const Case step_cases[];

#endif
