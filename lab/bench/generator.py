"""Whether the lab's load leaves on time at high rates, and how much of a core that takes."""

import resource
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from spillway_lab.engine import Outcome, play_against
from spillway_lab.engine.result import TOLERATED_LATE_SHARE
from spillway_lab.errors import RunError
from spillway_lab.scenario.load import Client, Route, Stage
from spillway_lab.scenario.model import Variant
from spillway_lab.stack import Node
from spillway_lab.stack.locate import player_binary

from .figures import Figure, Plan, Table

CONFIG = {"dispatchers": {"waiting": {"threads": 4096, "queue": 10_000}}}


class Load(NamedTuple):
    rate: int
    open: int

    def __str__(self) -> str:
        return f"{self.rate:,} a second, {self.open:,} open"


LOADS = (Load(10_000, 64), Load(5000, 4000))


def measure(plan: Plan) -> Iterator[Table]:
    player_binary()  # Otherwise the time that make takes would count as the generator's.
    with Node(CONFIG) as node:
        results = plan.interleave(
            {str(load): partial(send, node, load, 3 * plan.seconds) for load in LOADS}
        )
    for name, rounds in results.items():
        late, delay, cores = zip(*rounds)
        yield Table(f"Generator, {name}", [
            Figure("Over 50 ms late, or not served", late, "{:.2%}", at_most=TOLERATED_LATE_SHARE),
            Figure("p99 of its delay", delay, "{:.1f} ms"),
            Figure("Of one core", cores, "{:.0%}"),
        ])


def send(node: Node, load: Load, seconds: float) -> tuple[float, float, float]:
    """By Little's law, the requests that are open equal the rate times the time that each takes."""
    route = Route(f"/dispatch/waiting?sleep={load.open / load.rate}s")
    before = cpu_of_ended_children()
    result = play_against(node.url, Variant([Client("c", {route: 1}, [Stage(seconds, load.rate)])]))
    cpu = cpu_of_ended_children() - before
    outcomes = result.summary.outcomes
    if outcomes[Outcome.FAILED] or not outcomes[Outcome.OK]:
        raise RunError(f"expected 200s, but got {dict(outcomes)}")
    # A request that was never sent, or never served, misses the target as a late one does.
    requests = result.summary.requests
    late = min(result.lateness.late + requests - outcomes[Outcome.OK], requests) / requests
    return late, 1000 * (result.lateness.p99 or 0), cpu / seconds


def cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
