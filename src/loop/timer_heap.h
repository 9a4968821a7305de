/*
 * Timers in order of their time, and equal times in the order in which they were added.
 *
 * This is a pairing heap whose links are inside the timers, so nothing is allocated and nothing
 * can fail. Adding takes constant time, and removing takes logarithmic time on average.
 */
#ifndef LOOP_TIMER_HEAP_H
#define LOOP_TIMER_HEAP_H

#include <stdbool.h>
#include <stdint.h>

/* Zero it, and set `on_due`. */
typedef struct loop_timer {
    void (*on_due)(struct loop_timer *timer);
    int64_t due;
    uint64_t sequence; /* 0 while the timer is in no heap */
#ifdef SPILLWAY_SIMULATED
    /* There, all loops share one wheel of timers. */
    struct event_loop *loop;
    struct timer_link {
        struct timer_link *next, *previous;
    } link;
#endif
    struct loop_timer *first_child, *next_sibling;
    struct loop_timer *previous; /* the sibling before it or, for a first child, the parent */
} loop_timer;

/* Zero it to start. */
typedef struct {
    loop_timer *first; /* the soonest, or NULL */
    uint64_t last_sequence;
} timer_heap;

/* A timer that is already in the heap is moved to the new time. */
void timer_heap_add(timer_heap *heap, loop_timer *timer, int64_t due);

/* Does nothing to a timer that is not in the heap. */
void timer_heap_remove(timer_heap *heap, loop_timer *timer);

/* False again by the time that `on_due` is called. */
static inline bool loop_timer_is_running(const loop_timer *timer)
{
    return timer->sequence != 0;
}

#endif
