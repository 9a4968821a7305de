/* One path of /admin/state over time, put together from the nodes' answers as they arrive. */
#ifndef PLAYER_SERIES_H
#define PLAYER_SERIES_H

#include "player/cluster.h"
#include "player/plan.h"

enum { MOST_DIFFERENT_ANSWERS = 8 };

typedef struct {
    const planned_state *wanted;
    const char *path;
    bool is_setting;

    /* The reading in progress. */
    size_t answers;
    double sum;
    struct different_answer {
        size_t node; /* the first to give it */
        json_t *value;
    } * different; /* NULL until the series meets something that cannot be summed */
    size_t different_count;

    /* For a counter: each node's last value, or NaN, and the growth so far. */
    double *previous;
    double growth;

    size_t length;
    json_t *last;
    json_t *values; /* NULL while every value has equalled `last` */
} series;

/* Nodes are numbered below `node_count`. */
void series_init(series *self, const planned_state *wanted, const char *path, size_t node_count);
void series_release(series *self);

void series_add_answer(series *self, size_t node, const state_value *value);
void series_end_reading(series *self);

/* The node's counters start again from zero. */
void series_node_restarted(series *self, size_t node);

json_t *series_report(const series *self, size_t service);

#endif
