/* rendezvous.c: nothing is kept on disk, so an earlier job can leave only processes behind. Rank 0 starts each
 * connection by sending its job id, and a rank answers only if that id is its own. */
#include "ranks/rendezvous.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ranks/socket.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

enum { PROTOCOL = 2, PORTS = 8, MAX_NAMED_RANGES = 20, RETRY_US = 50000 };
static const double reply_timeout_s = 1, slow_wait_s = 5;

typedef struct {
    char magic[8];
    uint64_t job;
} Greeting;

typedef struct {
    Greeting greeting;
    int32_t protocol, rank, ranks, channel;
    char host[PLACEMENT_HOST_BYTES];
} Hello;

typedef struct {
    const Placement *placement;
    Peers *peers;
    double started, timeout_s;
    pid_t parent;
    bool announced;
} Rendezvous;

static Greeting greeting_of(const Placement *placement)
{
    return (Greeting){{'p', 'r', 'e', 't', 'r', 'a', 'i', 'n'}, placement->job};
}

static bool is_own(const Greeting *greeting, const Placement *placement)
{
    const Greeting own = greeting_of(placement);
    return memcmp(greeting, &own, sizeof own) == 0;
}

int rendezvous_listen(Placement *placement, Error *error)
{
    /* Across machines, listen on all interfaces: rank 0 may know itself as localhost while the others use its address.
     */
    const char *host = placement_spans_machines(placement) ? "" : placement->host;
    for (int i = 0; i < PORTS; i++) {
        const int listener = socket_listen(host, placement->port ? placement->port + i : 0);
        if (listener >= 0) {
            placement->port = socket_port(listener);
            return listener;
        }
    }
    error_write(error, ERROR_SYSTEM,
                "rank 0 cannot listen for the others on any port from %d to %d: %s; set another MASTER_PORT",
                placement->port, placement->port + PORTS - 1, strerror(errno));
    return -1;
}

char *rendezvous_format_ranks(const bool *chosen, int ranks)
{
    int left = 0, ranges = 0;
    for (int rank = 0; rank < ranks; rank++)
        left += chosen[rank];
    char text[32 * (MAX_NAMED_RANGES + 2)];
    int length = sprintf(text, left == 1 ? "rank" : "ranks");
    for (int first = 0, last = 0; first < ranks && ranges < MAX_NAMED_RANGES; last = first = last + 1) {
        if (!chosen[first])
            continue;
        while (last + 1 < ranks && chosen[last + 1])
            last++;
        last = last == first + 1 ? first : last;
        left -= last - first + 1;
        length += sprintf(text + length, "%s %d", !ranges++ ? "" : left ? "," : " and", first);
        length += last > first ? sprintf(text + length, " to %d", last) : 0;
    }
    return left ? memory_format("%s and %d more", text, left) : memory_format("%s", text);
}

/* Two torchrun jobs can have the same id. A rank whose launcher was killed must stop waiting, or it could join the next
 * job. */
static bool check_launcher(const Rendezvous *rendezvous, Error *error)
{
    const Placement *placement = rendezvous->placement;
    const bool has_parent =
        placement_is_child(placement) || (placement->launcher == LAUNCHER_TORCHRUN && getenv("TORCHELASTIC_RUN_ID"));
    return !has_parent || getppid() == rendezvous->parent ||
           error_set(error, ERROR_SYSTEM, "the process that started rank %d has gone; start the job again",
                     placement->rank);
}

static bool is_complete(const Peer *peer)
{
    return peer->sockets[CHANNEL_COLLECTIVES] >= 0 && peer->sockets[CHANNEL_WATCHDOG] >= 0;
}

static char *format_missing(const Rendezvous *rendezvous)
{
    bool *missing = memory_allocate(rendezvous->placement->ranks, sizeof *missing);
    for (int i = 0; i < rendezvous->peers->count; i++)
        missing[rendezvous->peers->all[i].rank] = !is_complete(&rendezvous->peers->all[i]);
    char *names = rendezvous_format_ranks(missing, rendezvous->placement->ranks);
    free(missing);
    return names;
}

static bool keep_waiting(Rendezvous *rendezvous, Error *error)
{
    const Placement *placement = rendezvous->placement;
    const double waited_s = clock_seconds() - rendezvous->started;
    if (!check_launcher(rendezvous, error))
        return false;
    if (waited_s < rendezvous->timeout_s && (rendezvous->announced || waited_s < slow_wait_s))
        return true;
    char *names = format_missing(rendezvous);
    if (waited_s < rendezvous->timeout_s)
        log_info("waiting for %s of the %d that %s started%s", names, placement->ranks,
                 placement_launcher_name(placement),
                 placement->launcher == LAUNCHER_SLURM && !placement->rank && getenv("SLURM_PTY_PORT")
                     ? "; if this command was not started by srun itself, unset SLURM_PROCID"
                     : "");
    else if (placement->rank == 0)
        error_write(
            error, ERROR_SYSTEM,
            "%s of %d did not arrive within %s; look at their logs, check that they can reach %s on port %d, or "
            "raise rank_timeout",
            names, placement->ranks, units_time(rendezvous->timeout_s).text, placement->host, placement->port);
    else
        error_write(error, ERROR_SYSTEM,
                    "rank 0 did not answer rank %d within %s; look at its log, check that it runs on %s (MASTER_ADDR) "
                    "and that ports %d to %d are open there, or raise rank_timeout",
                    placement->rank, units_time(rendezvous->timeout_s).text, placement->host, placement->port,
                    placement->port + PORTS - 1);
    free(names);
    rendezvous->announced = true;
    return waited_s < rendezvous->timeout_s;
}

static bool check_hello(const Rendezvous *rendezvous, const Hello *hello, Error *error)
{
    const int ranks = rendezvous->placement->ranks;
    if (hello->protocol != PROTOCOL)
        return error_set(error, ERROR_INPUT,
                         "rank %d, on %s, runs another version of pretrain; use one on all machines", hello->rank,
                         hello->host);
    if (hello->ranks != ranks || hello->rank < 1 || hello->rank >= ranks || hello->channel < 0 ||
        hello->channel >= CHANNEL_COUNT)
        return error_set(error, ERROR_INPUT,
                         "rank %d, on %s, counts %d ranks and rank 0 counts %d; start all with the same number",
                         hello->rank, hello->host, hello->ranks, ranks);
    const Peer *peer = &rendezvous->peers->all[hello->rank - 1];
    return peer->sockets[hello->channel] < 0 ||
           error_set(error, ERROR_INPUT,
                     "two processes are rank %d, on %s and on %s; give each its own rank, and stop what an earlier job "
                     "left running",
                     hello->rank, peer->host, hello->host);
}

static bool accept_ranks(Rendezvous *rendezvous, int listener, Error *error)
{
    const Greeting greeting = greeting_of(rendezvous->placement);
    for (int awaited = CHANNEL_COUNT * rendezvous->peers->count; awaited;) {
        if (!keep_waiting(rendezvous, error))
            return false;
        Hello hello;
        const int socket = socket_accept(listener, RETRY_US / 1e6);
        if (socket < 0 || !socket_send(socket, &greeting, sizeof greeting) ||
            !socket_receive(socket, &hello, sizeof hello, reply_timeout_s) ||
            !is_own(&hello.greeting, rendezvous->placement)) {
            socket_close(socket);
            continue;
        }
        hello.host[sizeof hello.host - 1] = '\0';
        if (!check_hello(rendezvous, &hello, error) || !socket_send(socket, "", 1)) {
            socket_close(socket);
            if (error->kind)
                return false;
            continue;
        }
        Peer *peer = &rendezvous->peers->all[hello.rank - 1];
        peer->sockets[hello.channel] = socket;
        memcpy(peer->host, hello.host, sizeof peer->host);
        awaited--;
    }
    return true;
}

static int try_connect(const Placement *placement, int port, Channel channel)
{
    Hello hello = {greeting_of(placement), PROTOCOL, placement->rank, placement->ranks, (int32_t)channel, ""};
    gethostname(hello.host, sizeof hello.host - 1);
    Greeting greeting;
    char accepted = 0;
    const int socket = socket_connect(placement->host, port, reply_timeout_s);
    if (socket >= 0 && socket_receive(socket, &greeting, sizeof greeting, reply_timeout_s) &&
        is_own(&greeting, placement) && socket_send(socket, &hello, sizeof hello) &&
        socket_receive(socket, &accepted, 1, slow_wait_s))
        return socket;
    socket_close(socket);
    return -1;
}

static bool connect_to_root(Rendezvous *rendezvous, Error *error)
{
    const Placement *placement = rendezvous->placement;
    const int ports = placement->launcher == LAUNCHER_OWN ? 1 : PORTS;
    Peer *root = &rendezvous->peers->all[0];
    memcpy(root->host, placement->host, sizeof root->host);
    for (int channel = 0, offset = 0; channel < CHANNEL_COUNT;) {
        if (!keep_waiting(rendezvous, error))
            return false;
        root->sockets[channel] = try_connect(placement, placement->port + offset, channel);
        if (root->sockets[channel] >= 0)
            channel++;
        else if ((offset = (offset + 1) % ports) == 0)
            usleep(RETRY_US);
    }
    return true;
}

bool rendezvous_connect(const Placement *placement, int listener, double timeout_s, Peers *peers, Error *error)
{
    const bool is_root = placement->rank == 0;
    peers->count = is_root ? placement->ranks - 1 : 1;
    peers->all = memory_allocate(peers->count, sizeof *peers->all);
    for (int i = 0; i < peers->count; i++)
        peers->all[i] = (Peer){.rank = is_root ? i + 1 : 0, .sockets = {-1, -1}};
    Rendezvous rendezvous = {placement, peers, clock_seconds(), timeout_s, getppid(), false};
    error->kind = ERROR_NONE;
    return is_root ? accept_ranks(&rendezvous, listener, error) : connect_to_root(&rendezvous, error);
}

void rendezvous_close(Peers *peers)
{
    for (int i = 0; i < peers->count; i++)
        for (int channel = 0; channel < CHANNEL_COUNT; channel++)
            socket_close(peers->all[i].sockets[channel]);
    free(peers->all);
    *peers = (Peers){0};
}
