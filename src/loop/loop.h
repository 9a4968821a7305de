/*
 * The event loop: timers, a queue through which other threads hand work back, and descriptors.
 *
 * A loop belongs to one thread, and only loop_post and loop_is_current may be called from another.
 * Callers own the timers, messages and watches, and embed them in their own structs.
 */
#ifndef LOOP_LOOP_H
#define LOOP_LOOP_H

#include "loop/timer_heap.h"

#include <stddef.h>

typedef struct event_loop event_loop;

/* ---- On both clocks ---- */

/* The loop belongs to the thread that creates it. Returns NULL with errno set. */
event_loop *loop_create(void);
void loop_destroy(event_loop *loop);

bool loop_is_current(const event_loop *loop);

/* `due` is an spw_now() reading. A timer that is already running is moved to the new time. Timers
 * with equal times fire in the order in which they were started. */
void loop_timer_start(event_loop *loop, loop_timer *timer, int64_t due);
/* Does nothing to a timer that is not running. */
void loop_timer_stop(event_loop *loop, loop_timer *timer);

typedef struct loop_message {
    void (*on_delivery)(struct loop_message *message);
    struct loop_message *next;
#ifdef SPILLWAY_SIMULATED
    event_loop *loop; /* there, all loops share one queue */
#endif
} loop_message;

/* Cannot fail or block. Messages are delivered in order, and never from inside this call. */
void loop_post(event_loop *loop, loop_message *message);

/* ---- On the real clock only ---- */

/* Waits for up to `timeout` nanoseconds, or SPW_FOREVER, then calls everything that is ready. */
void loop_turn(event_loop *loop, int64_t timeout);

/* Hands the loop to a new thread, which turns it. Returns 0 or an errno value. */
int loop_start_thread(event_loop *loop, const char *name);
/* Waits until that thread has delivered the messages posted so far and has ended. The loop then
 * belongs to the caller. */
void loop_stop_thread(event_loop *loop);

typedef struct loop_watch {
    void (*on_ready)(struct loop_watch *watch);
    int fd;
    uint32_t fired; /* the events for which on_ready is being called */
} loop_watch;

/* `events` are epoll's. With a NULL watch the descriptor only ends the wait. */
bool loop_watch_start(event_loop *loop, int fd, uint32_t events, loop_watch *watch);
bool loop_watch_change(event_loop *loop, loop_watch *watch, uint32_t events);
/* The watch is not called again, even in the current turn, so it may be freed at once. */
void loop_watch_stop(event_loop *loop, loop_watch *watch);

#endif
