/* rendezvous.h: how the ranks find each other. Each connects to rank 0, and to no other. */
#ifndef PRETRAIN_RANKS_RENDEZVOUS_H
#define PRETRAIN_RANKS_RENDEZVOUS_H

#include "ranks/placement.h"

/* Each connected pair of ranks has two sockets, so that heartbeats never queue behind a collective. */
typedef enum { CHANNEL_COLLECTIVES, CHANNEL_WATCHDOG, CHANNEL_COUNT } Channel;

typedef struct {
    int rank;
    int sockets[CHANNEL_COUNT]; /* -1 until connected */
    char host[PLACEMENT_HOST_BYTES];
} Peer;

/* Rank 0's peers are all the other ranks, in order. Any other rank has one peer, rank 0. */
typedef struct {
    Peer *all;
    int count;
} Peers;

/* Takes the first free port from placement->port on, or any if that is 0, and stores it there. */
int rendezvous_listen(Placement *placement, Error *error);
/* Rank 0 passes its listener, and the others pass -1. After a failure, `peers` holds the ranks that did
 * connect. Either way the caller closes `peers`. */
bool rendezvous_connect(const Placement *placement, int listener, double timeout_s, Peers *peers, Error *error);
void rendezvous_close(Peers *peers);

/* "rank 3", or "ranks 1, 4 to 7 and 9", of those for which `chosen[rank]` holds. The caller frees it. */
char *rendezvous_format_ranks(const bool *chosen, int ranks);

#endif
