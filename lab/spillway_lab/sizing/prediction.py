"""A goal, one node's sizes, and what the model expects of the two together."""

import bisect
import math
from dataclasses import dataclass, replace

from ..limits import MAX_POOL_SIZE
from .formulas import Transform, quantile, share_above
from .model import Pool, Work

LATE_SHARE = 0.01  # What "p99" allows.


@dataclass(frozen=True)
class Goal:
    """For the whole service. The properties give one node's part."""

    total: Work
    p99: float
    max_refused: float
    total_burst: int = 0
    nodes: int = 1
    max_connections: int | None = None

    @property
    def work(self) -> Work:
        return replace(self.total, rate=self.total.rate / self.nodes)

    @property
    def burst(self) -> int:
        return math.ceil(self.total_burst / self.nodes)

    @property
    def most_connections(self) -> int:
        share = self.max_connections // self.nodes if self.max_connections else MAX_POOL_SIZE
        return min(share, MAX_POOL_SIZE) if self.total.db else 0


@dataclass(frozen=True)
class Sizes:
    threads: int
    queue: int
    queue_timeout: float
    connections: int
    acquire_timeout: float


class Prediction:
    def __init__(self, goal: Goal, sizes: Sizes) -> None:
        self.goal = goal
        self.sizes = sizes
        pool = Pool(goal.work, sizes.threads, sizes.connections)
        self.utilisation = goal.work.rate / pool.capacity
        full = pool.refused(sizes.queue)
        expired = share_above(pool.queue_wait(sizes.queue), sizes.queue_timeout)
        self.refused = full + (1 - full) * expired
        self._latency = pool.latency(sizes.queue)
        self._in_burst = pool.burst_latencies(sizes.queue, goal.burst) if goal.burst else []

    def meets_goal(self) -> bool:
        if self.goal.burst and self.utilisation >= 1:
            return False  # It would never drain.
        return self.refused <= self.goal.max_refused and all(
            share_above(latency, self.goal.p99) <= LATE_SHARE
            for latency in [self._latency, *self._in_burst]
        )

    def p99(self) -> float:
        return p99_of(self._latency, self.goal)

    def burst_p99(self) -> float:
        return max(p99_of(latency, self.goal) for latency in self._in_burst)

    def time_between_bursts(self) -> float:
        """How long a burst's effect lasts: three times the mean time to drain it, plus ten service
        times."""
        spare_rate = self.goal.work.rate * (1 / self.utilisation - 1)
        drain = self.goal.burst / spare_rate if spare_rate > 0 else math.inf
        return 3 * drain + 10 * self.goal.work.service

    def headroom(self) -> int:
        """By how many whole percent, up to 100, the rate can rise before the goal is missed."""

        def is_too_much(percent: int) -> bool:
            total = replace(self.goal.total, rate=self.goal.total.rate * (1 + percent / 100))
            return not Prediction(replace(self.goal, total=total), self.sizes).meets_goal()

        return bisect.bisect_left(range(1, 101), True, key=is_too_much)


def p99_of(latency: Transform, goal: Goal) -> float:
    return quantile(latency, 1 - LATE_SHARE, goal.work.service)
