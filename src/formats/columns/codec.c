/* codec.c: each codec is its library's. zlib and zstd are linked, and the others are opened when needed. */
#include "formats/columns/codec.h"

#include <brotli/decode.h>
#include <lz4.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

#include "util/shared_library.h"

#define SNAPPY_FUNCTIONS(F) F(snappy_uncompress)
#define LZ4_FUNCTIONS(F)                                                                                               \
    F(LZ4_decompress_safe) F(LZ4F_createDecompressionContext) F(LZ4F_decompress) F(LZ4F_freeDecompressionContext)
#define BROTLI_FUNCTIONS(F)                                                                                            \
    F(BrotliDecoderCreateInstance) F(BrotliDecoderDecompressStream) F(BrotliDecoderDestroyInstance)

static struct {
    SNAPPY_FUNCTIONS(SHARED_POINTER)
} snappy = {SNAPPY_FUNCTIONS(SHARED_ADDRESS)};
static struct {
    LZ4_FUNCTIONS(SHARED_POINTER)
} lz4 = {LZ4_FUNCTIONS(SHARED_ADDRESS)};
static struct {
    BROTLI_FUNCTIONS(SHARED_POINTER)
} brotli = {BROTLI_FUNCTIONS(SHARED_ADDRESS)};

static const char *const snappy_names[] = {SNAPPY_FUNCTIONS(SHARED_NAME) NULL};
static const char *const lz4_names[] = {LZ4_FUNCTIONS(SHARED_NAME) NULL};
static const char *const brotli_names[] = {BROTLI_FUNCTIONS(SHARED_NAME) NULL};
static SharedLibrary snappy_library = {"libsnappy.so.1", "libsnappy1v5", snappy_names, &snappy, NULL, SHARED_IS_LINKED};
static SharedLibrary lz4_library = {"liblz4.so.1", "liblz4-1", lz4_names, &lz4, NULL, SHARED_IS_LINKED};
static SharedLibrary brotli_library = {"libbrotlidec.so.1", "libbrotli1", brotli_names, &brotli, NULL,
                                       SHARED_IS_LINKED};

static bool copy(Text block, char *out, int64_t size)
{
    memcpy(out, block.bytes, (size_t)size);
    return block.length == size;
}

static bool decompress_snappy(Text block, char *out, int64_t size)
{
    size_t length = (size_t)size;
    return snappy.snappy_uncompress(block.bytes, (size_t)block.length, out, &length) == SNAPPY_OK &&
           length == (size_t)size;
}

/* A block may hold several gzip members. */
static bool decompress_gzip(Text block, char *out, int64_t size)
{
    z_stream stream = {.next_in = (Bytef *)block.bytes,
                       .avail_in = (uInt)block.length,
                       .next_out = (Bytef *)out,
                       .avail_out = (uInt)size};
    if (inflateInit2(&stream, MAX_WBITS + 32 /* with a gzip or a zlib header */) != Z_OK)
        return false;
    int status;
    while ((status = inflate(&stream, Z_FINISH)) == Z_STREAM_END && stream.avail_in > 0)
        inflateReset(&stream);
    inflateEnd(&stream);
    return status == Z_STREAM_END && stream.avail_out == 0;
}

static bool decompress_zstd(Text block, char *out, int64_t size)
{
    return ZSTD_decompress(out, (size_t)size, block.bytes, (size_t)block.length) == (size_t)size;
}

static bool decompress_lz4_block(Text block, char *out, int64_t size)
{
    return lz4.LZ4_decompress_safe(block.bytes, out, (int)block.length, (int)size) == size;
}

static bool decompress_lz4_hadoop(Text block, char *out, int64_t size)
{
    Text rest = block;
    int64_t done = 0;
    for (Text sizes, part; bytes_take(&rest, 8, &sizes);) {
        const uint64_t both = __builtin_bswap64(bytes_unsigned(sizes.bytes, 8));
        const int64_t part_size = (int64_t)(both >> 32);
        if (part_size > size - done || !bytes_take(&rest, (uint32_t)both, &part) ||
            !decompress_lz4_block(part, out + done, part_size))
            break;
        done += part_size;
    }
    return (done == size && rest.length == 0) || decompress_lz4_block(block, out, size);
}

static bool decompress_lz4_frame(Text block, char *out, int64_t size)
{
    LZ4F_dctx *context = NULL;
    if (lz4.LZ4F_createDecompressionContext(&context, LZ4F_VERSION) != 0)
        return false;
    size_t written = (size_t)size, used = (size_t)block.length;
    const size_t status = lz4.LZ4F_decompress(context, out, &written, block.bytes, &used, NULL);
    lz4.LZ4F_freeDecompressionContext(context);
    return status == 0 && written == (size_t)size;
}

/* Brotli has no useful bound on its ratio, so the buffer grows with what the block really holds. */
static bool decompress_brotli(Text block, int64_t size, Bytes *out)
{
    BrotliDecoderState *state = brotli.BrotliDecoderCreateInstance(NULL, NULL, NULL);
    if (!state)
        return false;
    const uint8_t *in = (const uint8_t *)block.bytes;
    size_t in_left = (size_t)block.length;
    BrotliDecoderResult result;
    do {
        size_t room = (size_t)min_i64(size - out->length, out->length + 8 * block.length);
        uint8_t *next = (uint8_t *)bytes_reserve(out, (int64_t)room);
        result = brotli.BrotliDecoderDecompressStream(state, &in_left, &in, &room, &next, NULL);
        out->length = (char *)next - out->bytes;
    } while (result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT && out->length < size);
    brotli.BrotliDecoderDestroyInstance(state);
    return result == BROTLI_DECODER_RESULT_SUCCESS && out->length == size;
}

static const struct {
    SharedLibrary *library;
    int64_t largest_ratio; /* that the format allows */
    bool (*decompress)(Text block, char *out, int64_t size);
} codecs[] = {
    [CODEC_NONE] = {NULL, 1, copy},
    [CODEC_SNAPPY] = {&snappy_library, 22, decompress_snappy},
    [CODEC_GZIP] = {NULL, 1032, decompress_gzip},
    [CODEC_BROTLI] = {&brotli_library, 0, NULL},
    [CODEC_ZSTD] = {NULL, 32768, decompress_zstd},
    [CODEC_LZ4_BLOCK] = {&lz4_library, 255, decompress_lz4_block},
    [CODEC_LZ4_HADOOP] = {&lz4_library, 255, decompress_lz4_hadoop},
    [CODEC_LZ4_FRAME] = {&lz4_library, 255, decompress_lz4_frame},
};

bool codec_load(Codec codec, Error *error)
{
    return !codecs[codec].library || shared_library_open(codecs[codec].library, error);
}

bool codec_decompress(Codec codec, Text block, int64_t size_bytes, Bytes *out)
{
    out->length = 0;
    if (size_bytes <= 0)
        return size_bytes == 0;
    if (codec == CODEC_BROTLI)
        return decompress_brotli(block, size_bytes, out);
    if (size_bytes > block.length * codecs[codec].largest_ratio ||
        !codecs[codec].decompress(block, bytes_reserve(out, size_bytes), size_bytes))
        return false;
    out->length = size_bytes;
    return true;
}
