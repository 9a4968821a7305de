/* Percent-encoding, as in a URL. */
#ifndef BASE_PERCENT_H
#define BASE_PERCENT_H

#include <stdbool.h>

/* Decodes in place, and returns `text`. A malformed escape stays as it is. */
char *percent_decode(char *text, bool plus_is_space);

/* Gets each query parameter, decoded, and returns whether to go on. */
typedef bool parameter_visitor(void *context, const char *name, const char *value);

/* Splits and decodes `query` in place, as libmicrohttpd does. A null query has no parameters. */
void percent_visit_query(char *query, parameter_visitor *visit, void *context);

#endif
