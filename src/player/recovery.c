#include "player/recovery.h"

#include "system/clock.h"

#include <stdlib.h>
#include <sys/param.h>

/* The final request is not known in advance, so requests are counted in slices of a second, which
 * are put together afterwards. A long run gets coarser slices. */
enum { MOST_SLICES = 100000 };

typedef struct {
    uint32_t requests, bad;
    int64_t last_bad; /* counted from the goal's moment */
} slice;

struct recovery {
    recovery_goal goal;
    int64_t slice_length;
    size_t slice_count;
    slice *slices;
};

recovery *recovery_create(const recovery_goal *goal, int64_t end)
{
    recovery *self = allocate(1, sizeof *self);
    int64_t span = MAX(end - goal->from, 0);
    self->goal = *goal;
    self->slice_length = SPW_MILLISECOND;
    while (span / self->slice_length > MOST_SLICES && self->slice_length < SPW_SECOND)
        self->slice_length *= 10;
    self->slice_count = (size_t)(span / self->slice_length) + 1;
    self->slices = allocate(self->slice_count, sizeof *self->slices);
    return self;
}

void recovery_destroy(recovery *self)
{
    if (self)
        free(self->slices);
    free(self);
}

void recovery_record(recovery *self, int64_t due, bool succeeded, int64_t latency)
{
    if (due < self->goal.from)
        return;
    int64_t since = due - self->goal.from;
    slice *counts = &self->slices[MIN((size_t)(since / self->slice_length), self->slice_count - 1)];
    counts->requests++;
    if (!succeeded || latency > self->goal.latency) {
        counts->bad++;
        counts->last_bad = MAX(counts->last_bad, since);
    }
}

json_t *recovery_time(const recovery *self)
{
    size_t slices_in_a_second = (size_t)(SPW_SECOND / self->slice_length);
    size_t final = self->slice_count;
    while (final > 0 && self->slices[final - 1].requests == 0)
        final--;
    if (final == 0)
        return json_null();

    for (size_t end = final; end > 0; end -= MIN(end, slices_in_a_second)) {
        slice second = {0};
        for (size_t i = end - MIN(end, slices_in_a_second); i < end; i++) {
            second.requests += self->slices[i].requests;
            second.bad += self->slices[i].bad;
            second.last_bad = MAX(second.last_bad, self->slices[i].last_bad);
        }
        if (second.bad &&
            (double)(second.requests - second.bad) / second.requests < self->goal.success)
            return end == final ? json_string("never") : json_seconds(second.last_bad);
    }
    return json_integer(0);
}
