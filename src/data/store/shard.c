/* shard.c: blocks are small, so that checking one on every read costs less than the system call that fetches it. */
#include "data/store/shard.h"

#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

enum { BLOCK_TOKENS = DATASET_BLOCK_TOKENS, BOUNDARIES_PER_BYTE = 4, NARROW_VOCAB_SIZE = 1 << 16 };
enum { FIELD_TOKENS, FIELD_DOCUMENTS, FIELD_VOCAB_SIZE, FIELD_VOCAB_FINGERPRINT };

static const BlockFormat format = {
    {'P', 'T', 'S', 'H', 'A', 'R', 'D', '\n'}, 1, "shard", "copy it again, or run `pretrain prepare` again"};

typedef struct {
    uint64_t documents_before; /* that begin in this shard */
    uint8_t boundaries[BLOCK_TOKENS / BOUNDARIES_PER_BYTE];
    union {
        uint16_t narrow[BLOCK_TOKENS];
        uint32_t wide[BLOCK_TOKENS];
    } ids;
    uint64_t room_for_checksum;
} Block;

struct ShardWriter {
    BlockWriter *file;
    BlockHeader header;
    Block block;
};

static int block_bytes(uint64_t vocab_size)
{
    return (int)offsetof(Block, ids) + BLOCK_TOKENS * (vocab_size <= NARROW_VOCAB_SIZE ? 2 : 4) + BLOCK_CHECKSUM_BYTES;
}

bool shard_open(Shard *shard, const char *path, const char *fix, Error *error)
{
    *shard = (Shard){0};
    if (!block_file_open(&shard->file, path, &format, fix, error))
        return false;
    const BlockHeader *header = &shard->file.header;
    const uint64_t tokens = header->fields[FIELD_TOKENS], size = header->fields[FIELD_VOCAB_SIZE];
    if (size > VOCAB_MAX_SIZE || header->block_bytes != (uint32_t)block_bytes(size) || tokens == 0 ||
        (tokens - 1) / BLOCK_TOKENS + 1 != header->block_count || header->fields[FIELD_DOCUMENTS] > tokens) {
        block_file_damaged(&shard->file, "its header is not valid", error);
        shard_close(shard);
        return false;
    }
    shard->tokens = (int64_t)tokens;
    shard->documents = (int64_t)header->fields[FIELD_DOCUMENTS];
    shard->vocab_size = (int32_t)size;
    shard->vocab_fingerprint = header->fields[FIELD_VOCAB_FINGERPRINT];
    return true;
}

void shard_close(Shard *shard)
{
    block_file_close(&shard->file);
}

static void unpack_boundaries(const Block *block, uint8_t boundaries[BLOCK_TOKENS])
{
    for (size_t i = 0; i < sizeof block->boundaries; i++) {
        const uint32_t packed = block->boundaries[i];
        const uint32_t spread = (packed | packed << 6 | packed << 12 | packed << 18) & 0x03030303;
        memcpy(boundaries + BOUNDARIES_PER_BYTE * i, &spread, sizeof spread);
    }
}

/* False if an id is outside the vocabulary: the checksum only shows that the shard has not changed since it was
 * written. */
static bool unpack_ids(const Shard *shard, const Block *block, int64_t first, int64_t count, int32_t *ids)
{
    const bool narrow = shard->vocab_size <= NARROW_VOCAB_SIZE;
    bool valid = true;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t id = narrow ? block->ids.narrow[first + i] : block->ids.wide[first + i];
        valid &= id < (uint32_t)shard->vocab_size;
        ids[i] = (int32_t)id;
    }
    return valid;
}

bool shard_read(const Shard *shard, TokenRun *run, Error *error)
{
    for (int64_t done = 0; done < run->count;) {
        const int64_t first = (run->first + done) % BLOCK_TOKENS;
        const int64_t count = min_i64(run->count - done, BLOCK_TOKENS - first);
        Block block;
        uint8_t boundaries[BLOCK_TOKENS];
        if (!block_file_read(&shard->file, (run->first + done) / BLOCK_TOKENS, &block, error))
            return false;
        if (block.documents_before > (uint64_t)shard->documents ||
            (run->ids && !unpack_ids(shard, &block, first, count, run->ids + done)))
            return block_file_damaged(&shard->file, "it holds an id or a count that is out of range", error);
        unpack_boundaries(&block, boundaries);
        memcpy(run->boundaries + done, boundaries + first, (size_t)count);
        if (done == 0)
            run->document =
                (int64_t)block.documents_before + boundary_count(boundaries, first + 1, BOUNDARY_DOCUMENT) - 1;
        done += count;
    }
    return true;
}

ShardWriter *shard_writer_open(const char *path, const Vocab *vocab, Error *error)
{
    BlockWriter *file = block_writer_open(path, &format, block_bytes((uint64_t)vocab_size(vocab)), error);
    if (!file)
        return NULL;
    ShardWriter *writer = memory_allocate(1, sizeof *writer);
    writer->file = file;
    writer->header.fields[FIELD_VOCAB_SIZE] = (uint64_t)vocab_size(vocab);
    writer->header.fields[FIELD_VOCAB_FINGERPRINT] = vocab_fingerprint(vocab);
    return writer;
}

bool shard_writer_append(ShardWriter *writer, const int32_t *ids, const uint8_t *boundaries, int64_t count,
                         Error *error)
{
    uint64_t *fields = writer->header.fields;
    Block *block = &writer->block;
    const bool narrow = fields[FIELD_VOCAB_SIZE] <= NARROW_VOCAB_SIZE;
    for (int64_t done = 0; done < count;) {
        const size_t first = fields[FIELD_TOKENS] % BLOCK_TOKENS;
        const int64_t taken = min_i64(count - done, (int64_t)(BLOCK_TOKENS - first));
        fields[FIELD_TOKENS] += (uint64_t)taken;
        fields[FIELD_DOCUMENTS] += (uint64_t)boundary_count(boundaries + done, taken, BOUNDARY_DOCUMENT);
        for (size_t at = first; at < first + (size_t)taken; at++, done++) {
            block->boundaries[at / BOUNDARIES_PER_BYTE] |= (uint8_t)(boundaries[done] << at % BOUNDARIES_PER_BYTE * 2);
            if (narrow)
                block->ids.narrow[at] = (uint16_t)ids[done];
            else
                block->ids.wide[at] = (uint32_t)ids[done];
        }
        if (fields[FIELD_TOKENS] % BLOCK_TOKENS != 0)
            break;
        if (!block_writer_append(writer->file, block, error))
            return false;
        *block = (Block){.documents_before = fields[FIELD_DOCUMENTS]};
    }
    return true;
}

bool shard_writer_commit(ShardWriter *writer, uint64_t *checksum, Error *error)
{
    bool ok = writer->header.fields[FIELD_TOKENS] % BLOCK_TOKENS == 0 ||
              block_writer_append(writer->file, &writer->block, error);
    if (ok) {
        ok = block_writer_commit(writer->file, &writer->header, error);
        writer->file = NULL;
    }
    *checksum = writer->header.checksum;
    shard_writer_discard(writer);
    return ok;
}

void shard_writer_discard(ShardWriter *writer)
{
    if (writer)
        block_writer_discard(writer->file);
    free(writer);
}
