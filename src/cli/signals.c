/* signals.c: the handlers, which may run on any thread. */
#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>
#include <unistd.h>

#include "ranks/group.h"

/* Wrappers such as `timeout` pass one Ctrl-C on twice, which must not count as a second one. */
enum { REPEAT_SECONDS = 2 };

static atomic_int received;
static atomic_long received_at;
static atomic_bool tells_user;

static void note_signal(int number)
{
    static const char message[] = "\nfinishing the step and saving; Ctrl-C again exits without saving\n";
    int none = 0;
    if (!atomic_load(&received))
        atomic_store(&received_at, time(NULL));
    if (atomic_compare_exchange_strong(&received, &none, number)) {
        if (number == SIGINT && tells_user && write(STDERR_FILENO, message, sizeof message - 1) < 0)
            return;
    } else if (number == SIGINT && time(NULL) - atomic_load(&received_at) >= REPEAT_SECONDS) {
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
    }
}

static void exit_at_once(int number)
{
    static const char message[] = "\nstopped before the first step; to go on, run the same command again\n";
    (void)number;
    if (!group_request_stop())
        _exit(write(STDERR_FILENO, message, sizeof message - 1) < 0);
}

static void handle_with(void (*handler)(int number))
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
}

static void exit_on_signal(void)
{
    handle_with(exit_at_once);
}

static void defer_signals(bool prints)
{
    tells_user = prints && isatty(STDERR_FILENO);
    handle_with(note_signal);
    /* Ctrl-C also ends a `| tee`, and a limit on file sizes should be an error like a full disk. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static const char *pending(void)
{
    const int number = atomic_load(&received);
    return !number ? NULL : number == SIGINT ? "SIGINT" : number == SIGTERM ? "SIGTERM" : "SIGUSR1";
}

const RunSignals training_signals = {exit_on_signal, defer_signals, pending};
