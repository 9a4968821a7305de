#include "base/duration.h"

#include "base/macros.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    int64_t size;
    const char *names[7];
} units[] = {
    {1, {"ns", "nanos", "nanosecond", "nanoseconds"}},
    {1000, {"us", "\u00b5s", "\u03bcs", "micros", "microsecond", "microseconds"}},
    {SPW_MILLISECOND, {"ms", "msec", "milli", "millis", "millisecond", "milliseconds"}},
    {SPW_SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {60 * SPW_SECOND, {"m", "min", "mins", "minute", "minutes"}},
    {3600 * SPW_SECOND, {"h", "hr", "hour", "hours"}},
    {86400 * SPW_SECOND, {"d", "day", "days"}},
};

int64_t duration_unit(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        for (const char *const *known = units[i].names; *known; known++) {
            if (text_same_word(name, *known))
                return units[i].size;
        }
    }
    return 0;
}

json_t *duration_units(void)
{
    json_t *sizes = json_object();
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        for (const char *const *name = units[i].names; *name; name++)
            json_object_set_new(sizes, *name, json_integer(units[i].size));
    }
    return sizes;
}

duration_syntax duration_parse(const char *text, int64_t *duration)
{
    text += strspn(text, " ");
    char *unit;
    double amount = strtod(text, &unit);
    /* strtod alone would take signs, exponents, hexadecimal and "nan". */
    if (unit == text || unit != text + strspn(text, "0123456789."))
        return DURATION_MALFORMED;

    bool has_unit = unit[strspn(unit, " ")] != '\0';
    if (!has_unit && amount != 0)
        return DURATION_NO_UNIT;
    int64_t size = has_unit ? duration_unit(unit) : 1;
    if (size == 0)
        return DURATION_MALFORMED;

    double nanoseconds = amount * (double)size;
    *duration = nanoseconds < (double)SPW_FOREVER ? llround(nanoseconds) : SPW_FOREVER;
    return DURATION_VALID;
}

duration_text duration_format(int64_t duration)
{
    bool in_seconds = duration == 0 || duration >= SPW_SECOND;
    duration_text formatted;
    int length = snprintf(formatted.text, sizeof formatted.text, "%.9f",
                          (double)duration / (double)(in_seconds ? SPW_SECOND : SPW_MILLISECOND));
    while (formatted.text[length - 1] == '0')
        length--;
    if (formatted.text[length - 1] == '.')
        length--;
    snprintf(formatted.text + length, sizeof formatted.text - (size_t)length, "%s",
             in_seconds ? "s" : "ms");
    return formatted;
}
