#include "runtime/journal.h"

#include "base/duration.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Anything longer is cut short. */
enum { TARGET_SIZE = 1024, HEADER_SIZE = 256 };

typedef struct {
    char text[TARGET_SIZE];
    size_t length;
    const char *separator;
} target;

/* Percent-encodes every byte but letters, digits and the `plain` ones. */
static void append(target *self, const char *text, const char *plain)
{
    for (; *text && self->length + sizeof "%00" <= sizeof self->text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (isalnum(byte) || strchr("-._~!$'()*,;:@/", byte) || strchr(plain, byte))
            self->text[self->length++] = *text;
        else
            self->length +=
                (size_t)snprintf(self->text + self->length, sizeof "%00", "%%%02X", byte);
    }
}

static bool append_parameter(void *context, const char *name, const char *value)
{
    target *self = context;
    append(self, self->separator, "?&");
    self->separator = "&";
    append(self, name, "");
    if (value) {
        append(self, "=", "=");
        append(self, value, "=?");
    }
    return true;
}

/* The server keeps only the decoded parts of a target, so this encodes them again. */
static json_t *target_of(const http_exchange *exchange)
{
    target built = {.separator = "?"};
    append(&built, http_path(exchange), "&=+");
    http_visit_parameters(exchange, append_parameter, &built);
    return json_stringn(built.text, built.length);
}

static json_t *escaped(const char *text)
{
    char buffer[HEADER_SIZE];
    return text ? json_string(text_escape(buffer, sizeof buffer, text)) : json_null();
}

static double seconds_since_1970(int64_t moment)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + duration_seconds(now.tv_nsec - (spw_now() - moment));
}

void journal_resize(journal *self, uint32_t capacity)
{
    self->capacity = capacity;
    while (json_array_size(self->entries) > capacity)
        json_array_remove(self->entries, 0);
}

void journal_record(journal *self, const http_exchange *exchange, unsigned status, reason why)
{
    if (self->capacity == 0)
        return;
    if (!self->entries)
        self->entries = json_array();
    json_array_append_new(
        self->entries, json_pack("{sI sf so so si ss? so so}", "seq", (json_int_t)++self->last_seq,
                                 "at", seconds_since_1970(http_arrival(exchange)), "method",
                                 escaped(http_method(exchange)), "target", target_of(exchange),
                                 "status", status, "reason", reason_name(why), "requestId",
                                 escaped(http_header(exchange, "X-Request-Id")), "idempotencyKey",
                                 escaped(http_header(exchange, "Idempotency-Key"))));
    journal_resize(self, self->capacity);
}

json_t *journal_since(const journal *self, uint64_t seq)
{
    json_t *later = json_array();
    size_t index;
    json_t *entry;
    json_array_foreach (self->entries, index, entry) {
        if ((uint64_t)json_integer_value(json_object_get(entry, "seq")) > seq)
            json_array_append(later, entry);
    }
    return later;
}

void journal_clear(journal *self)
{
    json_decref(self->entries);
    *self = (journal){.capacity = self->capacity};
}
