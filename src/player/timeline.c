#include "player/timeline.h"

#include "system/clock.h"

#include <sys/param.h>

#define SHORTEST_STEP (SPW_SECOND / 2)

void timeline_init(timeline *self, int64_t duration)
{
    /* The load gets half of the steps, and the rest are for the requests that outlast it. */
    int64_t multiple = howmany(duration, SHORTEST_STEP * (TIMELINE_STEPS / 2));
    self->step_length = SHORTEST_STEP * MAX(multiple, 1);
    self->duration = duration;
}

void timeline_release(timeline *self)
{
    for (size_t i = 0; i < TIMELINE_STEPS; i++)
        latencies_release(&self->steps[i].latency);
}

void timeline_double_steps(timeline *self)
{
    for (size_t i = 1; i < TIMELINE_STEPS; i++) {
        timeline_step *from = &self->steps[i], *into = &self->steps[i / 2];
        into->requests += from->requests;
        into->attempts += from->attempts;
        for (outcome how = 0; how < OUTCOME_COUNT; how++)
            into->ended[how] += from->ended[how];
        require_memory(latencies_add(&into->latency, &from->latency));
        latencies_release(&from->latency);
        *from = (timeline_step){0};
    }
    self->step_length *= 2;
}

static size_t steps_in_use(const timeline *self)
{
    size_t count = (size_t)howmany(self->duration, self->step_length);
    for (size_t i = count; i < TIMELINE_STEPS; i++) {
        for (outcome how = 0; how < OUTCOME_COUNT; how++)
            count = self->steps[i].ended[how] ? i + 1 : count;
    }
    return count;
}

static void append(json_t *lists, const char *key, json_t *value)
{
    json_array_append_new(json_object_get(lists, key), value);
}

json_t *timeline_report(const timeline *self)
{
    json_t *ended = json_object();
    for (outcome how = 0; how < OUTCOME_COUNT; how++)
        json_object_set_new(ended, outcome_name(how), json_array());
    json_t *report = json_pack("{so s[] s[] so s[] s[]}", "step", json_seconds(self->step_length),
                               "requests", "attempts", "ended", ended, "p50", "p99");
    for (size_t i = 0, count = steps_in_use(self); i < count; i++) {
        const timeline_step *step = &self->steps[i];
        append(report, "requests", json_count(step->requests));
        append(report, "attempts", json_count(step->attempts));
        append(report, "p50", json_percentile(&step->latency, 0.5));
        append(report, "p99", json_percentile(&step->latency, 0.99));
        for (outcome how = 0; how < OUTCOME_COUNT; how++)
            append(ended, outcome_name(how), json_count(step->ended[how]));
    }
    return report;
}
