"""Taking measurements in interleaved rounds, and setting them against their targets."""

import os
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .servers import BusyProcess

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    rounds: int
    seconds: int
    quiet: bool
    busy: bool

    def conditions(self) -> Iterator[str]:
        """Sets up each condition in turn, and yields the words to add to a title."""
        if self.quiet:
            yield ""
        if self.busy:
            with BusyProcess(), BusyProcess():
                yield ", beside two busy processes"

    def interleave(self, runs: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
        """Makes each run once a round. The order reverses, so that drift favours nobody."""
        results: dict[str, list[T]] = {name: [] for name in runs}
        order = list(runs)
        for number in range(1, self.rounds + 1):
            for name in order:
                show_progress(f"Round {number} of {self.rounds}: {name}")
                results[name].append(runs[name]())
            order.reverse()
        show_progress("")
        return results


def stolen_seconds() -> float:
    """The core time that a hypervisor has given to other machines while this one wanted it."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Figure:
    """One value for each round. `style` is a format string; at most one bound is set."""

    name: str
    values: Sequence[float]
    style: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def met(self) -> bool | None:
        if self.at_least is not None:
            return self.median >= self.at_least
        return None if self.at_most is None else self.median <= self.at_most

    def cells(self) -> list[str]:
        show = self.style.format
        bounds = {"at least": self.at_least, "at most": self.at_most}
        return [
            self.name,
            show(self.median),
            f"{show(min(self.values))} to {show(max(self.values))}",
            "".join(f"{word} {show(bound)}" for word, bound in bounds.items() if bound is not None),
            {True: "met", False: "MISSED", None: ""}[self.met],
        ]


def rate(name: str, values: Sequence[float]) -> Figure:
    return Figure(name, values, "{:,.0f}/s")


def ratio(name: str, over: Figure, under: Figure, at_least: float | None = None) -> Figure:
    """Pairs the values of each round, which were taken within seconds of each other."""
    return Figure(name, [a / b for a, b in zip(over.values, under.values)], "{:.2f}", at_least)


@dataclass(frozen=True)
class Table:
    title: str
    figures: Sequence[Figure]

    def __str__(self) -> str:
        rows = [[self.title, "Median", "Range", "Target", "Verdict"]]
        rows += [figure.cells() for figure in self.figures]
        widths = [max(map(len, column)) for column in zip(*rows)]
        rows.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
