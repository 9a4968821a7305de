#ifndef CLIENT_METHOD_H
#define CLIENT_METHOD_H

#include <stddef.h>

/* The HTTP methods that a setting may name, as a FIELD_CHOICE wants them. */
static inline const char *method_name(int choice)
{
    static const char *const names[] = {"GET",   "HEAD",   "POST",    "PUT",
                                        "PATCH", "DELETE", "OPTIONS", NULL};
    return names[choice];
}

#endif
