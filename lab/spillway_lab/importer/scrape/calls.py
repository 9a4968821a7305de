"""The outbound HTTP calls in a scrape, as dependencies."""

import re
from collections import defaultdict

from ...units import format_duration, format_percentage
from ..model import Dependency, Model
from ..settings import INT_MAX, relaxed
from .threads import warn_of_waiting
from .timers import Timer
from .window import Window

_METRIC = "http_client_requests_seconds"
_NAME_LABELS = ("client_name", "clientName", "serviceId", "server_address")


def add_dependencies(window: Window, model: Model) -> dict[str, Timer]:
    """Returns the attempts made on each dependency, by its name in the model."""
    configured = list(model.dependencies)
    failures = window.timers(_METRIC, lambda labels: (_callee(labels), _is_failure(labels)))
    attempts: dict[str, Timer] = defaultdict(Timer)
    failed: dict[str, float] = defaultdict(float)
    callees = window.timers(_METRIC, _callee)
    for callee, timer in sorted(callees.items(), key=lambda item: -item[1].seconds):
        if name := _match(callee, configured) or model.add_dependency(callee, Dependency()):
            attempts[name] += timer
            failed[name] += failures.get((callee, True), Timer()).count
            if name in configured and name != callee:
                model.notes.assumed(f"calls to {callee} go through Resilience4j's {name}")
    for name, timer in attempts.items():
        dependency = model.dependencies[name]
        dependency.latency, dependency.error_share = timer.written(), failed[name] / timer.count
        model.notes.measured(
            f"dependency {name} had {timer.count:.0f} calls of {format_duration(timer.mean)},"
            f" and {format_percentage(dependency.error_share)} failed"
        )
        if not timer.histogram():
            model.notes.assumed(f"dependency {name} has exponential times, as it has no buckets")
    _add_client_pools(window, model, list(attempts))
    for name in attempts:
        if (each := model.dependencies[name]).connections >= INT_MAX and each.timeout is None:
            model.notes.assumed(f"dependency {name} has no timeout, and any number of connections")
    return dict(attempts)


def _callee(labels: dict[str, str]) -> str:
    """The `uri` label is never used, since a client that has no template puts the query in it."""
    names = (labels.get(label, "none") for label in _NAME_LABELS)
    name = next((each for each in names if each not in ("none", "")), "outbound")
    return name.rpartition("@")[2]


def _is_failure(labels: dict[str, str]) -> bool:
    """A call that got no reply has a status such as IO_ERROR or CLIENT_ERROR."""
    return not re.fullmatch(r"(?!429)[1-4]\d\d", labels.get("status", "200"))


def _match(callee: str, names: list[str]) -> str | None:
    """payments.internal and payment-service are both taken for paymentService."""

    def stem(name: str) -> str:
        return re.sub(r"s?(service|client|api|svc)?$", "", relaxed(name.partition(".")[0]))

    exact = [name for name in names if relaxed(name) == relaxed(callee)]
    alike = exact or [name for name in names if stem(name) == stem(callee) != ""]
    return alike[0] if len(alike) == 1 else None


def _add_client_pools(window: Window, model: Model, called: list[str]) -> None:
    """Apache HttpClient's pools. One that is named after no dependency may serve them all."""
    prefix = "httpcomponents_httpclient_pool"
    totals = window.sizes(f"{prefix}_total_max", label="httpclient")
    per_host = window.sizes(f"{prefix}_route_max_default", label="httpclient")
    for client, total in totals.items():
        size = max(1, min(total, per_host.get(client, total)))
        names = [name] if (name := _match(client, called)) else called if len(totals) == 1 else []
        if not names:
            model.notes.not_carried(f"HTTP client {client}, with {size} connections for each host")
        for name in names:
            dependency = model.dependencies[name]
            dependency.connections = min(dependency.connections, size)
            model.notes.measured(f"HTTP client {client} has {size} connections for {name}")
    for client, waiting in window.peaks(f"{prefix}_total_pending", "httpclient").items():
        if waiting > 0:
            warn_of_waiting(window, f"{waiting:.0f} calls are waiting for HTTP client {client}")
