"""What is read from the runs of one variant on one system, a run for each seed."""

import sys
from collections.abc import Iterable

from spillway_lab.engine import Outcome, Result

from .tables import Values


class Runs(list[Result]):
    def percent(self, *outcomes: Outcome) -> Values:
        return [100 * sum(run.summary.share(each) or 0 for each in outcomes) for run in self]

    @property
    def p99_ms(self) -> Values:
        return [run.summary.p99 and 1000 * run.summary.p99 for run in self]


def announce(what: str, names: Iterable[str]) -> None:
    print(f"{what}: {', '.join(names)}", file=sys.stderr, flush=True)


def warn_if_late(name: str, result: Result) -> None:
    if result.generator_warning:
        print(f"{name}: {result.generator_warning}", file=sys.stderr)
