/* Patterns such as /orders/{id}, in which a parameter stands for one segment that is not empty. */
#ifndef BASE_PATH_PATTERN_H
#define BASE_PATH_PATTERN_H

#include <stddef.h>

/* For qsort and bsearch, over items that begin with their pattern, as a `const char *`. A parameter
 * sorts after any literal, and its name does not count. */
int path_pattern_compare(const void *left, const void *right);

/* The first of these sorted items that the path fits, so a literal wins over a parameter; or NULL.
 */
const void *path_pattern_find(const char *path, const void *items, size_t count, size_t item_size);

#endif
