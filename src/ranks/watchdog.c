/* watchdog.c: the leader watches every rank and passes bad news on; the others watch the leader. Time is counted in the
 * thread's own turns, so a job that was suspended as a whole does not take that for silence. */
#include "ranks/watchdog.h"

#include <math.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "ranks/socket.h"
#include "util/clock.h"
#include "util/job.h"
#include "util/memory.h"
#include "util/units.h"

#define RESUME_HINT "The same command resumes from the newest checkpoint"

/* A rank that has failed gets `tidying_s` to close what it holds. A leader may be late by `lateness_s` with the news
 * that the rendezvous has failed. */
static const double longest_beat_s = 1, tidying_s = 2, lateness_s = 5;

/* A heartbeat, or the start of a message, whose Error is of the kind given. */
typedef struct {
    int64_t progress, meetings;
    int32_t kind, message_bytes;
} Notice;

typedef struct {
    Notice latest;
    double silent_s;
} Watched;

struct Watchdog {
    const Peers *peers;
    int rank;
    double timeout_s, beat_s;
    WatchdogAlarm *alarm;
    void *context;
    pthread_t thread;
    int bell; /* wakes the thread */

    atomic_llong progress, meetings;
    atomic_bool patient, stopping, failed, dismissed;
    Error failure; /* this rank's own, once `failed` is set */

    /* The thread's. */
    Watched *watched;
    struct pollfd *polled; /* the peers, then the bell */
    int64_t seen_progress;
    double stalled_s;
};

void watchdog_tell(const Peers *peers, const Error *error)
{
    struct {
        Notice notice;
        char message[sizeof error->message];
    } news = {{.kind = (int32_t)error->kind, .message_bytes = (int32_t)strlen(error->message)}, ""};
    memcpy(news.message, error->message, (size_t)news.notice.message_bytes);
    for (int i = 0; i < peers->count; i++)
        if (peers->all[i].lines[LINE_WATCH] >= 0)
            wire_send(peers->all[i].lines[LINE_WATCH], &news, (int64_t)sizeof news.notice + news.notice.message_bytes);
}

static void beat(const Watchdog *watchdog)
{
    const Notice notice = {.progress = watchdog->progress, .meetings = watchdog->meetings};
    for (int i = 0; i < watchdog->peers->count; i++)
        wire_send(watchdog->peers->all[i].lines[LINE_WATCH], &notice, sizeof notice);
}

/* False with the news, if it is bad. */
static bool hear(Watchdog *watchdog, int index, bool *leader_knows, Error *error)
{
    const Peer *peer = &watchdog->peers->all[index];
    Notice notice;
    char message[sizeof error->message] = "";
    const int socket = peer->lines[LINE_WATCH];
    if (!wire_receive(socket, &notice, sizeof notice, tidying_s) || notice.message_bytes < 0 ||
        notice.message_bytes >= (int)sizeof message || !wire_receive(socket, message, notice.message_bytes, tidying_s))
        return error_set(error, ERROR_SYSTEM,
                         "rank %d, on %s, has died; look at its log, and at its machine's free memory. " RESUME_HINT,
                         peer->rank, peer->host);
    watchdog->watched[index] = (Watched){notice, 0};
    if (!notice.message_bytes)
        return true;
    *leader_knows = true;
    error_write(error, (ErrorKind)notice.kind, "%s", message);
    if (peer->rank && error->kind)
        error_prefix(error, "rank %d, on %s", peer->rank, peer->host);
    return false;
}

static bool blame_stall(const Watchdog *watchdog, Error *error)
{
    const int ranks = watchdog->peers->count + 1;
    int64_t *meetings = memory_allocate(ranks, sizeof *meetings), fewest = INT64_MAX;
    bool *behind = memory_allocate(ranks, sizeof *behind), all = true;
    for (int rank = 0; rank < ranks; rank++) {
        meetings[rank] = rank ? watchdog->watched[rank - 1].latest.meetings : watchdog->meetings;
        fewest = min_i64(fewest, meetings[rank]);
    }
    for (int rank = 0; rank < ranks; rank++)
        all &= behind[rank] = meetings[rank] == fewest;
    char *names = rendezvous_name_ranks(behind, ranks);
    error_write(error, ERROR_SYSTEM,
                "the run has stalled for %s, waiting for %s; check %s, or raise rank_timeout if a pass or a checkpoint "
                "takes that long. " RESUME_HINT,
                units_time(watchdog->timeout_s).text, all ? "the devices or the network" : names,
                all ? "them with nvidia-smi and NCCL_DEBUG=WARN" : "the disk and the GPU there");
    free(names);
    free(behind);
    free(meetings);
    return false;
}

static bool count_time(Watchdog *watchdog, double seconds, Error *error)
{
    int64_t progress = watchdog->progress;
    for (int i = 0; i < watchdog->peers->count; i++) {
        const Peer *peer = &watchdog->peers->all[i];
        progress += watchdog->watched[i].latest.progress;
        watchdog->watched[i].silent_s += seconds;
        if (watchdog->watched[i].silent_s > watchdog->timeout_s)
            return error_set(error, ERROR_SYSTEM,
                             "rank %d, on %s, has been silent for %s: it is stopped, or its machine or the network is "
                             "down. " RESUME_HINT,
                             peer->rank, peer->host, units_time(watchdog->timeout_s).text);
    }
    const bool stands_still = watchdog->rank == 0 && !watchdog->patient && progress == watchdog->seen_progress;
    watchdog->stalled_s = stands_still ? watchdog->stalled_s + seconds : 0;
    watchdog->seen_progress = progress;
    /* Silence says more, so it gets the first word. */
    return watchdog->stalled_s <= watchdog->timeout_s + 2 * watchdog->beat_s || blame_stall(watchdog, error);
}

/* False with the news, or true when the training thread calls. */
static bool watch(Watchdog *watchdog, bool *leader_knows, Error *error)
{
    const int count = watchdog->peers->count;
    for (double last_beat = -INFINITY; !watchdog->stopping && !watchdog->failed;) {
        if (watchdog->dismissed) {
            *leader_knows = true;
            return error_set(error, ERROR_NONE, "stopped before the first step; to go on, run the same command again");
        }
        const double now = clock_seconds();
        if (now - last_beat >= watchdog->beat_s) {
            beat(watchdog);
            if (!count_time(watchdog, watchdog->beat_s, error))
                return false;
            last_beat = now;
        }
        poll(watchdog->polled, (nfds_t)count + 1, 1 + (int)(1e3 * (last_beat + watchdog->beat_s - now)));
        for (int i = 0; i < count && !watchdog->stopping; i++)
            if (watchdog->polled[i].revents && !hear(watchdog, i, leader_knows, error))
                return false;
    }
    return true;
}

static void *run(void *argument)
{
    Watchdog *watchdog = argument;
    Error error;
    bool leader_knows = false;
    if (!watch(watchdog, &leader_knows, &error) && !watchdog->failed) {
        if (watchdog->rank == 0 || watchdog->dismissed)
            watchdog_tell(watchdog->peers, &error);
        watchdog->alarm(watchdog->context, &error, leader_knows);
    }
    if (!watchdog->failed)
        return NULL;
    watchdog_tell(watchdog->peers, &watchdog->failure);
    for (const double began = clock_seconds(); !watchdog->stopping; usleep(10000))
        if (clock_seconds() - began > tidying_s)
            watchdog->alarm(watchdog->context, &watchdog->failure, true);
    return NULL;
}

static void release(Watchdog *watchdog)
{
    wire_close(watchdog->bell);
    free(watchdog->polled);
    free(watchdog->watched);
    free(watchdog);
}

Watchdog *watchdog_start(const Peers *peers, int rank, double timeout_s, WatchdogAlarm *alarm, void *context,
                         Error *error)
{
    Watchdog *watchdog = memory_allocate(1, sizeof *watchdog);
    *watchdog = (Watchdog){.peers = peers,
                           .rank = rank,
                           .timeout_s = timeout_s,
                           .beat_s = fmin(timeout_s / 20, longest_beat_s),
                           .alarm = alarm,
                           .context = context,
                           .bell = eventfd(0, EFD_CLOEXEC),
                           .watched = memory_allocate(peers->count, sizeof(Watched)),
                           .polled = memory_allocate(peers->count + 1, sizeof(struct pollfd))};
    for (int i = 0; i <= peers->count; i++)
        watchdog->polled[i] = (struct pollfd){.fd = i < peers->count ? peers->all[i].lines[LINE_WATCH] : watchdog->bell,
                                              .events = POLLIN};
    watchdog->watched[0].silent_s = rank ? -lateness_s : 0;
    if (watchdog->bell >= 0 && job_create_thread(&watchdog->thread, run, watchdog) == 0)
        return watchdog;
    error_write(error, ERROR_SYSTEM,
                "cannot start the thread that watches the other ranks; raise the limits on processes and files (ulimit "
                "-u and -n)");
    release(watchdog);
    return NULL;
}

void watchdog_stop(Watchdog *watchdog)
{
    if (!watchdog)
        return;
    watchdog->stopping = true;
    eventfd_write(watchdog->bell, 1);
    pthread_join(watchdog->thread, NULL);
    release(watchdog);
}

void watchdog_note_progress(Watchdog *watchdog)
{
    watchdog->progress++;
}

void watchdog_note_meeting(Watchdog *watchdog)
{
    watchdog->progress++;
    watchdog->meetings++;
}

void watchdog_be_patient(Watchdog *watchdog, bool patient)
{
    watchdog->patient = patient;
}

void watchdog_dismiss(Watchdog *watchdog)
{
    watchdog->dismissed = true;
    eventfd_write(watchdog->bell, 1);
}

void watchdog_fail(Watchdog *watchdog, const Error *error)
{
    watchdog->failure = *error;
    watchdog->failure.kind = error->kind ? error->kind : ERROR_SYSTEM;
    watchdog->failed = true;
    eventfd_write(watchdog->bell, 1);
}
