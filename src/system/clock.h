/* The clock. Every time is an int64_t of nanoseconds. spillway.h repeats the public names. */
#ifndef SYSTEM_CLOCK_H
#define SYSTEM_CLOCK_H

#include <stdint.h>

#define SPW_FOREVER INT64_MAX
#define SPW_MILLISECOND INT64_C(1000000)
#define SPW_SECOND INT64_C(1000000000)

/* CLOCK_MONOTONIC, or the simulator's virtual time. It is always greater than 0. */
int64_t spw_now(void); // NOLINT(readability-redundant-declaration)

/* Adds a timeout to a time. A negative timeout counts as 0, and the sum stops at SPW_FOREVER. */
static inline int64_t spw_deadline(int64_t start, int64_t timeout)
{
    if (timeout <= 0)
        return start;
    return timeout >= SPW_FOREVER - start ? SPW_FOREVER : start + timeout;
}

#endif
