"""YAML to plain values, within stated limits and with no key silently overwritten."""

import re
from pathlib import Path
from typing import Any

import yaml

from ..errors import LabError
from ..text import read_bytes
from ..yaml_loader import Loader

MAX_BYTES = 256 * 1024
MAX_VALUES = 50_000
MAX_DEPTH = 40

_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_PASTED = "holds a no-break space, as text from a web page may; use a plain one"
_NAMED_SECTIONS = ("dispatchers", "pools", "dependencies", "routes", "services")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


class _Refused(Exception):
    def __init__(self, mark: Any, problem: str) -> None:
        super().__init__(f"line {mark.line + 1}: {problem}")


def read_document(path: Path) -> object:
    content = read_bytes(path, MAX_BYTES, f"a file may be at most {MAX_BYTES // 1024} KiB")
    try:
        return _parse(content)
    except _Refused as error:
        raise LabError(f"{path}: {error}") from None
    except yaml.MarkedYAMLError as error:
        raise LabError(f"{path}: {_explain(error)}") from None
    except yaml.YAMLError:
        raise LabError(f"{path}: this is not text in UTF-8 or UTF-16; save it as UTF-8") from None


def read_value(text: str) -> object:
    """One value as a scenario file would hold it, such as `12`, `50ms` or `{size: 4}`."""
    try:
        return _parse(text.encode(errors="replace"))
    except (_Refused, yaml.YAMLError):
        raise LabError(f"{text!r} is not a YAML value; write one like 12 or 50ms") from None


def _parse(content: bytes) -> object:
    _check_depth(content)
    root = yaml.compose(content, Loader)  # type: ignore[no-untyped-call]
    return None if root is None else _Builder().build(root, 0)


def _explain(error: yaml.MarkedYAMLError) -> _Refused:
    problem = str(error.problem)
    mark: Any = error.problem_mark
    if _NO_BREAK_SPACE in mark.buffer[: mark.pointer + 1]:
        line = mark.buffer.count("\n", 0, mark.buffer.index(_NO_BREAK_SPACE)) + 1
        problem += f"; line {line} {_PASTED}"
    elif "'\\t'" in problem:
        problem = "YAML allows no tab here; use spaces"
    elif error.context and error.context_mark:
        problem += f" ({error.context}, from line {error.context_mark.line + 1})"
    return _Refused(mark, problem)


def _check_depth(content: bytes) -> None:
    """Before composing, which recurses."""
    depth = 0
    for event in yaml.parse(content, Loader):  # type: ignore[no-untyped-call]
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _Refused(event.start_mark, f"nested more than {MAX_DEPTH} deep")


class _Builder:
    """Keys are always text, and so are YAML 1.1's surprises: `no`, `010`, `1:30` and dates."""

    def __init__(self) -> None:
        self._values = 0

    def build(self, node: yaml.Node, depth: int) -> object:
        self._values += 1
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise _Refused(
                node.start_mark,
                f"more than {MAX_VALUES:,} values or {MAX_DEPTH} levels, with aliases expanded",
            )
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        return self._mapping(node, depth)

    def _mapping(self, node: yaml.Node, depth: int) -> dict[str, object]:
        mapping: dict[str, object] = {}
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _Refused(key.start_mark, "a key must be text; put it in quotes")
            if _NO_BREAK_SPACE in key.value:
                raise _Refused(key.start_mark, f"a key {_PASTED}")
            if key.value in lines:
                raise _Refused(
                    key.start_mark,
                    f"{key.value!r} is already on line {lines[key.value]}; keep one of the two",
                )
            if key.value in _NAMED_SECTIONS and isinstance(value, yaml.MappingNode):
                _refuse_blank_entries(value)
            lines[key.value] = key.start_mark.line + 1
            mapping[key.value] = self.build(value, depth + 1)
        inherited = mapping.pop("<<", [])
        for parent in inherited if isinstance(inherited, list) else [inherited]:
            if not isinstance(parent, dict):
                raise _Refused(node.start_mark, "'<<' takes a map, or a list of maps")
            mapping = parent | mapping
        return mapping


def _refuse_blank_entries(section: yaml.MappingNode) -> None:
    """A blank reads as null, which would remove the entry."""
    for name, entry in section.value:
        if isinstance(name, yaml.ScalarNode) and entry.value == "" and not entry.style:
            raise _Refused(
                name.start_mark,
                f"{name.value!r} has nothing under it; write {{}} to have it without settings,"
                " or null to remove it",
            )


def _scalar(node: yaml.ScalarNode) -> object:
    text: str = node.value
    if node.style:
        return text
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})", text, re.ASCII):
        return int(text)
    return _WORDS.get(text.lower(), text)


def merge(base: object, override: object) -> object:
    """Maps merge by key, and anything else replaces. A null stays, and reads as absent."""
    if not isinstance(base, dict) or not isinstance(override, dict):
        return override
    return base | {key: merge(base.get(key), value) for key, value in override.items()}
