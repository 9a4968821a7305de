/* A cache that `cached` steps share. It stores no values, only when each key was last computed. */
#ifndef RESOURCES_CACHE_H
#define RESOURCES_CACHE_H

#include "base/parker.h"
#include "resources/resource.h"

extern const resource_kind cache_kind;

/* What a `cached` step says. The first two members are the step's, and the rest the cache's. */
typedef struct {
    const char *name;
    json_t *work;
    int64_t ttl;
    uint32_t keys;
    bool single_flight;
} cache_settings;

extern const field cached_schema[];

/* One thread's use of a key. It lives on that thread's stack, and starts with `key` and `parker`.
 */
typedef struct cache_lookup {
    uint32_t key;
    parker *parker;
    bool answered; /* the computation that it waited for has stored a result */
    TAILQ_ENTRY(cache_lookup) link;
} cache_lookup;

typedef enum { CACHE_HIT, CACHE_MISS, CACHE_INTERRUPTED } cache_result;

/* Any thread. After a miss, compute the value and then call cache_end_load. */
cache_result cache_look_up(resource *cache, cache_lookup *lookup);
void cache_end_load(resource *cache, cache_lookup *lookup, bool succeeded);

#endif
