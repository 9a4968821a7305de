/* What the manual calls a TIME: a fixed duration, or a distribution to draw one from. */
#ifndef BASE_DISTRIBUTION_H
#define BASE_DISTRIBUTION_H

#include "base/schema.h"

/* A zeroed distribution is a fixed time of 0. */
typedef struct {
    enum { FIXED, EXPONENTIAL, LOGNORMAL, HISTOGRAM } shape;
    int64_t scale;               /* the fixed time, the mean, or a lognormal's median */
    double sigma;                /* LOGNORMAL: the standard deviation of the logarithm */
    struct bucket_list *buckets; /* HISTOGRAM: shared between copies */
} distribution;

/* The keys of its written form. */
extern const field distribution_schema[];

/* Reads the written form into a zeroed distribution. Call distribution_release even on failure. */
bool distribution_read(json_t *object, distribution *time, const key_path *at, input_error *error);

/* Returns a new value that reads back as the same distribution. */
json_t *distribution_write(const distribution *time);

/* Any thread may copy or release. Each copy must be released. */
distribution distribution_copy(const distribution *time);
void distribution_release(distribution *time);

int64_t distribution_draw(const distribution *time, uint64_t *random);

/* In nanoseconds. */
double distribution_mean(const distribution *time);

#endif
