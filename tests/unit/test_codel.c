/* CoDel and adaptive LIFO: the rule on a made-up clock, then in a dispatcher. */
#include "rig.h"

#include "dispatch/codel.h"

#include <string.h>

static const spw_codel rule = {.target = 5, .interval = 100};

static bool overloaded_after(codel_state *codel, int64_t now, int64_t wait)
{
    codel_advance(codel, &rule, now, wait);
    codel_record(codel, wait);
    return codel->overloaded;
}

TEST(overload_takes_a_whole_interval_of_waits_past_the_target)
{
    codel_state codel = {0};
    assert_false(overloaded_after(&codel, 1000, 50));
    assert_false(overloaded_after(&codel, 1099, 6));
    assert_int_equal(codel_shed_time(&codel, &rule, 1090), SPW_FOREVER);
    assert_true(overloaded_after(&codel, 1100, 6));
    assert_int_equal(codel_shed_time(&codel, &rule, 1090), 1100);
}

TEST(one_wait_within_the_target_ends_the_overload_at_the_next_interval)
{
    codel_state codel = {0};
    overloaded_after(&codel, 1000, 50);
    assert_true(overloaded_after(&codel, 1100, 50));
    assert_true(overloaded_after(&codel, 1150, 5));
    assert_true(overloaded_after(&codel, 1199, 50));
    assert_false(overloaded_after(&codel, 1200, 50));
}

TEST(an_interval_in_which_nothing_left_the_queue_is_judged_by_the_oldest_task)
{
    codel_state codel = {0};
    codel_advance(&codel, &rule, 1000, 0);
    codel_advance(&codel, &rule, 1100, 5);
    assert_false(codel.overloaded);
    codel_advance(&codel, &rule, 1200, 105);
    assert_true(codel.overloaded);
}

static spw_settings with_codel(spw_order order, int64_t target, int64_t interval)
{
    spw_settings settings = with_policy(1, 2, SPW_BLOCK);
    settings.order = order;
    settings.codel = (spw_codel){target, interval};
    return settings;
}

TEST(tasks_are_shed_behind_a_stuck_worker_under_every_order)
{
    for (spw_order order = SPW_FIFO; spw_order_name(order); order++) {
        spw_dispatcher *d = start(with_codel(order, 2 * SPW_MILLISECOND, 10 * SPW_MILLISECOND));
        job *stuck = submit(d);
        /* Twice, because the timer sleeps once the queue is empty. The third of each may block. */
        for (int round = 0; round < 2; round++) {
            int64_t before = spw_now();
            job *jobs = submit_many(d, 3);
            assert_ends(&jobs[0], SPW_EXPIRED, SPW_REASON_CODEL);
            assert_true(spw_now() - before >= 4 * SPW_MILLISECOND);
            assert_ends(&jobs[2], SPW_EXPIRED, SPW_REASON_CODEL);
        }
        assert_ledger(d, .running = 1, .expired = 6);
        assert_int_equal(finish(stuck), SPW_COMPLETED);
    }
}

TEST(a_burst_that_drains_within_an_interval_is_not_shed)
{
    job *jobs = submit_many(start(with_codel(SPW_FIFO, 1, AN_HOUR)), 3);
    for (int i = 0; i < 3; i++)
        assert_int_equal(finish(&jobs[i]), SPW_COMPLETED);
}

TEST(turning_codel_on_reaches_tasks_already_queued)
{
    spw_dispatcher *d = start(with_codel(SPW_FIFO, 0, 0));
    job *jobs = submit_many(d, 2);
    reconfigure(d, with_codel(SPW_FIFO, SPW_MILLISECOND, 5 * SPW_MILLISECOND));
    assert_ends(&jobs[1], SPW_EXPIRED, SPW_REASON_CODEL);
}

TEST(adaptive_lifo_is_fifo_without_an_overload)
{
    job *jobs = submit_many(start(with_codel(SPW_ADAPTIVE_LIFO, AN_HOUR, 2 * AN_HOUR)), 3);
    finish(&jobs[0]);
    await_start(&jobs[1]);
}

TEST(adaptive_lifo_stays_lifo_while_the_backlog_stands_and_sheds_nothing)
{
    spw_dispatcher *d = start(with_codel(SPW_ADAPTIVE_LIFO, 0, 0));
    job *running = submit_many(d, 2);
    assert_eventually(spw_observe(d).overloaded);
    /* The fresh tasks hardly wait, for more than two intervals, but the old one still does. */
    for (int64_t until = spw_now() + 5 * SPW_CODEL_INTERVAL / 2; spw_now() < until;) {
        job *fresh = submit(d);
        finish(running);
        await_start(fresh);
        running = fresh;
        keep_waiting(0);
    }
    assert_int_equal(spw_observe(d).ledger.queued, 1);
    finish(running);
    assert_false(spw_observe(d).overloaded);
    assert_int_equal(spw_observe(d).ledger.expired, 0);
}

TEST(the_interval_must_be_longer_than_the_target)
{
    spw_settings settings = with_codel(SPW_FIFO, 5, 5);
    assert_non_null(strstr(spw_settings_error(&settings), "codel.interval"));
    settings = with_codel(SPW_FIFO, -1, 5);
    assert_non_null(spw_settings_error(&settings));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(overload_takes_a_whole_interval_of_waits_past_the_target),
        RIGGED(one_wait_within_the_target_ends_the_overload_at_the_next_interval),
        RIGGED(an_interval_in_which_nothing_left_the_queue_is_judged_by_the_oldest_task),
        RIGGED(tasks_are_shed_behind_a_stuck_worker_under_every_order),
        RIGGED(a_burst_that_drains_within_an_interval_is_not_shed),
        RIGGED(turning_codel_on_reaches_tasks_already_queued),
        RIGGED(adaptive_lifo_is_fifo_without_an_overload),
        RIGGED(adaptive_lifo_stays_lifo_while_the_backlog_stands_and_sheds_nothing),
        RIGGED(the_interval_must_be_longer_than_the_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
