"""Divides each route's measured time between calls, connections, the CPU and plain waiting.

A service breaks when one resource runs out, so the model must ask as much of each one as the
service did: the same thread time, connection time, calls and CPU for the same mix of requests. A
scrape gives those four as totals, and they overlap. A route's latency is therefore treated as a
budget, from which each of the others is taken, and never added to.

A scrape does not say which route used what. Counts that agree are taken as evidence, and otherwise
a resource is shared out in proportion to the routes' time.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate

from ...units import format_duration, format_number, format_percentage
from ..model import MAIN_POOL, Model, Route
from ..settings import INT_MAX
from .pools import PoolUse
from .routes import Traffic
from .steps import NEGLIGIBLE, TOLERANCE, Budget, steps_for
from .threads import ExecutorUse, warn_of_waiting
from .timers import Timer
from .window import Window

_CPU_OUTSIDE_TIMER = 0.001  # Parsing a request and writing its reply are not in its latency.
_LEAST_SHARE_ON_EXECUTOR = 0.8  # Of a route's time. The rest is the hand-over.
_MAX_CALLS = 100  # To one dependency, by one request.

Room = Callable[[Budget], float]


def add_routes(
    window: Window, traffic: dict[str, Traffic], calls: dict[str, Timer],
    pools: dict[str, PoolUse], executors: dict[str, ExecutorUse], model: Model,
) -> None:
    scale = _share_not_waiting(window, traffic, pools)
    budgets = [Budget(path, t.latency, t.latency.mean * scale) for path, t in traffic.items()]
    for name, attempts in calls.items():
        _spend_on_calls(name, attempts, budgets, model)
    for budget in budgets:
        _spend_on_backoff(budget, model)
    if not pools and model.pools:
        pools = {MAIN_POOL: PoolUse()}
    for name, use in pools.items():
        _spend_on_holds(name, use, budgets, model)
    _spend_on_cpu(window, budgets)
    _check_threads(window, budgets, model)
    handed_to = _hand_to_executors(window, executors, budgets, model)
    for budget in budgets:
        work = steps_for(budget, calls, pools, model)
        if executor := handed_to.get(budget):
            work = [{"call": {"dispatcher": executor, "work": work}}]
        model.routes[budget.path] = Route(work, max(60, 20 * budget.total), executor)
    if bare := [each.path for each in budgets if not each.latency.histogram()]:
        model.notes.assumed(
            f"exponential times for {_listed(bare)}, for want of buckets; to have them, set"
            " management.metrics.distribution.percentiles-histogram.http.server.requests"
        )


def _share_not_waiting(
    window: Window, traffic: dict[str, Traffic], pools: dict[str, PoolUse]
) -> float:
    """The model makes its own waits for connections, so the measured ones are taken out."""
    total = sum(each.latency.seconds for each in traffic.values())
    waited = sum(use.seconds_waited for use in pools.values())
    if not total or waited < 0.02 * total:
        return 1
    held = max(use.seconds_held or 0 for use in pools.values())
    share = min(1, max(total - waited, held, 0.001 * total) / total)
    window.notes.warning(
        f"waiting for connections took {format_percentage(min(1, waited / total))} of the requests'"
        " time. It is taken out so that it is not counted twice, but a quieter period is safer"
    )
    return share


def _spend_on_calls(name: str, attempts: Timer, budgets: list[Budget], model: Model) -> None:
    def room(budget: Budget) -> float:
        return budget.not_calling

    def has_room_for_all(routes: Sequence[Budget]) -> bool:
        return _sum(routes, room) * TOLERANCE >= attempts.seconds

    slow_enough = [each for each in budgets if room(each) * TOLERANCE >= attempts.mean]
    if callers := _routes_with_count(attempts.count, slow_enough):
        each_makes = attempts.count / _sum(callers, lambda _: 1)
        made = {caller: each_makes for caller in callers}
    else:
        callers = slow_enough if has_room_for_all(slow_enough) else budgets
        seconds = _share_out(attempts.seconds, callers, room, f"calls to {name}", model)
        made = {caller: time / attempts.mean for caller, time in seconds.items() if time}
    for caller, count in made.items():
        if count > _MAX_CALLS:
            model.notes.clamped(f"{caller.path}: calls to {name} from {count:.0f} to {_MAX_CALLS}")
        caller.attempts[name] = min(count, _MAX_CALLS)
        caller.calling += caller.attempts[name] * attempts.mean
    if len(budgets) > 1 and made:
        model.notes.assumed(f"{name} is called by {_listed([each.path for each in made])}")


def _spend_on_backoff(budget: Budget, model: Model) -> None:
    """The pauses between retries are in the measured latency, and the model makes them again."""
    for name, attempts in budget.attempts.items():
        dependency = model.dependencies[name]
        seconds = attempts / dependency.attempts_per_call * dependency.backoff_per_call
        if budget.calling + seconds <= budget.total * TOLERANCE:
            budget.calling += seconds
        elif seconds:
            model.notes.warning(
                f"{budget.path} is slower than was measured, since it had no time for the back-off"
                f" of {name}; if the service does not retry these failures, lower its errors"
            )


def _spend_on_holds(name: str, use: PoolUse, budgets: list[Budget], model: Model) -> None:
    if use.borrows == 0:
        return
    users = _routes_with_count(use.borrows or 0, budgets) or budgets
    if use.seconds_held is None:
        holds = {each: each.unspent for each in users}
        model.notes.warning(
            f"the scrape has no hold times for pool {name}, so a request holds a connection for all"
            " of its own time; that is the worst case, so correct the withConnection steps"
        )
    else:
        if _sum(users, lambda each: each.total) * TOLERANCE < use.seconds_held:
            users = budgets
        # If the holds do not fit beside the calls, then calls were made while holding.
        fits = _sum(users, lambda each: each.unspent) * TOLERANCE >= use.seconds_held
        room: Room = (lambda each: each.unspent) if fits else (lambda each: each.total)
        holds = _share_out(use.seconds_held, users, room, f"holds of pool {name}", model)
    for budget, seconds in holds.items():
        if seconds > NEGLIGIBLE:
            budget.holds[name] = seconds
    if len(budgets) > 1:
        paths = _listed([each.path for each in users])
        model.notes.assumed(f"pool {name} is used by {paths}, in proportion to their time")


def _check_threads(window: Window, budgets: list[Budget], model: Model) -> None:
    """By Little's law, the requests' time over the window's is how many were in progress."""
    server = model.dispatchers.get(model.request_dispatcher or "")
    in_progress = _sum(budgets, lambda each: each.total) / (window.process_seconds or math.inf)
    if server and in_progress > server.max_threads:
        model.notes.warning(
            f"{format_number(in_progress)} requests were in progress on average, more than the"
            f" {server.max_threads} threads of {model.request_dispatcher} can hold. Either it has"
            " more, or requests wait without a thread, as in WebFlux; correct its threads"
        )


def _hand_to_executors(
    window: Window, executors: dict[str, ExecutorUse], budgets: list[Budget], model: Model
) -> dict[Budget, str]:
    """An executor that ran a task for each request of some routes is taken to do their work."""
    handed_to: dict[Budget, str] = {}
    taken = {model.request_dispatcher, *(each.dispatcher for each in model.dependencies.values())}
    for name, use in executors.items():
        routes = _routes_with_count(use.tasks, [each for each in budgets if each not in handed_to])
        seconds = _sum(routes, lambda each: each.total)
        executor = model.dispatchers[name]
        threads = max(executor.threads, 1) if executor.queue >= INT_MAX else executor.max_threads
        if name in taken or not routes or seconds > threads * (window.process_seconds or math.inf):
            continue
        paths = _listed([each.path for each in routes])
        if use.seconds is None:
            model.notes.warning(
                f"executor {name} ran a task for each request to {paths}, so it is given all of"
                " their work; that is the worst case, so correct the call steps"
            )
        elif _LEAST_SHARE_ON_EXECUTOR * seconds <= use.seconds <= TOLERANCE * seconds:
            model.notes.assumed(f"executor {name} does the work of {paths}, which took as long")
        else:
            continue
        handed_to |= dict.fromkeys(routes, name)
    return handed_to


def _spend_on_cpu(window: Window, budgets: list[Budget]) -> None:
    if not (seconds := _cpu_seconds(window)):
        window.notes.assumed("requests use no CPU, since the scrape does not say how much they do")
        return
    requests = _sum(budgets, lambda _: 1)
    most = _sum(budgets, lambda each: each.not_calling + _CPU_OUTSIDE_TIMER)
    if seconds > most:
        window.notes.not_carried(
            f"{format_percentage(1 - most / seconds)} of the process's CPU time, which is"
            " more than its requests had time for"
        )
        seconds = most
    fits = _sum(budgets, lambda each: each.unspent) >= seconds
    room: Room = (lambda b: b.unspent) if fits else (lambda b: b.not_calling + NEGLIGIBLE)
    share = seconds / _sum(budgets, room)
    for budget in budgets:
        budget.cpu = share * room(budget)
    window.notes.measured(f"a request takes {format_duration(seconds / requests)} of CPU")
    if window.includes_startup:
        window.notes.assumed("the CPU of start-up belongs to requests; two scrapes leave it out")
    if window.process_seconds:
        used = seconds / window.process_seconds
        cores = window.sizes("system_cpu_count").get("", math.inf)
        if used > 0.7 * cores:
            warn_of_waiting(window, f"the process used {format_number(used)} of {cores} cores")
        elif used < 0.05:
            window.notes.assumed("the CPU of a nearly idle process belongs to its few requests")


def _cpu_seconds(window: Window) -> float:
    for name, unit in (("process_cpu_time_ns_total", 1e-9), ("process_cpu_seconds_total", 1)):
        if counted := window.counters(name)[""]:
            return counted * unit
    usage = [each for each in window.gauges("process_cpu_usage").get("", []) if each > 0]
    cores = window.sizes("system_cpu_count").get("", 0)
    if not usage or cores < 1 or not window.process_seconds:
        return 0
    window.notes.assumed(
        "process_cpu_usage, which covers the time since the last scrape by anyone, held throughout"
    )
    return sum(usage) / len(usage) * cores * window.process_seconds


def _routes_with_count(count: float, budgets: list[Budget]) -> list[Budget]:
    """One route, or the slowest few together, that had as many requests as a resource had uses."""
    slowest_first = sorted(budgets, key=lambda each: -each.total)
    singles = [[each] for each in slowest_first]
    groups = [*accumulate(singles), *singles]

    def mismatch(group: list[Budget]) -> float:
        return abs(_sum(group, lambda _: 1) - count)

    closest = sorted(groups, key=mismatch)
    return closest[0] if closest and mismatch(closest[0]) <= 0.02 * count else []


def _share_out(
    seconds: float, budgets: Sequence[Budget], room: Room, what: str, model: Model
) -> dict[Budget, float]:
    """The seconds that fall to one request of each route. No route gets more than it has."""
    available = _sum(budgets, room)
    if seconds > available * TOLERANCE:
        model.notes.warning(
            f"{format_percentage(1 - available / seconds)} of the time in {what} is left out, since"
            " requests did not take that long; background or parallel work must account for it"
        )
        seconds = available
    return {each: seconds * room(each) / available for each in budgets if available}


def _sum(budgets: Sequence[Budget], per_request: Room) -> float:
    return sum(each.latency.count * per_request(each) for each in budgets)


def _listed(paths: list[str]) -> str:
    return ", ".join(paths[:5]) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")
