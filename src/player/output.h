/* The lines that the player writes to standard output, and the errors that end it. */
#ifndef PLAYER_OUTPUT_H
#define PLAYER_OUTPUT_H

#include "base/json.h"
#include "base/latencies.h"
#include "base/macros.h"

/* Takes the reference. */
void output_line(const char *type, json_t *members);

/* These write an error line and exit with status 1. `details` are more members for that line. */
_Noreturn void player_fail(const char *kind, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void player_fail_with(const char *kind, json_t *details, const char *format, ...)
    PRINTF_LIKE(3);

/* A run without the memory to measure it is worthless, so these fail the run rather than return
 * NULL. New items are zeroed. */
void *allocate(size_t count, size_t size);
void *reallocate(void *items, size_t old_count, size_t count, size_t size);
char *format_text(const char *format, ...) PRINTF_LIKE(1);

_Noreturn void run_out_of_memory(void);

static inline void require_memory(bool had_enough)
{
    if (!had_enough)
        run_out_of_memory();
}

json_t *json_count(uint64_t count);
json_t *json_seconds(int64_t nanoseconds);
/* In seconds, or null if nothing was recorded. */
json_t *json_percentile(const latencies *recorded, double rank);

#endif
