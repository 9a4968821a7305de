"""The requests in a scrape, by the route that stands for them in the model."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ...scenario.clients import MAX_ROUTES, METHODS
from ...units import format_percentage
from .timers import Timer
from .window import Window

_METRIC = "http_server_requests_seconds"
_MONITORING = re.compile(r"/(actuator|q/health|q/metrics)(/.*)?|/(metrics|prometheus)")
_BUILT_IN = re.compile(r"/(health|livez|readyz|openapi\.json|(admin|async|dispatch)/.*)")
_MAX_PATH = 256
_OTHERS = "/other-routes"


@dataclass
class Traffic:
    latency: Timer = field(default_factory=Timer)
    methods: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Traffic") -> None:
        self.latency += other.latency
        self.methods += other.methods


def read_traffic(window: Window) -> dict[str, Traffic]:
    """By path, with the route that took the most time first."""
    routes: dict[str, Traffic] = defaultdict(Traffic)
    spellings: dict[str, str] = {}
    renamed: dict[str, str] = {}
    failed = 0.0
    for (uri, method, has_failed), timer in window.timers(_METRIC, _request_key).items():
        if _MONITORING.fullmatch(uri):
            window.notes.not_carried("requests for metrics and health, which do not grow with load")
            continue
        path = _path(uri)
        # To the server, /orders/{id} and /orders/{key} are one route.
        path = spellings.setdefault(re.sub(r"\{.*?\}", "{}", path), path)
        routes[path].add(Traffic(timer, Counter({method: round(timer.count)})))
        failed += timer.count * has_failed
        if path != uri:
            renamed[uri] = path
    ranked = sorted(routes.items(), key=lambda item: (-item[1].latency.seconds, item[0]))
    traffic = dict(ranked[: MAX_ROUTES - 1] if len(ranked) > MAX_ROUTES else ranked)
    for uri, path in renamed.items():
        if path in traffic:
            window.notes.assumed(f"the route for uri {uri[:_MAX_PATH]} is {path}")
    if rest := ranked[len(traffic) :]:
        window.notes.clamped(f"the {len(rest)} routes that took the least time are {_OTHERS}")
        for _, each in rest:
            traffic.setdefault(_OTHERS, Traffic()).add(each)
    if failed:
        share = format_percentage(failed / sum(each.latency.count for each in traffic.values()))
        window.notes.not_carried(f"the 5xx replies to {share} of requests; their time is included")
    return traffic


def _request_key(labels: dict[str, str]) -> tuple[str, str, bool]:
    uri = re.split(r"[?;](?![^{]*\})", labels.get("uri", "UNKNOWN"))[0]
    method = labels.get("method", "GET")
    return uri, method if method in METHODS else "GET", labels.get("status", "").startswith("5")


def _path(uri: str) -> str:
    """Micrometer has names such as root and NOT_FOUND, and patterns such as /** and {id:\\d+}."""
    if not uri.startswith("/"):
        uri = "/" + uri.lower().replace("_", "-")
    segments = []
    for segment in filter(None, re.split(r"/(?![^{]*\})", uri)):
        if "*" in segment or "{" in segment:
            name = re.search(r"\{\*?([A-Za-z][\w-]*)", segment, re.ASCII)
            segments.append(f"{{{name[1] if name else 'path'}}}")
        else:
            segments.append(re.sub(r"[^A-Za-z0-9._~-]+|^\.+$", "-", segment))
    path = "/" + ("/".join(segments) or "root")
    path = "/app" + path if _BUILT_IN.fullmatch(path) else path
    return path if len(path) <= _MAX_PATH else _OTHERS
