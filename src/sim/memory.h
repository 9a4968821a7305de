/* How much memory the whole simulation holds. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include <stddef.h>

void memory_init(void);

/* The most bytes held so far. This is a slightly high estimate that is the same in every run, so a
 * run that passes a limit stops at the same moment each time. If stacks are unusually deep, it is
 * the kernel's figure instead. */
size_t memory_in_use(void);

#endif
