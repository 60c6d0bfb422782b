/* socket.h: TCP connections between ranks, which must all have the same byte order. Functions that return a socket
 * return -1 on failure. */
#ifndef PRETRAIN_RANKS_SOCKET_H
#define PRETRAIN_RANKS_SOCKET_H

#include "util/base.h"

#define SOCKET_NO_TIMEOUT (-1.0)

/* Listens on the loopback interface if `host` is localhost, and otherwise on all interfaces. Port 0 takes any free
 * port. */
int socket_listen(const char *host, int port);
int socket_port(int listener);
int socket_accept(int listener, double seconds);
int socket_connect(const char *host, int port, double seconds);
/* For a parent and its children. Each message goes whole to one reader. */
bool socket_pair(int ends[2]);
/* Accepts -1. */
void socket_close(int socket);

bool socket_send(int socket, const void *bytes, int64_t size_bytes);
/* False if the connection ends, or stays silent for `seconds`. */
bool socket_receive(int socket, void *bytes, int64_t size_bytes, double seconds);

#endif
