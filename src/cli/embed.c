/* embed.c: `pretrain embed`: a vector for each line or record of a file, in a NumPy file. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output_file.h"
#include "formats/npy.h"
#include "run/predictor.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

typedef enum { POOLING_MEAN, POOLING_CLS } Pooling;

static const ValueWord poolings[] = {{"mean", POOLING_MEAN}, {"cls", POOLING_CLS}, {0}};

typedef struct {
    Config settings;
    ReadOptions read;
    Predictor predictor;
    Pooling pooling;
    bool normalize;
    NpyWriter *writer;
    int64_t texts, truncated; /* the first includes the one being read */
} Job;

/* A vector of zeros stays as it is. */
static void normalize(float *vector, int width)
{
    double squares = 0;
    for (int i = 0; i < width; i++)
        squares += (double)vector[i] * vector[i];
    const double length = sqrt(squares);
    for (int i = 0; length > 0 && i < width; i++)
        vector[i] = (float)(vector[i] / length);
}

static bool write_waiting(Job *job, Error *error)
{
    Predictor *predictor = &job->predictor;
    const int width = predictor->session.config->model.hidden_size;
    const int64_t count = (int64_t)predictor->count * width;
    float *vectors = memory_allocate(count, sizeof *vectors);
    predictor_run(predictor);
    bool ok = predictor_pool(predictor, job->pooling == POOLING_CLS, vectors, error);
    for (int64_t i = 0; ok && i < count; i++)
        ok = isfinite(vectors[i]) ||
             error_set(error, ERROR_SYSTEM, "the model's output is not finite; try --precision fp32");
    for (int64_t i = 0; job->normalize && i < count; i += width)
        normalize(vectors + i, width);
    ok = ok && npy_append(job->writer, vectors, predictor->count, error);
    free(vectors);
    predictor_clear(predictor);
    return ok;
}

static bool end_text(Job *job, Error *error)
{
    job->truncated += predictor_end_text(&job->predictor);
    return predictor_add(&job->predictor) || (write_waiting(job, error) && predictor_add(&job->predictor));
}

static bool take_text(void *context, Passage passage, Error *error)
{
    Job *job = context;
    if (passage.boundary == BOUNDARY_DOCUMENT) {
        if (job->texts++ > 0 && !end_text(job, error))
            return false;
        predictor_begin_text(&job->predictor);
    }
    predictor_read(&job->predictor, passage.text, passage_follows_space(passage));
    return true;
}

static bool embed_texts(Job *job, const Inputs *inputs, Error *error)
{
    const Sink sink = {.context = job, .take_text = take_text, .split = tokenizer_splitter(job->predictor.vocab)};
    ReadCounts counts;
    if (!reader_run(inputs, &job->read, &sink, "embedding", &counts, error))
        return false;
    if (job->texts == 0)
        return error_set(error, ERROR_INPUT, "%s: is empty; give a file with one text per line or record",
                         inputs->name);
    return end_text(job, error) && write_waiting(job, error);
}

static bool embed(Job *job, const Inputs *inputs, const char *out, Error *error)
{
    if (!npy_is_stream(out) &&
        !output_file_check(out, inputs, (OutputKind){"embed", "vectors.npy", "the input", npy_is_matrix}, error))
        return false;
    if (!predictor_open(&job->predictor, &job->settings, PREDICT_STATES, error))
        return false;
    const Config *config = job->predictor.session.config;
    job->writer = npy_begin(out, config->model.hidden_size, error);
    if (!job->writer)
        return false;
    if (!embed_texts(job, inputs, error)) {
        npy_discard(job->writer);
        return false;
    }
    if (!npy_finish(job->writer, error))
        return false;
    const bool by_line = !job->read.field && job->read.format == FORMAT_AUTO;
    log_info("wrote %s of %d to %s; %s truncated to %d tokens", units_of(job->texts, "vector").text,
             config->model.hidden_size, strcmp(out, "-") == 0 ? "standard output" : out,
             units_of(job->truncated, by_line ? "line" : "text").text, config->seq_len);
    return true;
}

static bool find_input(const Arguments *arguments, Inputs *inputs, Error *error)
{
    if (!input_flags_find(arguments, inputs, error))
        return false;
    if (inputs->files.count == 1)
        return true;
    inputs_free(inputs);
    return error_set(error, ERROR_INPUT, "embed takes one file; join several with `cat FILES | pretrain embed - ...`");
}

bool command_embed(int argc, char **argv, Error *error)
{
    Job job = {.read = {.aligned = true, .pipe_command = "pretrain embed - --model MODEL --out VECTORS"}};
    Config *config = &job.settings;
    const char *out = NULL;
    const Option options[] = {
        OPTION_MODEL(config),
        OPTION_TEXT("out", "FILE", &out, "The .npy file to write: float32, one row per text. - is standard output."),
        OPTION_TEXT(
            "field", "NAME", &job.read.field,
            "The JSON field or the column to read, for a vector a record. A number from 1 is a column of a table "
            "that has no header."),
        input_flag_layout(&job.read),
        input_flag_encoding(&job.read.encoding),
        OPTION_CHOICE(
            "pooling", &job.pooling, poolings,
            "The last layer's mean over a text's tokens, the special ones among them, which is the default, or "
            "its state at the first."),
        OPTION_SWITCH("normalize", &job.normalize, "Scale each vector to length 1, so that dot products are cosines."),
        {0}};
    Arguments arguments = {
        .usage = "embed --model DIR FILE --out X.npy",
        .summary =
            "Writes a vector for each line of FILE, or of standard input for -, in order. With --field or "
            "--layout, it is\none for each record or document. Texts are truncated to seq_len, whose default here "
            "is not the one below\nbut the model's positions, 512 at most.",
        .examples =
            "  pretrain embed --model runs/bert_base/latest sentences.txt --out vectors.npy\n"
            "  pretrain embed --model runs/bert_base/latest reviews.csv --field body --normalize --out - | gzip "
            ">vectors.npy.gz\n",
        .options = options,
        .config = config,
        .keys = "seq_len micro_batch device precision threads",
        .operand_kind = OPERANDS_FILES};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!*config->init || !out || !*out || !arguments.operand_count)
        return arguments_missing(&arguments,
                                 !*config->init             ? "--model"
                                 : !arguments.operand_count ? "FILE"
                                                            : "--out",
                                 error);
    Inputs inputs;
    if (!input_flags_check(&job.read, error) || !find_input(&arguments, &inputs, error))
        return false;
    const bool ok = embed(&job, &inputs, out, error);
    predictor_close(&job.predictor);
    inputs_free(&inputs);
    return ok;
}
