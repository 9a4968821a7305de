/* Draws arrivals at one a second, and stretches time to fit each stage's rate. */
#include "client/arrivals.h"

#include "base/macros.h"
#include "base/random.h"
#include "system/clock.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    arrival_source source;
    load_shape shape;
    uint64_t time_random, route_random; /* apart, so that a change of routes moves no arrival */
    size_t stage;
    int64_t stage_start;
    uint32_t burst_sent;
    double position; /* of the next arrival, in requests expected since the stage began */
    double cumulative_weights[];
} staged_arrivals;

static double draw_gap(staged_arrivals *self)
{
    return self->shape.even ? 1 : -log(random_uniform(&self->time_random));
}

static double expected_requests(const load_stage *stage)
{
    return (stage->rate + stage->final_rate) / 2 * ((double)stage->duration / SPW_SECOND);
}

/* When the integral of the stage's rate reaches `requests`. */
static int64_t time_to_reach(const load_stage *stage, double requests)
{
    double rate_then = stage->rate;
    if (stage->final_rate != stage->rate) {
        double slope = (stage->final_rate - stage->rate) * SPW_SECOND / (double)stage->duration;
        rate_then = sqrt(fmax(stage->rate * stage->rate + 2 * slope * requests, 0));
    }
    if (requests == 0)
        return 0;
    int64_t time = (int64_t)(2 * requests * SPW_SECOND / (stage->rate + rate_then) + 0.5);
    return time < stage->duration ? time : stage->duration - 1;
}

static bool next_moment(staged_arrivals *self, int64_t *at)
{
    for (; self->stage < self->shape.stage_count; self->stage++) {
        const load_stage *stage = &self->shape.stages[self->stage];
        if (self->burst_sent < stage->burst) {
            self->burst_sent++;
            *at = self->stage_start;
            return true;
        }
        double expected = expected_requests(stage);
        if (self->position < expected) {
            *at = self->stage_start + time_to_reach(stage, self->position);
            self->position += draw_gap(self);
            return true;
        }
        self->position -= expected;
        self->stage_start += stage->duration;
        self->burst_sent = 0;
    }
    return false;
}

static uint32_t draw_route(staged_arrivals *self)
{
    uint32_t low = 0, high = (uint32_t)self->shape.route_count - 1;
    if (high == 0)
        return 0;
    double drawn = random_uniform(&self->route_random) * self->cumulative_weights[high];
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (self->cumulative_weights[middle] < drawn)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool next_arrival(arrival_source *source, arrival *next)
{
    staged_arrivals *self = CONTAINER_OF(source, staged_arrivals, source);
    if (!next_moment(self, &next->at))
        return false;
    next->route = draw_route(self);
    next->method = self->shape.routes[next->route].method;
    next->path = self->shape.routes[next->route].path;
    return true;
}

arrival_source *staged_arrivals_create(const load_shape *shape, uint32_t seed, const char *name)
{
    staged_arrivals *self = calloc(1, sizeof *self + shape->route_count * sizeof(double));
    if (!self)
        return NULL;
    self->source.next = next_arrival;
    self->shape = *shape;
    uint64_t stream = random_stream(seed, name);
    self->time_random = random_state(stream, 0);
    self->route_random = random_state(stream, 1);
    self->position = shape->even ? 0.5 : draw_gap(self);
    double total = 0;
    for (size_t i = 0; i < shape->route_count; i++)
        self->cumulative_weights[i] = total += shape->routes[i].weight;
    return &self->source;
}
