/* The timer heap, and the loop's timers, watches and thread. */
#include "testing.h"

#include "base/macros.h"
#include "loop/loop.h"
#include "system/clock.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { TIMERS = 200 };

/* The model is a plain search. So few distinct times are used that most comparisons are ties. */
TEST(the_heap_agrees_with_a_search_through_random_changes)
{
    timer_heap heap = {0};
    loop_timer timers[TIMERS] = {0};
    int added_at[TIMERS] = {0}; /* 0 while the model has it out of the heap */
    unsigned seed = 1;
    for (int step = 1; step <= 100000; step++) {
        int choice = rand_r(&seed) % 5;
        long chosen = choice == 0 && heap.first ? heap.first - timers : rand_r(&seed) % TIMERS;
        if (choice <= 1)
            timer_heap_remove(&heap, &timers[chosen]);
        else
            timer_heap_add(&heap, &timers[chosen], rand_r(&seed) % 16);
        added_at[chosen] = choice <= 1 ? 0 : step;

        const loop_timer *soonest = NULL;
        for (int i = 0; i < TIMERS; i++) {
            if (added_at[i] &&
                (!soonest || timers[i].due < soonest->due ||
                 (timers[i].due == soonest->due && added_at[i] < added_at[soonest - timers])))
                soonest = &timers[i];
        }
        assert_ptr_equal(heap.first, soonest);
        assert_int_equal(loop_timer_is_running(&timers[chosen]), added_at[chosen] != 0);
    }
}

static event_loop *loop;
static int calls;

static int create_loop(__attribute__((unused)) void **state)
{
    calls = 0;
    return (loop = loop_create()) == NULL;
}

static int destroy_loop(__attribute__((unused)) void **state)
{
    loop_destroy(loop);
    return 0;
}

static void count_and_start_again(loop_timer *timer)
{
    assert_true(spw_now() >= timer->due);
    calls++;
    loop_timer_start(loop, timer, 0);
}

TEST(a_timer_ends_the_wait_and_fires_once_a_turn)
{
    loop_timer timer = {.on_due = count_and_start_again};
    loop_timer_start(loop, &timer, spw_now() + SPW_MILLISECOND / 4);
    for (int turns = 1; turns <= 3; turns++) {
        loop_turn(loop, SPW_FOREVER);
        assert_int_equal(calls, turns);
    }
    loop_timer_stop(loop, &timer);
    loop_turn(loop, 0);
    assert_int_equal(calls, 3);
}

static loop_watch watches[2];

static void stop_both(__attribute__((unused)) loop_watch *watch)
{
    calls++;
    loop_watch_stop(loop, &watches[0]);
    loop_watch_stop(loop, &watches[1]);
}

TEST(a_watch_that_is_stopped_in_mid_turn_is_not_called)
{
    for (size_t i = 0; i < COUNT_OF(watches); i++) {
        watches[i] = (loop_watch){.on_ready = stop_both};
        assert_true(loop_watch_start(loop, eventfd(1, 0), EPOLLIN, &watches[i]));
    }
    loop_turn(loop, SPW_FOREVER);
    assert_int_equal(calls, 1);
    close(watches[0].fd);
    close(watches[1].fd);
}

static void count_watch(__attribute__((unused)) loop_watch *watch)
{
    calls++;
}

TEST(a_watch_can_be_changed_and_is_told_what_fired)
{
    loop_watch watch = {.on_ready = count_watch};
    assert_true(loop_watch_start(loop, eventfd(0, 0), EPOLLIN, &watch));
    loop_turn(loop, 0);
    assert_int_equal(calls, 0);
    assert_true(loop_watch_change(loop, &watch, EPOLLIN | EPOLLOUT));
    loop_turn(loop, 0);
    assert_int_equal(calls, 1);
    assert_int_equal(watch.fired, EPOLLOUT);
    close(watch.fd);
}

static loop_message messages[1000];

static void count_if_in_order(loop_message *message)
{
    calls += loop_is_current(loop) && message == &messages[calls];
}

TEST(a_loop_on_its_own_thread_delivers_every_message_in_order)
{
    assert_int_equal(loop_start_thread(loop, "test-loop"), 0);
    assert_false(loop_is_current(loop));
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        messages[i].on_delivery = count_if_in_order;
        loop_post(loop, &messages[i]);
    }
    loop_stop_thread(loop);
    assert_true(loop_is_current(loop));
    assert_int_equal(calls, COUNT_OF(messages));
}

#define ON_A_LOOP(test) cmocka_unit_test_setup_teardown(test, create_loop, destroy_loop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_heap_agrees_with_a_search_through_random_changes),
        ON_A_LOOP(a_timer_ends_the_wait_and_fires_once_a_turn),
        ON_A_LOOP(a_watch_that_is_stopped_in_mid_turn_is_not_called),
        ON_A_LOOP(a_watch_can_be_changed_and_is_told_what_fired),
        ON_A_LOOP(a_loop_on_its_own_thread_delivers_every_message_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
