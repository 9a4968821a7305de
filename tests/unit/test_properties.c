/*
 * Several threads throw seeded submits, cancels, resizes and shutdowns at a dispatcher and its
 * fallback. A seed fixes each thread's moves, but not how they interleave.
 *
 *     SEED=17 ROUNDS=1 build/tsan/tests/unit/test_properties
 */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ACTORS = 4, MOVES = 300, TASKS = ACTORS * MOVES, MICROSECOND = 1000 };
enum { MOST_THREADS = 4, MOST_QUEUED = 5, MOST_PERMITS = 10 };

typedef struct {
    spw_task task;
    int64_t duration;
    bool fails, submitted, has_deadline;
    spw_outcome submit_returned;
    atomic_int runs, endings, refusals, stops_won;
} record;

typedef struct {
    pthread_t thread;
    unsigned random;
    record *next;
} actor;

static struct {
    unsigned seed;
    bool resizes; /* if not, every bound must hold exactly; if so, the largest ever set must */
    spw_dispatcher *front, *spare;
    atomic_uint inside; /* tasks in `run`, as they count themselves */
    record records[TASKS];
} game;

/* cmocka's assertions are for the main thread only. */
#define require(condition) ((condition) ? (void)0 : violated(#condition, __LINE__))

static void violated(const char *condition, int line)
{
    fprintf(stderr, "%s:%d: SEED=%u violates %s\n", __FILE__, line, game.seed, condition);
    abort();
}

static uint32_t below(unsigned *random, uint32_t limit)
{
    return (uint32_t)rand_r(random) % limit;
}

static int64_t moment(unsigned *random)
{
    return (int64_t)below(random, 300) * MICROSECOND;
}

static spw_settings random_settings(unsigned *random, spw_dispatcher *fallback)
{
    spw_settings s = {.fallback = fallback};
    s.max_threads = 1 + below(random, MOST_THREADS);
    s.threads = below(random, s.max_threads + 1);
    s.policy = below(random, fallback ? SPW_FALLBACK + 1 : SPW_FALLBACK);
    s.queue = below(random, MOST_QUEUED) + (s.policy == SPW_DISCARD_OLDEST);
    s.permits = below(random, 2) ? 0 : 1 + below(random, MOST_PERMITS);
    s.growth = below(random, 2);
    s.keep_alive = below(random, 2) ? AN_HOUR : moment(random);
    s.block_timeout = below(random, 2) ? PATIENCE : moment(random);
    s.queue_timeout = below(random, 2) ? 0 : moment(random);
    s.core_timeout = below(random, 4) == 0;
    s.thread_per_task = below(random, 8) == 0;
    s.order = below(random, SPW_ADAPTIVE_LIFO + 1);
    if (below(random, 2)) {
        s.codel.target = 1 + moment(random) / 4;
        s.codel.interval = s.codel.target + 1 + moment(random);
    }
    if (s.permits == 0 && below(random, 2)) {
        s.adaptive.algorithm = below(random, 2) ? SPW_AIMD : SPW_GRADIENT;
        s.adaptive.max = 1 + below(random, MOST_PERMITS);
        s.adaptive.initial = 1 + below(random, s.adaptive.max);
        s.adaptive.min = 1 + below(random, s.adaptive.initial);
        s.adaptive.slower_than = moment(random);
    }
    return s;
}

static bool work(spw_task *task)
{
    record *r = task->data;
    r->runs++;
    require(++game.inside <= 2 * MOST_THREADS + ACTORS);
    spw_sleep(task, r->duration);
    game.inside--;
    return !r->fails;
}

static void count_ending(spw_task *task)
{
    ((record *)task->data)->endings++;
}

static void count_refusal(void *context, const spw_task *task)
{
    (void)context;
    record *r = task->data;
    require(r->endings == 0);
    r->refusals++;
}

static void check_snapshot(spw_dispatcher *d)
{
    spw_snapshot s = spw_observe(d);
    const spw_ledger *l = &s.ledger;
    uint64_t in_flight = l->blocked + l->queued + l->running;
    require(l->submitted == accounted_for(l));
    require(l->queued <= (game.resizes ? MOST_QUEUED : s.settings.queue));
    require(s.largest_threads <= (game.resizes ? MOST_THREADS : s.settings.max_threads));
    require(game.resizes || s.settings.permits == 0 || in_flight <= s.settings.permits);
    const spw_adaptive *adaptive = &s.settings.adaptive;
    if (adaptive->algorithm == SPW_NOT_ADAPTIVE) {
        require(s.limit == s.settings.permits);
    } else {
        require(adaptive->min <= s.limit && s.limit <= adaptive->max);
        require(game.resizes || in_flight <= adaptive->max);
    }

    uint32_t busy_threads = s.saturation.threads - s.idle_threads;
    require(busy_threads <= l->running && l->running <= busy_threads + ACTORS);
    require(l->queued == 0 || (s.idle_threads == 0 && busy_threads > 0));
    require(l->blocked == 0 || (s.full && !s.shut_down));
    require(!s.terminated || (in_flight == 0 && s.saturation.threads == 0));
}

static void submit_next(actor *a)
{
    record *r = a->next++;
    r->submitted = true;
    if (r->has_deadline)
        r->submit_returned = spw_submit_until(game.front, &r->task, spw_now() + moment(&a->random));
    else if (below(&a->random, 4) > 0)
        r->submit_returned = spw_submit(game.front, &r->task);
    else if (spw_offer(game.front, &r->task))
        return;
    else if (below(&a->random, 2))
        r->submit_returned = spw_insist(&r->task);
    else
        spw_reject(game.front, &r->task, SPW_REASON_SERVER_BUSY);
    require(r->submit_returned == SPW_PENDING || r->endings == 1);
}

/* Any actor's task, from about as far along as this actor is: it may be in any phase. */
static void stop_a_neighbour(actor *a)
{
    uint32_t position = (a->next - game.records + MOVES - below(&a->random, 4)) % MOVES;
    record *r = &game.records[below(&a->random, ACTORS) * MOVES + position];
    r->stops_won += below(&a->random, 2) ? spw_cancel(&r->task) : spw_expire(&r->task);
}

static void make_a_move(actor *a, int move)
{
    bool at_front = below(&a->random, 4) > 0;
    spw_dispatcher *d = at_front ? game.front : game.spare;
    uint32_t roll = below(&a->random, 100);
    if (move == 0 || roll < 65) {
        submit_next(a);
    } else if (roll < 78) {
        stop_a_neighbour(a);
    } else if (roll < 94) {
        spw_wait_for(&a->next[-1].task, moment(&a->random));
    } else if (roll < 99 && game.resizes) {
        spw_settings settings = random_settings(&a->random, at_front ? game.spare : NULL);
        require(spw_reconfigure(d, &settings) == 0);
    } else if (roll == 99 && move > MOVES * 3 / 4) {
        (below(&a->random, 2) ? spw_shutdown : spw_shutdown_now)(d);
    }
    check_snapshot(d);
}

static void *act(void *argument)
{
    for (int move = 0; move < MOVES; move++)
        make_a_move(argument, move);
    return NULL;
}

static void check_record(record *r)
{
    spw_outcome outcome = spw_wait_for(&r->task, PATIENCE);
    const spw_result *result = &r->task.result;
    bool stopped = (outcome == SPW_CANCELLED && result->reason == SPW_REASON_NONE) ||
                   result->reason == SPW_REASON_DEADLINE;
    require(outcome != SPW_PENDING && r->endings == 1);
    require(r->submit_returned == SPW_PENDING || r->submit_returned == outcome);
    bool gave_up_blocked = r->has_deadline && r->submit_returned == SPW_EXPIRED && !r->runs;
    require(r->stops_won == stopped || (r->stops_won == 0 && gave_up_blocked));
    require(result->reason != SPW_REASON_DISPLACED || r->task.priority < SPW_PRIORITY_MAX);
    require(r->refusals == was_refused(result));
    require(r->runs == (result->placement != SPW_NOT_RUN));
    require(!r->refusals || !r->runs);
    require(outcome != SPW_COMPLETED || (r->runs && !r->fails));
    require(outcome != SPW_FAILED || (r->runs && r->fails));
}

/* The ledger must agree with the tasks' own results. Returns it. */
static spw_ledger check_at_rest(spw_dispatcher *d)
{
    uint64_t ended[SPW_DIVERTED] = {0};
    for (record *r = game.records; r < game.records + TASKS; r++)
        ended[r->task.result.outcome] += r->task.result.dispatcher == d;

    spw_snapshot s = spw_observe(d);
    const spw_ledger *l = &s.ledger;
    require(l->blocked + l->queued + l->running == 0);
    require(s.permits_free == s.limit);
    require(l->completed == ended[SPW_COMPLETED] && l->failed == ended[SPW_FAILED]);
    require(l->rejected == ended[SPW_REJECTED] && l->discarded == ended[SPW_DISCARDED]);
    require(l->expired == ended[SPW_EXPIRED] && l->cancelled == ended[SPW_CANCELLED]);
    return *l;
}

static void set_up(unsigned *random)
{
    spw_options options = {.name = "game", .on_reject = count_refusal, .timing = below(random, 2)};
    game.spare = start_with(options, random_settings(random, NULL));
    game.front = start_with(options, random_settings(random, game.spare));
    bool has_priorities = below(random, 2);
    memset(game.records, 0, sizeof game.records);
    for (record *r = game.records; r < game.records + TASKS; r++) {
        r->task = (spw_task){.run = work, .on_done = count_ending, .data = r};
        r->duration = below(random, 3) ? 0 : moment(random);
        r->fails = below(random, 10) == 0;
        r->has_deadline = below(random, 8) == 0;
        r->task.priority = has_priorities ? below(random, SPW_PRIORITY_MAX + 1) : 0;
    }
}

static void play(unsigned seed)
{
    unsigned random = game.seed = seed;
    set_up(&random);
    actor actors[ACTORS];
    for (size_t i = 0; i < ACTORS; i++) {
        actors[i] = (actor){.random = rand_r(&random), .next = &game.records[i * MOVES]};
        require(pthread_create(&actors[i].thread, NULL, act, &actors[i]) == 0);
    }
    for (size_t i = 0; i < ACTORS; i++)
        pthread_join(actors[i].thread, NULL);

    uint64_t submitted = 0;
    for (record *r = game.records; r < game.records + TASKS; r++) {
        submitted += r->submitted;
        if (r->submitted)
            check_record(r);
    }
    spw_ledger front = check_at_rest(game.front);
    assert_int_equal(front.submitted, submitted);
    assert_int_equal(front.diverted, check_at_rest(game.spare).submitted);
    rig_teardown(NULL);
}

static unsigned from_environment(const char *name, unsigned otherwise)
{
    const char *value = getenv(name);
    return value ? (unsigned)strtoul(value, NULL, 10) : otherwise;
}

/*
 * Priority. A worker calls `run` some time after the dispatcher has chosen the task, so the order
 * of those calls proves nothing. Here one thread makes every move on held jobs and compares the
 * queue before and after: a job that began to run must not have left a higher one behind.
 */

enum { PRIORITY_MOVES = 60 };

typedef struct {
    const spw_task *tasks[MOST_QUEUED];
    size_t count;
} queue_copy;

static void copy_task(spw_task *task, void *copy)
{
    queue_copy *queue = copy;
    require(queue->count < MOST_QUEUED);
    queue->tasks[queue->count++] = task;
}

/* Waits until the job has either started or ended. Returns whether it started. */
static bool has_started(job *j)
{
    assert_eventually(j->runs > 0 || j->endings > 0);
    return j->runs > 0;
}

static void check_starts(spw_dispatcher *d, job **waiting, size_t count)
{
    queue_copy queue = {0};
    spw_visit_queue(d, copy_task, &queue);
    for (job **j = waiting; j < waiting + count; j++) {
        bool is_queued = false;
        bool is_outranked = false;
        for (size_t i = 0; *j && i < queue.count; i++) {
            is_queued |= queue.tasks[i] == &(*j)->task;
            is_outranked |= queue.tasks[i]->priority > (*j)->task.priority;
        }
        if (*j && !is_queued) {
            bool started = has_started(*j);
            require(!(started && is_outranked));
            *j = NULL;
        }
    }
}

/* Blocking would stop the only thread, and a caller runs its own task whatever is queued. */
static spw_settings settings_for_one_thread(unsigned *random)
{
    spw_settings s = random_settings(random, NULL);
    if (s.policy == SPW_BLOCK || s.policy == SPW_CALLER_RUNS)
        s.policy = SPW_ABORT;
    return s;
}

static void play_priorities(unsigned seed)
{
    unsigned random = game.seed = seed;
    spw_dispatcher *d = start(settings_for_one_thread(&random));
    job *all[PRIORITY_MOVES];
    job *waiting[PRIORITY_MOVES];
    size_t count = 0;
    for (int move = 0; move < PRIORITY_MOVES; move++) {
        uint32_t roll = below(&random, 10);
        if (roll < 6) {
            job *j = new_job();
            j->task.priority = below(&random, SPW_PRIORITY_MAX + 1);
            all[count] = waiting[count] = submit_job(d, j);
            count++;
        } else if (roll < 9) {
            size_t i = 0;
            while (i < count && (all[i]->runs == 0 || all[i]->endings > 0))
                i++;
            require(i == count || finish(all[i]) == SPW_COMPLETED);
        } else {
            reconfigure(d, settings_for_one_thread(&random));
        }
        check_starts(d, waiting, count);
    }
    rig_teardown(NULL);
}

static void play_rounds(bool resizes)
{
    game.resizes = resizes;
    for (unsigned round = 0; round < from_environment("ROUNDS", 30); round++)
        play(from_environment("SEED", 1) + round);
}

TEST(fixed_bounds_hold_exactly_and_every_task_ends_once)
{
    play_rounds(false);
}

TEST(resizing_loses_nothing)
{
    play_rounds(true);
}

TEST(no_task_starts_while_one_of_higher_priority_is_queued)
{
    for (unsigned round = 0; round < from_environment("ROUNDS", 30); round++)
        play_priorities(from_environment("SEED", 1) + round);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(fixed_bounds_hold_exactly_and_every_task_ends_once),
        RIGGED(resizing_loses_nothing),
        RIGGED(no_task_starts_while_one_of_higher_priority_is_queued),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
