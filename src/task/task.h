/* task.h: what a model is trained to predict. A task owns its scored positions and their targets, its head, its loss
 * and its named metrics. The batch, the engine, the loop and the reports handle every task alike. */
#ifndef PRETRAIN_TASK_TASK_H
#define PRETRAIN_TASK_TASK_H

#include <math.h>

#include "data/rows/sampler.h"
#include "model/head.h"

enum { TASK_MAX_METRICS = 2 };

typedef struct {
    const char *name;               /* its key in metrics.jsonl, TensorBoard and `eval` */
    double (*compute)(Tally tally); /* NaN if there are no labels */
    int digits;                     /* significant digits to print */
} TaskMetric;

typedef struct {
    const char *name, *title; /* in reports and in sentences, such as "mlm" and "MLM" */
    const char *head_title;   /* in messages about a model that lacks the head */
    const char *no_labels;    /* reported for an evaluation without any; only the first task needs it */
    const char *count_name;   /* `eval`'s key for the number of labels */
    const char *label_name;   /* `batches`' key for the labels */
    /* For a task that labels an example at its first token: what each class means. NULL for one that labels tokens. */
    const char *const *class_names;
    TaskMetric metrics[TASK_MAX_METRICS]; /* the loss comes first; an unused entry has no name */

    /* The boolean key that turns the task on, and its value. Both are NULL for a task that is always on. */
    const char *key;
    bool (*is_on)(const TaskConfig *config);
    int segment_types; /* the least type_vocab_size that it needs */

    Labeler labeler;
    HeadFactory *create_head;
} Task;

extern const Task masked_tokens_task, next_sentence_task;

/* The tasks that train together, by group of slots. The loss is the sum of their mean losses. A task that is off keeps
 * its group, its head's tensors and its metrics, so that checkpoints and logs have one form. The first is always on. */
typedef struct {
    int count;
    const Task *tasks[BATCH_SLOT_GROUPS];
} Objective;

extern const Objective pretraining_objective;

bool task_is_on(const Task *task, const TaskConfig *config);

/* For TaskMetric.compute. */
static inline double task_mean_loss(Tally tally)
{
    return tally.count ? tally.loss / (double)tally.count : NAN;
}

static inline double task_accuracy(Tally tally)
{
    return tally.count ? (double)tally.correct / (double)tally.count : NAN;
}

HeadFactories objective_heads(const Objective *objective);
/* Sets the labelers of the tasks that options->task turns on. */
void objective_set_labelers(const Objective *objective, SamplerOptions *options);
int objective_count_on(const Objective *objective, const TaskConfig *config);
/* The sum over the tasks that have labels, or NaN if none has. */
double objective_loss(const Objective *objective, const Losses *losses);
/* Such as "MLM loss". The caller frees it. */
char *objective_describe_loss(const Objective *objective, const TaskConfig *config);

#endif
