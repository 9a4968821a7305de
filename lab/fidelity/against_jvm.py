"""The twin, real Spillway and the simulation, on the same arrivals and the same service times."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from spillway_lab.engine import Clock, Outcome, Result, play

from .rigs import Rig, at_once, batches, confine, seeded, spillway_rigs, warm_twin_rigs
from .runs import Runs, announce, warn_if_late
from .tables import Gap, Row, Table, show

CASES = {path.stem: path for path in sorted(Path(__file__).with_name("cases").glob("*.yml"))}
SEEDS = (1, 2, 3)
SHARE_POINTS = 1
P99_PERCENT = 5

_JVM, _REAL, _SIMULATED = "JVM", "real", "simulated"
_FAILURES = [each for each in Outcome if each not in (Outcome.OK, Outcome.REFUSED)]


def compare(cases: Mapping[str, Path], seeds: Sequence[int]) -> Table:
    runs: dict[tuple[str, str], Runs] = defaultdict(Runs)
    for seed in seeds:
        variants = {name: seeded(path, seed)[0] for name, path in cases.items()}
        for name, variant in variants.items():
            runs[name, _SIMULATED].append(play(variant, Clock.SIMULATED))
        for names in batches(variants, variants.__getitem__):
            announce(f"Seed {seed}", names)
            with warm_twin_rigs(variants[name] for name in names) as twins:
                results = {_JVM: at_once(_play, twins)}
            with spillway_rigs(variants[name] for name in names) as nodes:
                results[_REAL] = at_once(_play, nodes)
            for system, played in results.items():
                for name, result in zip(names, played):
                    warn_if_late(name, result)
                    runs[name, system].append(result)
    return Table(
        f"Against the JVM: refusals and failures within {SHARE_POINTS} point,"
        f" and p99 within {P99_PERCENT}%. Each pair is the JVM's figure and Spillway's.",
        ["Case", "Clock", "Refused %", "Gap", "Failed %", "Gap", "p99 ms", "Gap"],
        [
            _row([name, clock], runs[name, _JVM], runs[name, clock])
            for name in cases for clock in (_REAL, _SIMULATED)
        ],
    )


def _play(rig: Rig) -> Result:
    confine(rig)
    return rig.play()


def _row(names: Sequence[str], jvm: Runs, ours: Runs) -> Row:
    cells: list[object] = [*names]
    gaps = []
    for outcomes in [Outcome.REFUSED], _FAILURES:
        gaps.append(Gap.in_points(ours.percent(*outcomes), jvm.percent(*outcomes), SHARE_POINTS))
        cells += [show("{:.1f}", jvm.percent(*outcomes), ours.percent(*outcomes)), gaps[-1]]
    gaps.append(Gap.in_percent(ours.p99_ms, jvm.p99_ms, P99_PERCENT))
    cells += [show("{:.0f}", jvm.p99_ms, ours.p99_ms), gaps[-1]]
    return Row(cells, all(gap.met for gap in gaps))
