/* How much memory the whole simulation holds. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include <stddef.h>

/* The rest of 2 GB is for writing the result, and for the lab. */
#define MEMORY_LIMIT ((size_t)1800 * 1000 * 1000)

void memory_init(void);

/* The bytes that malloc has handed out and not had back. It is exact, but slow. */
size_t memory_allocated(void);

/* The most bytes held so far. This is a slightly high estimate that is the same in every run, so a
 * run that passes a limit stops at the same moment each time. If stacks are unusually deep, it is
 * the kernel's figure instead. */
size_t memory_in_use(void);

#endif
