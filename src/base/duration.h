/* Durations as people write them. Inside the server every time is an int64_t of nanoseconds. */
#ifndef BASE_DURATION_H
#define BASE_DURATION_H

#include "base/json.h"
#include "system/clock.h"

#include <time.h>

#define DURATION_MAX (3600 * SPW_SECOND)

typedef enum { DURATION_VALID, DURATION_NO_UNIT, DURATION_MALFORMED } duration_syntax;

/* Reads "250ms", "1.5 seconds" or "0". One too long to represent is read as SPW_FOREVER. */
duration_syntax duration_parse(const char *text, int64_t *duration);

/* The nanoseconds in a unit such as "ms", or 0 if there is no such unit. */
int64_t duration_unit(const char *name);

/* Returns a new object of every unit's name and nanoseconds. */
json_t *duration_units(void);

typedef struct {
    char text[32];
} duration_text;

/* Writes what duration_parse reads back: "250ms", "1.5s". */
duration_text duration_format(int64_t duration);

static inline struct timespec duration_timespec(int64_t duration)
{
    return (struct timespec){.tv_sec = duration / SPW_SECOND, .tv_nsec = duration % SPW_SECOND};
}

static inline double duration_seconds(int64_t duration)
{
    return (double)duration / (double)SPW_SECOND;
}

/* To the microsecond, so that replies stay short. */
static inline double duration_milliseconds(int64_t duration)
{
    int64_t microseconds = duration / 1000;
    return (double)microseconds / 1000;
}

#endif
