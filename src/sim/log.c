/* Simulated nodes keep no log. */
#include "base/log.h"

void log_line(log_level level, json_t *fields, const char *format, ...)
{
    (void)level, (void)format;
    json_decref(fields);
}

bool log_has_budget(void)
{
    return false;
}
