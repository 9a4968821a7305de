"""The report for a CI server: a test suite for each variant, and a case for each expectation."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..engine import Result
from ..text import printable
from .table import Report


def render_junit(report: Report) -> str:
    root = Element("testsuites", name=printable(report.scenario.title))
    for result in report.results:
        root.append(_suite(printable(f"{report.scenario.name}.{result.variant.name}"), result))
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(name: str, result: Result) -> Element:
    suite = Element("testsuite", name=name, time=f"{result.variant.duration:.3f}")
    properties = SubElement(suite, "properties")
    SubElement(properties, "property", name="seed", value=str(result.variant.seed))
    SubElement(properties, "property", name="simulated", value=str(result.simulated).lower())
    for check in result.checks:
        expected = check.expectation
        title = expected.description or f"{expected.question}: {expected.bounds}"
        _case(suite, title, check.comparison, check.passed)
    if result.stopped_early or not result.checks:
        _case(suite, "The run reaches its end", " ".join(result.warnings), not result.stopped_early)
    if result.warnings:
        SubElement(suite, "system-err").text = "\n".join(map(printable, result.warnings))
    _count(suite)
    return suite


def _case(suite: Element, title: str, figures: str, passed: bool) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(title))
    if passed:
        SubElement(case, "system-out").text = printable(figures)
    else:
        SubElement(case, "failure", message=printable(figures)).text = printable(figures)


def _count(parent: Element) -> None:
    parent.set("tests", str(len(parent.findall(".//testcase"))))
    parent.set("failures", str(len(parent.findall(".//failure"))))
    parent.set("errors", "0")
