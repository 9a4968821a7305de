/* Whether and when to try again. Clients and dependencies follow the same rules. */
#ifndef CLIENT_RETRY_H
#define CLIENT_RETRY_H

#include "base/schema.h"
#include "client/outcome.h"

enum { RETRY_ATTEMPTS_MAX = 100 };

#define RETRY_ON(how) (UINT32_C(1) << (how))
#define RETRY_NEVER (-1)

/* A zeroed policy never retries. */
typedef struct {
    uint32_t attempts; /* the first is included */
    uint32_t when;     /* RETRY_ON each outcome that is retried */
    int64_t backoff, max_backoff;
    bool jitter, obey_retry_after;
    bool has_max_backoff; /* only for retry_check */
    bool has_budget;
    double budget; /* the share of a retry that each request earns */
} retry_policy;

/* The keys of `retry`, with a dependency's defaults. */
extern const field retry_schema[];
/* Call it after reading them. It also fills in the default that depends on another key. */
bool retry_check(retry_policy *policy, const key_path *at, input_error *error);

/* Each request earns a share of a retry, and only a few can be saved up. Zeroed, it is full. */
typedef struct {
    double spent;
} retry_budget;

/* Call it once for each request, before its first attempt. */
void retry_earn(const retry_policy *policy, retry_budget *budget);

/* Returns the wait before the next attempt and charges the budget, or returns RETRY_NEVER. */
int64_t retry_next(const retry_policy *policy, retry_budget *budget, uint32_t attempts_made,
                   outcome last, int64_t retry_after, uint64_t *random);

/* The longest that the waits between one request's attempts can add up to, Retry-After aside. */
int64_t retry_longest_backoff(const retry_policy *policy);

#endif
