"""Plots over time: for each subject one picture a variant, all to the same scale."""

import io
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ..engine import Result
from ..engine.states import GAUGES
from ..scenario.events import Event
from ..units import format_duration, format_number, format_rate
from .timeline import BREAKER_STATES, Points, timeline

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PURPLE, RED, SKY = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9",
)
GREY = "#808890"  # Legible on a light page and on a dark one.
_PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY)
_OUTCOME_COLOURS = {
    "ok": GREEN, "refused": ORANGE, "failed": PURPLE, "timeout": RED, "unreachable": BLUE,
    "unsent": GREY,
}
_STYLE = {
    "svg.hashsalt": "spillway",  # Without it, the ids in a picture are random.
    "svg.fonttype": "none", "font.size": 10, "text.parse_math": False, "text.color": GREY,
    "axes.edgecolor": GREY, "xtick.color": GREY, "ytick.color": GREY,
    "axes.spines.top": False, "axes.spines.right": False, "axes.spines.left": False,
}
_LETTERS_ACROSS = 72  # How many of an event's fit the width of a plot.
_TITLES = {
    "sentPerSecond": "Load sent",
    "endedPerSecond": "How attempts ended",
    "latencySeconds": "Latency of successes, by when they were due",
    "running": "Tasks running",
    "queued": "Tasks queued",
    "limit": "Adaptive limit",
    "overflowSoFar": "Tasks dropped or run elsewhere, so far",
    "connectionsInUse": "Connections in use",
    "connectionWaiters": "Threads waiting for a connection",
    "lockWaiters": "Threads waiting for a lock",
    "dependencyAttemptsPerSecond": "Attempts sent to each dependency",
    "dependencyCalls": "Calls open to each dependency",
    "dependencyWaiters": "Threads waiting to call a dependency",
    "breaker": "Circuit breakers, on the node where each is most open",
    "restartsSoFar": "Restarts, so far",
}
_OF_RESOURCES = (*GAUGES, "dependencyAttemptsPerSecond", "breaker")
_TICK_FORMATS = {
    "sentPerSecond": format_rate, "endedPerSecond": format_rate, "latencySeconds": format_duration,
    "dependencyAttemptsPerSecond": format_rate,
}


class Plot(NamedTuple):
    title: str
    colours: Mapping[str, str]
    pictures: Mapping[str, bytes]  # SVG, by variant.


class _Scale(NamedTuple):
    end: float
    top: float


def draw_plots(results: Sequence[Result]) -> list[Plot]:
    """Leaves out a series that is zero in every variant, and a plot that has no other."""
    timelines = [timeline(result) for result in results]
    end = max(
        moment for each in timelines for group in each.values() for points in group.values()
        for moment, _ in points[-1:]
    )
    plots = []
    # A dispatcher or a pool keeps its colour from one plot to the next.
    lasting: dict[str, str] = defaultdict(itertools.cycle(_PALETTE).__next__)
    for subject, title in _TITLES.items():
        groups = [each[subject] for each in timelines]
        if subject == "sentPerSecond" and not any(_has_retries(result) for result in results):
            groups = [{"requests": group["requests"]} for group in groups]
        seen = [(name, value) for group in groups for name in group for _, value in group[name]]
        names = dict.fromkeys(name for name, value in seen if value)
        if not names:
            continue
        if subject in _OF_RESOURCES:
            colours = {name: lasting[name] for name in names}
        elif subject == "endedPerSecond":
            colours = {name: colour for name, colour in _OUTCOME_COLOURS.items() if name in names}
        else:
            colours = dict(zip(names, itertools.cycle(_PALETTE)))
        scale = _Scale(end, max(value or 0 for _, value in seen))
        with matplotlib.rc_context(_STYLE):
            pictures = {
                result.variant.name: _draw(subject, group, colours, scale, result)
                for result, group in zip(results, groups)
            }
        plots.append(Plot(title, colours, pictures))
    return plots


def _has_retries(result: Result) -> bool:
    return result.summary.attempts > result.summary.requests


def _draw(
    subject: str,
    series: Mapping[str, Points],
    colours: Mapping[str, str],
    scale: _Scale,
    result: Result,
) -> bytes:
    figure = Figure(figsize=(5.4, 2.1))
    axes = figure.add_axes((0.12, 0.13, 0.85, 0.78))
    # The first series is drawn last, and so on top.
    for name, colour in reversed(list(colours.items())):
        points = series.get(name, [])
        dots = 3 if subject == "latencySeconds" else 0  # A lone value has no line to stand on.
        axes.plot(
            [moment for moment, _ in points], [value for _, value in points],
            color=colour, linewidth=1.8, marker="o", markersize=dots, clip_on=False,
        )
    _mark_events(axes, result.variant.events, scale.end)
    show = _TICK_FORMATS.get(subject, format_number)
    axes.set(xlim=(0, scale.end), ylim=(0, scale.top * 1.08))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{format_number(value)}s"))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: show(value)))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=(1, 2, 5), integer=show is format_number))
    if subject == "breaker":
        axes.set_yticks(range(len(BREAKER_STATES)), BREAKER_STATES, fontsize=8)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color=GREY, alpha=0.25)
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", transparent=True, metadata={"Date": None})
    return picture.getvalue()


def _mark_events(axes: Axes, events: Sequence[Event], end: float) -> None:
    """A line for each, and its name above the plot if the name before has left room."""
    free_from = 0.0
    for event in events:
        axes.axvline(event.at, color=GREY, linestyle=":", linewidth=1)
        if event.duration:
            axes.axvspan(event.at, event.end, color=GREY, alpha=0.12, linewidth=0)
        width = (len(str(event)) + 2) / _LETTERS_ACROSS * end
        start = min(max(event.at - width / 2, 0), end - width)
        if start >= free_from:
            free_from = start + width
            axes.annotate(
                str(event), (start + width / 2, 1.03), xycoords=("data", "axes fraction"),
                ha="center", fontsize=8,
            )
