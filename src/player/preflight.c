/* Mistakes that only a running server can reveal, since its built-in config adds names. */
#include "player/internal.h"
#include "player/state_paths.h"

#include <string.h>

static json_t *keys_of(json_t *object)
{
    json_t *keys = json_array(), *value;
    const char *key;
    json_object_foreach (object, key, value)
        json_array_append_new(keys, json_string(key));
    return keys;
}

static void check_target(const planned_event *event, json_t *state)
{
    json_t *section = json_object_get(state, event->section);
    if (!json_object_get(section, event->target))
        player_fail_with(
            "unknown-target",
            json_pack("{so so}", "event", json_count(event->index), "known", keys_of(section)),
            "the server has no %s", event->target);
}

static void check_path(const planned_state *wanted, json_t *state)
{
    json_t *found = state_paths_matching(state, wanted->path);
    if (json_object_size(found) == 0)
        player_fail_with("unknown-path",
                         json_pack("{so so}", "state", json_count(wanted->index), "known",
                                   keys_of(state_paths_matching(state, NULL))),
                         "/admin/state has no %s", wanted->path);
    json_decref(found);
}

void preflight(const plan *planned, size_t service, json_t *state)
{
    for (size_t i = 0; i < planned->event_count; i++) {
        if (planned->events[i].service == service && planned->events[i].target)
            check_target(&planned->events[i], state);
    }
    for (size_t i = 0; planned->rehearse && i < planned->state_count; i++) {
        const planned_state *wanted = &planned->states[i];
        bool applies = wanted->service == service || wanted->service == EVERY;
        if (applies && !wanted->optional && !strchr(wanted->path, '*'))
            check_path(wanted, state);
    }
}
