"""Chooses the loads that close in on a case's limit."""

import math
from collections.abc import Sequence

from .cases import LOWEST_LOAD
from .points import Curve, Point

PRECISION = 0.02
# What a search is expected to play, for the estimate of a sweep's size.
TYPICAL_LOADS = (1.0, 2.0, *[1.5] * 6)
_STEPS_AROUND_LIMITS = 12
_KEEPS_PACE = 0.75  # A figure that grows by this share of the load's growth is not yet at its peak.


def next_load(curve: Curve) -> float | None:
    """Doubles or halves until the limit lies between two loads, and then bisects. None ends it."""
    if not curve.is_judged:
        return None
    if not curve.points:
        return min(1.0, curve.case.highest_load)
    not_too_high = [
        point.load
        for point in curve.points
        if all(run.passed or run.lacks_only_traffic for run in point.runs)
    ]
    if (load := _step(curve, not_too_high)) or curve.limit:
        return load
    # An outage loses requests at every load, so a run that lost many may still have been too light.
    return _step(curve, [point.load for point in curve.points if _keeps_pace(curve, point)])


def _keeps_pace(curve: Curve, point: Point) -> bool:
    """Whether it lacks only traffic, and what it lacks has grown along with the load."""
    lighter = [each for each in curve.points if each.load <= point.load / 2 * (1 + PRECISION)]
    if not lighter:
        return False
    return point.gains_on(lighter[-1], _KEEPS_PACE * point.rate / lighter[-1].rate)


def _step(curve: Curve, not_too_high: Sequence[float]) -> float | None:
    ceiling = curve.case.highest_load
    if not not_too_high:
        lowest = curve.points[0].load
        return max(_rounded(lowest / 2), LOWEST_LOAD) if lowest > LOWEST_LOAD else None
    low = not_too_high[-1]
    high = next((point.load for point in curve.points if point.load > low), None)
    if high is None:
        return min(_rounded(low * 2), ceiling) if low < ceiling else None
    return _rounded(math.sqrt(low * high)) if high > low * (1 + PRECISION) else None


def loads_around(curves: Sequence[Curve]) -> list[float]:
    """Round, even steps to a quarter past the highest limit, to show the whole curve."""
    limits = [curve.limit.load for curve in curves if curve.limit and curve.breaking_point]
    top = 1.25 * max(limits, default=1)
    magnitude = 10 ** math.floor(math.log10(top / _STEPS_AROUND_LIMITS))
    step = next(
        magnitude * each for each in (1, 2, 2.5, 5, 10)
        if magnitude * each * _STEPS_AROUND_LIMITS >= top
    )
    ceiling = min(curve.case.highest_load for curve in curves)
    steps = (_rounded(step * count) for count in range(1, math.ceil(top / step) + 1))
    return [load for load in steps if LOWEST_LOAD <= load <= ceiling] or [ceiling]


def _rounded(load: float) -> float:
    return float(f"{load:.3g}")
