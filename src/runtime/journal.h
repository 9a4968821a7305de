/* The last requests to routes, in the order of their replies. It is for the loop's thread. */
#ifndef RUNTIME_JOURNAL_H
#define RUNTIME_JOURNAL_H

#include "http/http.h"

/* A zeroed journal keeps nothing. */
typedef struct {
    json_t *entries; /* oldest first */
    uint32_t capacity;
    uint64_t last_seq;
} journal;

void journal_resize(journal *self, uint32_t capacity);

/* Call just before the reply. */
void journal_record(journal *self, const http_exchange *exchange, unsigned status, reason why);

/* Returns a new list of the entries whose `seq` is above `seq`. */
json_t *journal_since(const journal *self, uint64_t seq);

/* Forgets every entry, and numbers the next one 1. */
void journal_clear(journal *self);

#endif
