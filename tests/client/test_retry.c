#include "client/retry.h"
#include "system/clock.h"
#include "testing.h"

#include <sys/param.h>

static const retry_policy doubling = {
    .attempts = 9, .when = RETRY_ON(OUTCOME_REFUSED), .backoff = 1000, .max_backoff = 5000};
static retry_budget budget;
static uint64_t random_bits = 1;

static int64_t pause_after(const retry_policy *policy, uint32_t attempts, int64_t retry_after)
{
    return retry_next(policy, &budget, attempts, OUTCOME_REFUSED, retry_after, &random_bits);
}

TEST(backoff_doubles_up_to_its_limit)
{
    const int64_t expected[] = {1000, 2000, 4000, 5000, 5000, 5000, 5000, 5000, RETRY_NEVER};
    for (uint32_t made = 1; made <= 9; made++)
        assert_int_equal(pause_after(&doubling, made, 9000), expected[made - 1]);
    assert_int_equal(retry_longest_backoff(&doubling), 32000);
    assert_int_equal(retry_next(&doubling, &budget, 1, OUTCOME_FAILED, 0, NULL), RETRY_NEVER);
}

TEST(jitter_covers_the_whole_backoff)
{
    retry_policy jittered = doubling;
    jittered.jitter = true;
    int64_t least = SPW_FOREVER, most = 0;
    for (int i = 0; i < 100; i++) {
        int64_t pause = pause_after(&jittered, 2, 0);
        least = MIN(least, pause);
        most = MAX(most, pause);
    }
    assert_in_range(least, 0, 200);
    assert_in_range(most, 1800, 2000);
}

TEST(retry_after_adds_to_the_wait_or_ends_the_request)
{
    retry_policy obedient = doubling;
    obedient.obey_retry_after = true;
    assert_int_equal(pause_after(&obedient, 1, 5000), 6000);
    assert_int_equal(pause_after(&obedient, 1, 5001), RETRY_NEVER);
}

static int retries_allowed(const retry_policy *policy, bool earning)
{
    int allowed = 0;
    for (int i = 0; i < 100; i++) {
        if (earning)
            retry_earn(policy, &budget);
        allowed += pause_after(policy, 1, 0) != RETRY_NEVER;
    }
    return allowed;
}

TEST(a_budget_allows_its_reserve_and_then_its_share)
{
    retry_policy thrifty = doubling;
    thrifty.has_budget = true;
    assert_int_equal(retries_allowed(&thrifty, true), 0);
    thrifty.budget = 0.25;
    for (int i = 0; i < 1000; i++)
        retry_earn(&thrifty, &budget);
    assert_int_equal(retries_allowed(&thrifty, false), 10);
    assert_int_equal(retries_allowed(&thrifty, true), 25);
    thrifty.budget = 0.1;
    assert_int_equal(retries_allowed(&thrifty, true), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backoff_doubles_up_to_its_limit),
        cmocka_unit_test(jitter_covers_the_whole_backoff),
        cmocka_unit_test(retry_after_adds_to_the_wait_or_ends_the_request),
        cmocka_unit_test(a_budget_allows_its_reserve_and_then_its_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
