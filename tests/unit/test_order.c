/* Who leaves the queue next, and who is pushed out of it: orders and priorities. */
#include "rig.h"

static spw_settings lifo(uint32_t queue, spw_policy policy)
{
    spw_settings settings = with_policy(1, queue, policy);
    settings.order = SPW_LIFO;
    return settings;
}

static job *with_priority(uint8_t priority)
{
    job *j = new_job();
    j->task.priority = priority;
    return j;
}

/* Submits a job for each digit, with that priority. Returns an array. */
static job *submit_priorities(spw_dispatcher *d, const char *digits)
{
    job *first = submit_job(d, with_priority(*digits - '0'));
    while (*++digits)
        submit_job(d, with_priority(*digits - '0'));
    return first;
}

/* With one worker, a job can start only when the one before it has finished. */
static void assert_runs_in_order(job *jobs, const char *indexes)
{
    for (; *indexes; indexes++) {
        await_start(&jobs[*indexes - '0']);
        assert_int_equal(finish(&jobs[*indexes - '0']), SPW_COMPLETED);
    }
}

TEST(lifo_takes_the_newest_and_the_order_can_change_at_any_time)
{
    spw_dispatcher *d = start(lifo(9, SPW_ABORT));
    job *jobs = submit_many(d, 6);
    assert_runs_in_order(jobs, "05");
    reconfigure(d, with_policy(1, 9, SPW_ABORT));
    assert_runs_in_order(jobs, "4123");
}

TEST(discard_oldest_and_the_timeout_mean_the_oldest_under_lifo)
{
    spw_settings settings = lifo(2, SPW_DISCARD_OLDEST);
    spw_dispatcher *d = start(settings);
    job *jobs = submit_many(d, 4);
    assert_ends(&jobs[1], SPW_DISCARDED, SPW_REASON_DISCARDED);

    settings.queue_timeout = SPW_MILLISECOND;
    reconfigure(d, settings);
    assert_ends(&jobs[3], SPW_EXPIRED, SPW_REASON_QUEUE_TIMEOUT);
    assert_int_equal(jobs[3].task.result.saturation.queued, 1);
}

TEST(the_highest_priority_goes_first_and_the_order_applies_within_it)
{
    assert_runs_in_order(submit_priorities(start(with_policy(1, 9, SPW_ABORT)), "005950"),
                         "032415");
    assert_runs_in_order(submit_priorities(start(lifo(9, SPW_ABORT)), "005950"), "034251");
}

TEST(a_priority_past_the_greatest_counts_as_the_greatest)
{
    spw_dispatcher *d = start(with_policy(1, 9, SPW_ABORT));
    job *jobs = submit_priorities(d, "089");
    submit_job(d, with_priority(UINT8_MAX));
    assert_runs_in_order(jobs, "0231");
}

TEST(the_newest_of_the_lowest_priority_is_displaced_before_any_policy_applies)
{
    for (spw_policy policy = SPW_ABORT; spw_policy_name(policy); policy++) {
        spw_settings settings = with_policy(1, 3, policy);
        settings.fallback = start(spw_default_settings(1, 0));
        spw_dispatcher *d = start(settings);
        job *jobs = submit_priorities(d, "01125");
        assert_ends(&jobs[2], SPW_DISCARDED, SPW_REASON_DISPLACED);
        assert_ledger(d, .running = 1, .queued = 3, .discarded = 1);
        assert_runs_in_order(jobs, "0431");
        rig_teardown(NULL);
    }
}

TEST(a_permit_is_taken_from_a_lower_queued_task_but_not_from_an_equal_or_running_one)
{
    spw_settings settings = with_policy(1, 9, SPW_ABORT);
    settings.permits = 2;
    job *jobs = submit_priorities(start(settings), "0133");
    assert_ends(&jobs[1], SPW_DISCARDED, SPW_REASON_DISPLACED);
    assert_ends(&jobs[3], SPW_REJECTED, SPW_REASON_NO_PERMIT);
    assert_runs_in_order(jobs, "02");
}

TEST(discard_oldest_never_drops_a_higher_priority)
{
    job *jobs = submit_priorities(start(with_policy(1, 2, SPW_DISCARD_OLDEST)), "09550");
    assert_ends(&jobs[2], SPW_DISCARDED, SPW_REASON_DISCARDED);
    assert_ends(&jobs[4], SPW_DISCARDED, SPW_REASON_DISCARDED);
    assert_runs_in_order(jobs, "013");
}

TEST(an_extra_thread_goes_to_a_higher_queued_task_rather_than_the_newcomer)
{
    spw_settings settings = with_policy(1, 1, SPW_ABORT);
    settings.max_threads = 2;
    spw_dispatcher *d = start(settings);
    job *jobs = submit_priorities(d, "050");
    await_start(&jobs[1]);
    assert_ledger(d, .running = 2, .queued = 1);
}

TEST(blocked_submitters_are_let_in_by_priority)
{
    spw_dispatcher *d = start(with_policy(1, 0, SPW_BLOCK));
    job *jobs = submit(d);
    submit_blocked(d);
    submit_from_new_thread(d, with_priority(1));
    assert_eventually(blocks_seen == 2);
    assert_runs_in_order(jobs, "021");
}

static void expect_next(spw_task *task, void *cursor)
{
    job **next = cursor;
    assert_ptr_equal(task, &(*next)++->task);
}

TEST(the_oldest_is_found_across_priorities)
{
    spw_options options = rig_options();
    options.timing = true;
    spw_dispatcher *d = start_with(options, lifo(9, SPW_ABORT));
    assert_int_equal(spw_observe(d).oldest_queued_at, 0);
    job *jobs = submit_priorities(d, "050950");
    job *next = &jobs[1];
    spw_visit_queue(d, expect_next, &next);
    assert_ptr_equal(next, &jobs[6]);

    const spw_result *oldest = &jobs[1].task.result;
    assert_in_range(spw_observe(d).oldest_queued_at, oldest->submitted_at,
                    jobs[2].task.result.submitted_at);
    int64_t before = spw_now();
    spw_cancel(&jobs[1].task);
    assert_in_range(oldest->ended_at, before, spw_now());
    assert_int_equal(oldest->started_at, 0);

    spw_shutdown(d);
    assert_int_equal(submit(d)->task.result.ended_at, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(lifo_takes_the_newest_and_the_order_can_change_at_any_time),
        RIGGED(discard_oldest_and_the_timeout_mean_the_oldest_under_lifo),
        RIGGED(the_highest_priority_goes_first_and_the_order_applies_within_it),
        RIGGED(a_priority_past_the_greatest_counts_as_the_greatest),
        RIGGED(the_newest_of_the_lowest_priority_is_displaced_before_any_policy_applies),
        RIGGED(a_permit_is_taken_from_a_lower_queued_task_but_not_from_an_equal_or_running_one),
        RIGGED(discard_oldest_never_drops_a_higher_priority),
        RIGGED(an_extra_thread_goes_to_a_higher_queued_task_rather_than_the_newcomer),
        RIGGED(blocked_submitters_are_let_in_by_priority),
        RIGGED(the_oldest_is_found_across_priorities),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
