#include "player/output.h"

#include "system/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Needs no memory. Like every failure it skips the exit handlers, since nothing has been freed. */
void run_out_of_memory(void)
{
    puts("{\"type\":\"error\",\"kind\":\"failed\",\"message\":\"the run is out of memory\"}");
    fflush(stdout);
    _exit(1);
}

void output_line(const char *type, json_t *members)
{
    json_t *line = json_pack("{ss}", "type", type);
    if (json_object_update_new(line, members) != 0 || json_allocation_failures())
        run_out_of_memory();
    json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(line);
    putchar('\n');
    if (fflush(stdout) != 0)
        _exit(1); /* the lab has gone */
}

static __attribute__((format(printf, 1, 0))) char *format_list(const char *format,
                                                               va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        run_out_of_memory();
    return text;
}

static _Noreturn void fail(const char *kind, json_t *details, const char *message)
{
    json_object_set_new(details, "kind", json_string(kind));
    json_object_set_new(details, "message", json_string_nocheck(message));
    output_line("error", details);
    _exit(1);
}

void player_fail(const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = format_list(format, arguments);
    va_end(arguments);
    fail(kind, json_object(), message);
}

void player_fail_with(const char *kind, json_t *details, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = format_list(format, arguments);
    va_end(arguments);
    fail(kind, details, message);
}

void *allocate(size_t count, size_t size)
{
    void *items = calloc(count ? count : 1, size);
    if (!items)
        run_out_of_memory();
    return items;
}

void *reallocate(void *items, size_t old_count, size_t count, size_t size)
{
    char *grown = reallocarray(items, count, size);
    if (!grown)
        run_out_of_memory();
    memset(grown + old_count * size, 0, (count - old_count) * size);
    return grown;
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

json_t *json_seconds(int64_t nanoseconds)
{
    return json_plain_number((double)nanoseconds / SPW_SECOND);
}

json_t *json_percentile(const latencies *recorded, double rank)
{
    return recorded->count ? json_seconds(latencies_percentile(recorded, rank)) : json_null();
}
