/* reader.c: the loop over files, and the services that reader_internal.h promises to each layout's reader. */
#include <stdio.h>
#include <stdlib.h>

#include "data/input/reader_internal.h"
#include "util/log.h"
#include "util/memory.h"

enum { MAX_ANNOUNCEMENTS = 10, MAX_RECORD_WARNINGS = 10, BYTES_BETWEEN_METER_UPDATES = 1 << 20 };

const char *const layout_names[LAYOUT_COUNT + 1] = {"auto",      "sentences", "paragraphs", "wikitext", "prose",
                                                    "documents", "jsonl",     "csv",        "tsv",      "npy",
                                                    "uint16",    "uint32",    "tfrecord",   NULL};

static const struct {
    bool (*read)(Reading *reading, Error *error);
    const char *meaning;
} layouts[LAYOUT_COUNT] = {
    [LAYOUT_SENTENCES] = {read_text, "a sentence a line, a blank line between documents"},
    [LAYOUT_PARAGRAPHS] = {read_text, "running text, a blank line between documents"},
    [LAYOUT_WIKITEXT] = {read_text, "a paragraph a line, a \"= Title =\" line before each document"},
    [LAYOUT_PROSE] = {read_text, "running text, a document a file or up to two blank lines"},
    [LAYOUT_DOCUMENTS] = {read_text, "a document a line"},
    [LAYOUT_JSONL] = {read_json_lines, "JSON Lines, a document a record"},
    [LAYOUT_CSV] = {read_table, "a document a row"},
    [LAYOUT_TSV] = {read_table, "a document a row"},
    [LAYOUT_NPY] = {read_npy, "a NumPy array of token ids"},
    [LAYOUT_UINT16] = {read_flat_ids, "token ids of two bytes"},
    [LAYOUT_UINT32] = {read_flat_ids, "token ids of four bytes"},
    [LAYOUT_TFRECORD] = {read_tfrecord, "Google BERT's examples, with the masked tokens put back"},
};

void reading_announce(Reading *reading, const char *detail)
{
    const Source *source = &reading->source;
    char text[sizeof reading->announced];
    snprintf(text, sizeof text, "%s%s%s%slayout %s (%s%s%s)", source->compression ? source->compression : "",
             source->compression ? ", " : "", source->encoding ? source->encoding : "", source->encoding ? ", " : "",
             layout_names[reading->layout], layouts[reading->layout].meaning, *detail ? ", " : "", detail);
    if (reading->options->quiet || strcmp(text, reading->announced) == 0 || reading->announcements > MAX_ANNOUNCEMENTS)
        return;
    memcpy(reading->announced, text, sizeof text);
    meter_clear(&reading->meter);
    if (reading->announcements++ == MAX_ANNOUNCEMENTS)
        log_warning("the files seem to differ in layout, and no more are listed; `prepare --layout` sets one for all");
    else
        log_info("%s: %s", source->name, text);
}

static void show_progress(Reading *reading, int64_t bytes)
{
    reading->bytes_since_meter += bytes + 1;
    if (reading->bytes_since_meter < BYTES_BETWEEN_METER_UPDATES)
        return;
    reading->bytes_since_meter = 0;
    meter_update(&reading->meter, reading->counts->stored_bytes + reading->source.stored_bytes);
}

bool reading_put_text(Reading *reading, Passage passage, Error *error)
{
    show_progress(reading, passage.text.length);
    while (passage.text.length > READER_MAX_PASSAGE_BYTES) {
        Passage part = passage;
        part.text.length = reading->sink->split(passage.text, READER_MAX_PASSAGE_BYTES - 4 /* a character */);
        if (!reading->sink->take_text(reading->sink->context, part, error))
            return false;
        passage.text = text_from(passage.text, part.text.length);
        passage.boundary = BOUNDARY_WORD;
    }
    return reading->sink->take_text(reading->sink->context, passage, error);
}

bool reading_skip_record(Reading *reading, Error *error)
{
    if (!source_check(&reading->source, error))
        return false;
    if (!reading->options->skip_bad_records)
        return error_set(error, ERROR_INPUT, "%s; mend it, or leave such records out with `prepare --skip-bad-records`",
                         error->message);
    if (reading->counts->bad_records++ < MAX_RECORD_WARNINGS && !reading->options->quiet) {
        meter_clear(&reading->meter);
        log_warning("%s; skipped", error->message);
    }
    *error = (Error){0};
    return true;
}

bool reading_skip_line(Reading *reading, Error *error)
{
    source_blame(&reading->source, error);
    return reading_skip_record(reading, error);
}

bool reading_allow_ids(const Reading *reading, Error *error)
{
    return reading->sink->vocab || error_set(error, ERROR_INPUT,
                                             "%s: holds token ids, from which no vocabulary can be learnt; give "
                                             "`pretrain prepare` the one that made them with --vocab",
                                             reading->source.name);
}

bool reading_check_id(const Reading *reading, int64_t id, Error *error)
{
    const int32_t size = vocab_size(reading->sink->vocab);
    return (id >= 0 && id < size) || (reading->options->has_separator && id == reading->options->separator) ||
           error_set(error, ERROR_INPUT, "id %lld is outside the vocabulary of %d entries", (long long)id, size);
}

void reading_begin_document(Reading *reading)
{
    reading->pending = BOUNDARY_DOCUMENT;
}

bool reading_flush_ids(Reading *reading, Error *error)
{
    const int count = reading->id_count;
    reading->id_count = 0;
    show_progress(reading, count * (int64_t)sizeof(int32_t));
    return count == 0 ||
           reading->sink->take_ids(reading->sink->context, reading->ids, reading->boundaries, count, error);
}

static bool drop_special_id(Reading *reading, int32_t id)
{
    const SpecialIds special = vocab_special_ids(reading->sink->vocab);
    if (reading->options->has_separator && id == reading->options->separator)
        reading->pending = BOUNDARY_DOCUMENT;
    else if (id == special.sep)
        reading->pending = (Boundary)max_i64(reading->pending, BOUNDARY_SENTENCE);
    else if (id != special.cls && id != special.pad && id != special.mask)
        return false;
    *(id == special.mask ? &reading->counts->masked_ids : &reading->counts->special_ids) += 1;
    return true;
}

bool reading_put_id(Reading *reading, int32_t id, Error *error)
{
    if (drop_special_id(reading, id))
        return true;
    const Vocab *vocab = reading->sink->vocab;
    const bool inside_word = vocab_continues_word(vocab, id) && reading->pending != BOUNDARY_DOCUMENT;
    reading->ids[reading->id_count] = id;
    reading->boundaries[reading->id_count++] =
        inside_word ? BOUNDARY_NONE : (uint8_t)max_i64(reading->pending, BOUNDARY_WORD);
    /* The spaces are gone, so a point after a single character is taken for part of an initial or a number. */
    const char *token = vocab_token(vocab, id);
    const bool stop =
        strcmp(token, "\u3002") == 0 || (reading->after_long_token && token[0] && !token[1] && strchr(".!?", token[0]));
    reading->pending = stop ? BOUNDARY_SENTENCE : BOUNDARY_NONE;
    reading->after_long_token = token[0] && token[1];
    return reading->id_count < READING_ID_BUFFER || reading_flush_ids(reading, error);
}

static bool read_file(Reading *reading, const char *path, Error *error)
{
    Source *source = &reading->source;
    if (!source_open(source, path, error))
        return false;
    source->split = reading->sink->split;
    reading_begin_document(reading);
    bool ok = layout_detect(reading, error) && layouts[reading->layout].read(reading, error) &&
              reading_flush_ids(reading, error);
    /* A damaged stream is the cause of whatever it made a reader say. */
    ok = source_check(source, error) && ok;
    reading->counts->stored_bytes += source->stored_bytes;
    reading->counts->invalid_bytes += source->invalid_bytes;
    source_close(source);
    return ok;
}

bool reader_run(const Inputs *inputs, const ReadOptions *options, const Sink *sink, const char *label,
                ReadCounts *counts, Error *error)
{
    Reading *reading = memory_allocate(1, sizeof *reading);
    reading->options = options;
    reading->sink = sink;
    reading->counts = counts;
    reading->meter = meter_start(label, "MB", inputs->size_bytes);
    *counts = (ReadCounts){0};
    bool ok = true;
    for (int i = 0; ok && i < inputs->files.count; i++)
        ok = read_file(reading, inputs->files.paths[i], error);
    meter_clear(&reading->meter);
    free(reading);
    return ok;
}

bool reader_found_nothing(const Inputs *inputs, Error *error)
{
    return error_set(error, ERROR_INPUT,
                     "%s: is empty: there is no text in it to train on; check that it is the right path", inputs->name);
}
