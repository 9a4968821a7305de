/* The connection pool, over a stand-in for pg/connection.h that counts slots and can refuse. */
#include "testing.h"

#include "base/macros.h"
#include "pg/connection.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_int slots, attempts, refusals_left;

pg_connection *pg_connection_create(void)
{
    slots++;
    return calloc(1, sizeof(pg_connection));
}

void pg_connection_destroy(pg_connection *connection)
{
    slots--;
    free(connection);
}

bool pg_connection_is_reusable(const pg_connection *connection)
{
    return connection->state == SESSION_OPEN;
}

void pg_connection_begin_closing(pg_connection *connection)
{
    if (connection->state == SESSION_OPEN)
        connection->state = SESSION_CLOSING;
}

void pg_connection_drop(pg_connection *connection)
{
    connection->state = SESSION_NONE;
}

reason pg_connection_reopen(pg_connection *connection, parker *waiter, const pg_settings *settings,
                            const char *application_name, int64_t limit, pg_message *error)
{
    (void)waiter, (void)settings, (void)application_name, (void)limit;
    attempts++;
    bool refused = refusals_left-- > 0;
    connection->state = refused ? SESSION_NONE : SESSION_OPEN;
    return refused ? pg_fail(error, REASON_DATABASE_UNAVAILABLE, "refused") : REASON_NONE;
}

static pg_settings current;
static pg_pool *pool;
static parker borrower;
static pg_message message;

static int create_pool(__attribute__((unused)) void **state)
{
    attempts = refusals_left = 0;
    current = (pg_settings){"postgresql://", .size = 2, .max_waiters = 8};
    parker_init(&borrower, SPW_FOREVER);
    return (pool = pg_pool_create("test", &current)) == NULL;
}

/* Fails the test if a slot outlives the pool. */
static int destroy_pool(__attribute__((unused)) void **state)
{
    pg_pool_destroy(pool);
    return slots;
}

static pg_connection *acquire(void)
{
    pg_connection *connection = NULL;
    assert_int_equal(pg_acquire(pool, &borrower, &connection, &message), REASON_NONE);
    return connection;
}

static reason refusal(void)
{
    pg_connection *connection;
    return pg_acquire(pool, &borrower, &connection, &message);
}

#define assert_pool(lent, spare)                              \
    do {                                                      \
        assert_int_equal(pg_pool_observe(pool).active, lent); \
        assert_int_equal(pg_pool_observe(pool).idle, spare);  \
    } while (0)

TEST(a_session_is_reused_until_its_settings_change)
{
    pg_release(pool, acquire());
    pg_release(pool, acquire());
    assert_int_equal(pg_pool_observe(pool).opened, 1);
    current.url = "postgresql:///other";
    pg_pool_reconfigure(pool, &current);
    pg_release(pool, acquire());
    current.statement_timeout = SPW_SECOND;
    pg_pool_reconfigure(pool, &current);
    pg_release(pool, acquire());
    assert_int_equal(pg_pool_observe(pool).opened, 3);
    assert_pool(0, 1);
}

TEST(leaked_connections_exhaust_the_pool_and_go_with_it)
{
    pg_leak(pool, acquire());
    pg_leak(pool, acquire());
    assert_int_equal(pg_pool_observe(pool).leaked, 2);
    assert_int_equal(refusal(), REASON_POOL_TIMEOUT);
    current.max_waiters = 0;
    pg_pool_reconfigure(pool, &current);
    assert_int_equal(refusal(), REASON_POOL_FULL);
    assert_pool(2, 0);
}

TEST(after_a_cut_connections_go_as_they_come_back)
{
    pg_connection *first = acquire();
    pg_connection *second = acquire();
    current.size = 1;
    pg_pool_reconfigure(pool, &current);
    pg_release(pool, first);
    assert_int_equal(slots, 1);
    assert_int_equal(refusal(), REASON_POOL_TIMEOUT);
    pg_release(pool, second);
    assert_pool(0, 1);
}

TEST(a_closing_session_keeps_its_slot)
{
    for (int i = 1; i <= 4; i++) {
        pg_connection *connection = acquire();
        pg_connection_begin_closing(connection);
        pg_release(pool, connection);
        assert_int_equal(slots, i == 1 ? 1 : 2);
        assert_pool(0, 0);
    }
}

TEST(a_database_that_is_down_fails_a_borrower_or_makes_it_try_again)
{
    refusals_left = 3;
    assert_int_equal(refusal(), REASON_DATABASE_UNAVAILABLE);
    assert_pool(0, 0);
    current.when_down = PG_DOWN_WAIT;
    current.acquire_timeout = 60 * SPW_SECOND;
    pg_pool_reconfigure(pool, &current);
    pg_release(pool, acquire());
    assert_int_equal(attempts, 4);
}

TEST(trying_again_ends_at_the_timeout_or_an_interruption)
{
    refusals_left = 1000;
    current.when_down = PG_DOWN_WAIT;
    current.acquire_timeout = 300 * SPW_MILLISECOND;
    pg_pool_reconfigure(pool, &current);
    int64_t began_at = spw_now();
    assert_int_equal(refusal(), REASON_DATABASE_UNAVAILABLE);
    assert_true(spw_now() - began_at >= current.acquire_timeout);
    assert_string_equal(message.text, "refused");
    borrower.limit = spw_now() + 20 * SPW_MILLISECOND;
    assert_int_equal(refusal(), REASON_INTERRUPTED);
    assert_pool(0, 0);
}

static atomic_int faults;

static void *borrow_repeatedly(__attribute__((unused)) void *unused)
{
    parker own;
    parker_init(&own, SPW_FOREVER);
    for (int i = 0; i < 1000; i++) {
        pg_connection *connection;
        pg_message error;
        if (pg_acquire(pool, &own, &connection, &error)) {
            faults++;
            continue;
        }
        pg_snapshot seen = pg_pool_observe(pool);
        faults += slots > 2 || seen.active + seen.idle > 2;
        if (i % 7 == 0)
            pg_connection_begin_closing(connection);
        pg_release(pool, connection);
    }
    parker_destroy(&own);
    return NULL;
}

TEST(under_contention_there_are_never_more_slots_than_the_size)
{
    spw_thread threads[6];
    current.acquire_timeout = 60 * SPW_SECOND;
    pg_pool_reconfigure(pool, &current);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(spw_thread_start(&threads[i], 0, borrow_repeatedly, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        spw_thread_join(threads[i]);
    assert_int_equal(faults, 0);
}

#define ON_A_POOL(test) cmocka_unit_test_setup_teardown(test, create_pool, destroy_pool)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_POOL(a_session_is_reused_until_its_settings_change),
        ON_A_POOL(leaked_connections_exhaust_the_pool_and_go_with_it),
        ON_A_POOL(after_a_cut_connections_go_as_they_come_back),
        ON_A_POOL(a_closing_session_keeps_its_slot),
        ON_A_POOL(a_database_that_is_down_fails_a_borrower_or_makes_it_try_again),
        ON_A_POOL(trying_again_ends_at_the_timeout_or_an_interruption),
        ON_A_POOL(under_contention_there_are_never_more_slots_than_the_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
