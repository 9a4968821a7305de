/* Fibers' stacks. Only the pages that a fiber touches take memory, which is usually one or two. */
#ifndef SIM_STACKS_H
#define SIM_STACKS_H

#include <stddef.h>

#ifdef __SANITIZE_ADDRESS__
enum { STACK_SIZE = 512 * 1024 };
#else
enum { STACK_SIZE = 128 * 1024 };
#endif

/* Returns the stack's lowest address, or NULL with errno set. */
char *stack_take(void);
void stack_give_back(char *stack);

size_t stacks_in_use(void);
/* The most that have been in use at once. */
size_t stacks_made(void);

#endif
