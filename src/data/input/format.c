/* format.c: the table of input formats, and how a file's format is detected. docs/data.md states the rules.
 *
 * Without --layout, the first of these steps that finds a format decides, and within a step the first row wins:
 *   1. has_signature, on the bytes as they are;
 *   2. if the file is not text, looks_like of the binary formats, or else an error;
 *   3. the extensions of the text formats;
 *   4. looks_like of the text formats;
 *   5. plain text. */
#include <stdio.h>

#include "data/input/reader_internal.h"

enum { SAMPLE_BYTES = 256 << 10 };

extern const Format sentences_format;
extern const Format paragraphs_format;
extern const Format wikitext_format;
extern const Format prose_format;
extern const Format documents_format;
extern const Format jsonl_format;
extern const Format csv_format;
extern const Format tsv_format;
extern const Format npy_format;
extern const Format uint16_format;
extern const Format uint32_format;
extern const Format tfrecord_format;

/* Add rows only at the end: a format's number is part of the source stamp in corpus.json. */
static const Format *const formats[] = {
    [FORMAT_AUTO] = &(const Format){.name = "auto"},
    &sentences_format,
    &paragraphs_format,
    &wikitext_format,
    &prose_format,
    &documents_format,
    &jsonl_format,
    &csv_format,
    &tsv_format,
    &npy_format,
    &uint16_format,
    &uint32_format,
    &tfrecord_format,
};

#define MAGIC(bytes) bytes, sizeof(bytes) - 1
#define PRINT_PICKLE "python -c \"import pickle, sys; print(*pickle.load(open(sys.argv[1], 'rb')), sep='\\n\\n')\""

static const struct {
    const char *magic;
    int magic_bytes, offset;
    const char *kind;
    const char *before, *after; /* a command that converts it to text, before and after the path */
} unsupported_formats[] = {
    {MAGIC("PAR1\x15"), 0, "a Parquet file",
     "python -c \"import sys, pandas; pandas.read_parquet(sys.argv[1]).to_json(sys.stdout, orient='records', "
     "lines=True)\"",
     ""},
    {MAGIC("ARROW1\0"), 0, "an Arrow file",
     "python -c \"import sys, pandas; pandas.read_feather(sys.argv[1]).to_json(sys.stdout, orient='records', "
     "lines=True)\"",
     ""},
    {MAGIC("\xFF\xFF\xFF\xFF"), 0, "an Arrow stream",
     "python -c \"import sys, datasets; datasets.Dataset.from_file(sys.argv[1]).to_json(sys.stdout.buffer)\"", ""},
    {MAGIC("PK\x03\x04"), 0, "a zip archive", "unzip -p", ""},
    {MAGIC("1AY&SY"), 4, "compressed with bzip2", "bzip2 -dc", ""},
    {MAGIC("\xFD\x37zXZ\0"), 0, "compressed with xz", "xz -dc", ""},
    {MAGIC("\x04\x22\x4D\x18"), 0, "compressed with lz4", "lz4 -dc", ""},
    {MAGIC("7z\xBC\xAF"), 0, "a 7-Zip archive", "7z x -so", ""},
    {MAGIC("ustar\0"), 257, "a tar archive", "tar -xOf", ""},
    {MAGIC("ustar  \0"), 257, "a tar archive", "tar -xOf", ""},
    {MAGIC("%PDF-"), 0, "a PDF file", "pdftotext", " -"},
    {MAGIC("\x80\x04\x95"), 0, "a Python pickle", PRINT_PICKLE, ""},
    {MAGIC("\x80\x05\x95"), 0, "a Python pickle", PRINT_PICKLE, ""},
    {MAGIC("<doc id=\""), 0, "WikiExtractor's output without --json, with tags around each article",
     "sed -e '/^<doc /d' -e '/^$/d' -e 's|^</doc>$||'", ""},
    {MAGIC("<mediawiki"), 0, "a MediaWiki dump, full of markup", "wikiextractor --json -o -", ""},
};

static bool refuse_unsupported(const char *name, Text sample, Error *error)
{
    if (text_starts_with(sample, MAGIC("PTSHARD\n")))
        return error_set(error, ERROR_INPUT, "%s: is a shard; give its folder to --data", name);
    const char *file = strcmp(name, "standard input") == 0 ? "FILE" : name;
    for (int i = 0; i < COUNT_OF(unsupported_formats); i++) {
        const int offset = unsupported_formats[i].offset;
        if (sample.length > offset && text_starts_with(text_from(sample, offset), unsupported_formats[i].magic,
                                                       unsupported_formats[i].magic_bytes))
            return error_set(error, ERROR_INPUT,
                             "%s: is %s; pipe its text in:\n  %s '%s'%s | pretrain prepare - --vocab VOCAB --out DIR",
                             name, unsupported_formats[i].kind, unsupported_formats[i].before, file,
                             unsupported_formats[i].after);
    }
    return true;
}

/* Also matches if a compression suffix follows. */
static bool has_extension(const char *name, const char *extension)
{
    static const char *const suffixes[] = {"", ".gz", ".zst", ".zstd"};
    const size_t length = strlen(name), size = strlen(extension);
    for (int i = 0; i < COUNT_OF(suffixes); i++) {
        const size_t tail = size + strlen(suffixes[i]);
        if (length >= tail && strncasecmp(name + length - tail, extension, size) == 0 &&
            strcasecmp(name + length - tail + size, suffixes[i]) == 0)
            return true;
    }
    return false;
}

/* A tenth of random bytes are control codes; text has almost none. */
static bool is_binary(Text sample)
{
    int64_t controls = 0;
    for (int64_t i = 0; i < sample.length; i++) {
        const uint8_t byte = (uint8_t)sample.bytes[i];
        controls += byte < '\t' || (byte > '\r' && byte < ' ' && byte != '\033');
    }
    return controls >= 8 && controls * 20 > sample.length;
}

int format_count(void)
{
    return COUNT_OF(formats);
}

const char *format_name(int number)
{
    return formats[number]->name;
}

int format_number(const char *name)
{
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i]->name, name) == 0)
            return i;
    return -1;
}

bool format_find(const char *name, int *format, Error *error)
{
    const int number = format_number(name);
    if (number >= 0) {
        *format = number;
        return true;
    }
    char names[256] = "";
    for (int i = 0, length = 0; i < COUNT_OF(formats) && length < (int)sizeof names; i++)
        length += snprintf(names + length, sizeof names - (size_t)length, "%s%s", i ? ", " : "", formats[i]->name);
    return error_set(error, ERROR_INPUT, "layout \"%s\" is unknown; choose one of: %s", name, names);
}

static const Format *find_by_signature(Text sample)
{
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->has_signature && formats[i]->has_signature(sample))
            return formats[i];
    return NULL;
}

static const Format *find_by_extension(const char *name)
{
    for (int i = 0; i < COUNT_OF(formats); i++)
        for (int j = 0; j < COUNT_OF(formats[i]->extensions) && formats[i]->extensions[j]; j++)
            if (has_extension(name, formats[i]->extensions[j]))
                return formats[i];
    return NULL;
}

static const Format *find_by_content(const Reader *reader, Text sample, bool binary)
{
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->is_binary == binary && formats[i]->looks_like && formats[i]->looks_like(reader, sample))
            return formats[i];
    return NULL;
}

/* Steps 2 to 5. NULL for a binary file of no known format. */
static const Format *guess_format(const Reader *reader, Text sample)
{
    const Source *source = &reader->source;
    if (is_binary(sample) || (has_extension(source->name, ".bin") && sample.length > 0))
        return find_by_content(reader, sample, true);
    const Format *format = find_by_extension(source->name);
    if (!format)
        format = find_by_content(reader, sample, false);
    return format ? format : read_text_detect(sample, source->line_end);
}

static Text take_sample(Source *source)
{
    const Text start = source_peek(source, SAMPLE_BYTES);
    return (Text){start.bytes, min_i64(start.length, SAMPLE_BYTES)};
}

bool format_detect(Reader *reader, Error *error)
{
    Source *source = &reader->source;
    const Text start = take_sample(source);
    if (!refuse_unsupported(source->name, start, error))
        return false;
    const int chosen = reader->options->format;
    reader->format = chosen == FORMAT_AUTO ? find_by_signature(start) : formats[chosen];
    if (reader->format && reader->format->is_binary)
        return true;
    source_decode_text(source);
    const Text sample = take_sample(source);
    if (!reader->format)
        reader->format = guess_format(reader, sample);
    return reader->format ||
           error_set(error, ERROR_INPUT,
                     "%s: is a binary file, not text; if it holds token ids, give `prepare` --vocab and --layout "
                     "uint16 or uint32; otherwise convert it to text and pipe that in:\n  CONVERTER '%s' | "
                     "pretrain prepare - --vocab VOCAB --out DIR",
                     source->name, source->name);
}
