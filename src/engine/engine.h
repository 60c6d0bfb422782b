/* engine.h: a model and its optimizer on a device. It queues micro-batches and updates as replayed graphs, and never
 * waits for the device except where a function says so. */
#ifndef PRETRAIN_ENGINE_ENGINE_H
#define PRETRAIN_ENGINE_ENGINE_H

#include "kernels/collective.h"
#include "model/model.h"

typedef struct Engine Engine;

typedef struct {
    ModelConfig model;
    HeadFactories heads;    /* with none, the engine gives the hidden states of every token, and cannot train */
    BatchShape capacity;    /* no batch exceeds this in any field; rows * seq_len is at most BATCH_MAX_TOKENS */
    bool training;          /* false: no gradients or optimizer state, and only engine_evaluate may run */
    bool recompute;         /* keep only each layer's input, and run the layer again in the backward pass */
    bool tensor_cores;      /* as in EncoderOptions */
    bool fp8;               /* for the layers' products in training passes; only for a back end that says the same */
    bool fp16_accumulation; /* for the same products, in fp16 */
    uint64_t seed;          /* of dropout */
    int batch_size;         /* over all ranks; sets the first fp16 loss scale */
    int rank, ranks;        /* 0 ranks are 1 */
    OptimizerSettings optimizer;
} EngineOptions;

typedef struct {
    int64_t parameters, trained_parameters; /* counts, as Hugging Face gives them */
    int64_t state_bytes, activation_bytes;
    int64_t weight_bytes, gradient_bytes; /* parts of the state */
    int64_t saved_bytes;                  /* of a checkpoint */
} EnginePlan;

typedef struct {
    Losses losses; /* over the step's micro-batches */
    UpdateDecision decision;
    Scaler scaler; /* after the step */
} StepReport;

/* What engine_create would allocate. Touches no device. */
EnginePlan engine_plan(const EngineOptions *options, Precision precision);

/* The parameters start as zeros: randomize or load them. The back end must outlive the engine. */
Engine *engine_create(Backend *backend, const EngineOptions *options, Error *error);
/* Accepts NULL. */
void engine_destroy(Engine *engine);

const Parameters *engine_parameters(const Engine *engine);
/* Waits for queued work. */
bool engine_read_scaler(Engine *engine, Scaler *scaler, Error *error);
/* For resuming. A loss scale of 0, or any outside fp16, gives way to the engine's own choice. */
void engine_write_scaler(Engine *engine, const Scaler *scaler);

/* A step in fp8 takes its scales from the step before. Until there has been one, or saved scales are written, the step
 * runs in bf16. Reading waits, and gives none outside fp8. Every rank writes its own. */
bool engine_read_fp8_scales(Engine *engine, Fp8Exponents *scales, Error *error);
void engine_write_fp8_scales(Engine *engine, const Fp8Exponents *scales);

/* Takes rank 0's weights and optimizer state, and from now on sums each step's gradients and losses over the ranks. It
 * comes before the first pass, and the collective must last until the last update has ended. */
void engine_share(Engine *engine, Collective *collective);
/* Adds the time for which the device waits for those sums to `*seconds`, as the back end's timers do. NULL stops that.
 */
void engine_time_sums(Engine *engine, double *seconds);

/* Starts to copy the weights and the optimizer's state to host memory. Passes run beside that, and the next update
 * waits for it. The copy may be read, by any thread, from the end of the snapshot until the next one begins. NULL if
 * the host cannot spare the memory. */
const Parameters *engine_begin_snapshot(Engine *engine);
bool engine_end_snapshot(Engine *engine, Error *error);

/* Queues the forward and backward pass of a finished host batch, which is free to reuse on return. */
void engine_accumulate(Engine *engine, const Batch *batch);
/* The same for a step's last batch. Each bucket of gradients is summed over the ranks while the backward pass goes on.
 */
void engine_accumulate_last(Engine *engine, const Batch *batch);
/* Queues a training pass as the run's later steps will have it, in a graph of the caller's, to be surveyed or timed.
 * Unless the back end drops the work, the engine is not fit to train afterwards. */
void engine_rehearse(Engine *engine, const Batch *batch, Graph **graph);
/* Queues the optimizer step and its report. Fewer than OPS_MAX_FETCHES reports may be outstanding. */
void engine_update(Engine *engine, double learning_rate);
/* Waits for the oldest outstanding report. */
bool engine_next_report(Engine *engine, StepReport *report, Error *error);

/* Queues a forward pass without dropout. It changes nothing that training reads. */
void engine_evaluate(Engine *engine, const Batch *batch);
/* Waits, and gives the sums of the evaluations since the last call. */
bool engine_finish_evaluation(Engine *engine, Losses *losses, Error *error);
/* How many classes a group's head tells apart. */
int32_t engine_class_count(const Engine *engine, int group);
/* Waits, and gives the logits of one slot (batch.h) of the batch last evaluated, one for each class of its head. */
bool engine_read_logits(Engine *engine, int64_t slot, float *logits, Error *error);
/* Waits, and sums a headless model's last states by group: [count, hidden]. `groups` has one for each token of the
 * batch last evaluated, or `count` for none. There are at most half as many groups as tokens. */
bool engine_sum_states(Engine *engine, const int32_t *groups, int32_t count, float *sums, Error *error);

#endif
