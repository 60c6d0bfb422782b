/* partial_file.h: removing an unfinished output file when a signal ends the command. */
#ifndef PRETRAIN_CLI_PARTIAL_FILE_H
#define PRETRAIN_CLI_PARTIAL_FILE_H

#include "util/file.h"

/* From now on, SIGINT, SIGTERM and SIGHUP remove the writer's file before they end the process. One writer at most. */
void partial_file_remove_on_signal(const FileWriter *writer);

#endif
