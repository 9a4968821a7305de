#include "base/warnings.h"

#include <stdarg.h>
#include <stdio.h>

void warnings_add(warnings *self, const key_path *at, const char *format, ...)
{
    input_error warning;
    char message[sizeof warning.text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    input_fail(&warning, at, "%s", message);
    self->count++;
    self->report(self, &warning);
}
