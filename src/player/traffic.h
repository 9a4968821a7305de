/* What one of the plan's clients sends: seeded stages, or an access log. */
#ifndef PLAYER_TRAFFIC_H
#define PLAYER_TRAFFIC_H

#include "player/access_log.h"
#include "player/plan.h"

typedef struct {
    const planned_client *planned;
    uint32_t seed;
    int64_t duration;
    char **route_names; /* such as "POST /orders", by an arrival's `route` */
    size_t route_count;
    access_log *log; /* NULL unless it replays one */
    char **paths;    /* that a replay sends, by route */
} traffic;

void traffic_init(traffic *self, const planned_client *planned, uint32_t seed);
void traffic_release(traffic *self);

/* Each call starts the same arrivals from their beginning. Returns a source to free(). */
arrival_source *traffic_arrivals(const traffic *self);

#endif
