"""One Java file: its brackets, calls, statements and variables, all by token position."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .tokens import tokenize

_CLOSERS = {"(": ")", "{": "}", "[": "]"}
_IN_TYPE_ARGUMENTS = ("<", ">", ",", ".", "?", "[", "]", "extends", "super", "byte", "int")


class Call(NamedTuple):
    """`name(arguments)`, `new name<T>(arguments)`, or the declaration of such a method."""

    name: str
    at: int
    start: int  # Of `new`, or of the name.
    arguments: list[range]
    end: int  # The closing bracket.


class Source:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self._tokens = tokenize(text)
        self._positions: dict[str, list[int]] = defaultdict(list)
        self._closer: dict[int, int] = {}
        self._opener: dict[int, int] = {}
        self._parent: list[int] = []  # The open bracket around each token, or -1.
        self._declarations: dict[str, dict[int, int]] = {}
        self._uses: dict[str, dict[int | None, list[int]]] = {}
        stack = [-1]
        for at, token in enumerate(self._tokens):
            self._positions[token.text].append(at)
            if token.text in _CLOSERS.values() and len(stack) > 1:
                self._opener[at] = stack.pop()
                self._closer[self._opener[at]] = at
            self._parent.append(stack[-1])
            if token.text in _CLOSERS:
                stack.append(at)
        self._closer.update(dict.fromkeys(stack, len(self._tokens)))

    def __getitem__(self, at: int) -> str:
        return self._tokens[at].text if 0 <= at < len(self._tokens) else ""

    def text(self, span: range) -> str:
        return "".join(self[at] for at in span)

    def line(self, at: int) -> int:
        return self._tokens[at].line

    def is_name(self, at: int) -> bool:
        return bool(self[at]) and self._tokens[at].is_name

    def find(self, *texts: str) -> list[int]:
        return sorted(at for text in texts for at in self._positions.get(text, []))

    def inside(self, opener: int) -> range:
        return range(opener + 1, self._closer[opener])

    def calls(self, *names: str) -> Iterator[Call]:
        return filter(None, map(self.call_at, self.find(*names)))

    def constructions(self, *classes: str) -> Iterator[Call]:
        return (call for call in self.calls(*classes) if self[call.start] == "new")

    def call_at(self, at: int) -> Call | None:
        opener = self._skip_type_arguments(at + 1, "<", 1)
        if self[opener] != "(":
            return None
        start = at
        while self[start - 1] == "." and self.is_name(start - 2):
            start -= 2
        arguments = self._arguments(opener)
        start = start - 1 if self[start - 1] == "new" else at
        return Call(self[at], at, start, arguments, self._closer[opener])

    def qualifier(self, at: int) -> str:
        """The A of `A.name` or `A.<T>name`, or nothing for a name that stands alone."""
        dot = self._skip_type_arguments(at - 1, ">", -1)
        return self[dot - 1] if self[dot] == "." else ""

    def call_around(self, at: int) -> Call | None:
        """The call that has this token directly among its arguments."""
        opener = self._parent[at]
        if self[opener] != "(":
            return None
        name = self._skip_type_arguments(opener - 1, ">", -1)
        return self.call_at(name) if self.is_name(name) or self[name] == "super" else None

    def block_around(self, at: int) -> int:
        """Its opening brace, or -1."""
        return next((each for each in self._brackets_around(at) if self[each] == "{"), -1)

    def method_around(self, at: int) -> Call | None:
        while (at := self.block_around(at)) >= 0:
            before = at - 1
            while self.is_name(before) or self[before] in (".", ",", "throws"):
                before -= 1
            if self[before] == ")" and before in self._opener:
                method = self.call_at(self._opener[before] - 1)
                if method and self.is_name(method.at) and self[method.start] != "new":
                    return method
        return None

    def class_around(self, at: int) -> str:
        """The name of the class that has a member here; empty for an anonymous one."""
        opener = self.block_around(at)
        header = range(self.statement_start(opener), opener)
        return next((self[each + 1] for each in header if self[each] == "class"), "")

    def body_of(self, method: Call) -> range | None:
        """None for a call, or for a declaration without one."""
        at = method.end + 1
        if self[at] == "throws":
            while self[at] not in ("{", ";", ""):
                at += 1
        return self.inside(at) if self[at] == "{" else None

    def past_annotations(self, at: int) -> int:
        while self[at].startswith("@"):
            at = self._closer[at + 1] + 1 if self[at + 1] == "(" else at + 1
        return at

    def expression(self, start: int) -> range:
        """From here to the next comma, semicolon or closing bracket at this depth."""
        at = start
        while self[at] not in (",", ";", "", *_CLOSERS.values()):
            at = max(self._closer.get(at, at) + 1, self._skip_type_arguments(at, "<", 1))
        return range(start, at)

    def statement_start(self, at: int) -> int:
        while at > 0 and self[at - 1] not in (";", "{", "}"):
            at = self._opener.get(at - 1, at - 1)
        return at

    def declaration(self, at: int) -> int | None:
        """Where the variable named here is declared, if that is in this file."""
        is_member = self[at - 1] == "."
        if is_member and self[at - 2] not in ("this", self.path.stem):
            return None
        declared = self._declared(self[at])
        visible = [declared[each] for each in self._brackets_around(at) if each in declared]
        return visible[-1 if is_member else 0] if visible else None

    def uses(self, declaration: int) -> list[int]:
        name = self[declaration]
        if name not in self._uses:
            self._uses[name] = defaultdict(list)
            for at in self.find(name):
                if self[at + 1] != "(":
                    self._uses[name][self.declaration(at)].append(at)
        return self._uses[name][declaration]

    def _brackets_around(self, at: int) -> Iterator[int]:
        """From the inside out, ending with -1 for the file."""
        while at >= 0:
            yield (at := self._parent[at])

    def _declared(self, name: str) -> dict[int, int]:
        """Each declaration of the name, by the brackets that it is visible in."""
        if name not in self._declarations:
            found = [at for at in self.find(name) if self._declares(at)]
            self._declarations[name] = {scope: at for at in found for scope in self._scopes(at)}
        return self._declarations[name]

    def _declares(self, at: int) -> bool:
        is_generic = self[at - 1] == ">" and self[at - 2] != "-"
        after_type = self.is_name(at - 1) or is_generic or self[at - 1] in ("var", "int")
        return after_type and self[at + 1] in ("=", ";", ",", ")", ":")

    def _scopes(self, declaration: int) -> list[int]:
        """A parameter or a resource is also visible in the block after its brackets."""
        opener = after = self._parent[declaration]
        if self[opener] == "(":
            after = self._closer[opener]
            while self[after] not in ("{", ";", ""):
                after += 1
        return [opener, after]

    def _arguments(self, opener: int) -> list[range]:
        arguments, start = [], opener + 1
        while start < self._closer[opener]:
            arguments.append(self.expression(start))
            start = arguments[-1].stop + 1
        return arguments

    def _skip_type_arguments(self, at: int, bracket: str, step: int) -> int:
        """The position past the <...> that starts here, or `at` itself if there is none."""
        depth, end = 0, at
        while self[at] == bracket and (self.is_name(end) or self[end] in _IN_TYPE_ARGUMENTS):
            depth += {"<": step, ">": -step}.get(self[end], 0)
            end += step
            if depth == 0:
                return end
        return at
