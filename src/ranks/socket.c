/* socket.c: blocking sockets, with poll for the timeouts. */
#include "ranks/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

static bool await(int socket, short events, double seconds)
{
    struct pollfd watched = {.fd = socket, .events = events};
    int ready = 0;
    do
        ready = poll(&watched, 1, seconds < 0 ? -1 : (int)(1e3 * seconds));
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

static int listen_at(const Address *address)
{
    const int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -1;
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->any.sa_family == AF_INET6)
        set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(listener, &address->any, sizeof *address) == 0 && listen(listener, SOMAXCONN) == 0)
        return listener;
    const int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

int socket_listen(const char *host, int port)
{
    const bool local = strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0;
    const Address v6 = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)}};
    const Address v4 = {.v4 = {.sin_family = AF_INET,
                               .sin_port = htons((uint16_t)port),
                               .sin_addr = {htonl(local ? INADDR_LOOPBACK : INADDR_ANY)}}};
    const int listener = local ? -1 : listen_at(&v6);
    return listener >= 0 ? listener : listen_at(&v4);
}

int socket_port(int listener)
{
    Address address = {0};
    getsockname(listener, &address.any, &(socklen_t){sizeof address});
    return ntohs(address.any.sa_family == AF_INET6 ? address.v6.sin6_port : address.v4.sin_port);
}

int socket_accept(int listener, double seconds)
{
    const int socket = await(listener, POLLIN, seconds) ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (socket >= 0)
        set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    return socket;
}

static int connect_to(const struct addrinfo *address, double seconds)
{
    const int opened = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int fault = 0;
    if (opened >= 0 && (connect(opened, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS) &&
        await(opened, POLLOUT, seconds) &&
        getsockopt(opened, SOL_SOCKET, SO_ERROR, &fault, &(socklen_t){sizeof fault}) == 0 && !fault &&
        fcntl(opened, F_SETFL, 0) == 0) {
        set_option(opened, IPPROTO_TCP, TCP_NODELAY, 1);
        return opened;
    }
    socket_close(opened);
    return -1;
}

int socket_connect(const char *host, int port, double seconds)
{
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found = NULL;
    if (getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return -1;
    int socket = -1;
    for (const struct addrinfo *address = found; address && socket < 0; address = address->ai_next)
        socket = connect_to(address, seconds);
    freeaddrinfo(found);
    return socket;
}

bool socket_pair(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
}

void socket_close(int socket)
{
    if (socket >= 0)
        close(socket);
}

bool socket_send(int socket, const void *bytes, int64_t size_bytes)
{
    for (int64_t done = 0; done < size_bytes;) {
        const ssize_t sent = send(socket, (const char *)bytes + done, (size_t)(size_bytes - done), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += max_i64(sent, 0);
    }
    return true;
}

bool socket_receive(int socket, void *bytes, int64_t size_bytes, double seconds)
{
    for (int64_t done = 0; done < size_bytes;) {
        if (seconds >= 0 && !await(socket, POLLIN, seconds))
            return false;
        const ssize_t received = recv(socket, (char *)bytes + done, (size_t)(size_bytes - done), 0);
        if (received == 0 || (received < 0 && errno != EINTR))
            return false;
        done += max_i64(received, 0);
    }
    return true;
}
