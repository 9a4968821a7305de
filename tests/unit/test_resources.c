/* Running out of memory or threads. The linker's --wrap sends both calls through this file. */
#include "rig.h"

#include <errno.h>

typedef struct {
    atomic_int calls;
    atomic_int first_failure, last_failure; /* counted from 1 */
} fault;

static fault allocations, thread_starts;

static void fail_calls(fault *f, int first, int last)
{
    f->calls = 0;
    f->first_failure = first;
    f->last_failure = last;
}

static bool strikes(fault *f)
{
    int call = ++f->calls;
    return call >= f->first_failure && call <= f->last_failure;
}

typedef int thread_creator(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
typedef void *allocator(size_t);
thread_creator __real_pthread_create, __wrap_pthread_create;
allocator __real_malloc, __wrap_malloc;

void *__wrap_malloc(size_t size)
{
    return strikes(&allocations) ? NULL : __real_malloc(size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    /* Only the library passes attributes, so the rig's own threads always start. */
    if (attributes && strikes(&thread_starts))
        return EAGAIN;
    return __real_pthread_create(thread, attributes, run, argument);
}

static void assert_clean_end(job *j)
{
    if (finish(j) != SPW_COMPLETED && j->task.result.reason != SPW_REASON_QUEUE_FULL)
        assert_ends(j, SPW_REJECTED, SPW_REASON_NO_THREAD);
}

/* Meets every place where the library allocates or starts a thread. */
static void live_a_whole_life(spw_settings settings, int expected_error)
{
    enum { JOBS = 7 };
    spw_options options = rig_options();
    spw_dispatcher *d;
    int error = spw_create(&d, &options, &settings);
    if (error) {
        assert_int_equal(error, expected_error);
        assert_null(d);
        return;
    }
    job *jobs = submit_many(d, JOBS);

    spw_settings larger = settings;
    larger.threads = larger.max_threads = settings.max_threads + 1;
    larger.queue_timeout = AN_HOUR;
    error = spw_reconfigure(d, &larger);
    assert_true(error == 0 || error == expected_error);
    assert_int_equal(spw_observe(d).settings.threads, error ? settings.threads : larger.threads);

    for (int i = 0; i < JOBS; i++)
        release(&jobs[i]);
    for (int i = 0; i < JOBS; i++)
        assert_clean_end(&jobs[i]);
    spw_snapshot at_rest = spw_observe(d);
    assert_int_equal(at_rest.ledger.submitted, JOBS);
    assert_int_equal(at_rest.ledger.completed + at_rest.ledger.rejected, JOBS);
    assert_int_equal(at_rest.permits_free, settings.permits);
    spw_destroy(d);
}

/* Fails the Nth call, alone and then with all after it, until N is past the last call made. */
static void fail_each_call(fault *f, int error)
{
    const spw_settings shapes[] = {
        {.threads = 2, .max_threads = 4, .queue = 2, .permits = 9},
        {.max_threads = 3, .queue = 3, .growth = SPW_THREADS_FIRST, .queue_timeout = AN_HOUR},
        {.max_threads = 2, .queue = 5, .thread_per_task = true, .permits = 9},
    };
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        int n = 0;
        do {
            n++;
            fail_calls(f, n, n);
            live_a_whole_life(shapes[shape], error);
            fail_calls(f, n, INT32_MAX);
            live_a_whole_life(shapes[shape], error);
        } while (f->calls >= n);
        fail_calls(f, 0, 0);
        assert_true(n > 1);
    }
}

TEST(any_allocation_may_fail)
{
    fail_each_call(&allocations, ENOMEM);
}

TEST(any_thread_may_fail_to_start)
{
    fail_each_call(&thread_starts, EAGAIN);
}

TEST(a_task_is_rejected_only_when_no_thread_could_ever_serve_it)
{
    spw_dispatcher *d = start(spw_default_settings(2, 1));
    fail_calls(&thread_starts, 1, 1);
    assert_ends(submit(d), SPW_REJECTED, SPW_REASON_NO_THREAD);
    assert_int_equal(finish(submit(d)), SPW_COMPLETED);

    fail_calls(&thread_starts, 1, 3);
    job *jobs = submit_many(d, 3);
    assert_ledger(d, .running = 1, .queued = 1, .completed = 1, .rejected = 2);
    assert_ends(&jobs[2], SPW_REJECTED, SPW_REASON_NO_THREAD);
    finish(&jobs[0]);
    assert_int_equal(finish(&jobs[1]), SPW_COMPLETED);
}

TEST(a_blocked_submitter_hears_that_its_thread_would_not_start)
{
    spw_settings settings = with_policy(0, 0, SPW_BLOCK);
    settings.thread_per_task = true;
    spw_dispatcher *d = start(settings);
    job *running = submit(d);
    job *blocked = submit_blocked(d);
    fail_calls(&thread_starts, 1, 1);
    finish(running);
    assert_int_equal(join_submitter(blocked), SPW_REJECTED);
    assert_ends(blocked, SPW_REJECTED, SPW_REASON_NO_THREAD);
}

/* tests/shipped/test_library.py shows that malloc is the only allocator the library calls. */
TEST(submitting_allocates_nothing_under_any_policy)
{
    spw_dispatcher *spare = start(spw_default_settings(1, 1));
    spw_dispatcher *d = start(spw_default_settings(2, 2));
    fail_calls(&allocations, 0, 0);
    for (spw_policy policy = SPW_ABORT; spw_policy_name(policy); policy++) {
        spw_settings settings = with_policy(2, 2, policy);
        settings.fallback = spare;
        settings.block_timeout = 0;
        reconfigure(d, settings);
        job *jobs = submit_many(d, 6);
        for (int i = 0; i < 6; i++)
            assert_int_not_equal(finish(&jobs[i]), SPW_PENDING);
    }
    assert_int_equal(spw_observe(d).ledger.submitted, 36);
    assert_int_equal(allocations.calls, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(any_allocation_may_fail),
        RIGGED(any_thread_may_fail_to_start),
        RIGGED(a_task_is_rejected_only_when_no_thread_could_ever_serve_it),
        RIGGED(a_blocked_submitter_hears_that_its_thread_would_not_start),
        RIGGED(submitting_allocates_nothing_under_any_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
