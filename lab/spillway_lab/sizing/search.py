"""The smallest sizes that meet a goal, or the limit that stands in the way."""

import bisect
import math
from dataclasses import replace

from ..limits import MAX_DURATION, MAX_POOL_SIZE, MAX_QUEUE, MAX_THREADS
from ..units import format_duration, format_number
from .formulas import erlang_c, exponential, quantile, share_above
from .model import Pool, Work
from .prediction import LATE_SHARE, Goal, Prediction, Sizes, p99_of

SAFETY = 0.03
CONNECTION_WAIT = 0.02  # Connections are added until the mean wait is this share of a request.
AMPLE_MARGIN = 0.25  # The queue stops growing once it refuses this share of what is allowed.
HIKARI_SHORTEST_TIMEOUT = 0.25


class Unreachable(Exception):
    """The message names the limit that binds, and what would lift it."""


def smallest(goal: Goal) -> Prediction:
    """Sizes that only just meet a goal miss it in practice, so they are chosen for slightly longer
    work, unless that puts the goal out of reach."""
    total = goal.total
    slower = Work(total.rate, total.service * (1 + SAFETY), total.db * (1 + SAFETY))
    try:
        return Prediction(goal, _smallest(replace(goal, total=slower)))
    except Unreachable:
        return Prediction(goal, _smallest(goal))


def next_smaller(answer: Prediction) -> Prediction | None:
    threads = answer.sizes.threads - 1
    connections = min(answer.sizes.connections, threads)
    sizes = replace(answer.sizes, threads=threads, connections=connections)
    return Prediction(answer.goal, sizes) if threads else None


def _smallest(goal: Goal) -> Sizes:
    _check_possible(goal)
    threads = _fewest_threads(goal)
    if not threads:
        raise Unreachable(_binding_limit(goal))

    def meets_goal(connections: int) -> bool:
        return _with_best_queue(goal, threads, connections).meets_goal()

    most = min(goal.most_connections, threads)
    start = min(_comfortable_connections(goal.work), most)
    connections = bisect.bisect_left(range(most), True, lo=start, key=meets_goal)
    return _with_best_queue(goal, threads, connections).sizes


def _with_best_queue(goal: Goal, threads: int, connections: int) -> Prediction:
    pool = Pool(goal.work, threads, min(connections, threads))
    queue = min(_steady_queue(goal, pool) + _room_for_burst(goal, threads), MAX_QUEUE)
    return Prediction(goal, Sizes(
        threads=threads,
        queue=queue,
        queue_timeout=min(_longest_wait(pool, queue), goal.p99),
        connections=pool.connections,
        acquire_timeout=min(max(3 * goal.p99, HIKARI_SHORTEST_TIMEOUT), MAX_DURATION),
    ))


def _steady_queue(goal: Goal, pool: Pool) -> int:
    """A longer queue refuses fewer requests but makes more of them late. This picks the length at
    which both goals are met by about the same margin."""

    def strain(queue: int) -> tuple[float, float]:
        late = share_above(pool.latency(queue), goal.p99) / LATE_SHARE
        return pool.refused(queue) / goal.max_refused, max(late, AMPLE_MARGIN)

    def is_long_enough(queue: int) -> bool:
        refused, late = strain(queue)
        return refused <= late

    # The queue is at least 1, because 0 means unbounded in Pekko's and Tomcat's settings. It is no
    # longer than the pool can drain within the p99 goal.
    longest = min(math.ceil(pool.capacity * goal.p99), MAX_QUEUE)
    queue = bisect.bisect_left(range(longest), True, lo=1, key=is_long_enough)
    return min(queue, max(queue - 1, 1), key=lambda each: max(strain(each)))


def _room_for_burst(goal: Goal, threads: int) -> int:
    load = goal.work.rate * goal.work.service
    nearly_always_idle = threads - math.ceil(load + 2.33 * math.sqrt(load))
    return max(0, goal.burst - max(0, nearly_always_idle))


def _longest_wait(pool: Pool, queue: int) -> float:
    """The 99.9th percentile of the last queued task's wait, rounded up to two digits."""
    gap = 1 / pool.capacity
    wait = quantile(lambda s: exponential(gap, s) ** queue, 0.999, gap * queue)
    step = max(10.0 ** math.floor(math.log10(wait) - 1), 0.001)
    return math.ceil(wait / step) * step


def _check_possible(goal: Goal) -> None:
    if goal.max_refused == 0:
        raise Unreachable(
            "--max-refused binds. Random arrivals fill any bounded queue now and then;"
            " allow a small share, such as 0.01%."
        )
    if share_above(goal.work.latency, goal.p99) > LATE_SHARE:
        floor = format_duration(p99_of(goal.work.latency, goal))
        raise Unreachable(
            f"the service time binds. With no waiting at all, p99 is {floor};"
            " raise --p99 or shorten the work."
        )


def _fewest_threads(goal: Goal) -> int:
    """Returns 0 if no number of threads meets the goal.

    With few connections, too many threads miss the goal as well. So the search steps upwards until
    the goal is met, and only then bisects.
    """

    def meets_goal(threads: int) -> bool:
        return _with_best_queue(goal, threads, goal.most_connections).meets_goal()

    served = goal.work.rate * (1 - goal.max_refused)
    if goal.work.db and goal.most_connections <= served * goal.work.db:
        return 0
    too_few = least = math.floor(served * goal.work.service)
    while too_few < MAX_THREADS:
        enough = min(too_few + 1 + (too_few - least) // 4, MAX_THREADS)
        if meets_goal(enough):
            return bisect.bisect_left(range(enough), True, lo=too_few + 1, key=meets_goal)
        too_few = enough
    return 0


def _comfortable_connections(work: Work) -> int:
    load = work.rate * work.db
    count = math.floor(load) + 1
    while erlang_c(count, load) * work.db / (count - load) > CONNECTION_WAIT * work.service:
        count += 1
    return count


def _fewest_connections(goal: Goal, ample: int) -> int:
    """The fewest connections that one node needs, given any number of threads."""

    def is_enough(connections: int) -> bool:
        return _fewest_threads(replace(goal, max_connections=connections * goal.nodes)) > 0

    return bisect.bisect_left(range(ample), True, lo=goal.most_connections + 1, key=is_enough)


def _binding_limit(goal: Goal) -> str:
    uncapped = replace(goal, max_connections=None)
    if goal.max_connections is not None and _fewest_threads(uncapped):
        enough = _fewest_connections(goal, smallest(uncapped).sizes.connections) * goal.nodes
        busy = format_number(goal.total.rate * goal.total.db)
        return (
            f"--max-connections binds. Queries keep {busy} connections busy on average,"
            f" and the goal needs at least {enough}; allow more, or shorten --db."
        )
    limit = f"{MAX_THREADS} threads"
    if goal.work.db and goal.work.rate * goal.work.service < MAX_THREADS:
        limit = f"{MAX_POOL_SIZE} connections"
    return f"the limit of {limit} a node binds; raise --nodes."
