/* The futex mutex and condition that everything above the seam relies on. */
#include "rig.h"

#include "system/system.h"

enum { THREADS = 8, TURNS = 300 };

static spw_mutex mutex = SPW_MUTEX_INITIALIZER;
static spw_cond turn_changed = SPW_COND_INITIALIZER;
static int counter;

/* Napping with the lock held sends the others to sleep on it, and exposes any overlap. */
static void *increment_slowly(void *number)
{
    for (int i = 0; i < TURNS; i++) {
        (*(int *)number % 2 ? spw_mutex_lock_with_backoff : spw_mutex_lock)(&mutex);
        int before = counter;
        if (i % 8 == 0)
            spw_nap();
        counter = before + 1;
        spw_mutex_unlock(&mutex);
    }
    return NULL;
}

/* Only one thread can ever go on, so a single lost wake-up stops them all. */
static void *increment_in_turn(void *number)
{
    for (int i = 0; i < TURNS; i++) {
        spw_mutex_lock(&mutex);
        while (counter % THREADS != *(int *)number)
            spw_cond_wait(&turn_changed, &mutex, SPW_FOREVER);
        counter++;
        spw_mutex_unlock(&mutex);
        spw_cond_broadcast(&turn_changed);
    }
    return NULL;
}

static int count_with(void *(*increment)(void *))
{
    spw_thread threads[THREADS];
    int numbers[THREADS];
    counter = 0;
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        assert_int_equal(spw_thread_start(&threads[i], 0, increment, &numbers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        spw_thread_join(threads[i]);
    return counter;
}

TEST(one_thread_holds_the_mutex_at_a_time)
{
    assert_int_equal(count_with(increment_slowly), THREADS * TURNS);
}

TEST(no_wake_up_is_lost)
{
    assert_int_equal(count_with(increment_in_turn), THREADS * TURNS);
}

TEST(a_wait_ends_at_its_deadline)
{
    int64_t deadline = spw_now() + SPW_MILLISECOND;
    spw_mutex_lock(&mutex);
    while (spw_cond_wait(&turn_changed, &mutex, deadline)) {
    }
    spw_mutex_unlock(&mutex);
    assert_true(spw_now() >= deadline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_holds_the_mutex_at_a_time),
        cmocka_unit_test(no_wake_up_is_lost),
        cmocka_unit_test(a_wait_ends_at_its_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
