/* reader.c: the loop over input files. */
#include <stdlib.h>

#include "data/input/reader_internal.h"
#include "util/memory.h"

static bool read_file(Reader *reader, const char *path, Error *error)
{
    Source *source = &reader->source;
    if (!source_open(source, path, error))
        return false;
    source->split = reader->sink->split;
    reader_begin_document(reader);
    bool ok = format_detect(reader, error) && reader->format->read(reader, error) && reader_flush_ids(reader, error);
    /* A damaged stream also causes parse errors, so its own error replaces them. */
    ok = source_check(source, error) && ok;
    reader->counts->stored_bytes += source->stored_bytes;
    reader->counts->invalid_bytes += source->invalid_bytes;
    source_close(source);
    return ok;
}

bool reader_run(const Inputs *inputs, const ReadOptions *options, const Sink *sink, const char *label,
                ReadCounts *counts, Error *error)
{
    Reader *reader = memory_allocate(1, sizeof *reader);
    reader->options = options;
    reader->sink = sink;
    reader->counts = counts;
    reader->meter = meter_start(label, "MB", inputs->size_bytes);
    *counts = (ReadCounts){0};
    bool ok = true;
    for (int i = 0; ok && i < inputs->files.count; i++)
        ok = read_file(reader, inputs->files.paths[i], error);
    meter_clear(&reader->meter);
    free(reader);
    return ok;
}

bool reader_found_nothing(const Inputs *inputs, Error *error)
{
    return error_set(error, ERROR_INPUT,
                     "%s: is empty: there is no text in it to train on; check that it is the right path", inputs->name);
}
