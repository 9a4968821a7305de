/* A probe's private connection pool, and an observer that asks PostgreSQL what its sessions do. */
#ifndef PROBES_SESSIONS_H
#define PROBES_SESSIONS_H

#include "probes/harness.h"
#include "resources/pool.h"

#define SESSIONS_SLEEP_MAX (10 * SPW_SECOND)
enum { SESSIONS_MAX = 32 };

typedef struct {
    probe *probe;
    int64_t sleep;
    pg_pool *pool, *observer;
    char count_sleepers[192];
} sessions;

/* Set `probe` and `sleep` first. Reserves LIVE_DATABASE with the rest of `needs`, and connects to
 * pool main's database. Call sessions_close either way, once no task is left. */
bool sessions_open(sessions *self, uint32_t size, probe_needs needs);
void sessions_close(sessions *self);

/* For a harness whose context is the sessions: borrows a connection and runs pg_sleep on it. */
harness_work sessions_sleep;

typedef struct {
    uint32_t asleep; /* by pg_stat_activity */
    pg_snapshot pool;
    spw_saturation dispatcher;
} sessions_observation;

/*
 * Watches until each running task waits for a connection or is seen asleep in PostgreSQL. If a
 * query ends first, returns the last observation before that.
 */
sessions_observation sessions_watch(sessions *self, harness *queries);

#endif
