"""Every incident's variants, on real threads and simulated."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from spillway_lab.engine import Clock, Outcome, play
from spillway_lab.scenario.reader import incidents

from .rigs import Rig, at_once, batches, seeded, spillway_rigs
from .runs import Runs, announce, warn_if_late
from .tables import Gap, Row, Table, show

CASES = incidents()
SEEDS = (1,)
SERVED_POINTS = 2
P99_PERCENT = 10


def compare(cases: Mapping[str, Path], seeds: Sequence[int]) -> Table:
    real: dict[str, Runs] = defaultdict(Runs)
    simulated: dict[str, Runs] = defaultdict(Runs)
    for seed in seeds:
        variants = {
            f"{name} {variant.name}": variant
            for name, path in cases.items() for variant in seeded(path, seed)
            if not variant.simulated_only
        }
        for name, variant in variants.items():
            simulated[name].append(play(variant, Clock.SIMULATED))
        for names in batches(variants, variants.__getitem__):
            announce(f"Seed {seed}", names)
            with spillway_rigs(variants[name] for name in names) as rigs:
                for name, result in zip(names, at_once(Rig.play, rigs)):
                    warn_if_late(name, result)
                    real[name].append(result)
    return Table(
        f"Incidents: within {SERVED_POINTS} points of share served, and {P99_PERCENT}% of p99.",
        ["Incident", "Served %: real, simulated", "Gap", "p99 ms: real, simulated", "Gap"],
        [_row(name, real[name], simulated[name]) for name in simulated],
    )


def _row(name: str, real: Runs, simulated: Runs) -> Row:
    served = real.percent(Outcome.OK), simulated.percent(Outcome.OK)
    served_gap = Gap.in_points(served[1], served[0], SERVED_POINTS)
    p99_gap = Gap.in_percent(simulated.p99_ms, real.p99_ms, P99_PERCENT)
    p99 = show("{:.1f}", real.p99_ms, simulated.p99_ms)
    return Row([name, show("{:.1f}", *served), served_gap, p99, p99_gap],
               served_gap.met and p99_gap.met)
