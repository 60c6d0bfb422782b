/* shard_folder.c: goes by the names of files, without opening any. */
#include "data/input/shard_folder.h"

#include "util/folder.h"

/* A user's own text may be called corpus.json too. */
bool is_shard_folder(const char *folder)
{
    return folder_holds(folder, "00000.shard") || folder_holds(folder, MANIFEST_WORK_FOLDER) ||
           (folder_holds(folder, MANIFEST_NAME) && folder_holds(folder, "tokenizer_config.json"));
}
