/* The six policies, and the report that every refusal makes. */
#include "rig.h"

#include <unistd.h>

/* One thread and one place, both taken: by jobs[0] and jobs[1]. */
static spw_dispatcher *start_full(spw_policy policy, job **jobs)
{
    spw_dispatcher *d = start(with_policy(1, 1, policy));
    *jobs = submit_many(d, 2);
    return d;
}

static spw_settings falling_back_to(spw_dispatcher *fallback)
{
    spw_settings settings = with_policy(1, 0, SPW_FALLBACK);
    settings.fallback = fallback;
    return settings;
}

TEST(abort_rejects_at_once_and_says_how_full_it_was)
{
    spw_dispatcher *d = start(spw_default_settings(2, 1));
    job *fourth = &submit_many(d, 4)[3];
    assert_int_equal(fourth->submit_returned, SPW_REJECTED);
    assert_int_equal(fourth->refusals, 1);
    assert_ledger(d, .running = 2, .queued = 1, .rejected = 1);

    char text[128];
    spw_describe_refusal(&fourth->task, text, sizeof text);
    assert_string_equal(text, "dispatcher pool refused a task: policy abort, reason queue-full, "
                              "queue 1 of 1, threads 2 of 2");
}

TEST(caller_runs_uses_the_submitters_thread)
{
    job *jobs;
    spw_dispatcher *d = start_full(SPW_CALLER_RUNS, &jobs);
    job *extra = submit(d);
    char own_name[SPW_THREAD_NAME_SIZE];
    spw_thread_name(own_name);

    assert_int_equal(extra->submit_returned, SPW_COMPLETED);
    assert_int_equal(extra->task.result.placement, SPW_ON_CALLER);
    assert_int_equal(extra->task.result.tid, gettid());
    assert_string_equal(extra->task.result.thread, own_name);
    assert_ledger(d, .running = 1, .queued = 1, .completed = 1, .caller_ran = 1);
}

TEST(discard_drops_the_new_task_and_tells_its_waiter)
{
    job *jobs;
    spw_dispatcher *d = start_full(SPW_DISCARD, &jobs);
    job *extra = submit(d);
    assert_int_equal(extra->submit_returned, SPW_DISCARDED);
    assert_ends(extra, SPW_DISCARDED, SPW_REASON_DISCARDED);
    assert_ledger(d, .running = 1, .queued = 1, .discarded = 1);
}

TEST(discard_oldest_drops_the_head_of_the_queue)
{
    spw_dispatcher *d = start(with_policy(1, 2, SPW_DISCARD_OLDEST));
    job *jobs = submit_many(d, 4);
    assert_ends(&jobs[1], SPW_DISCARDED, SPW_REASON_DISCARDED);
    assert_int_equal(jobs[1].task.result.saturation.queued, 2);
    assert_int_equal(jobs[3].submit_returned, SPW_PENDING);
    assert_ledger(d, .running = 1, .queued = 2, .discarded = 1);
    finish(&jobs[0]);
    await_start(&jobs[2]);
}

TEST(block_admits_submitters_in_turn)
{
    job *jobs;
    spw_dispatcher *d = start_full(SPW_BLOCK, &jobs);
    job *first = submit_blocked(d);
    job *second = submit_blocked(d);
    assert_ledger(d, .blocked = 2, .running = 1, .queued = 1);

    finish(&jobs[0]);
    assert_ledger(d, .blocked = 1, .running = 1, .queued = 1, .completed = 1);
    assert_int_equal(join_submitter(first), SPW_PENDING);
    finish(&jobs[1]);
    await_start(first);
    assert_int_equal(join_submitter(second), SPW_PENDING);
}

TEST(block_gives_up_after_its_timeout)
{
    spw_settings settings = with_policy(1, 0, SPW_BLOCK);
    settings.block_timeout = 10 * SPW_MILLISECOND;
    spw_dispatcher *d = start(settings);
    submit(d);
    int64_t before = spw_now();
    job *extra = submit(d);
    assert_true(spw_now() - before >= settings.block_timeout);
    assert_int_equal(extra->submit_returned, SPW_REJECTED);
    assert_ends(extra, SPW_REJECTED, SPW_REASON_BLOCK_TIMEOUT);
    assert_ledger(d, .running = 1, .rejected = 1);
}

TEST(fallback_hands_the_task_to_the_other_ledger)
{
    spw_options options = rig_options();
    options.name = "spare";
    spw_dispatcher *spare = start_with(options, spw_default_settings(1, 0));
    spw_dispatcher *d = start(falling_back_to(spare));
    job *jobs = submit_many(d, 3);
    assert_ledger(d, .running = 1, .diverted = 2);
    assert_ledger(spare, .running = 1, .rejected = 1);

    assert_int_equal(finish(&jobs[1]), SPW_COMPLETED);
    assert_int_equal(jobs[1].task.result.placement, SPW_ON_FALLBACK);
    assert_string_equal(jobs[1].task.result.thread, "spare-1");
    assert_ends(&jobs[2], SPW_REJECTED, SPW_REASON_QUEUE_FULL);
    assert_ptr_equal(jobs[2].task.result.dispatcher, spare);
}

TEST(a_diverted_task_is_cancelled_where_it_now_waits)
{
    job *jobs;
    spw_dispatcher *spare = start_full(SPW_BLOCK, &jobs);
    spw_dispatcher *d = start(falling_back_to(spare));
    submit(d);
    job *diverted = submit_blocked(d);
    assert_true(spw_cancel(&diverted->task));
    assert_ledger(d, .running = 1, .diverted = 1);
    assert_ledger(spare, .running = 1, .queued = 1, .cancelled = 1);
}

TEST(a_cycle_of_fallbacks_ends_in_a_rejection)
{
    spw_dispatcher *a = start(spw_default_settings(1, 0));
    spw_dispatcher *b = start(falling_back_to(a));
    reconfigure(a, falling_back_to(b));
    submit_many(a, 2);
    assert_ends(submit(a), SPW_REJECTED, SPW_REASON_QUEUE_FULL);
    assert_int_equal(spw_observe(a).ledger.diverted + spw_observe(b).ledger.diverted,
                     1 + SPW_FALLBACK_CHAIN_MAX);
}

TEST(an_offer_is_settled_unless_the_policy_needs_the_caller)
{
    for (spw_policy policy = SPW_ABORT; policy <= SPW_DISCARD_OLDEST; policy++) {
        job *jobs;
        spw_dispatcher *d = start_full(policy, &jobs);
        job *extra = new_job();
        release(extra);
        assert_int_equal(spw_offer(d, &extra->task), policy != SPW_CALLER_RUNS);
        if (policy == SPW_CALLER_RUNS) {
            assert_ledger(d, .running = 1, .queued = 1);
            assert_int_equal(spw_insist(&extra->task), SPW_COMPLETED);
        }
        assert_int_equal(spw_observe(d).ledger.submitted, 3);
    }
}

TEST(an_offer_given_up_is_counted_where_it_stopped)
{
    job *jobs;
    spw_dispatcher *spare = start_full(SPW_BLOCK, &jobs);
    spw_dispatcher *d = start(falling_back_to(spare));
    submit(d);
    job *refused = new_job();
    job *cancelled = new_job();
    assert_false(spw_offer(d, &refused->task));
    assert_false(spw_offer(d, &cancelled->task));
    assert_true(spw_cancel(&cancelled->task));

    spw_reject(d, &refused->task, SPW_REASON_QUEUE_FULL);
    spw_reject(d, &cancelled->task, SPW_REASON_QUEUE_FULL);
    assert_ends(refused, SPW_REJECTED, SPW_REASON_QUEUE_FULL);
    assert_ends(cancelled, SPW_CANCELLED, SPW_REASON_NONE);
    assert_ledger(d, .running = 1, .diverted = 2);
    assert_ledger(spare, .running = 1, .queued = 1, .rejected = 1, .cancelled = 1);
}

TEST(the_application_can_put_its_own_refusal_on_the_ledger)
{
    spw_dispatcher *d = start(spw_default_settings(1, SPW_UNBOUNDED));
    job *refused = new_job();
    spw_reject(d, &refused->task, SPW_REASON_SERVER_BUSY);
    assert_ledger(d, .rejected = 1);

    char text[128];
    spw_describe_refusal(&refused->task, text, sizeof text);
    assert_string_equal(text, "dispatcher pool refused a task: policy abort, reason server-busy, "
                              "queue 0 of unbounded, threads 0 of 1");
}

TEST(the_earlier_of_a_deadline_and_the_block_timeout_releases_the_submitter)
{
    spw_settings settings = with_policy(1, 0, SPW_BLOCK);
    settings.block_timeout = AN_HOUR;
    spw_dispatcher *d = start(settings);
    submit(d);
    job *late = new_job();
    int64_t deadline = spw_now() + 5 * SPW_MILLISECOND;
    assert_int_equal(spw_submit_until(d, &late->task, deadline), SPW_EXPIRED);
    assert_true(spw_now() >= deadline);
    assert_ends(late, SPW_EXPIRED, SPW_REASON_DEADLINE);

    job *offered = new_job();
    assert_false(spw_offer(d, &offered->task));
    assert_int_equal(spw_insist_until(&offered->task, -1), SPW_EXPIRED);

    settings.block_timeout = SPW_MILLISECOND;
    reconfigure(d, settings);
    job *patient = new_job();
    spw_submit_until(d, &patient->task, spw_now() + AN_HOUR);
    assert_ends(patient, SPW_REJECTED, SPW_REASON_BLOCK_TIMEOUT);
    assert_ledger(d, .running = 1, .expired = 2, .rejected = 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(abort_rejects_at_once_and_says_how_full_it_was),
        RIGGED(caller_runs_uses_the_submitters_thread),
        RIGGED(discard_drops_the_new_task_and_tells_its_waiter),
        RIGGED(discard_oldest_drops_the_head_of_the_queue),
        RIGGED(block_admits_submitters_in_turn),
        RIGGED(block_gives_up_after_its_timeout),
        RIGGED(fallback_hands_the_task_to_the_other_ledger),
        RIGGED(a_diverted_task_is_cancelled_where_it_now_waits),
        RIGGED(a_cycle_of_fallbacks_ends_in_a_rejection),
        RIGGED(an_offer_is_settled_unless_the_policy_needs_the_caller),
        RIGGED(an_offer_given_up_is_counted_where_it_stopped),
        RIGGED(the_application_can_put_its_own_refusal_on_the_ledger),
        RIGGED(the_earlier_of_a_deadline_and_the_block_timeout_releases_the_submitter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
