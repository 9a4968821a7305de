/* Remarks on input that is legal but likely to hurt. Each says what will happen, and the fix. */
#ifndef BASE_WARNINGS_H
#define BASE_WARNINGS_H

#include "base/input_error.h"

/* The receiver of warnings. Embed it in a struct to give `report` a context. */
typedef struct warnings {
    void (*report)(struct warnings *self, const input_error *warning);
    size_t count;
} warnings;

void warnings_add(warnings *self, const key_path *at, const char *format, ...) PRINTF_LIKE(3);

#endif
