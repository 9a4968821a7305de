/*
 * CoDel's test for a standing queue, as folly applies it to thread pools: the queue is overloaded
 * for one interval if even the shortest wait in the interval before exceeded the target. A burst
 * that drains within an interval therefore never counts. The caller supplies the time.
 */
#ifndef SPILLWAY_CODEL_H
#define SPILLWAY_CODEL_H

#include "spillway.h"
#include "system/clock.h"

/* All zeros is a queue that is not overloaded. */
typedef struct {
    int64_t interval_end;
    int64_t shortest_wait; /* SPW_FOREVER until the interval has a sample */
    bool overloaded;
} codel_state;

/*
 * Begins a new interval if this one is over. An interval has no sample when every worker was
 * stuck throughout. It is then judged by how long the oldest task has waited so far.
 */
static inline void codel_advance(codel_state *state, const spw_codel *settings, int64_t now,
                                 int64_t oldest_wait)
{
    if (now < state->interval_end)
        return;
    int64_t shortest = state->shortest_wait == SPW_FOREVER ? oldest_wait : state->shortest_wait;
    *state = (codel_state){
        .interval_end = spw_deadline(now, settings->interval),
        .shortest_wait = SPW_FOREVER,
        .overloaded = shortest > settings->target,
    };
}

static inline void codel_record(codel_state *state, int64_t wait)
{
    if (wait < state->shortest_wait)
        state->shortest_wait = wait;
}

/* When a task that was queued at `queued_at` is to be shed, as things stand. */
static inline int64_t codel_shed_time(const codel_state *state, const spw_codel *settings,
                                      int64_t queued_at)
{
    if (!state->overloaded)
        return SPW_FOREVER;
    return spw_deadline(spw_deadline(queued_at, settings->target), settings->target);
}

#endif
