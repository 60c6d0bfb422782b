/* prepare_folder.c: the old manifest is removed first and the new one is moved last. */
#include "data/store/prepare_folder.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "data/store/manifest.h"
#include "util/file.h"
#include "util/memory.h"

/* Everything that a corpus's folder holds besides the work folder. Replacing a corpus removes nothing else. */
static const char *const corpus_files[] = {MANIFEST_NAME, MANIFEST_HOLDOUT_FOLDER, "[0-9][0-9][0-9][0-9]+([0-9]).shard",
                                           "+([0-9a-f])-[0-9]*.rows?(.partial-*)"};

static bool is_corpus_file(const char *name)
{
    for (int i = 0; i < COUNT_OF(corpus_files); i++)
        if (fnmatch(corpus_files[i], name, FNM_EXTMATCH) == 0)
            return true;
    return vocab_owns_file(name);
}

bool prepare_folder_holds_model(const char *folder)
{
    static const char *const names[] = {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                                        "tf_model.h5", "bert_model.ckpt.index"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (folder_holds(folder, names[i]))
            return true;
    return false;
}

static bool would_be_lost(const char *path, Error *error)
{
    return error_set(error, ERROR_INPUT,
                     "%s: is not part of a corpus, but would be replaced; move it, or give --out a new folder", path);
}

/* For a subfolder that is removed whole. A kill may have left files half written in it. */
static bool check_only_corpus_files(const char *folder, Error *error)
{
    PathList names = {0};
    bool ok = file_is_folder(folder) ? folder_list(folder, &names, error) : would_be_lost(folder, error);
    for (int i = 0; ok && i < names.count; i++) {
        char *name = names.paths[i], *path = memory_format("%s/%s", folder, name), *partial = strstr(name, ".partial-");
        if (partial)
            *partial = '\0';
        ok = is_corpus_file(name) || would_be_lost(path, error);
        free(path);
    }
    path_list_free(&names);
    return ok;
}

static bool check_subfolder(const char *out, const char *name, Error *error)
{
    char *path = memory_format("%s/%s", out, name);
    const bool ok = !file_exists(path) || check_only_corpus_files(path, error);
    free(path);
    return ok;
}

/* Whether the files with a corpus's names were written as one. The work folder gets its manifest before anything is
 * moved, and so speaks for a move that was interrupted. */
static bool has_held_corpus(const char *out)
{
    Manifest manifest;
    Error ignored;
    const bool has_manifest = manifest_read(&manifest, out, &ignored);
    manifest_free(&manifest);
    return has_manifest || folder_holds(out, "00000.shard") ||
           folder_holds(out, MANIFEST_WORK_FOLDER "/" MANIFEST_NAME);
}

/* A vocab.txt that equals the vocabulary in use can be overwritten safely. */
static bool is_same_vocab(const char *path, const Vocab *vocab)
{
    Error ignored;
    Vocab *found = vocab ? vocab_load(path, vocab_lower_case(vocab) ? CASING_LOWER : CASING_KEEP, &ignored) : NULL;
    const bool same = found && vocab_fingerprint(found) == vocab_fingerprint(vocab);
    vocab_free(found);
    return same;
}

static bool check_is_no_input(const char *path, const Inputs *inputs, Error *error)
{
    for (int i = 0; i < inputs->files.count; i++)
        if (file_is_same(path, inputs->files.paths[i]))
            return error_set(error, ERROR_INPUT, "%s: is an input, but would be replaced; give --out a new folder",
                             path);
    return true;
}

bool prepare_folder_check(const char *out, const Inputs *inputs, const Vocab *vocab, Error *error)
{
    const bool is_corpus = has_held_corpus(out);
    PathList names = {0};
    bool ok = folder_list(out, &names, error);
    for (int i = 0; ok && i < names.count; i++) {
        const char *name = names.paths[i];
        if (!is_corpus_file(name))
            continue;
        char *path = memory_format("%s/%s", out, name);
        const bool is_ours = is_corpus || (strcmp(name, "vocab.txt") == 0 && is_same_vocab(path, vocab));
        ok = is_ours ? check_is_no_input(path, inputs, error) : would_be_lost(path, error);
        free(path);
    }
    path_list_free(&names);
    if (ok && prepare_folder_holds_model(out))
        return error_set(error, ERROR_INPUT,
                         "%s: holds a model, whose tokenizer a corpus's files would change; give --out a new folder",
                         out);
    return ok && check_subfolder(out, MANIFEST_HOLDOUT_FOLDER, error) &&
           check_subfolder(out, MANIFEST_WORK_FOLDER, error) &&
           check_subfolder(out, MANIFEST_WORK_FOLDER "/" MANIFEST_HOLDOUT_FOLDER, error);
}

static bool remove_in(const char *folder, const char *name, Error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    const bool ok = file_remove_tree(path, error);
    free(path);
    return ok;
}

static bool move_up(const char *work, const char *out, const char *name, Error *error)
{
    char *from = memory_format("%s/%s", work, name), *to = memory_format("%s/%s", out, name);
    const bool ok = file_rename(from, to, error);
    free(from);
    free(to);
    return ok;
}

static bool have_same_bytes(const char *path, const char *other_path)
{
    FileMap first = {0}, second = {0};
    const bool same = file_map(&first, path, &(Error){0}) && file_map(&second, other_path, &(Error){0}) &&
                      first.size_bytes == second.size_bytes &&
                      (!first.bytes || memcmp(first.bytes, second.bytes, (size_t)first.size_bytes) == 0);
    file_unmap(&first);
    file_unmap(&second);
    return same;
}

/* Only some tokenizers have files beyond the usual ones, so such a file may as well be the user's. It cannot stay,
 * since it would be loaded with the new tokenizer. */
static bool clear_old_file(const char *work, const char *out, const char *name, Error *error)
{
    static const char usual[] = "@(tokenizer|tokenizer_config|special_tokens_map|added_tokens).json";
    char *old = memory_format("%s/%s", out, name), *new = memory_format("%s/%s", work, name);
    const bool may_be_users =
        vocab_owns_file(name) && fnmatch(usual, name, FNM_EXTMATCH) != 0 && !have_same_bytes(old, new);
    const bool ok = may_be_users ? file_set_aside(old, old, "is no part of the new corpus's tokenizer", error)
                                 : file_remove_tree(old, error);
    free(new);
    free(old);
    return ok;
}

bool prepare_folder_publish(const char *work, const char *out, Error *error)
{
    PathList old = {0}, fresh = {0};
    bool ok = remove_in(out, MANIFEST_NAME, error) && folder_list(out, &old, error) && folder_list(work, &fresh, error);
    /* The vocab.txt there may be the user's only copy, so it is replaced in one step. */
    for (int i = 0; ok && i < old.count; i++)
        ok = !is_corpus_file(old.paths[i]) || strcmp(old.paths[i], "vocab.txt") == 0 ||
             clear_old_file(work, out, old.paths[i], error);
    for (int i = 0; ok && i < fresh.count; i++)
        ok = strcmp(fresh.paths[i], MANIFEST_NAME) == 0 || move_up(work, out, fresh.paths[i], error);
    path_list_free(&old);
    path_list_free(&fresh);
    return ok && move_up(work, out, MANIFEST_NAME, error);
}
