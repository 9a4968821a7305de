"""Plays a sweep's points on all cores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..engine import simulate_all
from ..scenario.model import Scenario
from ..scenario.reader import naming_the_key
from .cases import Case
from .points import Curve, Point, Run
from .search import loads_around, next_load

# Gets what is being done, the runs that have been played, and how many are planned so far.
OnProgress = Callable[[str, float, int], None]


@dataclass(frozen=True)
class Sweep:
    """`loads` are common to every case. A curve also has the points that its search played."""

    scenario: Scenario
    loads: Sequence[float]
    seeds: int
    searched: bool
    curves: Sequence[Curve]

    @property
    def points(self) -> list[Point]:
        return [each for curve in self.curves for each in curve.points if each.load in self.loads]

    @property
    def has_one_load(self) -> bool:
        return len({point.load for curve in self.curves for point in curve.points}) == 1


def play_sweep(
    scenario: Scenario,
    cases: Sequence[Case],
    loads: Sequence[float],
    seeds: int,
    find_limit: bool,
    on_progress: OnProgress,
) -> Sweep:
    """With `find_limit`, `loads` may be empty. They are then chosen around the limits."""
    runner = _Runner(scenario, cases, seeds, on_progress)
    runner.play_loads(loads)
    if find_limit:
        runner.search()
        if not loads:
            loads = loads_around(runner.curves())
            runner.play_loads(loads)
            runner.search()  # One of those loads may have held above a limit.
    return Sweep(scenario, loads, seeds, find_limit, runner.curves())


class _Runner:
    def __init__(
        self, scenario: Scenario, cases: Sequence[Case], seeds: int, on_progress: OnProgress
    ) -> None:
        self._scenario = scenario
        self._seeds = seeds
        self._on_progress = on_progress
        self._points: dict[Case, dict[float, Point]] = {case: {} for case in cases}
        self._runs_played = 0

    def curves(self) -> list[Curve]:
        return [
            Curve(case, [points[load] for load in sorted(points)])
            for case, points in self._points.items()
        ]

    def play_loads(self, loads: Sequence[float]) -> None:
        # The longest runs go first, so that no core is left with one at the end.
        self._play("Simulating", [
            (case, load)
            for load in sorted(loads, reverse=True)
            for case, points in self._points.items()
            if load not in points
        ])

    def search(self) -> None:
        """The cases take each step together. The loads tried never depend on the cores."""
        while wanted := [(each.case, load) for each in self.curves() if (load := next_load(each))]:
            self._play("Finding the limit", wanted)

    def _play(self, activity: str, wanted: Sequence[tuple[Case, float]]) -> None:
        variants = [case.played(load, n) for case, load in wanted for n in range(self._seeds)]
        shares_played = [0.0] * len(variants)
        planned = self._runs_played + len(variants)

        def advance(index: int, now: float, _outcomes: object) -> None:
            share = min(now / (variants[index].duration or 1), 1)
            if share - shares_played[index] >= 0.02:
                shares_played[index] = share
                self._on_progress(activity, self._runs_played + sum(shares_played), planned)

        with simulate_all(variants, advance) as simulations:
            for case, load in wanted:
                # Each result is dropped once it is read, because it holds the whole timeline.
                with naming_the_key(self._scenario, case.variant):
                    runs = [Run.of(simulations.pop(0).result()) for _ in range(self._seeds)]
                self._points[case][load] = Point(case, load, runs)
        self._runs_played = planned
