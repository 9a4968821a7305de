#include "probes/script.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

const char *script_op_name(int value)
{
    static const char *const names[] = {"submit", "release",  "fail",         "cancel",
                                        "resize", "shutdown", "shutdown-now", NULL};
    return names[value];
}

static const field op_field = {"op", FIELD_CHOICE, offsetof(script_step, op),
                               .choice = script_op_name, .required = true};
static const field task_field = {
    "task",          FIELD_COUNT, offsetof(script_step, task), .min = 1, .max = SCRIPT_STEPS_MAX,
    .required = true};

static const field priority_field = PRIORITY_FIELD(offsetof(script_step, priority));

/* As a PATCH does, merges `changes` into `written` and then fills in the defaults. */
static bool change_settings(json_t **written, json_t *changes, spw_settings *settings,
                            const key_path *at, input_error *error)
{
    json_t *merged = schema_merge(dispatcher_schema, *written, changes, at, error);
    if (!merged)
        return false;
    json_decref(*written);
    *written = merged;
    dispatcher_config read = {0};
    if (json_object_get(merged, "fallback"))
        return input_fail(error, AT_KEY(at, "fallback"),
                          "a script has one dispatcher, so it can have no fallback");
    if (!declaration_read_settings(&dispatcher_kind, merged, &read, at, error))
        return false;
    *settings = read.settings;
    return true;
}

static bool read_resize(json_t *object, json_t **written, script_step *current, input_error *error)
{
    json_t *changes = json_copy(object);
    if (!changes || json_object_size(changes) != json_object_size(object)) {
        json_decref(changes);
        return input_out_of_memory(error);
    }
    json_object_del(changes, "op");
    bool ok = change_settings(written, changes, &current->settings, NULL, error);
    json_decref(changes);
    return ok;
}

static bool read_step(json_t *object, json_t **written, script *read, script_step *current,
                      input_error *error)
{
    json_t *op = json_object_get(object, "op");
    if (op && !schema_read_value(&op_field, op, current, AT_KEY(NULL, "op"), error))
        return false;
    if (current->op == OP_RESIZE)
        return read_resize(object, written, current, error);

    bool names_task =
        current->op == OP_RELEASE || current->op == OP_FAIL || current->op == OP_CANCEL;
    field schema[] = {op_field, {0}, {0}};
    if (names_task)
        schema[1] = task_field;
    else if (current->op == OP_SUBMIT)
        schema[1] = priority_field;
    if (!schema_read(schema, object, current, NULL, error))
        return false;
    read->submits += current->op == OP_SUBMIT;
    return current->task <= read->submits ||
           input_fail(error, NULL, "cannot %s task %" PRIu32 ", which has not been submitted",
                      script_op_name((int)current->op), current->task);
}

static bool read_steps(json_t *steps, json_t **written, script *read, input_error *error)
{
    if (!json_is_array(steps) || json_array_size(steps) > SCRIPT_STEPS_MAX)
        return input_fail(error, AT_KEY(NULL, "steps"), "expected a list of at most %d steps",
                          SCRIPT_STEPS_MAX);
    if (!(read->steps = calloc(json_array_size(steps) + 1, sizeof *read->steps)))
        return input_out_of_memory(error);

    spw_settings settings = read->settings;
    while (read->step_count < json_array_size(steps)) {
        script_step *current = &read->steps[read->step_count];
        current->settings = settings;
        if (!read_step(json_array_get(steps, read->step_count++), written, read, current, error)) {
            char name[32];
            snprintf(name, sizeof name, "step %" PRIu32, read->step_count);
            input_blame(error, name);
            return false;
        }
        settings = current->settings;
        read->most_threads = MAX(read->most_threads, settings.max_threads);
    }
    read->most_threads = MIN(read->most_threads, read->submits);
    return true;
}

bool script_read(json_t *body, script *read, input_error *error)
{
    typedef struct {
        json_t *dispatcher, *steps;
    } parts;
    static const field schema[] = {
        {"dispatcher", FIELD_JSON, offsetof(parts, dispatcher), .required = true},
        {"steps", FIELD_JSON, offsetof(parts, steps), .required = true},
        {0},
    };
    *read = (script){0};
    parts given = {0};
    json_t *written = NULL;
    bool ok = schema_read(schema, body, &given, NULL, error) &&
              change_settings(&written, given.dispatcher, &read->settings,
                              AT_KEY(NULL, "dispatcher"), error) &&
              read_steps(given.steps, &written, read, error);
    json_decref(written);
    return ok;
}
