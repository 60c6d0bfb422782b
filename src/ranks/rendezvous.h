/* rendezvous.h: how the ranks find each other. Each connects to rank 0, the leader, and to no other. */
#ifndef PRETRAIN_RANKS_RENDEZVOUS_H
#define PRETRAIN_RANKS_RENDEZVOUS_H

#include "ranks/placement.h"

/* One line carries the ranks' meetings, and the other is the watchdog's. */
typedef enum { LINE_MEETINGS, LINE_WATCH, LINE_COUNT } Line;

typedef struct {
    int rank;
    int lines[LINE_COUNT]; /* sockets, or -1 */
    char host[PLACEMENT_HOST_BYTES];
} Peer;

/* The leader's peers are all the other ranks, in order; another rank's is the leader. */
typedef struct {
    Peer *all;
    int count;
} Peers;

/* Takes the first free port from placement->port on, or any if that is 0, and stores it there. */
int rendezvous_listen(Placement *placement, Error *error);
/* The leader passes its listener, which is closed, and the others -1. After a failure, `peers` holds those that did
 * come. Either way the caller closes them. */
bool rendezvous_gather(const Placement *placement, int listener, double timeout_s, Peers *peers, Error *error);
void rendezvous_close(Peers *peers);

/* "rank 3", or "ranks 1, 4 to 7 and 9", of those for which `chosen[rank]` holds. The caller frees it. */
char *rendezvous_name_ranks(const bool *chosen, int ranks);

#endif
