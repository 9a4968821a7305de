/*
 * One call of an experiment, as its coordinator thread sees it.
 *
 * Failure is sticky. The first one is kept and ends every later wait at once, so an experiment
 * reads as straight-line code, and what it returns after a failure is thrown away. A client that
 * leaves, a shutdown and the time limit end the waits in the same way.
 */
#ifndef PROBES_PROBE_H
#define PROBES_PROBE_H

#include "runtime/node.h"

#define PROBE_TIME_LIMIT (60 * SPW_SECOND)

/* What running probes share. Only one at a time may use each of the first two. A probe takes them
 * in this order, which rules out a deadlock. */
typedef enum {
    LIVE_DISPATCHERS,
    LIVE_DATABASE,
    PROBE_THREADS,
    PROBE_MEMORY, /* in bytes */
    PROBE_RESOURCES
} probe_resource;

typedef struct {
    size_t of[PROBE_RESOURCES];
} probe_needs;

typedef struct {
    json_t *input; /* the query, or a POST's body */
    topology *topology;
    parker parker; /* the coordinator's; tasks notify it of every change */
    probe_needs reserved;

    /* Guards `problem`, and the probe's harnesses. It may be taken under a dispatcher's lock. */
    pthread_mutex_t lock;
    reason failure; /* of the problem, if there is one */
    json_t *problem;
} probe;

/* Returns a new report, or NULL after a failure. */
typedef json_t *experiment(probe *self);
experiment probe_placement, probe_cpu, probe_pekko, probe_abort, probe_contention,
    probe_connection_pool, probe_policies, probe_batch, probe_limit, probe_permits, probe_script;

/* Their query parameters. */
extern const field cpu_parameters[], overflow_parameters[], contention_parameters[],
    connection_pool_parameters[], policies_parameters[], batch_parameters[], limit_parameters[],
    permits_parameters[];

/* Any thread may call these three. They return false, for `return probe_fail(...)`. */
bool probe_fail(probe *self, reason why, const char *format, ...) PRINTF_LIKE(3);
bool probe_fail_on_input(probe *self, const input_error *error);
bool probe_fail_for_memory(probe *self);

static inline bool probe_has_stopped(probe *self)
{
    return parker_is_interrupted(&self->parker);
}

/* Reads the query into `parameters`, or fails the probe. */
bool probe_read(probe *self, const field *schema, void *parameters);

/* Waits for a share of the budget, which is the probe's until it is released. Call it once. */
bool probe_reserve(probe *self, probe_needs needs);
/* Releases that share, except for up to `bytes` of memory. */
void probe_release_all_but(probe *self, size_t bytes);

/* Waits until `holds` is true, checking at each notification. Returns false if the probe stopped
 * first. */
bool probe_await(probe *self, bool (*holds)(void *context), void *context);

/* Finds a dispatcher that the config is free to remove. */
bool probe_find_dispatcher(probe *self, const char *name, size_t *index);

/* Takes a report of a task that was refused, and adds the members of a 503 problem to it. */
json_t *probe_report_refusal(json_t *report, const spw_task *refused);

#endif
