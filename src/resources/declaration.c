/* What a config says about its resources: reading, finding and referring to them by name. */
#include "resources/resource.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* Such a name needs no escaping in JSON, in a metric's label or in a URL. */
bool declaration_check_name(const char *name, const key_path *at, input_error *error)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";
    size_t length = strlen(name);
    return (length >= 1 && length <= SPW_NAME_MAX && strspn(name, letters) == length) ||
           input_fail(error, at, "%s is not a valid name; allowed: 1 to %d of A-Z a-z 0-9 . _ -",
                      text_quote(name).text, SPW_NAME_MAX);
}

bool declaration_read_settings(const resource_kind *kind, json_t *object, void *settings,
                               const key_path *at, input_error *error)
{
    return schema_read(kind->schema, object, settings, at, error) &&
           (!kind->check || kind->check(settings, at, error));
}

/* Returns the new declaration's zeroed settings, or NULL when out of memory. */
static void *append(declaration_list *all, const resource_kind *kind, const char *name)
{
    declaration *items = reallocarray(all->items, all->count + 1, sizeof *items);
    if (!items)
        return NULL;
    all->items = items;
    void *settings = calloc(1, kind->settings_size);
    if (settings)
        items[all->count++] = (declaration){kind, name, settings};
    return settings;
}

bool declarations_read(declaration_list *all, const resource_kind *kind, const char *name,
                       json_t *object, input_error *error)
{
    void *settings = append(all, kind, name);
    if (!settings)
        return input_out_of_memory(error);
    return declaration_read_settings(kind, object, settings, AT_RESOURCE(kind, name), error);
}

static bool check_agreement(const declaration *first, const void *settings, const key_path *at,
                            input_error *error)
{
    unsigned failures = json_allocation_failures();
    for (const field *spec = first->kind->schema; spec->key; spec++) {
        json_t *before = schema_write_value(spec, first->settings);
        json_t *now = schema_write_value(spec, settings);
        bool same = json_equal(before, now);
        json_decref(before);
        json_decref(now);
        if (json_allocation_failures() != failures)
            return input_out_of_memory(error);
        if (!same)
            return input_fail(error, AT_KEY(at, spec->key),
                              "differs from another step's for %s %s; give the same value in both",
                              first->kind->singular, first->name);
    }
    return true;
}

bool declarations_share(declaration_list *all, const resource_kind *kind, const char *name,
                        const void *settings, size_t *index, const key_path *at, input_error *error)
{
    if (!declaration_check_name(name, AT_KEY(at, kind->singular), error))
        return false;
    *index = declarations_find(all, kind, name);
    if (*index != NOT_FOUND)
        return check_agreement(&all->items[*index], settings, at, error);
    if (declarations_count(all, kind) == kind->count_max)
        return input_fail(error, AT_KEY(at, kind->singular),
                          "is one too many; allowed: at most %zu different %s", kind->count_max,
                          kind->section);
    *index = all->count;
    void *copy = append(all, kind, name);
    if (!copy)
        return input_out_of_memory(error);
    memcpy(copy, settings, kind->settings_size);
    return true;
}

void declarations_free(declaration_list *all)
{
    for (size_t i = 0; i < all->count; i++) {
        schema_release(all->items[i].kind->schema, all->items[i].settings);
        free(all->items[i].settings);
    }
    free(all->items);
}

size_t declarations_count(const declaration_list *all, const resource_kind *kind)
{
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        count += all->items[i].kind == kind;
    return count;
}

size_t declarations_find(const declaration_list *all, const resource_kind *kind, const char *name)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].kind == kind && strcmp(all->items[i].name, name) == 0)
            return i;
    }
    return NOT_FOUND;
}

bool declarations_refer(const declaration_list *all, const resource_kind *kind, const char *name,
                        size_t *index, const key_path *at, input_error *error)
{
    *index = declarations_find(all, kind, name);
    if (*index != NOT_FOUND)
        return true;
    text_suggestion suggestion = {.word = name};
    text_list known = {""};
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].kind == kind) {
            text_list_add(&known, all->items[i].name);
            text_consider(&suggestion, all->items[i].name);
        }
    }
    return input_fail(error, at, "%s is not one of the %s%s; allowed: %s", text_quote(name).text,
                      kind->section, text_did_you_mean(&suggestion).text,
                      known.text[0] ? known.text : "none");
}
