/*
 * jansson drops a member when an allocation fails, and says so only through return values that
 * are easy to lose. So a builder reads this count before and after, and trusts what it built only
 * if the count stood still.
 */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <jansson.h>

/* Call once, before any other use of jansson. */
void json_count_allocation_failures(void);

unsigned json_allocation_failures(void);

/* Use this in place of json_loadb, which is not safe when memory runs out. */
json_t *json_parse(const char *text, size_t length, size_t flags, json_error_t *error);

/* A string, or null for NULL. */
json_t *json_string_or_null(const char *text);

/* An integer if the number is whole, so that 5 is not written as 5.0. */
json_t *json_plain_number(double number);

#endif
