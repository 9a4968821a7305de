"""The scenario that plays a scrape's traffic against the imported config."""

import math
import re
from collections.abc import Collection
from itertools import count

from ...errors import LabError
from ...limits import MAX_POOL_SIZE
from ...scenario.clients import MAX_ROUTES, MAX_TIMEOUT, MAX_WEIGHT
from ...scenario.limits import REAL, SIMULATED
from ...scenario.services import MAX_CORES, Database
from ...units import format_duration, format_rate
from ..model import Model
from ..render import Mapping, percentage
from .routes import Traffic
from .timers import Timer, written_duration
from .window import Window

_FEWEST_REQUESTS = 10
_USUAL_MOST_REQUESTS = 100_000


def scenario_of(
    window: Window, traffic: dict[str, Traffic], calls: dict[str, Timer], cores: int | None,
    model: Model,
) -> Mapping:
    """Everything but the config."""
    if not traffic:
        raise LabError(
            "--scenario needs requests, but http_server_requests_seconds counts none;"
            " scrape the service while it has traffic"
        )
    if not window.process_seconds:
        raise LabError(
            "--scenario needs a rate, but the scrape has neither process_uptime_seconds nor"
            " timestamps; add that line to it"
        )
    latencies = [each.latency for each in traffic.values()]
    requests = sum(each.count for each in latencies)
    rate = requests / window.process_seconds
    model.notes.measured(f"each instance took {_written_rate(rate)}")
    if rate != (playable := min(max(rate, _FEWEST_REQUESTS / REAL.duration), SIMULATED.rate)):
        model.notes.clamped(f"the rate to {_written_rate(playable)}, so that it can be played")
        rate = playable
    if window.includes_startup:
        model.notes.assumed("the rate has been steady since the start; two scrapes give it better")
    p99 = max([_p99(latencies), *(_p99([each]) for each in calls.values())])
    # Well clear of the usual tail, so that only a queue that keeps growing passes it.
    p99_goal = float(f"{max(3 * p99, p99 + 0.5):.2g}")
    seconds = _duration(rate, p99_goal)
    success_goal = _success_goal(calls, requests, rate * seconds, model)
    model.notes.assumed(
        f"Poisson arrivals for {seconds}s, with no retries, and goals of {success_goal} succeeded"
        f" and a p99 of {format_duration(p99_goal)}; put in your own"
    )
    client = {
        "routes": _mix(traffic),
        "timeout": written_duration(min(max(30, 10 * p99_goal), MAX_TIMEOUT)),
        "stages": [{"rate": _written_rate(rate), "duration": f"{seconds}s"}],
    }
    connections = sum(min(pool.size, MAX_POOL_SIZE) for pool in model.pools.values())
    is_database_too_small = connections > Database.max_connections
    return {
        **({"cores": min(cores, MAX_CORES)} if cores else {}),
        **({"database": {"maxConnections": connections}} if is_database_too_small else {}),
        "clients": {"production": client},
        "expect": [
            {"measure": "succeeded", "atLeast": success_goal},
            {"measure": "p99", "atMost": written_duration(p99_goal)},
        ],
    }


def _written_rate(per_second: float) -> str:
    return format_rate(per_second) if per_second >= 0.1 else f"{per_second * 3600:.3f}/h"


def _p99(timers: list[Timer]) -> float:
    """To within a tenth, which is all that a goal needs."""
    allowed = 0.01 * sum(each.count for each in timers)
    low, high = 1e-4, 3600.0
    while high > 1.1 * low:
        middle = math.sqrt(low * high)
        slower = sum(each.count * each.share_above(middle) for each in timers)
        low, high = (middle, high) if slower > allowed else (low, middle)
    return high


def _duration(rate: float, p99_goal: float) -> int:
    """An overload of 3% takes 30 times the goal to build a queue that long.

    A busy service gets a shorter run, and a quiet one a longer run so that it has some requests.
    """
    seconds = min(max(60, 30 * p99_goal), _USUAL_MOST_REQUESTS / rate)
    return math.ceil(min(max(seconds, 10, _FEWEST_REQUESTS / rate), REAL.duration))


def _success_goal(calls: dict[str, Timer], requests: float, played: float, model: Model) -> str:
    """99%, less the requests that fail at any load because a dependency does."""
    failing = 0.0
    for name, attempts in calls.items():
        dependency = model.dependencies[name]
        bad = dependency.error_share
        if dependency.timeout is not None:
            bad = min(1, bad + attempts.share_above(dependency.timeout))
        tries = dependency.retry.attempts if dependency.retry else 1
        failing += attempts.count / requests * bad**tries
    margin = 3 * math.sqrt(failing / max(played, 1))
    return percentage(round(100 * max(0, 0.99 - failing - margin), 1))


def _mix(traffic: dict[str, Traffic]) -> list[Mapping]:
    counts = {
        (method, path): requests
        for path, each in traffic.items() for method, requests in each.methods.most_common()
    }
    if len(counts) > MAX_ROUTES:  # A route does the same work for any method.
        counts = {
            (each.methods.most_common(1)[0][0], path): each.methods.total()
            for path, each in traffic.items()
        }
    scale = min(1, MAX_WEIGHT / max(counts.values()))
    value = _parameter_value(traffic)
    return [
        {
            "route": f"{method} {re.sub(r'{.*?}', value, path)}".removeprefix("GET "),
            "weight": max(1, round(requests * scale)),
        }
        for (method, path), requests in counts.items()
    ]


def _parameter_value(paths: Collection[str]) -> str:
    """One that is no route's literal segment, which would take the request instead."""
    taken = {segment for path in paths for segment in path.split("/")}
    return next(value for value in map(str, count(1)) if value not in taken)
