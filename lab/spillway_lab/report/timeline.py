"""A run as figures over time, for the plots and the JSON."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ..engine import Outcome, Result
from ..engine.states import BREAKER, DEPENDENCY_LEDGER, GAUGES, OVERFLOW, Series

BREAKER_STATES = ("closed", "half-open", "open")

Points = list[tuple[float, float | None]]


def timeline(result: Result) -> dict[str, dict[str, Points]]:
    """Groups of named series. A rate or a percentile stands at the middle of its step."""
    counts = result.figures["timeline"]
    step = counts["step"]
    middles = [(index + 0.5) * step for index in range(len(counts["requests"]))]

    def rate(in_each_step: Sequence[float] | None) -> Points:
        return [(at, n / step) for at, n in zip(middles, in_each_step or [0] * len(middles))]

    return {
        "sentPerSecond": {name: rate(counts[name]) for name in ("requests", "attempts")},
        "endedPerSecond": {each.value: rate(counts["ended"].get(each)) for each in Outcome},
        "latencySeconds": {name: list(zip(middles, counts[name])) for name in ("p50", "p99")},
        "overflowSoFar": {
            f"{dispatcher} {name}": _numbers(series)
            for name, watch in OVERFLOW.items()
            for dispatcher, series in result.states.outlines(watch).items()
            if series and series[-1][1]
        },
        **{group: _gauges(result, group) for group in GAUGES},
        "dependencyAttemptsPerSecond": {
            name: rate(sent) for name, sent in _attempts_sent(result, step, len(middles))
        },
        "breaker": breakers(result),
        "restartsSoFar": _restarts(result),
    }


def breakers(result: Result) -> dict[str, Points]:
    """An index into BREAKER_STATES: that of the most open of the service's nodes."""
    found: dict[str, Points] = {}
    for dependency, series in result.states.outlines(BREAKER).items():
        for moment, text in series:
            states = [BREAKER_STATES.index(s) for s in str(text).split(", ") if s in BREAKER_STATES]
            if states:
                found.setdefault(str(dependency), []).append((round(moment, 3), max(states)))
    return found


def _numbers(series: Series) -> Points:
    return [(round(at, 3), None if isinstance(value, str) else value) for at, value in series]


def _gauges(result: Result, group: str) -> dict[str, Points]:
    """Without those that are never a number, as `limit` is for a dispatcher without permits."""
    outlines = result.states.outlines(GAUGES[group])
    gauges = {str(name): _numbers(series) for name, series in outlines.items()}
    return {name: each for name, each in gauges.items() if any(v is not None for _, v in each)}


def _attempts_sent(result: Result, step: float, steps: int) -> Iterable[tuple[str, list[float]]]:
    """What each dependency was sent in each step. A reading's gain is spread since the last."""
    refused = result.states.each(DEPENDENCY_LEDGER["refused"])
    for dependency, attempts in result.states.each(DEPENDENCY_LEDGER["attempts"]).items():
        sent = [0.0] * steps
        readings = zip(attempts, refused[dependency])
        totals = [(at, float(made) - float(unsent)) for (at, made), (_, unsent) in readings]
        for (start, before), (end, after) in zip(totals, totals[1:]):
            for index in range(int(start / step), min(int(end / step) + 1, steps)):
                overlap = min(end, (index + 1) * step) - max(start, index * step)
                sent[index] += (after - before) * (overlap / (end - start) if end > start else 1)
        yield str(dependency), [round(max(count, 0), 1) for count in sent]


def _restarts(result: Result) -> dict[str, Points]:
    """A staircase for each service that has `restart`."""
    stairs: dict[str, Points] = {
        service.name: [(0, 0)] for service in result.variant.services if service.restart
    }
    so_far: Counter[str] = Counter()
    for at, service, _, _ in result.restarts:
        stairs[service] += [(round(at, 3), so_far[service] + rise) for rise in (0, 1)]
        so_far[service] += 1
    end = round(result.figures["ended"], 3)
    return {name or "nodes": [*points, (end, so_far[name])] for name, points in stairs.items()}
