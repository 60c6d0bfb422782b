/* restore.h: loading the checkpoint that a run resumes from. */
#ifndef PRETRAIN_RUN_RESTORE_H
#define PRETRAIN_RUN_RESTORE_H

#include "run/checkpoint/resume.h"
#include "run/session.h"

/* Loads the weights and the optimizer's state into the engine. If the weights have diverged, `resume` moves to the
 * newest checkpoint that is healthy. */
bool restore_checkpoint(const Session *session, Resume *resume, const RunFolder *folder, Error *error);

#endif
