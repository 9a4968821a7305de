/*
 * A topology is a config brought to life. A reload or a PATCH makes a new one, and work keeps the
 * topology that it started under. Dispatchers and pools are shared from one to the next by name.
 * One that is dropped is shut down only when no older topology is left, so it drains by itself,
 * and comes back with its tasks if its name does.
 *
 * All of this is for the loop's thread, except what is marked.
 */
#ifndef RUNTIME_TOPOLOGY_H
#define RUNTIME_TOPOLOGY_H

#include "base/histogram.h"
#include "config/config.h"

#include <sys/queue.h>

/* An spw_dispatcher's context. */
typedef struct live_dispatcher {
    spw_dispatcher *dispatcher;
    /* Any thread: */
    histogram queue_wait, run_time;
    _Atomic uint64_t wasted;
    _Atomic uint64_t refusals[SPW_REASON_DEADLINE];

    int64_t saturated_since; /* 0 while it is not */
    uint64_t overflow_seen;
    uint64_t last_generation; /* of the topologies that have it */
    LIST_ENTRY(live_dispatcher) link;
} live_dispatcher;

typedef struct live_pool {
    pg_pool *pool;
    char name[SPW_NAME_MAX + 1];
    /* Any thread: */
    histogram wait;
    _Atomic uint64_t acquired;
    _Atomic uint64_t failures[REASON_DATABASE_UNAVAILABLE + 1]; /* to acquire, by reason */

    uint64_t last_generation;
    LIST_ENTRY(live_pool) link;
} live_pool;

/* The arrays are in the config's order. Any thread that holds a topology may read it. */
typedef struct topology {
    config *config;
    live_dispatcher **dispatchers;
    live_pool **pools;
    uint64_t *arrivals; /* by route, for the loop only; it numbers the random draws */
    uint64_t generation;
    atomic_uint holders;
    LIST_ENTRY(topology) link;
} topology;

typedef struct {
    topology *current;
    LIST_HEAD(, topology) topologies; /* newest first */
    LIST_HEAD(, live_dispatcher) dispatchers;
    LIST_HEAD(, live_pool) pools;
} topology_set;

/* Takes the config, and makes all of it current or none of it. Returns 0 or an errno value. */
int topology_apply(topology_set *set, config *next);

/* Frees what nothing holds any more. Never blocks. */
void topology_collect(topology_set *set);

/* Cancels every task on every dispatcher, those that were dropped included. */
void topology_stop_all(topology_set *set);

/* Call once nothing holds a topology. Waits for the dispatchers' threads. */
void topology_destroy_all(topology_set *set);

/* What every dispatcher in the server is created with, a probe's private ones included. */
spw_options topology_dispatcher_options(const char *name);

/* Any thread: adds an ended task to the histograms of the live dispatcher that ran it. */
void topology_record_timing(const spw_task *task);

#endif
