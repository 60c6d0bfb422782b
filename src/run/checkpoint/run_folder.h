/* run_folder.h: the folder that a run owns: its lock, config.cfg, kernels.json, the series of checkpoints and the
 * `latest` link. */
#ifndef PRETRAIN_RUN_CHECKPOINT_RUN_FOLDER_H
#define PRETRAIN_RUN_CHECKPOINT_RUN_FOLDER_H

#include "run/checkpoint/checkpoint.h"

typedef struct RunFolder RunFolder;

/* Makes the folder and locks it. Fails if another process holds it, or if the run would overwrite files that no run
 * wrote. */
RunFolder *run_folder_open(const char *path, Error *error);
/* The same, but read-only: nothing is created, locked or cleaned up. Use the result only for queries. */
RunFolder *run_folder_peek(const char *path, Error *error);
/* Accepts NULL. */
void run_folder_close(RunFolder *folder);

/* Whether a run has started here before, with or without reaching a checkpoint. */
bool run_folder_was_used(const RunFolder *folder);
/* For a folder from run_folder_peek: fails if it cannot be written, and warns if another run holds it. */
bool run_folder_check_access(const RunFolder *folder, Error *error);
int run_folder_checkpoint_count(const RunFolder *folder);
/* `age` 0 is the newest. The caller frees the path. */
char *run_folder_checkpoint(const RunFolder *folder, int age);

bool run_folder_write_config(const RunFolder *folder, const Config *config, Error *error);
/* Without plans it writes nothing. */
bool run_folder_write_kernel_plans(const RunFolder *folder, const json_t *plans, Error *error);
/* Renames the checkpoints after `step`, which were found damaged, to step-N.damaged, and repairs `latest`. */
bool run_folder_rewind(RunFolder *folder, int64_t step, Error *error);

/* The checkpoint appears atomically. Only then are all but the newest `keep` removed; 0 keeps all. */
bool run_folder_save(RunFolder *folder, const CheckpointState *state, const Parameters *parameters, const Vocab *vocab,
                     int keep, Error *error);

#endif
