/* resume.h: which checkpoint a run resumes from, and whether it is still the same run. */
#ifndef PRETRAIN_RUN_CHECKPOINT_RESUME_H
#define PRETRAIN_RUN_CHECKPOINT_RESUME_H

#include "run/checkpoint/run_folder.h"

typedef struct {
    char *checkpoint; /* NULL for a new run; the caller frees it */
    CheckpointState state;
    int age; /* of the checkpoint in the run's series, or -1 if it is elsewhere */
} Resume;

/* Follows the `resume` key. Warns of each damaged checkpoint that it skips, and changes nothing on disk. */
bool resume_find(Resume *resume, const RunFolder *folder, const Config *config, Error *error);
/* For a checkpoint whose weights turn out to have diverged: moves on to the newest good one before it. */
bool resume_find_earlier(Resume *resume, const RunFolder *folder, const Config *config, Error *error);

/* Fails if any setting has changed that must not, and names all of them. */
bool resume_check_settings(const Resume *resume, const Config *config, Error *error);
/* Refuses other data or another vocabulary. */
bool resume_check_data(const Resume *resume, const CheckpointState *now, Error *error);
/* Logs each change that is applied. */
void resume_announce(const Resume *resume, const CheckpointState *now);

#endif
