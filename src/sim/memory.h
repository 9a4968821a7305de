/* How much memory the whole simulation holds. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include <stddef.h>

void memory_init(void);

/* The most bytes held so far. It is worked out from what was asked for, not from what the kernel
 * reports, so that a run which passes a limit stops at the same moment each time. */
size_t memory_in_use(void);

#endif
