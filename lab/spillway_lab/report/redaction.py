"""Takes the secrets out of a scenario's settings, because reports get passed around."""

import re
from collections.abc import Mapping

from ..server_rules import same_key

_NOT_SHOWN = "(not shown)"
# The credentials of a URL, and a password in a connection string, a query or an SQL statement.
_SECRET = re.compile(
    r"(?<=://)[^/\s]*(?=@)|(?<=password)(?:\s*=\s*(?:'(?:\\.|[^'])*'|[^\s&]+)|\s+e?'(?:''|[^'])*')",
    re.IGNORECASE,
)


def redacted(value: object) -> object:
    if isinstance(value, Mapping):
        return {
            key: _NOT_SHOWN if same_key(key, "url") and isinstance(inner, str) else redacted(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return list(map(redacted, value))
    return _SECRET.sub(f" {_NOT_SHOWN}", value) if isinstance(value, str) else value
