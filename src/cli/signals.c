/* signals.c: the handlers, which may run on any thread. */
#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>
#include <unistd.h>

#include "ranks/group.h"
#include "util/temporary.h"

/* Wrappers such as `timeout` pass one Ctrl-C on twice, which must not count as a second one. */
enum { REPEAT_SECONDS = 2 };

/* Schedulers send the last three before a job's time is up. */
static const char *const stop_signals[RUN_SIGNAL_LIMIT] = {
    [SIGINT] = "SIGINT",   [SIGTERM] = "SIGTERM", [SIGHUP] = "SIGHUP",
    [SIGUSR1] = "SIGUSR1", [SIGUSR2] = "SIGUSR2", [SIGXCPU] = "SIGXCPU"};

static atomic_int received;
static atomic_long received_at;
static atomic_bool tells_user;

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void clean_up_and_die(int number)
{
    temporary_remove_all();
    signal(number, SIG_DFL);
    raise(number);
}

void signals_remove_temporary_files(void)
{
    for (int number = 1; number < RUN_SIGNAL_LIMIT; number++)
        if ((stop_signals[number] || number == SIGPIPE) && !is_ignored(number))
            sigaction(number, &(struct sigaction){.sa_handler = clean_up_and_die}, NULL);
}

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
        clean_up_and_die(SIGINT);
    }
}

static void exit_at_once(int number)
{
    static const char message[] = "\nstopped before the first step; to go on, run the same command again\n";
    (void)number;
    if (group_request_stop())
        return;
    temporary_remove_all();
    _exit(write(STDERR_FILENO, message, sizeof message - 1) < 0);
}

/* Under nohup, a closed terminal does not stop the run. */
static void handle_with(void (*handler)(int number))
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    for (int number = 1; number < RUN_SIGNAL_LIMIT; number++)
        if (stop_signals[number] && !(number == SIGHUP && is_ignored(number)))
            sigaction(number, &action, NULL);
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

static int pending(void)
{
    return atomic_load(&received);
}

const RunSignals training_signals = {exit_on_signal, defer_signals, pending, stop_signals};
