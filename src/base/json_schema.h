/* Describes the tables of base/schema.h in JSON Schema 2020-12. Each call returns a new value. */
#ifndef BASE_JSON_SCHEMA_H
#define BASE_JSON_SCHEMA_H

#include "base/schema.h"

typedef enum {
    /* For OpenAPI: values as the server writes them. An object may gain keys in a later release. */
    SCHEMA_FOR_API,
    /* For an editor: values as people type them, with null to remove one. An unknown key is an
     * error. It refers to "#/$defs/duration", and to the `definition` of each FIELD_JSON. */
    SCHEMA_FOR_FILES,
} schema_audience;

json_t *json_schema_of_value(const field *spec, schema_audience audience);

/* No key is required unless `whole`, because a file or a patch may leave it to an earlier one. */
json_t *json_schema_of_object(const field *schema, schema_audience audience, bool whole);

/* The definition of a duration in a file. */
json_t *json_schema_of_duration(void);

/* An `enum` of the names that `name_of` gives from `first` until NULL. */
json_t *json_schema_of_names(const char *(*name_of)(int value), int first);

#endif
