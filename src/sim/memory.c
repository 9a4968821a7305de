#include "sim/memory.h"

#include "sim/stacks.h"

#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* A worker usually touches one page of its stack. The rest is its share of the page tables. */
enum { BYTES_A_STACK = 4700 };
enum { HEAP_STEP = 64 * 1024 * 1024, PROGRAM_SIZE = 32 * 1024 * 1024 };

static char *heap_start;

void memory_init(void)
{
    /* With these the heap is one region that only grows, so its end says how large it is. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    heap_start = sbrk(0);

    /* The nodes' own structures come first, and every request touches many of them. Huge pages
     * spare a large fleet most of the misses in the processor's table of pages. */
    mallopt(M_TOP_PAD, HEAP_STEP);
    void *volatile grown = malloc(HEAP_STEP / 64);
    free(grown);
    madvise(heap_start, (size_t)((char *)sbrk(0) - heap_start), MADV_HUGEPAGE);
}

size_t memory_allocated(void)
{
    return mallinfo2().uordblks;
}

size_t memory_in_use(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    size_t estimate = (size_t)((char *)sbrk(0) - heap_start) + stacks_made() * BYTES_A_STACK;
    return MAX(estimate + PROGRAM_SIZE, (size_t)usage.ru_maxrss * 1024);
}
