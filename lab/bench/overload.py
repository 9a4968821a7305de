"""Open-loop load past capacity: does the server stay useful, and refuse what theory says?"""

import sys
from collections.abc import Iterator
from itertools import count

from spillway_lab.engine import Clock, Outcome, Result, Window, play, play_against
from spillway_lab.errors import RunError
from spillway_lab.scenario.load import Client, Route, Stage
from spillway_lab.scenario.model import Variant
from spillway_lab.scenario.services import Service
from spillway_lab.stack import Node

from .figures import Figure, Plan, Table

THREADS = 5
FLOOD_SERVICE, LOSS_SERVICE = 0.05, 0.02
FLOOD_CAPACITY = THREADS / FLOOD_SERVICE
LIVEZ_RATE = 100
SETTLING = 0.5
CONFIG = {
    "dispatchers": {
        "flood": {"threads": THREADS, "queue": 10},
        "loss": {"threads": THREADS, "queue": 0},
    }
}


def measure(plan: Plan) -> Iterator[Table]:
    seeds = count(1)
    with Node(CONFIG) as node:
        results = plan.interleave({
            "flood": lambda: flood(node, 3 * plan.seconds, next(seeds)),
            "loss": lambda: loss(node, 5 * plan.seconds, next(seeds)),
        })

    goodput, livez, refusals, lateness = zip(*results["flood"])
    yield Table("Ten times capacity", [
        Figure("Completed, of capacity", goodput, "{:.1%}", at_least=0.95),
        Figure("p99 of /livez", livez, "{:.1f} ms", at_most=10),
        Figure("p99 of the 503s", refusals, "{:.1f} ms", at_most=10),
        Figure("p99 of the generator's own delay, included above", lateness, "{:.1f} ms"),
    ])

    refused, ideal = zip(*results["loss"])
    gaps = [100 * abs(ours - theirs) for ours, theirs in zip(refused, ideal)]
    yield Table(f"{THREADS} erlangs on {THREADS} threads, no queue", [
        Figure("Refused by Spillway", refused, "{:.1%}"),
        Figure("Refused by an ideal pool", ideal, "{:.1%}"),
        Figure("Difference, in points", gaps, "{:.2f}", at_most=1.5),
    ])


def flood(node: Node, seconds: float, seed: int) -> tuple[float, ...]:
    clients = [
        poisson("work", f"/dispatch/flood?sleep={FLOOD_SERVICE}s", 10 * FLOOD_CAPACITY, seconds),
        poisson("livez", "/livez", LIVEZ_RATE, seconds),
    ]
    settled = Window("work", start=SETTLING)
    result = checked(play_against(node.url, Variant(clients, seed=seed), [settled]))
    p99s = (
        result.summaries[Window("livez")].p99,
        result.figures["total"]["refusedP99"],
        result.lateness.p99,
    )
    return result.summaries[settled].goodput / FLOOD_CAPACITY, *(1000 * (p or 0) for p in p99s)


def loss(node: Node, seconds: float, seed: int) -> tuple[float, ...]:
    result = checked(play_against(node.url, loss_variant(seconds, seed)))
    return result.summary.share(Outcome.REFUSED) or 0, ideal_loss(seconds, seed)


def ideal_loss(seconds: float, seed: int) -> float:
    """The share refused in a simulation, which gets the same arrivals and has no overhead."""
    return play(loss_variant(seconds, seed), Clock.SIMULATED).summary.share(Outcome.REFUSED) or 0


def loss_variant(seconds: float, seed: int) -> Variant:
    path = f"/dispatch/loss?sleep={LOSS_SERVICE}s"
    client = poisson("work", path, THREADS / LOSS_SERVICE, seconds)
    return Variant([client], [Service(config=CONFIG)], seed=seed)


def poisson(name: str, path: str, rate: float, seconds: float) -> Client:
    return Client(name, {Route(path): 1}, [Stage(seconds, rate)])


def checked(result: Result) -> Result:
    if result.generator_warning:
        print(result.generator_warning, file=sys.stderr)
    outcomes, reasons = result.summary.outcomes, {why for _, why in result.summary.refusals}
    if set(outcomes) != {Outcome.OK, Outcome.REFUSED} or reasons != {"queue-full"}:
        raise RunError(f"expected 200s and queue-full 503s, but got {dict(outcomes)}, {reasons}")
    return result
