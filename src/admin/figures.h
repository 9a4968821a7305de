/* Each figure of a dispatcher or a pool, declared once for /admin/state and /metrics alike. */
#ifndef ADMIN_FIGURES_H
#define ADMIN_FIGURES_H

#include "runtime/topology.h"

/* A figure that does not apply, such as the free permits where there is no limit. */
#define NO_FIGURE UINT64_MAX

typedef struct {
    const char *key;    /* in /admin/state; NULL if the settings there already say it */
    const char *metric; /* a counter if it ends in _total, otherwise a gauge */
    const char *label;  /* tells apart neighbours that share a metric */
    const char *help;   /* on the first of those */
    size_t offset;      /* of a uint64_t in the figures */
} figure;

typedef struct {
    spw_ledger ledger;
    uint64_t on_caller, wasted, threads, idle_threads, largest_threads, permits_free;
    uint64_t max_threads, queue;
    bool full;
    uint64_t refusals[SPW_REASON_DEADLINE];
} dispatcher_figures;

typedef struct {
    uint64_t active, idle, waiters, size, opened, acquired;
    uint64_t failures[REASON_DATABASE_UNAVAILABLE + 1];
} pool_figures;

/* Tables that end with {0}. */
extern const figure dispatcher_figure_table[], pool_figure_table[];

dispatcher_figures figures_of_dispatcher(const topology *current, size_t index);
pool_figures figures_of_pool(const topology *current, size_t index);

static inline uint64_t figure_value(const figure *which, const void *figures)
{
    return *(const uint64_t *)((const char *)figures + which->offset);
}

#endif
