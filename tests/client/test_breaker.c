/* breaker.jsonl was recorded from Resilience4j 2.2.0. SPILLWAY_BREAKER_CASES names another file. */
#include "client/breaker.h"
#include "system/clock.h"
#include "testing.h"

#include <stdlib.h>
#include <string.h>

static breaker tested;

static void start(json_t *written)
{
    breaker_settings settings = {0};
    input_error error;
    assert_true(schema_read(breaker_schema, written, &settings, NULL, &error));
    breaker_init(&tested, &settings);
}

static void start_with(const char *text)
{
    json_t *written = json_loads(text, 0, NULL);
    start(written);
    json_decref(written);
}

static void play(const char *step, int64_t *now)
{
    if (strcmp(step, "wait") == 0)
        *now += tested.settings.open_for + 1;
    else if (strcmp(step, "succeed") == 0 || strcmp(step, "fail") == 0)
        breaker_record(&tested, strcmp(step, "fail") == 0, 0, *now);
    else
        assert_string_equal(breaker_admit(&tested, *now) ? "admitted" : "refused", step);
}

TEST(it_matches_every_recorded_trace)
{
    const char *path = getenv("SPILLWAY_BREAKER_CASES");
    FILE *file = fopen(path ? path : "tests/client/breaker.jsonl", "r");
    assert_non_null(file);
    int cases = 0;
    for (json_t *trace; (trace = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL)); cases++) {
        start(json_object_get(trace, "breaker"));
        int64_t now = 1;
        size_t index;
        json_t *pair;
        json_array_foreach (json_object_get(trace, "steps"), index, pair) {
            play(json_string_value(json_array_get(pair, 0)), &now);
            assert_string_equal(breaker_state_name((int)tested.state),
                                json_string_value(json_array_get(pair, 1)));
        }
        json_decref(trace);
    }
    assert_true(feof(file));
    assert_true(path ? cases > 0 : cases == 80);
    fclose(file);
}

TEST(slow_calls_open_it_even_if_they_succeed)
{
    start_with("{\"window\": 2, \"slowCall\": \"1s\", \"slowCallRate\": \"100%\"}");
    breaker_record(&tested, false, SPW_SECOND, 1); /* on the threshold is not slow */
    breaker_record(&tested, false, SPW_SECOND + 1, 1);
    assert_int_equal(tested.state, BREAKER_CLOSED);
    breaker_record(&tested, false, SPW_SECOND + 1, 1);
    assert_int_equal(tested.state, BREAKER_OPEN);
}

TEST(a_minimum_above_the_window_is_the_window)
{
    start_with("{\"window\": 3, \"minimumCalls\": 50}");
    for (int i = 0; i < 3; i++) {
        assert_int_equal(tested.state, BREAKER_CLOSED);
        breaker_record(&tested, true, 0, 1);
    }
    assert_int_equal(tested.state, BREAKER_OPEN);
}

TEST(a_cancelled_trial_gives_its_place_to_another)
{
    start_with("{\"window\": 1, \"halfOpenCalls\": 1, \"openFor\": \"1s\"}");
    breaker_record(&tested, true, 0, 0);
    assert_false(breaker_admit(&tested, SPW_SECOND));
    assert_true(breaker_admit(&tested, SPW_SECOND + 1));
    assert_false(breaker_admit(&tested, SPW_SECOND + 1));
    breaker_abandon(&tested);
    assert_true(breaker_admit(&tested, SPW_SECOND + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_matches_every_recorded_trace),
        cmocka_unit_test(slow_calls_open_it_even_if_they_succeed),
        cmocka_unit_test(a_minimum_above_the_window_is_the_window),
        cmocka_unit_test(a_cancelled_trial_gives_its_place_to_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
