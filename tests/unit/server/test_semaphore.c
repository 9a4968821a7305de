/* The semaphore. Its two halves let one thread play several waiters in an exact order. */
#include "testing.h"

#include "base/macros.h"
#include "base/semaphore.h"

#include <stdatomic.h>

static semaphore permits;
static parker waiter;

static void start(uint32_t count, uint32_t max_waiters)
{
    semaphore_init(&permits, count, max_waiters);
    parker_init(&waiter, SPW_FOREVER);
}

static semaphore_result request(semaphore_claim *claim, uint32_t count)
{
    *claim = (semaphore_claim){count, .waiter = &waiter};
    return semaphore_request(&permits, claim);
}

#define assert_state(used, waiting)                                     \
    do {                                                                \
        assert_int_equal(semaphore_observe(&permits).in_use, used);     \
        assert_int_equal(semaphore_observe(&permits).waiters, waiting); \
    } while (0)

TEST(waiters_are_served_in_order_up_to_their_limit)
{
    semaphore_claim claims[4];
    start(1, 2);
    assert_int_equal(request(&claims[0], 1), SEMAPHORE_ACQUIRED);
    assert_int_equal(request(&claims[1], 1), SEMAPHORE_QUEUED);
    assert_int_equal(request(&claims[2], 1), SEMAPHORE_QUEUED);
    assert_int_equal(request(&claims[3], 1), SEMAPHORE_FULL);
    semaphore_release(&permits, 1);
    assert_true(claims[1].granted && !claims[2].granted);
    assert_state(1, 1);
}

TEST(a_small_claim_stays_behind_a_large_one_until_that_gives_up)
{
    semaphore_claim claims[3];
    start(3, SEMAPHORE_UNBOUNDED);
    assert_int_equal(request(&claims[0], 2), SEMAPHORE_ACQUIRED);
    assert_int_equal(request(&claims[1], 2), SEMAPHORE_QUEUED);
    assert_int_equal(request(&claims[2], 1), SEMAPHORE_QUEUED);
    assert_int_equal(semaphore_wait(&permits, &claims[1], spw_now()), SEMAPHORE_TIMED_OUT);
    assert_true(claims[2].granted);
    assert_state(3, 0);
}

TEST(an_interruption_ends_a_wait_but_does_not_undo_a_grant)
{
    semaphore_claim claim;
    start(1, 1);
    parker_interrupt(&waiter);
    assert_int_equal(semaphore_acquire(&permits, &waiter, SPW_FOREVER), SEMAPHORE_ACQUIRED);
    assert_int_equal(semaphore_acquire(&permits, &waiter, SPW_FOREVER), SEMAPHORE_INTERRUPTED);
    assert_int_equal(request(&claim, 1), SEMAPHORE_QUEUED);
    semaphore_release(&permits, 1);
    assert_int_equal(semaphore_wait(&permits, &claim, 0), SEMAPHORE_ACQUIRED);
    assert_state(1, 0);
}

TEST(a_cut_takes_nothing_back_and_a_rise_serves_waiters)
{
    semaphore_claim claims[2];
    start(2, 1);
    request(&claims[0], 2);
    request(&claims[1], 1);
    semaphore_resize(&permits, 1, 0);
    assert_state(2, 1);
    semaphore_release(&permits, 1);
    assert_state(1, 1);
    semaphore_resize(&permits, SEMAPHORE_UNBOUNDED, 0);
    assert_state(2, 0);
}

enum { PERMITS = 3 };
static atomic_int holders, excesses, acquisitions;

/* The deadlines are so short that they race with the grants. */
static void *contend(__attribute__((unused)) void *unused)
{
    parker own;
    parker_init(&own, SPW_FOREVER);
    for (int64_t i = 0; i < 500; i++) {
        if (semaphore_acquire(&permits, &own, spw_now() + i * 200) != SEMAPHORE_ACQUIRED)
            continue;
        acquisitions++;
        excesses += ++holders > PERMITS;
        spw_nap();
        holders--;
        semaphore_release(&permits, 1);
    }
    parker_destroy(&own);
    return NULL;
}

TEST(under_contention_no_permit_is_lost_or_made)
{
    spw_thread threads[8];
    start(PERMITS, SEMAPHORE_UNBOUNDED);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(spw_thread_start(&threads[i], 0, contend, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        spw_thread_join(threads[i]);
    assert_true(acquisitions > 0 && excesses == 0);
    assert_state(0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waiters_are_served_in_order_up_to_their_limit),
        cmocka_unit_test(a_small_claim_stays_behind_a_large_one_until_that_gives_up),
        cmocka_unit_test(an_interruption_ends_a_wait_but_does_not_undo_a_grant),
        cmocka_unit_test(a_cut_takes_nothing_back_and_a_rise_serves_waiters),
        cmocka_unit_test(under_contention_no_permit_is_lost_or_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
