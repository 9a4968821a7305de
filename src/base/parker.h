/*
 * Where a task's thread waits, so that one call can interrupt it whatever it is waiting for: time,
 * CPU work, a connection, a socket or a release. One thread waits at a time. The lock inside is a
 * leaf, so notify and interrupt may be called under any other lock.
 */
#ifndef BASE_PARKER_H
#define BASE_PARKER_H

#include "system/system.h"

typedef struct {
    spw_mutex lock;
    spw_cond changed;
    uint32_t interrupted; /* written under the lock, and also read atomically without it */
    bool notified;
    int64_t limit; /* the spw_now() at which the parker interrupts itself */
    void (*waker)(void *context);
    void *waker_context;
} parker;

typedef enum { PARK_READY, PARK_TIMED_OUT, PARK_INTERRUPTED } park_result;

void parker_init(parker *self, int64_t limit);
void parker_destroy(parker *self);

/* Ends the current or the next parker_wait. A waiter must check its own condition afterwards. */
void parker_notify(parker *self);

/* Ends the current wait and every later one. */
void parker_interrupt(parker *self);
bool parker_is_interrupted(parker *self);

/* Deadlines are spw_now() readings. */
park_result parker_wait(parker *self, int64_t deadline);

/* Ignores notifications. Returns false if interrupted. */
bool parker_sleep(parker *self, int64_t duration);

/* Keeps a core busy for `duration` of CPU time. Returns false if interrupted. */
bool parker_use_cpu(parker *self, int64_t duration);

/* For a thread that is about to wait elsewhere, as in poll(). Until the waker is set back to NULL,
 * parker_interrupt calls it, under the parker's lock. That wait must end at `limit` by itself. */
void parker_set_waker(parker *self, void (*waker)(void *context), void *context);

#endif
