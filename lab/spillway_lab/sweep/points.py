"""What a sweep measured. A run is one simulation, and a point is one case's runs at one load."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..engine import Outcome, Result
from ..engine.result import Check
from ..scenario.expectations import MEASURES, SHARE, Question
from .cases import Case

# `lostShare` is the requests that neither succeeded nor were refused.
SHARES = ("succeededShare", "refusedShare", "lostShare")
_MEASURES_OF_TRAFFIC = ("requests", "succeeded", "goodput")
_MOSTLY_SERVED = 0.9


@dataclass(frozen=True)
class Run:
    """It keeps nothing over time, so thousands of them fit in memory."""

    seed: int
    passed: bool
    measures: Mapping[str, float | None]
    missed: Sequence[Check]
    stopped_early: bool
    warnings: Sequence[str]

    @classmethod
    def of(cls, result: Result) -> "Run":
        summary = result.summary
        answers = {name: result.answer(Question(name)) for name in MEASURES}
        succeeded, refused = summary.outcomes[Outcome.OK], summary.outcomes[Outcome.REFUSED]
        counts = (succeeded, refused, summary.requests - succeeded - refused)
        return cls(
            seed=result.variant.seed,
            passed=result.passed,
            measures={name: each for name, each in answers.items() if not isinstance(each, str)}
            | dict(zip(SHARES, map(summary.per_request, counts))),
            missed=[check for check in result.checks if not check.passed],
            stopped_early=result.stopped_early,
            warnings=result.warnings,
        )

    @property
    def lacks_only_traffic(self) -> bool:
        """Whether it failed because the load was too light, as for `goodput: atLeast`."""
        served = self.measures["succeededShare"]
        return self.missed_only_minimums and served is not None and served >= _MOSTLY_SERVED

    @property
    def missed_only_minimums(self) -> bool:
        return not self.stopped_early and all(map(_asks_for_more_traffic, self.missed))


def _figure(check: Check) -> float:
    return 0 if isinstance(check.value, str) else check.value or 0


def _asks_for_more_traffic(check: Check) -> bool:
    question, low = check.expectation.question, check.expectation.low
    is_too_few = isinstance(low, float) and _figure(check) < low
    return is_too_few and question.measure in _MEASURES_OF_TRAFFIC and question.unit is not SHARE


class Spread(NamedTuple):
    lowest: float
    median: float
    highest: float


@dataclass(frozen=True)
class Point:
    case: Case
    load: float
    runs: Sequence[Run]

    @property
    def passed(self) -> bool:
        return all(run.passed for run in self.runs)

    @property
    def rate(self) -> float:
        return self.case.rate(self.load)

    def spread(self, measure: str) -> Spread | None:
        """Over the seeds that gave something to measure."""
        values = [value for run in self.runs if (value := run.measures[measure]) is not None]
        return Spread(min(values), statistics.median(values), max(values)) if values else None

    def median(self, measure: str) -> float | None:
        spread = self.spread(measure)
        return spread.median if spread else None

    def gains_on(self, lighter: "Point", factor: float) -> bool:
        """Whether it missed only minimums of traffic, with each figure over `factor` times that of
        a lighter point."""
        before = lighter._missed_figures()
        return all(run.missed_only_minimums for run in self.runs) and all(
            figure > factor * before.get(path, math.inf)
            for path, figure in self._missed_figures().items()
        )

    def _missed_figures(self) -> dict[object, float]:
        """Each is a mean over the seeds that missed it, so that more seeds leave less to chance."""
        figures = defaultdict(list)
        for run in self.runs:
            for check in run.missed:
                figures[check.expectation.path].append(_figure(check))
        return {path: statistics.fmean(each) for path, each in figures.items()}

    @property
    def failures(self) -> list[str]:
        """Each expectation that was missed, with the figure of the first seed that missed it."""
        first: dict[object, str] = {}
        for run in self.runs:
            if run.stopped_early:
                first[None] = "the backlog grew until the simulation stopped"
            for check in run.missed:
                first.setdefault(check.expectation.path, check.comparison)
        return list(first.values())


@dataclass(frozen=True)
class Curve:
    """A case's points, by rising load."""

    case: Case
    points: Sequence[Point]

    @property
    def is_judged(self) -> bool:
        return bool(self.case.variant.expectations)

    @property
    def limit(self) -> Point | None:
        """The highest load at which every expectation held."""
        passed = [point for point in self.points if point.passed and self.is_judged]
        return passed[-1] if passed else None

    @property
    def breaking_point(self) -> Point | None:
        """The next load after the limit. Without a limit, it is the lowest load."""
        above = self.limit.load if self.limit else 0
        return next((each for each in self.points if each.load > above and self.is_judged), None)
