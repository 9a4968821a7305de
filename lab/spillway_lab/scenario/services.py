"""The services of a scenario: the top-level one, which the clients call, and those behind it."""

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..server_rules import entry
from .balancer import BalancerPlan, read_balancer
from .fields import Field, KeyPath
from .loopback import why_not_loopback

MAX_SERVICES = 16
MAX_NODES = 1000
MAX_CORES = 1024
MAX_CONNECTIONS = 10_000
_HOUR = 3600

KEYS = ("config", "nodes", "balancer", "cores", "restart")
# Keys that people write one level too high, and where each belongs.
MISPLACED = {
    **dict.fromkeys(("liveness", "grace", "startup"), "restart"),
    **dict.fromkeys(("server", "dispatchers", "pools", "dependencies", "routes"), "config"),
}


@dataclass(frozen=True)
class Restart:
    """Kubernetes' liveness check and restart policy, with its defaults."""

    path: str = "/health"
    period: float = 10
    timeout: float = 1
    failures: int = 3
    grace: float = 30
    startup: float = 0
    backoff: float = 10
    max_backoff: float = 300


@dataclass(frozen=True)
class Service:
    """The top-level service has no name."""

    name: str = ""
    config: Mapping[str, object] = dataclasses.field(default_factory=dict)
    nodes: int = 1
    balancer: BalancerPlan | None = None
    cores: int | None = None
    restart: Restart | None = None

    @property
    def path(self) -> KeyPath:
        return ("services", self.name) if self.name else ()

    @property
    def node_names(self) -> list[str]:
        return [node_name(self.name, number) for number in range(1, self.nodes + 1)]

    def wired_config(self, urls: Mapping[str, str]) -> Mapping[str, object]:
        """The config, with each dependency that has a service's name sent to that service's URL.

        A stand-in's `latency` and `errors` are dropped, so one file serves with and without it.
        """
        section, dependencies = entry(self.config, "dependencies")
        if not isinstance(dependencies, dict):
            return self.config
        wired = dict(dependencies)
        for name, settings in dependencies.items():
            if name in urls and isinstance(settings, dict):
                replaced = [entry(settings, key)[0] for key in ("url", "latency", "errors")]
                kept = {key: value for key, value in settings.items() if key not in replaced}
                wired[name] = kept | {"url": urls[name]}
        return {**self.config, section: wired}


@dataclass(frozen=True)
class Database:
    setup: str = ""
    max_connections: int = 100


def node_name(service: str, number: int) -> str:
    return f"{service or 'node'}-{number}"


def read_services(top: Field) -> list[Service]:
    """The top-level service comes first."""
    section = top["services"]
    entries = section.entries()
    if len(entries) > MAX_SERVICES:
        raise section.error(f"there are {len(entries)}; the limit is {MAX_SERVICES}")
    for name, field in entries.items():
        if len(Field(name, field.path).name()) > 48 or name in ("node", "balancer"):
            raise field.error("a service's name has at most 48 characters, and is not node or"
                              " balancer")
        field.allow(*KEYS, belongs_under=MISPLACED)
    for field in (top, *entries.values()):
        _refuse_other_machines(field["config"], entries)
    return [_service(name, field) for name, field in {"": top, **entries}.items()]


def _refuse_other_machines(config: Field, services: Collection[str]) -> None:
    """A scenario's load would reach whatever a dependency's `url` names."""
    dependencies = config[entry(config.mapping(), "dependencies")[0]]
    for name, dependency in dependencies.entries().items():
        url = dependency[entry(dependency.mapping(), "url")[0]]
        if url and name not in services and (problem := why_not_loopback(url.text())):
            raise url.error(problem)


def choose_service(field: Field, services: Sequence[Service]) -> Service:
    """The one that a `service` key names, or the top-level one if the key is absent."""
    named = {service.name: service for service in services[1:]}
    return named[field.choice(named)] if field else services[0]


def _service(name: str, field: Field) -> Service:
    nodes = field["nodes"].integer(1, MAX_NODES, 1)
    if nodes > 1 and not field["balancer"]:
        raise field["nodes"].error("several nodes need `balancer: haproxy` or `balancer: nginx`")
    return Service(
        name=name,
        config=field["config"].mapping(),
        nodes=nodes,
        balancer=read_balancer(field["balancer"]) if field["balancer"] else None,
        cores=field["cores"].integer(1, MAX_CORES) or None,
        restart=_restart(field["restart"]) if field["restart"] else None,
    )


def _restart(field: Field) -> Restart:
    field.allow("liveness", "grace", "startup", "backoff", "maxBackoff")
    liveness = field["liveness"]
    liveness.allow("path", "period", "timeout", "failures")
    path = liveness["path"].text(Restart.path)
    if not re.fullmatch(r"/[!-~]*", path):
        raise liveness["path"].error("must be a path, such as /health")
    backoff = field["backoff"].duration(0, _HOUR, Restart.backoff)
    return Restart(
        path=path,
        period=liveness["period"].duration(0.01, _HOUR, Restart.period),
        timeout=liveness["timeout"].duration(0.001, _HOUR, Restart.timeout),
        failures=liveness["failures"].integer(1, 1000, Restart.failures),
        grace=field["grace"].duration(0, _HOUR, Restart.grace),
        startup=field["startup"].duration(0, _HOUR, Restart.startup),
        backoff=backoff,
        max_backoff=field["maxBackoff"].duration(backoff, _HOUR, max(backoff, Restart.max_backoff)),
    )


def read_database(field: Field) -> Database:
    field.allow("setup", "maxConnections")
    return Database(
        setup=field["setup"].text(),
        max_connections=field["maxConnections"].integer(
            1, MAX_CONNECTIONS, Database.max_connections
        ),
    )
