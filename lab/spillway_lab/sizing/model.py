"""One node under steady load: a queue, then threads, some of which wait for a connection.

Requests arrive at random (Poisson). Each takes a thread, waits on it for a connection, holds that
for an exponential time, and then works on for another exponential time.

While a thread is free this is a product-form network, and exact. With every thread busy, requests
leave at the rate of that network closed, and the queue in front is that of M/M/c/K.
"""

import functools
import itertools
import math
from dataclasses import dataclass

from .formulas import Transform, exponential


@dataclass(frozen=True)
class Work:
    rate: float
    service: float  # The mean time that a request needs its thread,
    db: float = 0  # of which this much with a connection.

    def latency(self, s: complex) -> complex:
        """With no waiting at all."""
        return exponential(self.db, s) * exponential(self.service - self.db, s)


class Pool:
    def __init__(self, work: Work, threads: int, connections: int) -> None:
        self.work = work
        self.threads = threads
        self.connections = connections
        # Logarithms of the weight of n threads at the database, and of n threads past it.
        at_db = _weights(work.rate * work.db, max(connections, 1), threads)
        past_db = _weights(work.rate * (work.service - work.db), threads, threads)
        at_most = list(itertools.accumulate(past_db, _add_logs))
        free = [at_db[n] + at_most[threads - 1 - n] for n in range(threads)]
        last_free = [at_db[n] + past_db[threads - 1 - n] for n in range(threads)]
        busy = [at_db[n] + past_db[threads - n] for n in range(threads + 1)]

        self._load = math.exp(_sum_logs(busy) - _sum_logs(last_free))
        if abs(self._load - 1) < 1e-6:
            self._load = 1 + 1e-6  # The geometric sums below divide by the difference.
        self.capacity = work.rate / self._load
        self._busy_odds = math.exp(_sum_logs(busy) - _sum_logs(free))
        self._wait_if_free = self._connection_wait(free)
        self._wait_if_busy = self._connection_wait(last_free)

        # The sum of two steps varies less than one exponential time does, so a queue of a given
        # length refuses fewer requests. The gain shrinks as connections become the bottleneck.
        # Only three quarters of it is counted, because the theory overstates it for short queues.
        share = work.db / work.service
        unhindered = 1 - math.exp(_sum_logs(last_free[connections:]) - _sum_logs(last_free))
        self._smoothing = 1 / (1 - 0.75 * share * (1 - share) * unhindered)

    def refused(self, queue: int) -> float:
        return self._shares(queue)[2]

    def queue_wait(self, queue: int) -> Transform:
        """The wait in the queue of the requests that are admitted."""
        free, _, full = self._shares(queue)
        return lambda s: (free + self._waited(queue, s)) / (1 - full)

    def latency(self, queue: int) -> Transform:
        free, _, full = self._shares(queue)
        return lambda s: self.work.latency(s) / (1 - full) * (
            free * self._wait_if_free(s) + self._waited(queue, s) * self._wait_if_busy(s)
        )

    def burst_latencies(self, queue: int, burst: int) -> list[Transform]:
        """The latency of requests that all arrive at once, on top of the steady load.

        Either the threads or the connections limit how fast they drain. This returns an estimate
        for each case, and the slower one applies.
        """
        work, steady = self.work, self.latency(queue)
        idle = self.threads - work.rate * work.service
        by_threads = _one_after_another(burst, idle, 1 / self.capacity)
        latencies: list[Transform] = [lambda s: steady(s) * by_threads(s)]
        if work.db:
            idle = self.connections - work.rate * work.db
            by_connections = _one_after_another(burst, idle, work.db / self.connections)
            latencies.append(lambda s: steady(s) * by_connections(s))
        return latencies

    def _shares(self, queue: int) -> tuple[float, float, float]:
        """The shares of arrivals that find a free thread, a place in the queue, and neither."""
        first, last = self._ends(queue)
        weights = first, self._busy_odds * (first - last) / (1 - self._load), self._busy_odds * last
        return weights[0] / sum(weights), weights[1] / sum(weights), weights[2] / sum(weights)

    def _ends(self, queue: int) -> tuple[float, float]:
        """The weights of an empty and a full queue; the larger is 1, so neither overflows."""
        ratio = math.exp(-abs(math.log(self._load)) * queue * self._smoothing)
        return (1, ratio) if self._load < 1 else (ratio, 1)

    def _waited(self, queue: int, s: complex) -> complex:
        """The transform of the wait in the queue, times the share of arrivals that have one."""
        if queue == 0:
            return 0
        first, last = self._ends(queue)
        step = exponential(1 / (self.capacity * self._smoothing), s)
        series = (first - last * step ** (queue * self._smoothing)) / (1 - self._load * step)
        return self._shares(queue)[1] * step * series * (1 - self._load) / (first - last)

    def _connection_wait(self, weights: list[float]) -> Transform:
        """The wait for a connection. `weights[n]` is the log weight of finding n threads ahead."""
        total = _sum_logs(weights)
        shares = [math.exp(weight - total) for weight in weights[self.connections :]]
        while shares and shares[-1] < 1e-15:
            shares.pop()
        if not self.work.db:
            shares = []

        @functools.cache
        def wait(s: complex) -> complex:
            step = exponential(self.work.db / max(self.connections, 1), s)
            waited = functools.reduce(lambda rest, share: step * (share + rest), shares[::-1], 0j)
            return 1 - sum(shares) + waited

        return wait


def _one_after_another(count: int, idle: float, gap: float) -> Transform:
    """The wait of one in `count`, when `idle` start at once and the rest `gap` apart."""
    waiting = count - min(max(int(idle), 0), count)

    def wait(s: complex) -> complex:
        step = exponential(gap, s)
        return (count - waiting + step * (1 - step**waiting) / (1 - step)) / count

    return wait


def _weights(load: float, servers: int, most: int) -> list[float]:
    steps = (math.log(max(load, 1e-30) / min(count, servers)) for count in range(1, most + 1))
    return list(itertools.accumulate(steps, initial=0.0))


def _add_logs(first: float, second: float) -> float:
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))


def _sum_logs(logs: list[float]) -> float:
    return functools.reduce(_add_logs, logs, -math.inf)
