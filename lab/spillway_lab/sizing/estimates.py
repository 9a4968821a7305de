"""Measured figures with their 95% intervals.

Refusals and slow replies come in runs, so n requests tell far less than n independent trials.
How much less is judged from how the figure varies between slices of the run.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

SLICES = 20
_Z = 2.09  # Student's t at 95%, for that many slices.
# The ranks at which a run's latencies are known: from the median, ever closer to the slowest.
RANKS = tuple(sorted({0.99, *(round(1 - 0.5 * 0.87**step, 6) for step in range(60))}))


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Latencies(NamedTuple):
    """How many requests succeeded, and their latency at each of RANKS."""

    successes: int
    percentiles: Sequence[float]

    def at(self, rank: float) -> float:
        return self.percentiles[min(range(len(RANKS)), key=lambda i: abs(RANKS[i] - rank))]

    def slower_than(self, latency: float) -> int:
        ranks = [rank for rank, each in zip(RANKS, self.percentiles) if each <= latency]
        return self.successes - math.ceil(max(ranks, default=0) * self.successes)


def measured_share(slices: Sequence[tuple[int, int]], least_clumping: float = 1) -> Estimate:
    """Each slice has its count of events and of trials. A run that saw few events cannot show how
    they clump, so the caller may know better."""
    events, trials = map(sum, zip(*slices))
    return _wilson(events / trials, trials / max(_clumping(slices), least_clumping))


def measured_p99(
    whole: Latencies, slices: Sequence[Latencies], least_clumping: float = 1
) -> Estimate:
    """The upper end is infinite if the requests are too few."""
    if not whole.successes:
        return Estimate(math.inf, 0, math.inf)
    p99 = whole.at(0.99)
    clumping = _clumping([(each.slower_than(p99), each.successes) for each in slices])
    late = _wilson(0.01, whole.successes / max(clumping, least_clumping))
    high = whole.at(1 - late.low) if late.low * whole.successes >= 1 else math.inf
    return Estimate(p99, whole.at(1 - late.high) if late.high <= 0.5 else 0, high)


def spread_of(overall: float, repeats: Sequence[float]) -> Estimate:
    """For a few repeats, which support no more than their range. One or two support nothing."""
    if len(repeats) < 3:
        return Estimate(overall, 0, math.inf)
    return Estimate(overall, min(repeats), max(repeats))


def _clumping(slices: Sequence[tuple[int, int]]) -> float:
    """The variance between slices, over what independent events would give."""
    events, trials = map(sum, zip(*slices))
    if events in (0, trials) or len(slices) < 2:
        return 1
    share = events / trials
    variance: float = statistics.variance(count - share * size for count, size in slices)
    return max(1, variance / (trials / len(slices) * float(share * (1 - share))))


def _wilson(share: float, trials: float) -> Estimate:
    pull = _Z**2 / trials
    middle = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, max(0, middle - reach), min(1, middle + reach))
