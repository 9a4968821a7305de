"""A sweep in words and rows, as the terminal and the page both show it."""

import math
from typing import NamedTuple

from ..scenario.expectations import RATE, SHARE, TIME, Unit
from ..units import format_number
from .points import Curve, Point
from .runner import Sweep

_MAX_WARNINGS = 10


class Figure(NamedTuple):
    measure: str
    heading: str
    title: str
    unit: Unit


FIGURES = (
    Figure("goodput", "Goodput", "Goodput: requests served each second", RATE),
    Figure("refusedShare", "Refused", "Requests refused", SHARE),
    Figure("lostShare", "Lost", "Requests lost: failed, timed out or unreachable", SHARE),
    Figure("p99", "p99", "p99: the time within which 99% of successes came", TIME),
)
HEADINGS = ("Load", "Sent", *(figure.heading for figure in FIGURES), "Expectations")


def times(load: float) -> str:
    return f"{load:g}\N{MULTIPLICATION SIGN}"


def per_second(rate: float) -> str:
    return f"{f'{rate:,.0f}' if rate >= 100 else format_number(rate)} requests a second"


def _load_and_rate(point: Point) -> str:
    return f"{times(point.load)} the load ({per_second(point.rate)})"


def ranked(sweep: Sweep) -> list[Curve]:
    """The highest limit comes first. It is a rate, since cases may differ in their own load."""
    return sorted(sweep.curves, key=lambda curve: -curve.limit.rate if curve.limit else 0)


def verdict(sweep: Sweep) -> str:
    judged = [curve for curve in ranked(sweep) if curve.is_judged]
    if not judged:
        best = max(sweep.points, key=lambda point: point.median("goodput") or 0)
        which = f", with {best.case.name}" if len(sweep.curves) > 1 else ""
        return (
            f"Goodput is highest at {times(best.load)} the load{which}:"
            f" {RATE.show(best.median('goodput'))}. The scenario has no expectations to break."
        )
    if len(sweep.curves) == 1:
        return finding(judged[0])
    if sweep.has_one_load:
        count, load = sum(bool(each.limit) for each in judged), times(sweep.loads[0])
        return f"At {load} the load, every expectation holds in {count} of {len(judged)} cases."
    if not (limit := judged[0].limit):
        return "No case meets every expectation at any load tried."
    limits = [each.limit for each in judged if each.limit]
    leaders = [each for each in limits if math.isclose(each.rate, limit.rate)]
    if len(leaders) > 1:
        is_one_load = all(each.load == limit.load for each in leaders)
        where = f"{times(limit.load)} the load" if is_one_load else per_second(limit.rate)
        return f"{len(leaders)} of {len(judged)} cases meet every expectation at {where}."
    reach = "up to" if judged[0].breaking_point else "even at"
    return (
        f"{limit.case.name} goes furthest: it meets every expectation {reach}"
        f" {_load_and_rate(limit)}."
    )


def finding(curve: Curve) -> str:
    """Where one case holds, and what breaks first."""
    if not curve.is_judged:
        return "It has no expectations to break."
    limit, broken = curve.limit, curve.breaking_point
    lowest, highest = times(curve.points[0].load), times(curve.points[-1].load)
    cause = f"At {times(broken.load)} it misses: {'; '.join(broken.failures)}." if broken else ""
    if not limit:
        if len(curve.points) == 1:
            return cause
        return f"No load tried, from {lowest} to {highest}, meets every expectation. {cause}"
    if len(curve.points) == 1:
        return f"Every expectation holds at {_load_and_rate(limit)}."
    if broken:
        text = f"Every expectation holds up to {_load_and_rate(limit)}. {cause}"
    else:
        text = (
            f"No limit was found: every expectation still holds at {_load_and_rate(limit)},"
            " the highest tried."
        )
    if lower := [times(p.load) for p in curve.points if p.load < limit.load and not p.passed]:
        text += f" It also misses at {', '.join(lower)}."
    return text


def shown(point: Point, figure: Figure) -> str:
    """The median, and the range if the seeds differ."""
    if not (spread := point.spread(figure.measure)):
        return figure.unit.show(None)
    lowest, median, highest = map(figure.unit.show, spread)
    return median if lowest == highest else f"{median} ({lowest} to {highest})"


def cells(point: Point) -> list[str]:
    """One for each of HEADINGS."""
    failed = sum(not run.passed for run in point.runs)
    if not failed:
        mark = "pass" if point.case.variant.expectations else "none"
    else:
        mark = "FAIL" if failed == len(point.runs) else f"FAIL in {failed} of {len(point.runs)}"
    figures = [shown(point, figure) for figure in FIGURES]
    return [times(point.load), RATE.show(point.rate), *figures, mark]


def points_listed(sweep: Sweep, curve: Curve) -> list[Point]:
    """Those at the common loads, and the two between which the search ended."""
    return [
        point
        for point in curve.points
        if point.load in sweep.loads or point is curve.limit or point is curve.breaking_point
    ]


def method(sweep: Sweep) -> str:
    text = f"Simulated. {times(1)} is the load in the scenario, and rates are averages over a run."
    if sweep.seeds > 1:
        text += (
            f" Each figure is the median of {sweep.seeds} seeds, with their range."
            " A load passes only if every seed does."
        )
    return text


def warnings(sweep: Sweep) -> list[str]:
    """The search's, and those of each case's first run that has any. The JSON has them all."""
    found = [sweep.cut_short] if sweep.cut_short else []
    for curve in sweep.curves:
        warned = ((point, run) for point in curve.points for run in point.runs if run.warnings)
        if first := next(warned, None):
            point, run = first
            found += [f"{curve.case.name} at {times(point.load)}: {text}" for text in run.warnings]
    return found[:_MAX_WARNINGS]
