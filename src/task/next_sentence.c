/* next_sentence.c: next-sentence prediction (NSP). Half of the examples get a second segment from another document, and
 * the model tells which from its output at [CLS].
 *
 * logits = classifier(tanh(pooler(x))). */
#include <float.h>

#include "model/architecture.h"
#include "model/blocks.h"
#include "task/pairing.h"
#include "task/task.h"
#include "util/log.h"
#include "util/memory.h"

static const char *const class_names[] = {"real second segment", "random second segment"};

static bool is_on(const TaskConfig *config)
{
    return config->nsp;
}

static int slots_per_row(const RowSource *source)
{
    return (int)max_i64(source->stats.most_pairs, 1);
}

/* Evaluation data without pairs is no reason to stop training the task. */
static void warn(const RowSource *source, bool is_evaluation)
{
    const RowStats stats = source->stats;
    if (!source->packing.pairs && is_evaluation)
        log_warning("the evaluation data is one document, so it has no NSP score; for one, evaluate on more documents");
    else if (!source->packing.pairs)
        log_warning("the data is one document, so no example has an NSP label; set nsp = false, and if each line of "
                    "the text is a document, read it with --layout documents");
    else if (stats.paired_examples * 2 < stats.examples)
        log_warning("only %.0f%% of the examples in the %s have an NSP label, since a document of one sentence has no "
                    "next one; use longer documents%s",
                    100.0 * (double)stats.paired_examples / (double)stats.examples,
                    is_evaluation ? "evaluation data" : "data", is_evaluation ? "" : ", or set nsp = false");
}

/* Reads the random segment over the example's second one. Both start with the same kind of boundary. */
static bool replace_second_segment(const Dataset *dataset, const TokenRun *example, Pair pair, Error *error)
{
    TokenRun run = {.first = pair.random_start,
                    .count = example->count - pair.split,
                    .ids = example->ids + pair.split,
                    .boundaries = example->boundaries + pair.split};
    return dataset_read(dataset, &run, error);
}

static bool draw_pair(const Row *row, const TokenRun *example, RandomStream *stream, Pair *pair, Error *error)
{
    const RowSource *source = row->source;
    if (!source->dataset) {
        *pair = (Pair){.split = (int)example->count / 2, .label = (int)(random_u32(stream) & 1)};
        return true;
    }
    return pairing_draw(source->dataset, source->packing, example, stream, pair, error) &&
           (!row->run.ids || pair->label != 1 || replace_second_segment(source->dataset, example, *pair, error));
}

static bool edit(Row *row, Error *error)
{
    RandomStream stream = row_stream(row, RANDOM_PAIRS);
    int64_t document = row->run.document;
    for (int i = 0, at = 0; i < row->plan.example_count; at += row->plan.examples[i++].length) {
        document += i > 0 && row->boundaries[at] == BOUNDARY_DOCUMENT;
        const TokenRun example = {row->run.first + at, row->plan.examples[i].length, row->ids + at,
                                  row->boundaries + at, document};
        Pair pair = {.label = BATCH_SPARE};
        if (row->plan.examples[i].paired && !draw_pair(row, &example, &stream, &pair, error))
            return false;
        row->splits[i] = pair.split;
        row->example_labels[i] = pair.label;
    }
    return true;
}

static int count(const Row *row)
{
    int labels = 0;
    for (int i = 0; i < row->plan.example_count; i++)
        labels += row->example_labels[i] != BATCH_SPARE;
    return labels;
}

static void label(const Row *row, const Batch *batch, int index, int64_t slot)
{
    int32_t token = index * batch->shape.seq_len;
    for (int i = 0; i < row->plan.example_count; token += example_width(row->plan.examples[i++])) {
        if (row->example_labels[i] == BATCH_SPARE)
            continue;
        batch->slot_tokens[slot] = token;
        batch->slot_labels[slot++] = row->example_labels[i];
    }
}

typedef struct {
    Head head;
    Dense pooler, classifier;
    void *pre_activation, *pooled;
} NspHead;

static void plan(Head *head, Arena *arena, int64_t slots)
{
    NspHead *nsp = (NspHead *)head;
    nsp->pre_activation = arena_take_tensor(arena, slots, nsp->pooler.outputs);
    nsp->pooled = arena_take_tensor(arena, slots, nsp->pooler.outputs);
    head->logits = arena_take_tensor(arena, slots, head->padded_classes);
}

static void forward(Head *head, const Pass *pass, const HeadInput *input)
{
    NspHead *nsp = (NspHead *)head;
    dense_activation_forward(pass, &nsp->pooler, ACTIVATION_TANH, input->count, input->states, nsp->pre_activation,
                             nsp->pooled);
    dense_forward(pass, &nsp->classifier, input->count, nsp->pooled, head->logits);
    dense_loss(pass, &nsp->classifier, input);
}

static void backward(const Head *head, const Pass *pass, void *scratch, void *d_states)
{
    const NspHead *nsp = (const NspHead *)head;
    dense_backward(pass, &nsp->classifier, head->logits, scratch, false);
    dense_activation_backward(pass, &nsp->pooler, scratch, d_states, false);
}

static Head *create_head(const ModelConfig *config, const Encoder *encoder, Parameters *parameters)
{
    (void)encoder;
    const TensorNames *names = &architecture_of(config)->names;
    if (!names->pair_classifier.name)
        return NULL;
    const int32_t hidden = config->hidden_size, classes = COUNT_OF(class_names);
    NspHead *nsp = memory_allocate(1, sizeof *nsp);
    nsp->pooler = dense_create(parameters, hidden, hidden, names->pooler.prefix, names->pooler.name);
    nsp->classifier =
        dense_create(parameters, hidden, classes, names->pair_classifier.prefix, names->pair_classifier.name);
    nsp->head = (Head){plan, forward, backward, .classes = classes, .padded_classes = nsp->classifier.outputs};
    return &nsp->head;
}

const Task next_sentence_task = {
    .name = "nsp",
    .title = "NSP",
    .head_title = "NSP head",
    .count_name = "sentence_pairs",
    .label_name = "next_sentence_label",
    .class_names = class_names,
    .metrics = {{"nsp_loss", task_mean_loss, DBL_DECIMAL_DIG}, {"nsp_accuracy", task_accuracy, FLT_DECIMAL_DIG}},
    .key = "nsp",
    .is_on = is_on,
    .segment_types = 2,
    .labeler = {.wants_pairs = true,
                .slots_per_row = slots_per_row,
                .warn = warn,
                .edit = edit,
                .count = count,
                .label = label},
    .create_head = create_head,
};
