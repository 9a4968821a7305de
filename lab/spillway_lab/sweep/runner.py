"""Plays a sweep's points on all cores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..engine import simulate_all
from ..scenario.model import Scenario
from ..scenario.reader import naming_the_key
from .cases import Case, excess
from .points import Curve, Point, Run
from .search import loads_around, next_load

# Gets what is being done, the runs that have been played, and how many are planned so far.
OnProgress = Callable[[str, float, int], None]


@dataclass(frozen=True)
class Sweep:
    """`loads` are common to every case. A curve also has the points that its search played.

    `cut_short` says why a search left out some of its loads, if it did.
    """

    scenario: Scenario
    loads: Sequence[float]
    seeds: int
    searched: bool
    curves: Sequence[Curve]
    cut_short: str | None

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
    # A search starts at the scenario's own load, so even one that is cut short has that in common.
    common = loads or [min(1.0, *(case.highest_load for case in cases))]
    runner.play_loads(common)
    if find_limit:
        runner.search()
        if not loads and runner.play_loads(around := loads_around(runner.curves())):
            common = around
            runner.search()  # One of those loads may have held above a limit.
    return Sweep(scenario, common, seeds, find_limit, runner.curves(), runner.cut_short)


class _Runner:
    def __init__(
        self, scenario: Scenario, cases: Sequence[Case], seeds: int, on_progress: OnProgress
    ) -> None:
        self.cut_short: str | None = None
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

    def play_loads(self, loads: Sequence[float]) -> bool:
        # The longest runs go first, so that no core is left with one at the end.
        return self._play("Simulating", [
            (case, load)
            for load in sorted(loads, reverse=True)
            for case, points in self._points.items()
            if load not in points
        ])

    def search(self) -> None:
        """The cases take each step together. The loads tried never depend on the cores."""
        while wanted := [(each.case, load) for each in self.curves() if (load := next_load(each))]:
            if not self._play("Finding the limit", wanted):
                return

    def _play(self, activity: str, wanted: Sequence[tuple[Case, float]]) -> bool:
        """Plays nothing, and returns False, if these points would make the sweep too large."""
        played = [(case, load) for case, points in self._points.items() for load in points]
        if too_large := excess([*played, *wanted], self._seeds):
            self.cut_short = self.cut_short or (
                f"The search was cut short. Its next step would make the sweep {too_large}."
            )
            return False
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
        return True
