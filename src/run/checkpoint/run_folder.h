/* run_folder.h: the folder that a run owns: its lock, and the care that nothing else in it is lost. */
#ifndef PRETRAIN_RUN_CHECKPOINT_RUN_FOLDER_H
#define PRETRAIN_RUN_CHECKPOINT_RUN_FOLDER_H

#include "run/checkpoint/series.h"

typedef struct RunFolder RunFolder;

/* Makes the folder and locks it. Fails if another process holds it, if it lies in a checkpoint, or if it holds another
 * program's results. */
RunFolder *run_folder_open(const char *path, Error *error);
/* The same, but read-only: nothing is created or locked. Use the result only for queries. */
RunFolder *run_folder_peek(const char *path, Error *error);
/* Accepts NULL. */
void run_folder_close(RunFolder *folder);

/* Whether a run has started here before, with or without reaching a checkpoint. */
bool run_folder_was_used(const RunFolder *folder);
/* For a folder from run_folder_peek: fails if it cannot be written, and warns if another run holds it. */
bool run_folder_check_access(const RunFolder *folder, Error *error);
Series *run_folder_series(const RunFolder *folder);

/* Cleans up after a killed run, and writes config.cfg and, if there are plans, kernels.json. */
bool run_folder_begin(const RunFolder *folder, const Config *config, const json_t *kernel_plans, Error *error);

#endif
