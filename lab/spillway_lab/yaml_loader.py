"""PyYAML's loader, made to take the tabs that YAML allows, and a dumper for files to edit."""

import re

import yaml

_NOT_INDENTATION = re.compile(r"(?<=\S)[ \t]+|^[ \t]+(?=[#\r\n\0])", re.MULTILINE)


class Loader(yaml.SafeLoader):
    """PyYAML refuses a tab after a value, which the server's parser and Spring's both accept.

    The scanner therefore sees spaces in place of such tabs. It takes the text of each value
    through `prefix`, which reads the original, so a tab inside a value stays a tab.
    """

    def __init__(self, content: str | bytes) -> None:
        super().__init__(content)
        self._as_written: str = self.buffer
        self.buffer = _NOT_INDENTATION.sub(lambda blank: " " * len(blank[0]), self.buffer)

    def prefix(self, length: int = 1) -> str:
        return self._as_written[self.pointer : self.pointer + length]


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        """People edit the result, and an edit to an anchored value would change other places."""
        return True
