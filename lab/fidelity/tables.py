"""Figures over seeds, the gaps between them, and Markdown tables of both."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

# One for each seed. None is a figure that a run could not give, such as the p99 of no successes.
Values = Sequence[float | None]


def median(values: Values) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def show(style: str, *figures: Values) -> str:
    medians = map(median, figures)
    return ", ".join("none" if each is None else style.format(each) for each in medians)


@dataclass(frozen=True)
class Gap:
    """The median, over seeds, of how far a prediction was above the truth of the same seed."""

    size: float
    allowed: float
    unit: str

    @classmethod
    def in_points(cls, predicted: Values, true: Values, allowed: float) -> "Gap":
        """Between percentages."""
        gaps = [(a or 0) - (b or 0) for a, b in zip(predicted, true)]
        return cls(statistics.median(gaps), allowed, "")

    @classmethod
    def in_percent(cls, predicted: Values, true: Values, allowed: float) -> "Gap":
        """Two missing figures agree. One missing figure is as far off as can be."""
        gaps = [
            0 if a == b else 100 * (a / b - 1) if a is not None and b else math.inf
            for a, b in zip(predicted, true)
        ]
        return cls(statistics.median(gaps), allowed, "%")

    @property
    def met(self) -> bool:
        return abs(self.size) <= self.allowed

    def __str__(self) -> str:
        return f"{round(self.size, 1) + 0:+.1f}{self.unit}" if self.size < math.inf else "no pair"


@dataclass(frozen=True)
class Row:
    cells: Sequence[object]
    met: bool


@dataclass(frozen=True)
class Table:
    target: str
    headings: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        lines = [[*self.headings, "Verdict"]]
        lines += [[*map(str, row.cells), "met" if row.met else "MISSED"] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*lines)]
        lines.insert(1, ["-" * width for width in widths])
        table = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
        return "\n\n".join([self.target, table, *self.notes])
