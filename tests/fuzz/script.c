/* Any bytes as a script, run on real threads: a 400, or a report that accounts for every task. */
#include "fuzz.h"

#include "probes/probe.h"
#include "probes/script.h"

#include <string.h>

/* Far more than any script takes but for its blocked submits, so reaching it is no finding. */
#define TIME_LIMIT SPW_SECOND

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    json_count_allocation_failures();
    return 0;
}

/* Each task that has been submitted is in exactly one of a state's lists. */
static void check_state(json_t *state, json_int_t submitted)
{
    char *seen = calloc((size_t)submitted + 1, 1);
    json_int_t listed = 0;
    const char *key;
    json_t *list;
    json_object_foreach (state, key, list) {
        for (size_t i = 0; strcmp(key, "callerRan") != 0 && i < json_array_size(list); i++) {
            json_int_t task = json_integer_value(json_array_get(list, i));
            REQUIRE(task >= 1 && task <= submitted && !seen[task]++);
            listed++;
        }
    }
    REQUIRE(listed == submitted);
    free(seen);
}

static void check_report(json_t *input, json_t *report)
{
    script given;
    input_error error;
    REQUIRE(script_read(input, &given, &error));
    json_t *states = json_object_get(report, "states");
    REQUIRE(json_array_size(states) == given.step_count);
    json_int_t submitted = 0;
    for (uint32_t i = 0; i < given.step_count; i++) {
        submitted += given.steps[i].op == OP_SUBMIT;
        check_state(json_array_get(states, i), submitted);
    }
    REQUIRE(json_array_size(json_object_get(report, "tasks")) == given.submits);
    REQUIRE(json_is_true(json_object_get(json_object_get(report, "final"), "terminated")));
    free(given.steps);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    probe call = {json_loadb((const char *)data, size, JSON_DECODE_ANY, NULL),
                  .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!call.input)
        return -1; /* keeps it out of the corpus */
    parker_init(&call.parker, spw_now() + TIME_LIMIT);
    json_t *report = probe_script(&call);
    if (call.failure)
        REQUIRE(call.failure == REASON_BAD_REQUEST && call.problem);
    else if (!probe_has_stopped(&call))
        check_report(call.input, report);

    probe_release_all_but(&call, 0);
    parker_destroy(&call.parker);
    json_decref(report);
    json_decref(call.problem);
    json_decref(call.input);
    return 0;
}
