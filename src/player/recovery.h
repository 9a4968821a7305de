/*
 * The time to recover: from a given moment to the last bad request of the last bad second. A
 * request is bad unless it succeeds in time, and a second is bad when too few of the requests due
 * in it are good. Seconds count back from the final request, so that the last one is whole.
 */
#ifndef PLAYER_RECOVERY_H
#define PLAYER_RECOVERY_H

#include "player/output.h"

#include <stdbool.h>

typedef struct {
    int64_t from;    /* SPW_FOREVER if nothing disturbs the run */
    double success;  /* the share of a second's requests that must be good */
    int64_t latency; /* the longest that a good request takes */
} recovery_goal;

typedef struct recovery recovery;

/* Requests are due before or at `end`. */
recovery *recovery_create(const recovery_goal *goal, int64_t end);
void recovery_destroy(recovery *self);

void recovery_record(recovery *self, int64_t due, bool succeeded, int64_t latency);

/* Seconds; "never" if the last second is bad; null if nothing was due from the goal's moment on. */
json_t *recovery_time(const recovery *self);

#endif
