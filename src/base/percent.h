/* Percent-encoding, as in a URL. */
#ifndef BASE_PERCENT_H
#define BASE_PERCENT_H

#include <stdbool.h>

/* Decodes in place, and returns `text`. A malformed escape stays as it is. */
char *percent_decode(char *text, bool plus_is_space);

#endif
