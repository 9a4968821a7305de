"""A balancer's settings for the simulator, read from the files that the real ones run."""

import re
from typing import Any

from ..errors import RunError
from .balancers import BalancerOptions, HAProxy, Nginx
from .locate import config_file

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
# These two are nginx's own, and no line of the file sets them.
_NGINX_FAIL_TIMEOUT = 10
_NGINX_NEVER_RESENT = ["POST", "LOCK", "PATCH"]


class _ShippedFile:
    def __init__(self, name: str) -> None:
        self._path = config_file(name)
        self._text = self._path.read_text(encoding="utf-8")

    def find(self, pattern: str) -> str:
        """The pattern's one group, in the first line that it matches."""
        if not (match := re.search(rf"^ *{pattern}", self._text, re.MULTILINE)):
            raise RunError(f"{self._path} has no line that matches '{pattern}'")
        return match[1]

    def seconds(self, directive: str) -> float:
        time = self.find(rf"{directive} +(\d+(?:ms|s|m|h))\b")
        digits = time.rstrip("msh")
        return int(digits) * _SECONDS_IN[time.removeprefix(digits)]


def balancer_model(kind: str, options: BalancerOptions) -> dict[str, Any]:
    """The `balancer` of a service in a plan. src/sim/README.md explains the keys."""
    model = _haproxy(options) if kind == "haproxy" else _nginx(options)
    return {"type": kind} | model | ({} if options.retry else {"tries": 1})


def _haproxy(options: BalancerOptions) -> dict[str, Any]:
    file = _ShippedFile(HAProxy.file_name)
    retry_on = file.find(r"retry-on (.*)").split()
    return {
        "tries": int(file.find(r"retries (\d+)")) + 1,
        "retryOn": {
            "refused": "conn-failure" in retry_on,
            "connect-timeout": "conn-failure" in retry_on,
            "reset": "empty-response" in retry_on,
            "reply-timeout": "response-timeout" in retry_on,
            "503": "503" in retry_on,
        },
        "neverResent": file.find(r"http-request disable-l7-retry if \{ method (.*) \}").split(),
        "connectTimeout": file.seconds("timeout connect"),
        "replyTimeout": file.seconds("timeout server"),
        "check": {
            "path": options.check_path or file.find(r"option httpchk GET (\S+)"),
            "interval": options.check_interval or file.seconds(r"default-server .*\binter"),
            "timeout": options.check_timeout or file.seconds("timeout check"),
            "fall": options.check_fall or int(file.find(r"default-server .*\bfall (\d+)")),
            "rise": int(file.find(r"default-server .*\brise (\d+)")),
        },
    }


def _nginx(options: BalancerOptions) -> dict[str, Any]:
    file = _ShippedFile(Nginx.file_name)
    retry_on = file.find(r"proxy_next_upstream (.*);").split()
    return {
        "tries": int(file.find(r"proxy_next_upstream_tries (\d+)")),
        "retryOn": {
            "refused": "error" in retry_on,
            "connect-timeout": "timeout" in retry_on,
            "reset": "error" in retry_on,
            "reply-timeout": "timeout" in retry_on,
            "503": "http_503" in retry_on,
        },
        "retryWithin": file.seconds("proxy_next_upstream_timeout"),
        "neverResent": _NGINX_NEVER_RESENT,
        "connectTimeout": file.seconds("proxy_connect_timeout"),
        "replyTimeout": file.seconds("proxy_read_timeout"),
        "maxFails": options.max_fails or 0,
        "failTimeout": options.fail_timeout or _NGINX_FAIL_TIMEOUT,
    }
