/* session.h: a device, its data and an engine, put together in the same way for training, `bench` and `eval`. */
#ifndef PRETRAIN_TRAIN_SESSION_H
#define PRETRAIN_TRAIN_SESSION_H

#include "data/loader.h"
#include "train/corpus.h"
#include "train/engine.h"

/* Evaluation always masks this share unless told otherwise, so that scores compare between runs. */
#define SESSION_EVAL_MASK_PROB 0.15

/* Start as {.config = ...}, then open the device, either corpus or both, and the engine. */
typedef struct {
    Config config; /* each stage puts what it resolves in place of `auto` */
    Backend *backend;
    Corpus training, evaluation;
    Engine *engine; /* trains if `training` is open */
} Session;

/* Takes the model's shape from `init` if that is given, checks the config, and opens the device. */
bool session_open_device(Session *session, Error *error);
/* Plans the micro-batch, for which `earlier_micro_batch` is as in plan.h, and says what the model takes. */
bool session_create_engine(Session *session, int earlier_micro_batch, Error *error);
/* From `init`, or at random. */
bool session_start_weights(Session *session, Error *error);
/* At any stage. */
void session_close(Session *session);

/* Queues the loader's next step and its update. */
bool session_queue_step(Session *session, Loader *loader, double learning_rate, Error *error);
/* How many reports to leave unread, so that the device always has work queued. */
int session_report_lag(const Session *session);
/* NaN where the device's peak is unknown. */
double session_mfu(const Session *session, double tokens_per_s);

/* Scores the first `rows` rows of a sampler, rounded up to micro-batches of `micro_batch`, without dropout. Waits. */
bool session_score(Session *session, const Sampler *sampler, int64_t rows, int micro_batch, Losses *losses,
                   Error *error);
/* Scores all the evaluation data. */
bool session_evaluate(Session *session, Losses *losses, Error *error);

#endif
