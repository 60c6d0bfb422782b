/* rendezvous.c: nothing is kept on disk, so an earlier job can leave only processes behind. The leader greets each
 * caller with its job's identity, and a rank says nothing to a listener that is not its own leader. */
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

enum { PROTOCOL = 1, PORTS = 8, MOST_NAMED_RUNS = 20, RETRY_US = 50000 };
static const double answer_s = 1, quiet_s = 5;

typedef struct {
    char magic[8];
    uint64_t job;
} Greeting;

typedef struct {
    Greeting greeting;
    int32_t protocol, rank, ranks, line;
    char host[PLACEMENT_HOST_BYTES];
} Hello;

typedef struct {
    const Placement *placement;
    Peers *peers;
    double started, timeout_s;
    pid_t parent;
    bool announced;
} Wait;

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
    /* Its own machine may call it localhost, while the others use its address. */
    const char *host = placement_spans_machines(placement) ? "" : placement->host;
    for (int i = 0; i < PORTS; i++) {
        const int listener = wire_listen(host, placement->port ? placement->port + i : 0);
        if (listener >= 0) {
            placement->port = wire_port(listener);
            return listener;
        }
    }
    error_write(error, ERROR_SYSTEM,
                "rank 0 cannot listen for the others on any port from %d to %d: %s; set another MASTER_PORT",
                placement->port, placement->port + PORTS - 1, strerror(errno));
    return -1;
}

char *rendezvous_name_ranks(const bool *chosen, int ranks)
{
    int left = 0, runs = 0;
    for (int rank = 0; rank < ranks; rank++)
        left += chosen[rank];
    char text[32 * (MOST_NAMED_RUNS + 2)];
    int length = sprintf(text, left == 1 ? "rank" : "ranks");
    for (int first = 0, last = 0; first < ranks && runs < MOST_NAMED_RUNS; last = first = last + 1) {
        if (!chosen[first])
            continue;
        while (last + 1 < ranks && chosen[last + 1])
            last++;
        last = last == first + 1 ? first : last;
        left -= last - first + 1;
        length += sprintf(text + length, "%s %d", !runs++ ? "" : left ? "," : " and", first);
        length += last > first ? sprintf(text + length, " to %d", last) : 0;
    }
    return left ? memory_format("%s and %d more", text, left) : memory_format("%s", text);
}

/* Two of torchrun's jobs can have the same identity, so one whose torchrun was killed must not stay to be found. */
static bool check_launcher(const Wait *wait, Error *error)
{
    const Placement *placement = wait->placement;
    const bool has_parent = placement->launcher == LAUNCHER_OWN
                                ? placement->rank > 0
                                : placement->launcher == LAUNCHER_TORCHRUN && getenv("TORCHELASTIC_RUN_ID");
    return !has_parent || getppid() == wait->parent ||
           error_set(error, ERROR_SYSTEM, "the process that started rank %d has gone; start the job again",
                     placement->rank);
}

static bool is_complete(const Peer *peer)
{
    return peer->lines[LINE_MEETINGS] >= 0 && peer->lines[LINE_WATCH] >= 0;
}

static char *name_missing(const Wait *wait)
{
    bool *missing = memory_allocate(wait->placement->ranks, sizeof *missing);
    for (int i = 0; i < wait->peers->count; i++)
        missing[wait->peers->all[i].rank] = !is_complete(&wait->peers->all[i]);
    char *names = rendezvous_name_ranks(missing, wait->placement->ranks);
    free(missing);
    return names;
}

static bool keep_waiting(Wait *wait, Error *error)
{
    const Placement *placement = wait->placement;
    const double waited_s = clock_seconds() - wait->started;
    if (!check_launcher(wait, error))
        return false;
    if (waited_s < wait->timeout_s && (wait->announced || waited_s < quiet_s))
        return true;
    char *names = name_missing(wait);
    if (waited_s < wait->timeout_s)
        log_info("waiting for %s of the %d that %s started", names, placement->ranks,
                 placement_launcher_name(placement));
    else if (placement->rank == 0)
        error_write(
            error, ERROR_SYSTEM,
            "%s of %d did not arrive within %s; look at their logs, check that they can reach %s on port %d, or "
            "raise rank_timeout",
            names, placement->ranks, units_time(wait->timeout_s).text, placement->host, placement->port);
    else
        error_write(error, ERROR_SYSTEM,
                    "rank 0 did not answer rank %d within %s; look at its log, check that it runs on %s (MASTER_ADDR) "
                    "and that ports %d to %d are open there, or raise rank_timeout",
                    placement->rank, units_time(wait->timeout_s).text, placement->host, placement->port,
                    placement->port + PORTS - 1);
    free(names);
    wait->announced = true;
    return waited_s < wait->timeout_s;
}

static bool check_hello(const Wait *wait, const Hello *hello, Error *error)
{
    const int ranks = wait->placement->ranks;
    if (hello->protocol != PROTOCOL)
        return error_set(error, ERROR_INPUT,
                         "rank %d, on %s, runs another version of pretrain; use one on all machines", hello->rank,
                         hello->host);
    if (hello->ranks != ranks || hello->rank < 1 || hello->rank >= ranks || hello->line < 0 ||
        hello->line >= LINE_COUNT)
        return error_set(error, ERROR_INPUT,
                         "rank %d, on %s, counts %d ranks and rank 0 counts %d; start all with the same number",
                         hello->rank, hello->host, hello->ranks, ranks);
    const Peer *peer = &wait->peers->all[hello->rank - 1];
    return peer->lines[hello->line] < 0 ||
           error_set(error, ERROR_INPUT,
                     "two processes are rank %d, on %s and on %s; give each its own rank, and stop what an earlier job "
                     "left running",
                     hello->rank, peer->host, hello->host);
}

static bool welcome(Wait *wait, int listener, Error *error)
{
    const Greeting greeting = greeting_of(wait->placement);
    for (int awaited = LINE_COUNT * wait->peers->count; awaited;) {
        if (!keep_waiting(wait, error))
            return false;
        Hello hello;
        const int socket = wire_accept(listener, RETRY_US / 1e6);
        if (socket < 0 || !wire_send(socket, &greeting, sizeof greeting) ||
            !wire_receive(socket, &hello, sizeof hello, answer_s) || !is_own(&hello.greeting, wait->placement)) {
            wire_close(socket);
            continue;
        }
        hello.host[sizeof hello.host - 1] = '\0';
        if (!check_hello(wait, &hello, error) || !wire_send(socket, "", 1)) {
            wire_close(socket);
            if (error->kind)
                return false;
            continue;
        }
        Peer *peer = &wait->peers->all[hello.rank - 1];
        peer->lines[hello.line] = socket;
        memcpy(peer->host, hello.host, sizeof peer->host);
        awaited--;
    }
    return true;
}

static int call(const Placement *placement, int port, Line line)
{
    Hello hello = {greeting_of(placement), PROTOCOL, placement->rank, placement->ranks, (int32_t)line, ""};
    gethostname(hello.host, sizeof hello.host - 1);
    Greeting greeting;
    char accepted = 0;
    const int socket = wire_connect(placement->host, port, answer_s);
    if (socket >= 0 && wire_receive(socket, &greeting, sizeof greeting, answer_s) && is_own(&greeting, placement) &&
        wire_send(socket, &hello, sizeof hello) && wire_receive(socket, &accepted, 1, quiet_s))
        return socket;
    wire_close(socket);
    return -1;
}

static bool find_leader(Wait *wait, Error *error)
{
    const Placement *placement = wait->placement;
    const int ports = placement->launcher == LAUNCHER_OWN ? 1 : PORTS;
    Peer *leader = &wait->peers->all[0];
    memcpy(leader->host, placement->host, sizeof leader->host);
    for (int line = 0, offset = 0; line < LINE_COUNT;) {
        if (!keep_waiting(wait, error))
            return false;
        leader->lines[line] = call(placement, placement->port + offset, line);
        if (leader->lines[line] >= 0)
            line++;
        else if ((offset = (offset + 1) % ports) == 0)
            usleep(RETRY_US);
    }
    return true;
}

bool rendezvous_gather(const Placement *placement, int listener, double timeout_s, Peers *peers, Error *error)
{
    const bool leads = placement->rank == 0;
    peers->count = leads ? placement->ranks - 1 : 1;
    peers->all = memory_allocate(peers->count, sizeof *peers->all);
    for (int i = 0; i < peers->count; i++)
        peers->all[i] = (Peer){.rank = leads ? i + 1 : 0, .lines = {-1, -1}};
    Wait wait = {placement, peers, clock_seconds(), timeout_s, getppid(), false};
    error->kind = ERROR_NONE;
    const bool ok = leads ? welcome(&wait, listener, error) : find_leader(&wait, error);
    wire_close(listener);
    return ok;
}

void rendezvous_close(Peers *peers)
{
    for (int i = 0; i < peers->count; i++)
        for (int line = 0; line < LINE_COUNT; line++)
            wire_close(peers->all[i].lines[line]);
    free(peers->all);
    *peers = (Peers){0};
}
