"""Where load may go: this machine, and nowhere else. No name is ever looked up.

A URL is not repeated in a message, since it may hold a password.
"""

import ipaddress
import re
from urllib.parse import urlsplit

from ..errors import LabError
from ..stack.client import with_scheme

_ONLY_HERE = "the lab sends load only to this machine (localhost, 127.0.0.1 or [::1])"


def loopback_url(text: str) -> str:
    """The URL of a server that the user named, without its trailing slash."""
    url = with_scheme(text.strip())
    if not re.fullmatch(r"(?i:http)://[^\s@?#\\]+", url) or not _host(url):
        raise LabError("the URL must look like http://127.0.0.1:9000, with no user or query")
    if problem := why_not_loopback(url):
        raise LabError(problem)
    return url.rstrip("/")


def why_not_loopback(url: str) -> str | None:
    host = _host(url)
    if not host:
        return "must look like http://127.0.0.1:9100"
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = host == "localhost"
    return None if is_loopback else f"{host} is not a loopback address; {_ONLY_HERE}"


def _host(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        return parts.hostname if parts.port != 0 else None
    except ValueError:
        return None
