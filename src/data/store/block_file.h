/* block_file.h: the container of shards and row tables: a header, then blocks of one size, each with its own checksum.
 *
 * Opening checks only the header and the file's size, so it takes no longer for a large file. Every read checks the
 * block that it returns. Blocks are read with pread, not mmap, so resident memory does not grow with the
 * file, and a file that is truncated while in use gives an error instead of SIGBUS. docs/formats.md has the bytes. */
#ifndef PRETRAIN_DATA_STORE_BLOCK_FILE_H
#define PRETRAIN_DATA_STORE_BLOCK_FILE_H

#include "data/store/folder_move.h"
#include "util/base.h"
#include "util/error.h"

enum { BLOCK_CHECKSUM_BYTES = 8, BLOCK_FILE_FIELDS = 11 };

typedef struct {
    char magic[8];
    uint32_t version;
    const char *noun, *fix; /* for messages: what the file is called, and what to do if it is damaged */
} BlockFormat;

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t block_bytes; /* with the checksum, which comes last */
    uint64_t block_count;
    uint64_t digest;                    /* of all the blocks' checksums */
    uint64_t fields[BLOCK_FILE_FIELDS]; /* defined by the format */
    uint64_t checksum;                  /* of the bytes before it */
} BlockHeader;

/* Safe to share between threads. */
typedef struct {
    const BlockFormat *format;
    const char *fix; /* the format's, unless the file's owner knows a better one */
    char *path;      /* NULL when closed */
    int descriptor;  /* -1 while released */
    BlockHeader header;
} BlockFile;

/* `fix` may be NULL, and must outlive the file. */
bool block_file_open(BlockFile *file, const char *path, const BlockFormat *format, const char *fix, Error *error);
/* Accepts a zeroed file. */
void block_file_close(BlockFile *file);
/* `block` holds header.block_bytes, and `index` is below header.block_count. */
bool block_file_read(const BlockFile *file, int64_t index, void *block, Error *error);
/* A block of another file of the same format passes its checksum too. So before using what was read, call this, which
 * fails if the file has been overwritten, or was replaced while it was released. */
bool block_file_check_unchanged(const BlockFile *file, Error *error);
/* Names the file, the cause and the fix. Returns false. */
bool block_file_damaged(const BlockFile *file, const char *cause, Error *error);

/* Gives up the file's descriptor. It must be reopened before the next read. */
void block_file_release(BlockFile *file);
bool block_file_reopen(BlockFile *file, Error *error);
/* Corrects the path, for messages and for reopening. */
void block_file_moved(BlockFile *file, FolderMove move);

typedef struct BlockWriter BlockWriter;

BlockWriter *block_writer_open(const char *path, const BlockFormat *format, int block_bytes, Error *error);
/* Takes a block without its checksum. */
bool block_writer_append(BlockWriter *writer, const void *payload, Error *error);
/* Takes the fields from `header` and fills in the rest. Both free the writer; discarding accepts NULL. */
bool block_writer_commit(BlockWriter *writer, BlockHeader *header, Error *error);
void block_writer_discard(BlockWriter *writer);

#endif
