"""The report as one page that loads nothing and runs nothing.

It is built as a tree of elements, so that no text can become markup.
"""

import base64
import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import yaml

from ..engine import Result
from .plots import Plot, draw_plots
from .redaction import redacted
from .table import Report, sections

_STYLESHEET = Path(__file__).with_name("report.css")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render_html(report: Report) -> str:
    page = Element("html", lang="en")
    head = _add(page, "head")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    _add(head, "title", report.scenario.title)
    _add(head, "style", _STYLESHEET.read_text(encoding="utf-8"))
    main = _add(_add(page, "body"), "main")
    _introduction(main, report)
    overview = _add(main, "div", css="columns")
    figures, setup = _add(overview, "section"), _add(overview, "section")
    _add(figures, "h2", "Side by side")
    _figures(_add(figures, "div", css="scroll"), report)
    _add(setup, "h2", "Set-up")
    _settings(setup, report.scenario.shared)
    _add(main, "h2", "Variants")
    cards = _add(main, "div", css="columns")
    for result in report.results:
        _variant(_add(cards, "section", css="card"), result)
    _add(main, "h2", "Over time")
    for plot in draw_plots(report.results):
        _plot(_add(main, "section", css="plot"), plot)
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


def _add(parent: Element, tag: str, text: str = "", css: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, attributes | ({"class": css} if css else {}))
    element.text = text
    return element


def _introduction(main: Element, report: Report) -> None:
    scenario = report.scenario
    _add(main, "p", f"spillway-lab run {scenario.name}{' --simulate' * report.simulated}", "quiet")
    _add(main, "h1", scenario.title)
    for paragraph in scenario.description.splitlines():
        _add(main, "p", paragraph, "prose")
    if re.fullmatch(r"https?://\S+", scenario.source):
        _add(_add(main, "p", "Source: ", "quiet"), "a", scenario.source, href=scenario.source)
    elif scenario.source:
        _add(main, "p", f"Source: {scenario.source}", "quiet")
    _add(main, "p", report.verdict, f"verdict {'pass' if report.passed else 'fail'}")
    for text in (*report.notes, *report.warnings):
        _add(main, "p", text, "warning")


def _figures(parent: Element, report: Report) -> None:
    table = _add(parent, "table")
    names = _add(_add(table, "thead"), "tr")
    _add(names, "td")
    for result in report.results:
        _add(names, "th", result.variant.name, scope="col")
    for section in sections(report.results):
        body = _add(table, "tbody")
        if section.heading:
            columns = str(len(report.results) + 1)
            _add(_add(body, "tr"), "th", section.heading, scope="rowgroup", colspan=columns)
        for label, cells in section.rows:
            line = _add(body, "tr")
            _add(line, "th", label.strip(), "inner" if label.startswith(" ") else "", scope="row")
            for cell in cells:
                _add(line, "td", cell)


def _variant(card: Element, result: Result) -> None:
    variant = result.variant
    _add(card, "h3", variant.name)
    if variant.description:
        _add(card, "p", variant.description)
    if variant.overrides:
        _settings(card, variant.overrides)
    checks = _add(card, "ul")
    for check in result.checks:
        mark = "pass" if check.passed else "fail"
        item = _add(checks, "li")
        _add(item, "strong", mark, mark)
        words = _add(item, "div", check.expectation.description)
        _add(words, "small", check.comparison)


def _settings(parent: Element, settings: Mapping[str, object]) -> None:
    text = yaml.safe_dump(
        redacted(settings), sort_keys=False, default_flow_style=None, allow_unicode=True
    )
    _add(parent, "pre", text, tabindex="0")


def _plot(section: Element, plot: Plot) -> None:
    _add(section, "h3", plot.title)
    legend = _add(section, "p", css="legend")
    for name, colour in plot.colours.items():
        _add(legend, "span", name, style=f"--colour: {colour}")
    columns = _add(section, "div", css="columns")
    for variant, picture in plot.pictures.items():
        figure = _add(columns, "figure")
        _add(figure, "figcaption", variant)
        source = f"data:image/svg+xml;base64,{base64.b64encode(picture).decode()}"
        _add(figure, "img", src=source, alt=f"{plot.title}, in {variant}")
