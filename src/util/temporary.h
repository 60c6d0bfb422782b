/* temporary.h: the files and folders that must not outlive the process, so that a signal handler can remove them. Any
 * thread may call these. */
#ifndef PRETRAIN_UTIL_TEMPORARY_H
#define PRETRAIN_UTIL_TEMPORARY_H

void temporary_add(const char *path);
/* For a path that has been removed, or has become permanent. */
void temporary_forget(const char *path);
/* Removes them with all that they hold. Async-signal-safe. */
void temporary_remove_all(void);

#endif
