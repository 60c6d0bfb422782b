/* embed.c: `pretrain embed`: a vector for each line of a file, in a NumPy file. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/partial_file.h"
#include "formats/npy.h"
#include "formats/source.h"
#include "run/predictor.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/meter.h"

enum { LINE_PART_BYTES = 1 << 16, SAMPLE_BYTES = 4096 };

typedef enum { POOLING_MEAN, POOLING_CLS } Pooling;

static const ValueWord poolings[] = {{"mean", POOLING_MEAN}, {"cls", POOLING_CLS}, {0}};

typedef struct {
    Config settings;
    Predictor predictor;
    Pooling pooling;
    FileWriter *writer;
    int64_t lines, truncated;
} Job;

static bool write_waiting(Job *job, Error *error)
{
    Predictor *predictor = &job->predictor;
    const int64_t count = (int64_t)predictor->count * predictor->session.config->model.hidden_size;
    float *vectors = memory_allocate(count, sizeof *vectors);
    predictor_run(predictor);
    bool ok = predictor_pool(predictor, job->pooling == POOLING_CLS, vectors, error);
    for (int64_t i = 0; ok && i < count; i++)
        ok = isfinite(vectors[i]) ||
             error_set(error, ERROR_SYSTEM, "the model's output is not finite; try --precision fp32");
    ok = ok && file_writer_append(job->writer, vectors, count * (int64_t)sizeof *vectors, error);
    free(vectors);
    predictor_clear(predictor);
    return ok;
}

static bool embed_lines(Job *job, Source *source, int64_t size_bytes, Error *error)
{
    Predictor *predictor = &job->predictor;
    Meter meter = meter_start("embedding", NULL, size_bytes);
    int64_t read_bytes = 0;
    source->split = tokenizer_splitter(predictor->tokenizer);
    bool ok = true, begun = false;
    for (Text part; ok && source_line(source, LINE_PART_BYTES, &part); begun = source->inside_line) {
        read_bytes += part.length + 1;
        if (!begun)
            predictor_begin_text(predictor);
        predictor_read(predictor, part);
        if (source->inside_line)
            continue;
        job->lines++;
        job->truncated += predictor_end_text(predictor);
        if (predictor_add(predictor))
            continue;
        ok = write_waiting(job, error) && predictor_add(predictor);
        meter_update(&meter, min_i64(read_bytes, source->stored_bytes));
    }
    meter_clear(&meter);
    return ok && source_check(source, error) && write_waiting(job, error);
}

static bool check_input(Source *source, Error *error)
{
    source_decode_text(source);
    const Text sample = source_peek(source, source->terminal ? 1 : SAMPLE_BYTES);
    if (!source_check(source, error))
        return false;
    if (sample.length == 0)
        return error_set(error, ERROR_INPUT, "%s: is empty; give a file with one text per line", source->name);
    return !memchr(sample.bytes, '\0', (size_t)min_i64(sample.length, SAMPLE_BYTES)) ||
           error_set(error, ERROR_INPUT, "%s: is not text; give a file with one text per line", source->name);
}

static bool embed(Job *job, const char *input, const char *out, Error *error)
{
    struct stat status = {0};
    stat(input, &status);
    if (file_is_same(input, out) || file_is_folder(out))
        return error_set(error, ERROR_INPUT, "--out %s: is %s; name a new file, such as vectors.npy", out,
                         file_is_folder(out) ? "a folder" : "the input");
    Source source;
    if (!source_open(&source, input, error))
        return false;
    bool ok = check_input(&source, error) && predictor_open(&job->predictor, &job->settings, PREDICT_STATES, error) &&
              (job->writer = npy_begin(out, error));
    if (ok)
        partial_file_remove_on_signal(job->writer);
    const Config *config = job->predictor.session.config;
    ok = ok && embed_lines(job, &source, status.st_size, error);
    if (ok)
        ok = npy_finish(job->writer, job->lines, config->model.hidden_size, error);
    else
        file_writer_discard(job->writer);
    if (ok && job->predictor.invalid_bytes + source.invalid_bytes)
        log_warning("dropped %s that are not valid Unicode",
                    units_of(job->predictor.invalid_bytes + source.invalid_bytes, "byte").text);
    if (ok)
        log_info("wrote %s of %d to %s; %s truncated to %d tokens", units_of(job->lines, "vector").text,
                 config->model.hidden_size, out, units_of(job->truncated, "line").text, config->seq_len);
    source_close(&source);
    return ok;
}

bool command_embed(int argc, char **argv, Error *error)
{
    Job job = {0};
    Config *config = &job.settings;
    const char *out = NULL;
    const Option options[] = {OPTION_MODEL(config),
                              OPTION_TEXT("out", "FILE", &out, "The .npy file to write: float32, one row per line."),
                              OPTION_CHOICE("pooling", &job.pooling, poolings,
                                            "The last layer's mean over a line's tokens, [CLS] and [SEP] among them, "
                                            "which is the default, or its state at [CLS]."),
                              {0}};
    Arguments arguments = {
        .usage = "embed --model DIR FILE --out X.npy",
        .summary =
            "Writes a vector for each line of FILE, or of standard input for -, in order. Lines are "
            "truncated to\nseq_len, whose default here is not the one below but the model's positions, 512 at most.",
        .examples = "  pretrain embed --model runs/bert_base/latest sentences.txt --out vectors.npy\n",
        .options = options,
        .config = config,
        .keys = "seq_len micro_batch device precision threads",
        .takes_operands = true};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!*config->init || !out || !*out || !arguments.operand_count)
        return arguments_missing(&arguments,
                                 !*config->init             ? "--model"
                                 : !arguments.operand_count ? "FILE"
                                                            : "--out",
                                 error);
    if (arguments.operand_count > 1)
        return error_set(error, ERROR_INPUT,
                         "embed takes one file; join several with `cat FILES | pretrain embed - ...`");
    const bool ok = embed(&job, arguments.operands[0], out, error);
    predictor_close(&job.predictor);
    return ok;
}
