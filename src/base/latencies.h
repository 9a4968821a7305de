/*
 * A histogram of durations with 128 buckets to each power of two. A bucket remembers the longest
 * duration in it, so a percentile is one that was seen, is never too hopeful, and is less than
 * 0.8% above the exact one. Memory is taken only for the powers of two that are used.
 */
#ifndef BASE_LATENCIES_H
#define BASE_LATENCIES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum { LATENCY_BUCKET_BITS = 7, LATENCY_BUCKETS = 1 << LATENCY_BUCKET_BITS, LATENCY_OCTAVES = 64 };

typedef struct {
    uint64_t count;
    int64_t longest;
} latency_bucket;

/* Zero it to start. */
typedef struct {
    uint64_t count;
    latency_bucket *octaves[LATENCY_OCTAVES];
} latencies;

/* This and latencies_add return false if out of memory. A duration is never negative. */
static inline bool latencies_record(latencies *self, int64_t duration)
{
    /* The shortest durations have a bucket each, in the octave below the first full one. */
    uint64_t bits = (uint64_t)duration;
    int octave = 63 - __builtin_clzll(bits | (LATENCY_BUCKETS - 1));
    int shift = octave < LATENCY_BUCKET_BITS ? 0 : octave - LATENCY_BUCKET_BITS;
    if (!self->octaves[octave] &&
        !(self->octaves[octave] = calloc(LATENCY_BUCKETS, sizeof(latency_bucket))))
        return false;
    latency_bucket *bucket = &self->octaves[octave][(bits >> shift) % LATENCY_BUCKETS];
    bucket->count++;
    if (duration > bucket->longest)
        bucket->longest = duration;
    self->count++;
    return true;
}

bool latencies_add(latencies *self, const latencies *other);

/* By nearest rank, or -1 if nothing was recorded. `rank` runs from 0 to 1. */
int64_t latencies_percentile(const latencies *self, double rank);

void latencies_release(latencies *self);

#endif
