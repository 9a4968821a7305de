"""Typed access to a document's values, with errors that know where they are."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

from .. import units

T = TypeVar("T")
KeyPath = tuple[str | int, ...]

_NAME = r"[A-Za-z0-9._-]{1,64}"
_LIKENESS = 0.75  # Enough for a slip of the hand, and too much for another word.


class BadField(Exception):
    def __init__(self, path: KeyPath, problem: str) -> None:
        super().__init__(problem)
        self.path = path
        self.problem = problem


def spell(path: KeyPath) -> str:
    """`events[0].at`; a key that could garble the line is quoted."""
    return "".join(
        f"[{part}]" if isinstance(part, int) else f".{part if part.isprintable() else repr(part)}"
        for part in path
    ).removeprefix(".")


def suggest(word: str, known: Iterable[str]) -> str:
    """The nearest known word as a question, or else the first several of them."""
    by_lower = {each.lower(): each for each in known}
    if nearest := difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=_LIKENESS):
        return f"did you mean {by_lower[nearest[0]]}?"
    listed = ", ".join(list(by_lower.values())[:20])
    return f"use one of {listed}" if listed else "there is none"


class Field:
    """A value, which may be absent, and its place in the document."""

    def __init__(self, value: object, path: KeyPath = ()) -> None:
        self.value = value
        self.path = path

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Field":
        return Field(self.mapping().get(key), (*self.path, key))

    def error(self, problem: str) -> BadField:
        return BadField(self.path, problem)

    def required(self, example: str) -> "Field":
        if self.value in (None, [], {}):
            raise self.error(f"missing; add, for example, {self.path[-1]}: {example}")
        return self

    def mapping(self) -> dict[str, object]:
        if self and not isinstance(self.value, dict):
            raise self.error("must be a map of `key: value` pairs")
        return self.value if isinstance(self.value, dict) else {}

    def allow(self, *keys: str, belongs_under: Mapping[str, str] = {}) -> None:
        """An empty key counts too: YAML makes one of `{rampTo:40/s}`, or of text after a comma."""
        for key in self.mapping():
            if key in keys:
                continue
            if key in belongs_under:
                raise self[key].error(f"this key belongs under `{belongs_under[key]}`")
            if key.partition(":")[0] in keys:
                raise self[key].error("put a space after the colon")
            if " " in key and not self[key]:
                raise self[key].error("unknown key; put text that holds a comma in quotes")
            raise self[key].error(f"unknown key; {suggest(key, keys)}")

    def entries(self) -> dict[str, "Field"]:
        return {key: self[key] for key in self.mapping() if self[key]}

    def items(self, most: int) -> list["Field"]:
        if self and not isinstance(self.value, list):
            raise self.error("must be a list; start each item with '- '")
        values = self.value if isinstance(self.value, list) else []
        if len(values) > most:
            raise self.error(f"has {len(values)} items; the limit is {most}")
        return [Field(value, (*self.path, index)) for index, value in enumerate(values)]

    def text(self, default: str = "") -> str:
        if isinstance(self.value, (dict, list)):
            raise self.error("must be one value, not a list or a map")
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return str(self.value).strip() if self else default

    def prose(self, default: str = "") -> str:
        """Text for people to read, without codes that would drive a terminal."""
        if re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", self.text()):
            raise self.error("holds a control character; remove it")
        return self.text(default)

    def name(self) -> str:
        if not re.fullmatch(_NAME, self.text()):
            raise self.error("a name is 1 to 64 letters, digits, dots, dashes or underscores")
        return self.text()

    def choice(self, choices: Collection[str], default: str = "") -> str:
        """As `choices` spells it. Case matters only where it tells two of them apart."""
        word = self.text(default)
        alike = [word] if word in choices else [c for c in choices if c.lower() == word.lower()]
        if len(alike) != 1:
            raise self.error(f"{word!r} is not known here; {suggest(word, choices)}")
        return alike[0]

    def flag(self, default: bool) -> bool:
        return self.choice(("true", "false")) == "true" if self else default

    def parsed(self, parse: Callable[[str], T]) -> T:
        try:
            return parse(self.text())
        except ValueError as error:
            raise self.error(str(error)) from None

    def integer(self, low: int, high: int, default: int = 0) -> int:
        if not self:
            return default
        if not re.fullmatch(r"\d{1,18}", self.text()) or not low <= int(self.text()) <= high:
            raise self.error(f"{self.text()!r} must be a whole number from {low} to {high:,}")
        return int(self.text())

    def duration(self, low: float, high: float, default: float = 0) -> float:
        if not self:
            return default
        return self._within(units.parse_duration, units.format_duration, low, high)

    def rate(self) -> float:
        return self.parsed(units.parse_rate)

    def percentage(self) -> float:
        return self._within(units.parse_percentage, units.format_percentage, 0, 1)

    def _within(
        self, parse: Callable[[str], float], show: Callable[[float], str], low: float, high: float
    ) -> float:
        number = self.parsed(parse)
        # The slack lets a moment equal a duration that was summed in floating point.
        if not low <= number <= high + 1e-9:
            raise self.error(f"{self.text()} must be from {show(low)} to {show(high)}")
        return number
