/* format.c: tells what a file is from its first bytes and its name. docs/data.md states the rules. */
#include "data/input/json_record.h"
#include "data/input/reader_internal.h"
#include "data/input/sentences.h"

enum {
    SAMPLE_BYTES = 256 << 10,
    MAX_TITLE_BYTES = 1024,
    LONG_LINE_BYTES = 200, /* more than nearly any sentence */
    LONG_PARAGRAPH_BYTES = 1500,
    GUESSABLE_VOCAB_SIZE = 60000, /* above it, almost any two bytes are an id */
};

#define MAGIC(bytes) bytes, sizeof(bytes) - 1
#define PRINT_PICKLE "python -c \"import pickle, sys; print(*pickle.load(open(sys.argv[1], 'rb')), sep='\\n\\n')\""

static const struct {
    const char *magic;
    int magic_bytes, offset;
    const char *kind;
    const char *before, *after; /* round the path, a command that writes text */
} foreign_formats[] = {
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
    {MAGIC("<doc id=\""), 0, "WikiExtractor's output without --json, with tags round each article",
     "sed -e '/^<doc /d' -e '/^$/d' -e 's|^</doc>$||'", ""},
    {MAGIC("<mediawiki"), 0, "a MediaWiki dump, full of markup", "wikiextractor --json -o -", ""},
};

static bool refuse_foreign_format(const char *name, Text sample, Error *error)
{
    if (text_starts_with(sample, MAGIC("PTSHARD\n")))
        return error_set(error, ERROR_INPUT, "%s: is a shard; give its folder to --data", name);
    const char *file = strcmp(name, "standard input") == 0 ? "FILE" : name;
    for (int i = 0; i < COUNT_OF(foreign_formats); i++) {
        const int offset = foreign_formats[i].offset;
        if (sample.length > offset &&
            text_starts_with(text_from(sample, offset), foreign_formats[i].magic, foreign_formats[i].magic_bytes))
            return error_set(error, ERROR_INPUT,
                             "%s: is %s; pipe its text in:\n  %s '%s'%s | pretrain prepare - --vocab VOCAB --out DIR",
                             name, foreign_formats[i].kind, foreign_formats[i].before, file, foreign_formats[i].after);
    }
    return true;
}

/* Looks past a compression's suffix. */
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

/* A tenth of random bytes are control codes; text has a stray one at most. */
static bool is_binary(Text sample)
{
    int64_t controls = 0;
    for (int64_t i = 0; i < sample.length; i++) {
        const uint8_t byte = (uint8_t)sample.bytes[i];
        controls += byte < '\t' || (byte > '\r' && byte < ' ' && byte != '\033');
    }
    return controls >= 8 && controls * 20 > sample.length;
}

static bool holds_ids(const Reading *reading, Text sample, int id_bytes)
{
    Error ignored;
    for (int64_t at = 0; at + id_bytes <= sample.length; at += id_bytes) {
        uint32_t id = 0;
        memcpy(&id, sample.bytes + at, (size_t)id_bytes);
        if (!reading_check_id(reading, id, &ignored))
            return false;
    }
    return sample.length % id_bytes == 0;
}

static bool detect_flat_ids(Reading *reading, Text sample, Error *error)
{
    const Vocab *vocab = reading->sink->vocab;
    if (vocab && holds_ids(reading, sample, sizeof(uint32_t)))
        reading->layout = LAYOUT_UINT32;
    else if (vocab && vocab_size(vocab) <= GUESSABLE_VOCAB_SIZE && holds_ids(reading, sample, sizeof(uint16_t)))
        reading->layout = LAYOUT_UINT16;
    else
        return error_set(error, ERROR_INPUT,
                         "%s: is a binary file, not text; if it holds token ids, give `prepare` --vocab and --layout "
                         "uint16 or uint32; otherwise convert it to text and pipe that in:\n  CONVERTER '%s' | "
                         "pretrain prepare - --vocab VOCAB --out DIR",
                         reading->source.name, reading->source.name);
    return true;
}

bool layout_is_wikitext_title(Text line)
{
    line = text_trim(line);
    return line.length >= 5 && line.length <= MAX_TITLE_BYTES && text_starts_with(line, "= ", 2) &&
           line.bytes[2] != '=' && memcmp(line.bytes + line.length - 2, " =", 2) == 0;
}

typedef struct {
    int64_t lines, bytes; /* not counting blank lines */
    int64_t blocks;       /* of lines, between blank ones */
    int64_t titles, open_lines, lines_with_sentences;
} LineCounts;

static Text take_line(Text *text, char line_end)
{
    const char *end = memchr(text->bytes, line_end, (size_t)text->length);
    const Text line = {text->bytes, end ? end - text->bytes : text->length};
    *text = text_from(*text, line.length + (end != NULL));
    return text_trim(line);
}

static LineCounts count_lines(Text sample, char line_end)
{
    LineCounts counts = {0};
    bool after_blank = true, after_title = false;
    while (sample.length > 0) {
        const Text line = take_line(&sample, line_end);
        counts.titles += after_title && line.length == 0;
        after_title = after_blank && layout_is_wikitext_title(line);
        if (line.length > 0) {
            const char last = line.bytes[line.length - 1];
            counts.lines++;
            counts.bytes += line.length;
            counts.blocks += after_blank;
            counts.open_lines += (last >= 'a' && last <= 'z') || last == ',';
            counts.lines_with_sentences += sentence_length(line) < line.length;
        }
        after_blank = line.length == 0;
    }
    return counts;
}

static Layout detect_text_layout(Text sample, char line_end)
{
    const LineCounts counts = count_lines(sample, line_end);
    const bool running = counts.lines_with_sentences * 4 > counts.lines;
    const bool long_lines = counts.bytes > counts.lines * LONG_LINE_BYTES;
    /* Lines that were broken to fit a page stop in mid-sentence. */
    const bool wrapped = !long_lines && running && counts.open_lines * 2 > counts.lines;
    if (counts.titles > 0)
        return LAYOUT_WIKITEXT;
    if (counts.blocks <= 1)
        return wrapped ? LAYOUT_PROSE : running || long_lines ? LAYOUT_DOCUMENTS : LAYOUT_SENTENCES;
    /* Blank lines that part single paragraphs do not part documents. */
    const bool single_paragraphs = wrapped || (running && counts.lines < counts.blocks * 3 / 2);
    if (single_paragraphs && counts.bytes < counts.blocks * LONG_PARAGRAPH_BYTES)
        return LAYOUT_PROSE;
    return running ? LAYOUT_PARAGRAPHS : LAYOUT_SENTENCES;
}

static bool is_json(const char *name, Text sample, char line_end)
{
    sample = text_trim(sample);
    if (has_extension(name, ".jsonl") || has_extension(name, ".ndjson") || has_extension(name, ".json"))
        return true;
    if (text_starts_with(sample, "[", 1) && text_starts_with(text_trim(text_from(sample, 1)), "{", 1))
        return true;
    if (text_starts_with(sample, "{", 1))
        return text_starts_with(text_trim(text_from(sample, 1)), "\"", 1);
    /* What `tokenize` writes. A text may well begin with "[1]", but not with a line such as "[1, 2]". */
    const Text line = take_line(&sample, line_end);
    Error ignored;
    return text_starts_with(line, "[", 1) && memchr(line.bytes, ',', (size_t)line.length) &&
           json_record_check(line, &ignored);
}

static Text take_sample(Source *source)
{
    const Text start = source_peek(source, SAMPLE_BYTES);
    return (Text){start.bytes, min_i64(start.length, SAMPLE_BYTES)};
}

bool layout_detect(Reading *reading, Error *error)
{
    Source *source = &reading->source;
    const char *name = source->name;
    Text sample = take_sample(source);
    reading->layout = reading->options->layout;
    if (reading->layout == LAYOUT_AUTO && text_starts_with(sample, MAGIC("\x93NUMPY")))
        reading->layout = LAYOUT_NPY;
    else if (reading->layout == LAYOUT_AUTO && tfrecord_detect(sample))
        reading->layout = LAYOUT_TFRECORD;
    if (!refuse_foreign_format(name, sample, error))
        return false;
    if (reading->layout >= LAYOUT_NPY)
        return true;

    source_decode_text(source);
    sample = take_sample(source);
    if (reading->layout != LAYOUT_AUTO)
        return true;
    if (is_binary(sample) || (has_extension(name, ".bin") && sample.length > 0))
        return detect_flat_ids(reading, sample, error);
    reading->layout = has_extension(name, ".csv")               ? LAYOUT_CSV
                      : has_extension(name, ".tsv")             ? LAYOUT_TSV
                      : is_json(name, sample, source->line_end) ? LAYOUT_JSONL
                                                                : table_detect(sample, reading->options->field);
    if (reading->layout == LAYOUT_AUTO)
        reading->layout = detect_text_layout(sample, source->line_end);
    return true;
}
