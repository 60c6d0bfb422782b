/* partial_file.c: the handler keeps its own copy of the path, so it stays safe after the writer is freed. */
#include "cli/partial_file.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "util/base.h"

static char partial_path[PATH_MAX];

static void remove_and_reraise(int number)
{
    unlink(partial_path);
    raise(number);
}

void partial_file_remove_on_signal(const FileWriter *writer)
{
    snprintf(partial_path, sizeof partial_path, "%s", file_writer_partial_path(writer));
    const struct sigaction action = {.sa_handler = remove_and_reraise, .sa_flags = SA_RESETHAND};
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        /* An ignored signal stays ignored, so that nohup works. */
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}
