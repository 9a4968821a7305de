/*
 * Throws away what PostgreSQL still sends on half-closed sockets. A backend that is blocked in a
 * write never looks for its client's end of input, so it would keep its locks for as long as nobody
 * read. The work is done by a thread that exists only while there are such sockets.
 */
#ifndef PG_DRAINER_H
#define PG_DRAINER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

typedef struct draining_socket {
    int fd; /* non-blocking */
    int64_t give_up_at;
    bool listed;
    LIST_ENTRY(draining_socket) link;
} draining_socket;

/* Drains the socket until the server closes it or `give_up_at` passes. */
void drainer_add(draining_socket *socket);

/* Call this before closing the socket. It does nothing if the socket is not being drained. */
void drainer_remove(draining_socket *socket);

typedef enum { DRAIN_GOT_DATA, DRAIN_EMPTY, DRAIN_FINISHED } drain_result;

/* Reads once, on the caller's thread. */
drain_result drain_once(const draining_socket *socket);

#endif
