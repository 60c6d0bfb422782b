/* block_file.c: a block's checksum is seeded with its number, so a block in the wrong place fails too. */
#include "data/store/block_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "util/file.h"
#include "util/memory.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structures are stored in their memory layout");
_Static_assert(sizeof(BlockHeader) == 128, "the header has no padding");

enum { BUFFER_BYTES = 1 << 20 };

struct BlockWriter {
    FileWriter *file;
    BlockHeader header;
    int64_t buffered_bytes;
    char buffer[BUFFER_BYTES];
};

static uint64_t header_checksum(const BlockHeader *header)
{
    return XXH64(header, offsetof(BlockHeader, checksum), 0);
}

bool block_file_damaged(const BlockFile *file, const char *cause, Error *error)
{
    return error_set(error, ERROR_INPUT, "%s: this %s is damaged: %s; %s", file->path, file->format->noun, cause,
                     file->fix);
}

static bool unreadable(const BlockFile *file, Error *error)
{
    return error_set(error, ERROR_INPUT, "%s: cannot read it: %s; check its permissions, or %s", file->path,
                     strerror(errno), file->fix);
}

static bool read_at(const BlockFile *file, int64_t offset, void *bytes, int64_t size_bytes, Error *error)
{
    for (int64_t done = 0; done < size_bytes;) {
        const int64_t count = pread(file->descriptor, (char *)bytes + done, (size_t)(size_bytes - done), offset + done);
        if (count == 0)
            return block_file_damaged(file, "it is truncated", error);
        if (count < 0 && errno != EINTR)
            return unreadable(file, error);
        done += max_i64(count, 0);
    }
    return true;
}

static bool check_header(const BlockFile *file, Error *error)
{
    const BlockHeader *header = &file->header;
    const BlockFormat *format = file->format;
    if (memcmp(header->magic, format->magic, sizeof header->magic) != 0)
        return block_file_damaged(file, "its first bytes are wrong", error);
    if (header->checksum != header_checksum(header))
        return block_file_damaged(file, "its header fails its checksum", error);
    if (header->version != format->version)
        return error_set(error, ERROR_INPUT, "%s: is a %s of format version %u, and this program reads version %u; %s",
                         file->path, format->noun, header->version, format->version, file->fix);
    struct stat status;
    if (fstat(file->descriptor, &status) != 0)
        return unreadable(file, error);
    uint64_t expected;
    if (header->block_bytes <= BLOCK_CHECKSUM_BYTES ||
        __builtin_mul_overflow(header->block_count, header->block_bytes, &expected) || expected > INT64_MAX)
        return block_file_damaged(file, "its header is not valid", error);
    expected += sizeof *header;
    char cause[128];
    snprintf(cause, sizeof cause, "it %s %" PRId64 " bytes instead of %" PRIu64,
             (uint64_t)status.st_size < expected ? "is truncated to" : "has", (int64_t)status.st_size, expected);
    return (uint64_t)status.st_size == expected || block_file_damaged(file, cause, error);
}

/* With O_NONBLOCK, a pipe in the file's place gives an error instead of waiting for a writer. */
bool block_file_reopen(BlockFile *file, Error *error)
{
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return file->descriptor >= 0 || unreadable(file, error);
}

bool block_file_open(BlockFile *file, const char *path, const BlockFormat *format, const char *fix, Error *error)
{
    *file = (BlockFile){.format = format, .fix = fix ? fix : format->fix, .path = memory_format("%s", path)};
    const bool ok = block_file_reopen(file, error) && read_at(file, 0, &file->header, sizeof file->header, error) &&
                    check_header(file, error);
    if (!ok)
        block_file_close(file);
    return ok;
}

void block_file_release(BlockFile *file)
{
    if (file->path && file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

void block_file_close(BlockFile *file)
{
    block_file_release(file);
    free(file->path);
    file->path = NULL;
}

void block_file_moved(BlockFile *file, FolderMove move)
{
    folder_move_apply(move, &file->path);
}

bool block_file_check_unchanged(const BlockFile *file, Error *error)
{
    BlockHeader header;
    return read_at(file, 0, &header, sizeof header, error) &&
           (memcmp(&header, &file->header, sizeof header) == 0 ||
            block_file_damaged(file, "it was replaced while it was in use", error));
}

bool block_file_read(const BlockFile *file, int64_t index, void *block, Error *error)
{
    const int64_t size_bytes = file->header.block_bytes, payload_bytes = size_bytes - BLOCK_CHECKSUM_BYTES;
    const int64_t offset = (int64_t)sizeof file->header + index * size_bytes;
    if (!read_at(file, offset, block, size_bytes, error))
        return false;
    const uint64_t checksum = XXH64(block, (size_t)payload_bytes, (uint64_t)index);
    if (memcmp(&checksum, (char *)block + payload_bytes, sizeof checksum) == 0)
        return true;
    char cause[128];
    snprintf(cause, sizeof cause, "the block at byte %" PRId64 " fails its checksum", offset);
    return block_file_damaged(file, cause, error);
}

BlockWriter *block_writer_open(const char *path, const BlockFormat *format, int block_bytes, Error *error)
{
    FileWriter *file = file_writer_open(path, error);
    if (!file)
        return NULL;
    BlockWriter *writer = memory_allocate(1, sizeof *writer);
    writer->file = file;
    writer->header = (BlockHeader){.version = format->version, .block_bytes = (uint32_t)block_bytes};
    memcpy(writer->header.magic, format->magic, sizeof format->magic);
    writer->buffered_bytes = sizeof writer->header; /* reserved until the commit */
    return writer;
}

static bool flush(BlockWriter *writer, Error *error)
{
    const int64_t size_bytes = writer->buffered_bytes;
    writer->buffered_bytes = 0;
    return file_writer_append(writer->file, writer->buffer, size_bytes, error);
}

bool block_writer_append(BlockWriter *writer, const void *payload, Error *error)
{
    BlockHeader *header = &writer->header;
    if (writer->buffered_bytes + header->block_bytes > BUFFER_BYTES && !flush(writer, error))
        return false;
    const size_t payload_bytes = header->block_bytes - BLOCK_CHECKSUM_BYTES;
    const uint64_t checksum = XXH64(payload, payload_bytes, header->block_count++);
    header->digest = XXH64(&checksum, sizeof checksum, header->digest);
    char *block = writer->buffer + writer->buffered_bytes;
    memcpy(block, payload, payload_bytes);
    memcpy(block + payload_bytes, &checksum, sizeof checksum);
    writer->buffered_bytes += header->block_bytes;
    return true;
}

bool block_writer_commit(BlockWriter *writer, BlockHeader *header, Error *error)
{
    memcpy(writer->header.fields, header->fields, sizeof header->fields);
    writer->header.checksum = header_checksum(&writer->header);
    *header = writer->header;
    bool ok = flush(writer, error) && file_writer_patch(writer->file, 0, header, sizeof *header, error);
    if (ok) {
        ok = file_writer_commit(writer->file, error);
        writer->file = NULL;
    }
    block_writer_discard(writer);
    return ok;
}

void block_writer_discard(BlockWriter *writer)
{
    if (writer)
        file_writer_discard(writer->file);
    free(writer);
}
