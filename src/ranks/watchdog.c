/* watchdog.c: rank 0 watches every rank and forwards any error; the others watch rank 0. Time is counted in heartbeats
 * and not by the clock, so a job that was suspended as a whole does not time out on resuming. */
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

/* A rank that has failed gets `cleanup_s` to close what it holds. Rank 0 gets `rendezvous_grace_s` beyond the timeout
 * for its first message, which may say that the rendezvous failed. */
static const double max_heartbeat_s = 1, cleanup_s = 2, rendezvous_grace_s = 5;

/* A heartbeat if `message_bytes` is 0. Otherwise the text of an Error of this `kind` follows. */
typedef struct {
    int64_t progress, collectives;
    int32_t kind, message_bytes;
} Header;

typedef struct {
    Header latest;
    double silent_s;
} PeerState;

struct Watchdog {
    const Peers *peers;
    int rank;
    double timeout_s, heartbeat_s;
    WatchdogAbort *on_abort;
    void *context;
    pthread_t thread;
    int wake_fd; /* an eventfd that wakes the thread */

    atomic_llong progress, collectives;
    atomic_bool stall_check_paused, stopping, failed, stop_requested;
    Error failure; /* this rank's own, once `failed` is set */

    /* Used only by the watchdog's thread. */
    PeerState *peer_states;
    struct pollfd *polled; /* the peers, then wake_fd */
    int64_t seen_progress;
    double stalled_s;
};

void watchdog_send_error(const Peers *peers, const Error *error)
{
    struct {
        Header header;
        char message[sizeof error->message];
    } packet = {{.kind = (int32_t)error->kind, .message_bytes = (int32_t)strlen(error->message)}, ""};
    memcpy(packet.message, error->message, (size_t)packet.header.message_bytes);
    for (int i = 0; i < peers->count; i++)
        if (peers->all[i].sockets[CHANNEL_WATCHDOG] >= 0)
            socket_send(peers->all[i].sockets[CHANNEL_WATCHDOG], &packet,
                        (int64_t)sizeof packet.header + packet.header.message_bytes);
}

static void send_heartbeat(const Watchdog *watchdog)
{
    const Header header = {.progress = watchdog->progress, .collectives = watchdog->collectives};
    for (int i = 0; i < watchdog->peers->count; i++)
        socket_send(watchdog->peers->all[i].sockets[CHANNEL_WATCHDOG], &header, sizeof header);
}

/* Reads one packet. False, with the error, if the peer has died or has sent one. */
static bool receive_packet(Watchdog *watchdog, int index, bool *root_reports, Error *error)
{
    const Peer *peer = &watchdog->peers->all[index];
    Header header;
    char message[sizeof error->message] = "";
    const int socket = peer->sockets[CHANNEL_WATCHDOG];
    if (!socket_receive(socket, &header, sizeof header, cleanup_s) || header.message_bytes < 0 ||
        header.message_bytes >= (int)sizeof message ||
        !socket_receive(socket, message, header.message_bytes, cleanup_s))
        return error_set(error, ERROR_SYSTEM,
                         "rank %d, on %s, has died; look at its log, and at its machine's free memory. " RESUME_HINT,
                         peer->rank, peer->host);
    watchdog->peer_states[index] = (PeerState){header, 0};
    if (!header.message_bytes)
        return true;
    *root_reports = true;
    error_write(error, (ErrorKind)header.kind, "%s", message);
    if (peer->rank && error->kind)
        error_prefix(error, "rank %d, on %s", peer->rank, peer->host);
    return false;
}

static bool report_stall(const Watchdog *watchdog, Error *error)
{
    const int ranks = watchdog->peers->count + 1;
    int64_t *collectives = memory_allocate(ranks, sizeof *collectives), fewest = INT64_MAX;
    bool *behind = memory_allocate(ranks, sizeof *behind), all = true;
    for (int rank = 0; rank < ranks; rank++) {
        collectives[rank] = rank ? watchdog->peer_states[rank - 1].latest.collectives : watchdog->collectives;
        fewest = min_i64(fewest, collectives[rank]);
    }
    for (int rank = 0; rank < ranks; rank++)
        all &= behind[rank] = collectives[rank] == fewest;
    char *names = rendezvous_format_ranks(behind, ranks);
    error_write(error, ERROR_SYSTEM,
                "the run has stalled for %s, waiting for %s; check %s, or raise rank_timeout if a pass or a checkpoint "
                "takes that long. " RESUME_HINT,
                units_time(watchdog->timeout_s).text, all ? "the devices or the network" : names,
                all ? "them with nvidia-smi and NCCL_DEBUG=WARN" : "the disk and the GPU there");
    free(names);
    free(behind);
    free(collectives);
    return false;
}

static bool check_timeouts(Watchdog *watchdog, double seconds, Error *error)
{
    int64_t progress = watchdog->progress;
    for (int i = 0; i < watchdog->peers->count; i++) {
        const Peer *peer = &watchdog->peers->all[i];
        progress += watchdog->peer_states[i].latest.progress;
        watchdog->peer_states[i].silent_s += seconds;
        if (watchdog->peer_states[i].silent_s > watchdog->timeout_s)
            return error_set(error, ERROR_SYSTEM,
                             "rank %d, on %s, has been silent for %s: it is stopped, or its machine or the network is "
                             "down. " RESUME_HINT,
                             peer->rank, peer->host, units_time(watchdog->timeout_s).text);
    }
    const bool no_progress =
        watchdog->rank == 0 && !watchdog->stall_check_paused && progress == watchdog->seen_progress;
    watchdog->stalled_s = no_progress ? watchdog->stalled_s + seconds : 0;
    watchdog->seen_progress = progress;
    /* Wait two heartbeats longer, so that a silent rank is reported first: that message names it. */
    return watchdog->stalled_s <= watchdog->timeout_s + 2 * watchdog->heartbeat_s || report_stall(watchdog, error);
}

/* True once this rank stops the watchdog or fails. False, with the error, if the run must end for any other reason. */
static bool watch(Watchdog *watchdog, bool *root_reports, Error *error)
{
    const int count = watchdog->peers->count;
    for (double last_heartbeat = -INFINITY; !watchdog->stopping && !watchdog->failed;) {
        if (watchdog->stop_requested) {
            *root_reports = true;
            return error_set(error, ERROR_NONE, "stopped before the first step; to go on, run the same command again");
        }
        const double now = clock_seconds();
        if (now - last_heartbeat >= watchdog->heartbeat_s) {
            send_heartbeat(watchdog);
            if (!check_timeouts(watchdog, watchdog->heartbeat_s, error))
                return false;
            last_heartbeat = now;
        }
        poll(watchdog->polled, (nfds_t)count + 1, 1 + (int)(1e3 * (last_heartbeat + watchdog->heartbeat_s - now)));
        for (int i = 0; i < count && !watchdog->stopping; i++)
            if (watchdog->polled[i].revents && !receive_packet(watchdog, i, root_reports, error))
                return false;
    }
    return true;
}

static void *run(void *argument)
{
    Watchdog *watchdog = argument;
    Error error;
    bool root_reports = false;
    if (!watch(watchdog, &root_reports, &error) && !watchdog->failed) {
        if (watchdog->rank == 0 || watchdog->stop_requested)
            watchdog_send_error(watchdog->peers, &error);
        watchdog->on_abort(watchdog->context, &error, root_reports);
    }
    if (!watchdog->failed)
        return NULL;
    watchdog_send_error(watchdog->peers, &watchdog->failure);
    for (const double began = clock_seconds(); !watchdog->stopping; usleep(10000))
        if (clock_seconds() - began > cleanup_s)
            watchdog->on_abort(watchdog->context, &watchdog->failure, true);
    return NULL;
}

static void release(Watchdog *watchdog)
{
    socket_close(watchdog->wake_fd);
    free(watchdog->polled);
    free(watchdog->peer_states);
    free(watchdog);
}

Watchdog *watchdog_start(const Peers *peers, int rank, double timeout_s, WatchdogAbort *on_abort, void *context,
                         Error *error)
{
    Watchdog *watchdog = memory_allocate(1, sizeof *watchdog);
    *watchdog = (Watchdog){.peers = peers,
                           .rank = rank,
                           .timeout_s = timeout_s,
                           .heartbeat_s = fmin(timeout_s / 20, max_heartbeat_s),
                           .on_abort = on_abort,
                           .context = context,
                           .wake_fd = eventfd(0, EFD_CLOEXEC),
                           .peer_states = memory_allocate(peers->count, sizeof(PeerState)),
                           .polled = memory_allocate(peers->count + 1, sizeof(struct pollfd))};
    for (int i = 0; i <= peers->count; i++)
        watchdog->polled[i] = (struct pollfd){
            .fd = i < peers->count ? peers->all[i].sockets[CHANNEL_WATCHDOG] : watchdog->wake_fd, .events = POLLIN};
    watchdog->peer_states[0].silent_s = rank ? -rendezvous_grace_s : 0;
    if (watchdog->wake_fd >= 0 && job_create_thread(&watchdog->thread, run, watchdog) == 0)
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
    eventfd_write(watchdog->wake_fd, 1);
    pthread_join(watchdog->thread, NULL);
    release(watchdog);
}

void watchdog_note_progress(Watchdog *watchdog)
{
    watchdog->progress++;
}

void watchdog_note_collective(Watchdog *watchdog)
{
    watchdog->progress++;
    watchdog->collectives++;
}

void watchdog_pause_stall_check(Watchdog *watchdog, bool paused)
{
    watchdog->stall_check_paused = paused;
}

void watchdog_request_stop(Watchdog *watchdog)
{
    watchdog->stop_requested = true;
    eventfd_write(watchdog->wake_fd, 1);
}

void watchdog_fail(Watchdog *watchdog, const Error *error)
{
    watchdog->failure = *error;
    watchdog->failure.kind = error->kind ? error->kind : ERROR_SYSTEM;
    watchdog->failed = true;
    eventfd_write(watchdog->wake_fd, 1);
}
