#include "sim/memory.h"

#include "player/player.h"
#include "sim/stacks.h"

#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a worker usually touches of its stack, and its share of the page tables. */
enum { BYTES_A_STACK = 8500 };

static const char *heap_start;

void memory_init(void)
{
    /* With these the heap is one region that only grows, so its end says how large it is. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    heap_start = sbrk(0);
}

void *allocate(size_t count, size_t size)
{
    void *block = calloc(count, size);
    if (!block)
        player_fail("failed", "the simulation ran out of memory");
    return block;
}

char *copy_text(const char *text, size_t length)
{
    return memcpy(allocate(length + 1, 1), text, length);
}

size_t memory_in_use(void)
{
    return (size_t)((const char *)sbrk(0) - heap_start) + stacks_made() * BYTES_A_STACK;
}
