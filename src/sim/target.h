/* The target of a request: its path and its query. */
#ifndef SIM_TARGET_H
#define SIM_TARGET_H

#include <stdbool.h>

/* Leaves the decoded path in `target`, and returns the query, which is not decoded. */
const char *target_split(char *target);

/* Undoes percent-encoding in place, and returns `text`. */
char *target_decode(char *text, bool plus_is_space);

#endif
