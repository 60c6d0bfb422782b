/* source.c: a chain of decoders, each with a buffer that it fills from the one below. */
#include "formats/source.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "formats/encoding.h"
#include "util/memory.h"

enum { READ_BYTES = 256 << 10, CHARACTER_BYTES = 4, ZSTD_WINDOW_BITS = 31 };

/* Writes up to `capacity` bytes and returns how many. Sets `ended` when there will be no more. */
typedef int64_t Produce(Source *source, Decoder *decoder, char *out, int64_t capacity);

struct Decoder {
    Produce *produce;
    Decoder *below;
    char *buffer;
    int64_t start, end, capacity;
    bool ended;
    bool inside_frame; /* a compressed stream may not end here */
    int descriptor, unit_bytes;
    z_stream *gzip;
    ZSTD_DCtx *zstd;
    iconv_t converter;
};

static Decoder *push_decoder(Source *source, Produce *produce)
{
    Decoder *decoder = memory_allocate(1, sizeof *decoder);
    *decoder = (Decoder){.produce = produce, .below = source->decoder, .buffer = memory_allocate(1, 1)};
    return source->decoder = decoder;
}

static Text peek(Source *source, Decoder *decoder, int64_t length)
{
    while (decoder->end - decoder->start < length && !decoder->ended && !source->error.kind) {
        if (decoder->capacity - decoder->end < READ_BYTES) {
            memmove(decoder->buffer, decoder->buffer + decoder->start, (size_t)(decoder->end - decoder->start));
            decoder->end -= decoder->start;
            decoder->start = 0;
        }
        if (decoder->capacity - decoder->end < READ_BYTES) {
            decoder->capacity = 2 * (decoder->end + READ_BYTES);
            decoder->buffer = memory_resize(decoder->buffer, decoder->capacity, 1);
        }
        decoder->end += decoder->produce(source, decoder, decoder->buffer + decoder->end, READ_BYTES);
    }
    return (Text){decoder->buffer + decoder->start, decoder->end - decoder->start};
}

static bool read_failed(const char *name, Error *error)
{
    return error_set(error, ERROR_INPUT, "%s: cannot read it: %s; check the path and its permissions", name,
                     strerror(errno));
}

static int64_t produce_file(Source *source, Decoder *decoder, char *out, int64_t capacity)
{
    const int64_t count = read(decoder->descriptor, out, (size_t)capacity);
    if (count < 0 && errno != EINTR)
        read_failed(source->name, &source->error);
    decoder->ended = count == 0;
    source->stored_bytes += max_i64(count, 0);
    return max_i64(count, 0);
}

static void damaged(Source *source, const char *cause)
{
    if (!source->error.kind)
        error_write(&source->error, ERROR_INPUT, "%s: its %s data is damaged: %s; download or copy it again",
                    source->name, source->compression, cause);
}

static int64_t finish_decompressing(Source *source, Decoder *decoder, Text in, int64_t used, int64_t produced)
{
    decoder->below->start += used;
    decoder->ended = in.length == 0 && produced == 0;
    if (decoder->ended && decoder->inside_frame)
        damaged(source, "the file ends too early");
    return produced;
}

static int64_t produce_gzip(Source *source, Decoder *decoder, char *out, int64_t capacity)
{
    const Text in = peek(source, decoder->below, 1);
    /* Tapes and some archivers pad with zeros after the last member. */
    if (!decoder->inside_frame && (in.length == 0 || in.bytes[0] == 0))
        return finish_decompressing(source, decoder, in, in.length > 0, 0);
    z_stream *stream = decoder->gzip;
    stream->next_in = (Bytef *)in.bytes;
    stream->avail_in = (uInt)in.length;
    stream->next_out = (Bytef *)out;
    stream->avail_out = (uInt)capacity;
    const int status = inflate(stream, Z_NO_FLUSH);
    decoder->inside_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(stream);
    else if (status != Z_OK && status != Z_BUF_ERROR)
        damaged(source, stream->msg ? stream->msg : zError(status));
    return finish_decompressing(source, decoder, in, in.length - stream->avail_in, capacity - stream->avail_out);
}

static int64_t produce_zstd(Source *source, Decoder *decoder, char *out, int64_t capacity)
{
    const Text in = peek(source, decoder->below, 1);
    ZSTD_inBuffer input = {in.bytes, (size_t)in.length, 0};
    ZSTD_outBuffer output = {out, (size_t)capacity, 0};
    if (in.length > 0 || decoder->inside_frame) {
        const size_t status = ZSTD_decompressStream(decoder->zstd, &output, &input);
        decoder->inside_frame = status != 0;
        if (ZSTD_isError(status))
            damaged(source, ZSTD_getErrorName(status));
    }
    return finish_decompressing(source, decoder, in, (int64_t)input.pos, (int64_t)output.pos);
}

static int64_t produce_utf8(Source *source, Decoder *decoder, char *out, int64_t capacity)
{
    const Text in = peek(source, decoder->below, CHARACTER_BYTES);
    char *next = (char *)in.bytes;
    size_t in_left = (size_t)in.length, out_left = (size_t)capacity;
    /* Some converters hold the last letter back, in case an accent follows. NULL flushes it. */
    iconv(decoder->converter, in.length > 0 ? &next : NULL, &in_left, &out, &out_left);
    int64_t used = next - in.bytes;
    /* The input held a whole character, so no progress means an invalid one or a stray last byte. */
    if (used == 0 && out_left == (size_t)capacity) {
        used = min_i64(in.length, decoder->unit_bytes);
        source->invalid_bytes += used;
    }
    decoder->below->start += used;
    decoder->ended = in.length == 0;
    return capacity - (int64_t)out_left;
}

/* Parallel compressors put a skippable frame first. */
static bool is_zstd(Text start)
{
    return text_starts_with(start, "\x28\xB5\x2F\xFD", 4) ||
           (start.length >= 8 && memcmp(start.bytes, "\x50\x2A\x4D\x18", 4) == 0 && start.bytes[7] == 0);
}

/* Someone who is typing should not wait for a sample to fill. */
static Text sniff(Source *source, int64_t length)
{
    return source_peek(source, source->terminal ? 1 : length);
}

bool source_open(Source *source, const char *path, Error *error)
{
    const bool standard_input = strcmp(path, "-") == 0;
    *source =
        (Source){.name = standard_input ? "standard input" : path, .split = text_split_at_character, .line_end = '\n'};
    const int descriptor = standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return read_failed(source->name, error);
    push_decoder(source, produce_file)->descriptor = descriptor;
    source->terminal = isatty(descriptor);
    const Text start = sniff(source, 8);
    bool ready = true;
    if (text_starts_with(start, "\x1F\x8B\x08", 3)) {
        source->compression = "gzip";
        z_stream *stream = push_decoder(source, produce_gzip)->gzip = memory_allocate(1, sizeof *stream);
        ready = inflateInit2(stream, MAX_WBITS + 16 /* with a gzip header */) == Z_OK;
    } else if (is_zstd(start)) {
        source->compression = "zstd";
        ZSTD_DCtx *context = push_decoder(source, produce_zstd)->zstd = ZSTD_createDCtx();
        ready = context && !ZSTD_isError(ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS));
    }
    if (!ready)
        error_write(&source->error, ERROR_SYSTEM, "%s: no memory to decompress it", source->name);
    if (source_check(source, error))
        return true;
    source_close(source);
    return false;
}

void source_close(Source *source)
{
    for (Decoder *decoder; (decoder = source->decoder);) {
        source->decoder = decoder->below;
        if (decoder->produce == produce_file)
            close(decoder->descriptor);
        if (decoder->produce == produce_utf8)
            iconv_close(decoder->converter);
        if (decoder->gzip)
            inflateEnd(decoder->gzip);
        ZSTD_freeDCtx(decoder->zstd);
        free(decoder->gzip);
        free(decoder->buffer);
        free(decoder);
    }
}

void source_decode_text(Source *source)
{
    source_decode_from(source, NULL);
}

void source_decode_from(Source *source, const char *encoding)
{
    source->encoding = encoding_choose(sniff(source, ENCODING_SAMPLE_BYTES), encoding);
    if (source->encoding) {
        iconv_t converter = iconv_open("UTF-8", source->encoding);
        if ((intptr_t)converter == -1) {
            error_write(&source->error, ERROR_INPUT, "%s: is %s, which this system cannot convert; save it as UTF-8",
                        source->name, source->encoding);
            return;
        }
        Decoder *decoder = push_decoder(source, produce_utf8);
        decoder->converter = converter;
        decoder->unit_bytes = encoding_unit_bytes(source->encoding);
    }
    if (text_starts_with(sniff(source, 3), "\xEF\xBB\xBF", 3))
        source_skip(source, 3);
    const Text start = sniff(source, READ_BYTES);
    const size_t length = (size_t)min_i64(start.length, READ_BYTES);
    if (length > 0 && !memchr(start.bytes, '\n', length) && memchr(start.bytes, '\r', length - 1))
        source->line_end = '\r';
}

Text source_peek(Source *source, int64_t length)
{
    return peek(source, source->decoder, length);
}

void source_skip(Source *source, int64_t length)
{
    source->decoder->start += length;
}

bool source_line(Source *source, int64_t limit, Text *line)
{
    const int64_t enough = limit + CHARACTER_BYTES;
    const char *end = NULL;
    Text text = {0};
    for (int64_t searched = 0; !end && searched < enough;) {
        text = source_peek(source, searched + 1);
        if (text.length == searched)
            break;
        const int64_t length = min_i64(text.length, enough);
        end = memchr(text.bytes + searched, source->line_end, (size_t)(length - searched));
        searched = length;
    }
    if (text.length == 0)
        return false;
    source->line += !source->inside_line;
    *line = (Text){text.bytes, end ? end - text.bytes : min_i64(text.length, enough)};
    source->inside_line = line->length > limit;
    if (source->inside_line)
        line->length = source->split(*line, limit);
    source_skip(source, line->length + (end && !source->inside_line));
    if (!source->inside_line && line->length > 0 && line->bytes[line->length - 1] == '\r')
        line->length--;
    return true;
}

bool source_check(const Source *source, Error *error)
{
    if (source->error.kind)
        *error = source->error;
    return !source->error.kind;
}

bool source_blame(const Source *source, Error *error)
{
    if (source_check(source, error))
        error_prefix(error, "%s:%lld", source->name, (long long)source->line);
    return false;
}
