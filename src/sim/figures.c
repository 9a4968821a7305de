#include "sim/figures.h"

#include "player/state_paths.h"

#include <string.h>

static bool locate_in_table(const figure *table, const char *const *keys, size_t key_count,
                            cluster_figure *found)
{
    const figure *row = table;
    while (figure_exists(row) && !(row->key && strcmp(row->key, keys[0]) == 0))
        row++;
    found->row = row;
    bool has_parts = row->type == FIGURE_BY_REASON || row->type == FIGURE_TIMES;
    if (!figure_exists(row) || key_count != (has_parts ? 2 : 1))
        return false;
    if (row->type == FIGURE_BY_REASON)
        found->why = reason_named(keys[1]);
    found->is_sum = row->type == FIGURE_TIMES && strcmp(keys[1], "seconds") == 0;
    return true;
}

static void locate_setting(const char *const *keys, size_t key_count, cluster_figure *found)
{
    found->written = json_object();
    found->setting_keys = json_array();
    for (size_t i = 0; i < key_count; i++)
        json_array_append_new(found->setting_keys, json_string(keys[i]));
}

void figure_release(cluster_figure *self)
{
    json_decref(self->setting_keys);
    json_decref(self->written);
}

bool figure_locate(const config *settings, const char *const *keys, size_t key_count,
                   cluster_figure *found)
{
    *found = (cluster_figure){.resource = NOT_FOUND};
    for (const resource_kind *const *kind = resource_kinds; *kind && key_count > 2; kind++) {
        if (strcmp((*kind)->section, keys[0]) != 0)
            continue;
        found->resource = declarations_find(&settings->resources, *kind, keys[1]);
        if (found->resource == NOT_FOUND)
            return false;
        if (strcmp(keys[2], "settings") != 0)
            return locate_in_table((*kind)->figures, keys + 2, key_count - 2, found);
        locate_setting(keys + 2, key_count - 2, found);
        return true;
    }
    return locate_in_table(node_figures, keys, key_count, found);
}

static state_value read_figure(const cluster_figure *wanted, const void *subject)
{
    const figure *row = wanted->row;
    if (row->type == FIGURE_TIMES) {
        const histogram *times = figure_times(row, subject);
        return (state_value){STATE_NUMBER, .number = wanted->is_sum
                                                         ? histogram_seconds(times)
                                                         : (double)histogram_count(times)};
    }
    uint64_t number = figure_number(row, subject, wanted->why);
    if (number == NO_FIGURE)
        return (state_value){STATE_TEXT, .text = "null"};
    if (row->type == FIGURE_CHOICE)
        return (state_value){STATE_TEXT, .text = row->choice((int)number)};
    if (row->type == FIGURE_FLAG)
        return (state_value){STATE_TEXT, .text = number ? "true" : "false"};
    return (state_value){STATE_NUMBER, .number = (double)number};
}

static state_value read_setting(const cluster_figure *wanted, const config *settings)
{
    const declaration *declared = &settings->resources.items[wanted->resource];
    json_object_set_new(wanted->written, "settings",
                        schema_write(declared->kind->schema, declared->settings));
    return state_value_at(wanted->written, wanted->setting_keys);
}

/* A patch changes settings but never adds or removes a resource, so the indexes stay right. */
void figures_read(node *server, const cluster_figure *const *figures, size_t count,
                  state_value *values)
{
    resource *const *resources = server->topologies.current->environment.resources;
    node_observe(server);
    for (size_t i = 0; i < node_config(server)->resources.count; i++)
        resource_observe(resources[i]);
    for (size_t i = 0; i < count; i++) {
        size_t index = figures[i]->resource;
        if (figures[i]->setting_keys)
            values[i] = read_setting(figures[i], node_config(server));
        else if (index == NOT_FOUND)
            values[i] = read_figure(figures[i], server);
        else
            values[i] = read_figure(figures[i], resources[index]);
    }
}
