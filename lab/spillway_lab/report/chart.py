"""Draws one chart into a page, for a run or a sweep.

The picture is matplotlib's SVG. Over it lie invisible strips, each of which shows its values while
the pointer is on it. The stylesheet does that, so the page needs no script.
"""

import base64
import io
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from .page import add

# Okabe and Ito's colours, which colour-blind readers can tell apart, and four of Paul Tol's.
BLUE, ORANGE, GREEN, PURPLE, RED, SKY = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9",
)
_PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, "#999933", "#aa4499", "#44aa99", "#cc6677")
GREY = "#808890"  # Legible on a light page and on a dark one.
_GOLDEN_RATIO = 0.618  # Hues this far apart never come round to the same one.
_DASHES = ("solid", "dashed", "dotted")
_STYLE = {
    "svg.hashsalt": "spillway",  # Without it, the ids in a picture are random.
    "svg.fonttype": "none", "font.size": 10, "text.parse_math": False, "text.color": GREY,
    "axes.edgecolor": GREY, "xtick.color": GREY, "ytick.color": GREY, "axes.labelcolor": GREY,
    "axes.spines.top": False, "axes.spines.right": False, "axes.spines.left": False,
}
# In inches. The margins are fixed, so that the strips can be laid over the axes.
_WIDTH, _LEFT, _RIGHT, _TOP, _TICKS, _ROW = 5.0, 0.75, 0.2, 0.08, 0.28, 0.16
_LETTERS_ACROSS = 62  # How many letters of a label fit the width of the axes.
_MAX_ROWS_OF_WORDS = 4

Points = Sequence[tuple[float, float | None]]


class Pen(NamedTuple):
    colour: str
    dashes: str = "solid"


def pens() -> Iterator[Pen]:
    """No colour comes twice. Past the palette they grow alike, so the dashes differ as well."""
    yield from map(Pen, _PALETTE)
    for count in itertools.count(1):
        colour = matplotlib.colors.hsv_to_rgb((count * _GOLDEN_RATIO % 1, 0.7, 0.75))
        yield Pen(matplotlib.colors.to_hex(colour), _DASHES[count % len(_DASHES)])


class Line(NamedTuple):
    """`band` has a lowest and a highest value for each x. `ring` marks one point."""

    pen: Pen
    points: Points
    band: Sequence[tuple[float, float, float]] = ()
    ring: tuple[float, float] | None = None


class Axis(NamedTuple):
    """It starts at 0 unless it is logarithmic. `names` replace the numbers 0, 1, 2 and so on."""

    end: float
    show: Callable[[float], str]
    title: str = ""
    whole_numbers: bool = False
    names: Sequence[str] = ()
    logarithmic_from: float | None = None


class Marker(NamedTuple):
    """Something that happened at `start`, and lasted until `end`."""

    label: str
    start: float
    end: float


@dataclass(frozen=True)
class Chart:
    """`readings` has the text to show when the pointer is nearest to each x."""

    x: Axis
    y: Axis
    lines: Sequence[Line]
    readings: Mapping[float, str]
    markers: Sequence[Marker] = ()
    dots: bool = False
    height: float = 1.6


class _Label(NamedTuple):
    text: str
    middle: float  # As a share of the axes' width.
    row: int


def add_legend(parent: Element, pens_by_name: Mapping[str, Pen]) -> None:
    legend = add(parent, "p", css="legend")
    for name, pen in pens_by_name.items():
        add(legend, "span", name, style=f"--pen: {pen.dashes} {pen.colour}")


def add_chart(figure: Element, chart: Chart, description: str) -> None:
    labels = _place(chart, [marker.label for marker in chart.markers])
    is_crowded = _rows(labels) > _MAX_ROWS_OF_WORDS
    if is_crowded:
        labels = _place(chart, [str(number + 1) for number in range(len(chart.markers))])
    below = _TICKS + _ROW * bool(chart.x.title)
    height = below + chart.height + _TOP + _ROW * _rows(labels)
    with matplotlib.rc_context(_STYLE):
        picture = _draw(chart, labels, below, height)
    frame = add(figure, "div", css="chart")
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture).decode()}"
    add(frame, "img", src=source, alt=description)
    inset = (1 - (below + chart.height) / height, _RIGHT / _WIDTH, below / height, _LEFT / _WIDTH)
    style = f"inset: {' '.join(f'{share:.2%}' for share in inset)}"
    _add_strips(add(frame, "div", css="readings", style=style), chart)
    if is_crowded:
        key = (f"{number}: {marker.label}" for number, marker in enumerate(chart.markers, 1))
        add(figure, "small", "; ".join(key))


def _add_strips(parent: Element, chart: Chart) -> None:
    places = sorted(chart.readings)
    edges = [0, *((a + b) / 2 for a, b in itertools.pairwise(places)), chart.x.end]
    for x, (left, right) in zip(places, itertools.pairwise(edges)):
        style = f"width:{(right - left) / chart.x.end:.3%};--x:{x / chart.x.end:.1%}"
        strip = add(parent, "div", css="late" if x > chart.x.end / 2 else "", style=style)
        strip.set("data-values", chart.readings[x])


def _place(chart: Chart, texts: Iterable[str]) -> list[_Label]:
    """Each label goes in the lowest row that has room for it above its marker."""
    free_from: list[float] = []
    labels = []
    for marker, whole in zip(chart.markers, texts):
        fits = len(whole) <= _LETTERS_ACROSS - 2
        text = whole if fits else whole[: _LETTERS_ACROSS - 3] + "\N{HORIZONTAL ELLIPSIS}"
        width = (len(text) + 2) / _LETTERS_ACROSS
        start = min(max(marker.start / chart.x.end - width / 2, 0), 1 - width)
        row = next((row for row, free in enumerate(free_from) if free <= start), len(free_from))
        free_from[row : row + 1] = [start + width]
        labels.append(_Label(text, start + width / 2, row))
    return labels


def _rows(labels: Sequence[_Label]) -> int:
    return max((label.row + 1 for label in labels), default=0)


def _draw(chart: Chart, labels: Sequence[_Label], below: float, height: float) -> bytes:
    figure = Figure(figsize=(_WIDTH, height))
    across = 1 - (_LEFT + _RIGHT) / _WIDTH
    axes = figure.add_axes((_LEFT / _WIDTH, below / height, across, chart.height / height))
    for line in reversed(chart.lines):  # The first is drawn last, and so on top.
        _draw_line(axes, line, chart.dots)
    for marker, label in zip(chart.markers, labels):
        level = 1 + (label.row * _ROW + 0.02) / chart.height
        axes.axvline(marker.start, color=GREY, linestyle=":", linewidth=1)
        if marker.end > marker.start:
            axes.axvspan(marker.start, marker.end, color=GREY, alpha=0.12, linewidth=0)
        axes.text(
            label.middle, level, label.text,
            transform=axes.transAxes, ha="center", va="bottom", fontsize=8,
        )
    _draw_axes(axes, chart.x, chart.y)
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", transparent=True, metadata={"Date": None})
    return picture.getvalue()


def _draw_line(axes: Axes, line: Line, dots: bool) -> None:
    colour = line.pen.colour
    if line.band:
        axes.fill_between(*zip(*line.band), color=colour, alpha=0.2, linewidth=0)
    axes.plot(
        [x for x, _ in line.points], [math.nan if y is None else y for _, y in line.points],
        color=colour, linestyle=line.pen.dashes, linewidth=1.8, clip_on=False,
        marker="o" if dots else "", markersize=2.5,
    )
    if line.ring:
        axes.axvline(line.ring[0], color=colour, linestyle=":", linewidth=1)
        axes.plot(
            *line.ring, color=colour, marker="o", markersize=10, markerfacecolor="none",
            markeredgewidth=1.8, clip_on=False,
        )


def _draw_axes(axes: Axes, x: Axis, y: Axis) -> None:
    axes.set(xlim=(0, x.end), xlabel=x.title)
    axes.locator_params(axis="x", nbins=6, steps=(1, 2, 2.5, 5))
    if y.logarithmic_from:
        axes.set(yscale="log", ylim=(y.logarithmic_from / 1.2, y.end * 1.2))
        axes.minorticks_off()
    else:
        axes.set(ylim=(0, y.end * 1.08))
        axes.locator_params(axis="y", nbins=6, steps=(1, 2, 5), integer=y.whole_numbers)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: x.show(value)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: y.show(value)))
    if y.names:
        axes.set_yticks(range(len(y.names)), y.names)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color=GREY, alpha=0.25)
