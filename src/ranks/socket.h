/* socket.h: TCP connections between ranks, which all have one byte order. A socket of -1 is a failure. */
#ifndef PRETRAIN_RANKS_SOCKET_H
#define PRETRAIN_RANKS_SOCKET_H

#include "util/base.h"

#define WIRE_FOREVER (-1.0)

/* For connections to `host`: on the loopback interface if that is where it leads, and otherwise on all. Port 0 takes
 * any free one. */
int wire_listen(const char *host, int port);
int wire_port(int listener);
int wire_accept(int listener, double seconds);
int wire_connect(const char *host, int port, double seconds);
/* Accepts -1. */
void wire_close(int socket);

bool wire_send(int socket, const void *bytes, int64_t size_bytes);
/* False if the connection ends, or stays silent for `seconds`. */
bool wire_receive(int socket, void *bytes, int64_t size_bytes, double seconds);

#endif
