/* read_flat_ids.c: token ids as little-endian integers with no header. */
#include "data/input/id_array.h"

enum { GUESSABLE_VOCAB_SIZE = 60000 /* above it, almost any two bytes are an id */ };

static bool holds_ids(const Reader *reader, Text sample, int id_bytes)
{
    Error ignored;
    for (int64_t at = 0; at + id_bytes <= sample.length; at += id_bytes) {
        uint32_t id = 0;
        memcpy(&id, sample.bytes + at, (size_t)id_bytes);
        if (!reader_check_id(reader, id, &ignored))
            return false;
    }
    return sample.length % id_bytes == 0;
}

static bool looks_like_uint32(const Reader *reader, Text sample)
{
    return reader->sink->vocab && holds_ids(reader, sample, sizeof(uint32_t));
}

/* Small ids of four bytes also pass as pairs of ids of two, so the wider format has priority. */
static bool looks_like_uint16(const Reader *reader, Text sample)
{
    const Vocab *vocab = reader->sink->vocab;
    return vocab && vocab_size(vocab) <= GUESSABLE_VOCAB_SIZE && !looks_like_uint32(reader, sample) &&
           holds_ids(reader, sample, sizeof(uint16_t));
}

static bool read_uint16(Reader *reader, Error *error)
{
    return id_array_read(reader, (IdArray){.id_bytes = sizeof(uint16_t), .count = -1}, error);
}

const Format uint16_format = {
    .name = "uint16",
    .description = "token ids of two bytes",
    .is_binary = true,
    .looks_like = looks_like_uint16,
    .read = read_uint16,
};

static bool read_uint32(Reader *reader, Error *error)
{
    return id_array_read(reader, (IdArray){.id_bytes = sizeof(uint32_t), .count = -1}, error);
}

const Format uint32_format = {
    .name = "uint32",
    .description = "token ids of four bytes",
    .is_binary = true,
    .looks_like = looks_like_uint32,
    .read = read_uint32,
};
