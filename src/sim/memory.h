/* The simulator's own allocations, and how much memory the whole simulation holds. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include <stddef.h>

void memory_init(void);

/* Zeroed. A model that lacks memory has no right answer to give, so these end the run instead. */
void *allocate(size_t count, size_t size);
char *copy_text(const char *text, size_t length);

/* The most bytes held so far. It is worked out from what was asked for, not from what the kernel
 * reports, so that a run which passes a limit stops at the same moment each time. */
size_t memory_in_use(void);

#endif
