/* unpacker.c: enables only the one format that the caller has recognized, and never an external program. */
#include "formats/unpacker.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <stdlib.h>

#include "util/memory.h"
#include "util/shared_library.h"

/* clang-format off */
#define FUNCTIONS(F) \
    F(archive_read_new) F(archive_read_free) F(archive_read_open1) F(archive_read_next_header) F(archive_read_data) \
    F(archive_read_set_callback_data) F(archive_read_set_read_callback) F(archive_read_set_seek_callback) \
    F(archive_read_set_options) F(archive_read_header_position) F(archive_filter_bytes) F(archive_error_string) \
    F(archive_read_support_filter_xz) F(archive_read_support_filter_bzip2) F(archive_read_support_filter_lz4) \
    F(archive_read_support_format_raw) F(archive_read_support_format_empty) F(archive_read_support_format_tar) \
    F(archive_read_support_format_zip_seekable) F(archive_read_support_format_7zip) F(archive_entry_pathname) \
    F(archive_entry_filetype) F(archive_entry_hardlink) F(archive_entry_is_encrypted) F(archive_entry_size)
/* clang-format on */

static struct {
    FUNCTIONS(SHARED_POINTER)
} api = {FUNCTIONS(SHARED_ADDRESS)};
static const char *const names[] = {FUNCTIONS(SHARED_NAME) NULL};
static SharedLibrary library = {"libarchive.so.13", "libarchive13", names, &api, NULL, SHARED_IS_LINKED};

enum { TAR_BLOCK_BYTES = 512 };

struct Unpacker {
    struct archive *archive;
    UnpackKind kind;
    UnpackInput input;
    int64_t offset;
    bool started;
    const char *fault; /* NULL leaves it to the library */
    locale_t utf8;     /* in the C locale, the library gives up on names that are not ASCII */
};

static la_ssize_t read_input(struct archive *archive, void *context, const void **bytes)
{
    (void)archive;
    Unpacker *unpacker = context;
    const Text text = unpacker->input.read(unpacker->input.context, unpacker->offset);
    unpacker->offset += text.length;
    *bytes = text.bytes;
    return text.length;
}

static la_int64_t seek_input(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    (void)archive;
    Unpacker *unpacker = context;
    const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? unpacker->offset : unpacker->input.size_bytes;
    if (offset < -base || offset > unpacker->input.size_bytes - base)
        return ARCHIVE_FATAL;
    return unpacker->offset = base + offset;
}

/* A zip file is read by its central directory, so that one that has lost its end does not pass for whole. */
static bool enable(struct archive *archive, UnpackKind kind)
{
    if (kind == UNPACK_TAR)
        return api.archive_read_support_format_tar(archive) == ARCHIVE_OK &&
               api.archive_read_set_options(archive, "tar:read_concatenated_archives") == ARCHIVE_OK;
    if (kind != UNPACK_COMPRESSED)
        return api.archive_read_set_seek_callback(archive, seek_input) == ARCHIVE_OK &&
               (kind == UNPACK_ZIP ? api.archive_read_support_format_zip_seekable
                                   : api.archive_read_support_format_7zip)(archive) == ARCHIVE_OK;
    return api.archive_read_support_filter_xz(archive) == ARCHIVE_OK &&
           api.archive_read_support_filter_bzip2(archive) == ARCHIVE_OK &&
           api.archive_read_support_filter_lz4(archive) == ARCHIVE_OK &&
           api.archive_read_support_format_raw(archive) == ARCHIVE_OK &&
           api.archive_read_support_format_empty(archive) == ARCHIVE_OK;
}

Unpacker *unpacker_open(UnpackKind kind, UnpackInput input, Error *error)
{
    if (!shared_library_open(&library, error))
        return NULL;
    Unpacker *unpacker = memory_allocate(1, sizeof *unpacker);
    *unpacker = (Unpacker){.archive = api.archive_read_new(),
                           .kind = kind,
                           .input = input,
                           .utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0)};
    if (unpacker->archive && enable(unpacker->archive, kind)) {
        api.archive_read_set_read_callback(unpacker->archive, read_input);
        api.archive_read_set_callback_data(unpacker->archive, unpacker);
        return unpacker;
    }
    unpacker_close(unpacker);
    error_write(error, ERROR_SYSTEM, "this system's libarchive was built without its format; unpack it first");
    return NULL;
}

void unpacker_close(Unpacker *unpacker)
{
    if (!unpacker)
        return;
    api.archive_read_free(unpacker->archive);
    if (unpacker->utf8)
        freelocale(unpacker->utf8);
    free(unpacker);
}

static Member describe(struct archive_entry *entry)
{
    const char *name = api.archive_entry_pathname(entry);
    const mode_t type = api.archive_entry_filetype(entry);
    Member member = {type == AE_IFDIR ? MEMBER_FOLDER : MEMBER_OTHER, name ? name : "(unnamed)"};
    /* What was packed from a pipe keeps that type, but has content. */
    const bool is_file =
        type == AE_IFREG || (type != AE_IFDIR && type != AE_IFLNK && api.archive_entry_size(entry) > 0);
    if (is_file && !api.archive_entry_hardlink(entry))
        member.kind = api.archive_entry_is_encrypted(entry) ? MEMBER_ENCRYPTED : MEMBER_FILE;
    return member;
}

static bool read_header(Unpacker *unpacker, Member *member)
{
    struct archive *archive = unpacker->archive;
    if (!unpacker->started && api.archive_read_open1(archive) != ARCHIVE_OK)
        return false;
    unpacker->started = true;
    struct archive_entry *entry;
    const int status = api.archive_read_next_header(archive, &entry);
    /* A warning is about a name or an attribute. */
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN) {
        *member = describe(entry);
        return true;
    }
    /* The library accepts a tar file that stops between two members, without the zeros that end a whole one. */
    if (status == ARCHIVE_EOF && unpacker->kind == UNPACK_TAR &&
        api.archive_filter_bytes(archive, 0) - api.archive_read_header_position(archive) < TAR_BLOCK_BYTES)
        unpacker->fault = "the file ends too early";
    return status == ARCHIVE_EOF && !unpacker->fault;
}

bool unpacker_next(Unpacker *unpacker, Member *member)
{
    *member = (Member){MEMBER_NONE, ""};
    const locale_t before = uselocale(unpacker->utf8);
    const bool ok = read_header(unpacker, member);
    uselocale(before);
    if (!ok && !unpacker->started && unpacker->kind == UNPACK_ZIP)
        unpacker->fault = "it has no list of members at its end, so it is cut or is one part of several";
    return ok;
}

int64_t unpacker_read(Unpacker *unpacker, char *out, int64_t capacity)
{
    return max_i64(api.archive_read_data(unpacker->archive, out, (size_t)capacity), -1);
}

const char *unpacker_fault(const Unpacker *unpacker)
{
    const char *fault = unpacker->fault ? unpacker->fault : api.archive_error_string(unpacker->archive);
    return fault ? fault : "it is cut or not valid";
}
