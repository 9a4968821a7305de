"""The `events` section of a scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..server_rules import entry
from .fields import Field, KeyPath
from .services import Service, choose_service, node_name

MAX_EVENTS = 200
MAX_HELD = 4096
MAX_FOR = 24 * 3600

_STARTS_AND_STOPS = ("stop", "kill", "start")
PROCESS_ACTIONS = (*_STARTS_AND_STOPS, "pause", "outage")
SECTION_OF_KIND = {"dispatcher": "dispatchers", "pool": "pools", "dependency": "dependencies"}
_EXAMPLE_SETTINGS = {
    "dispatcher": "{threads: 8}", "pool": "{size: 10}", "dependency": "{latency: 1s}",
}
_COMMON_KEYS = ("at", "action", "service", "node")
_KEYS_OF_ACTION = {
    "hold": ("dispatcher", "tasks", "for"),
    "release": (),
    "retune": (*SECTION_OF_KIND, "settings", "for"),
    "pause": ("for",),
    "outage": ("for",),
} | {action: () for action in _STARTS_AND_STOPS}


@dataclass(frozen=True)
class Event:
    """`node` counts from 1, and None means every node of the service.

    `kind` and `target` name a dispatcher, a pool or a dependency. The event is undone once it has
    lasted for `duration`, if it has one.
    """

    path: KeyPath
    at: float
    action: str
    service: str
    node: int | None
    kind: str
    target: str
    tasks: int
    settings: Mapping[str, object]
    duration: float | None

    @property
    def end(self) -> float:
        return self.at + (self.duration or 0)

    def __str__(self) -> str:
        place = node_name(self.service, self.node) if self.node else self.service
        return " ".join(filter(None, [self.action, self.target, place]))


def read_events(field: Field, services: Sequence[Service], duration: float) -> list[Event]:
    events = [_event(item, services, duration) for item in field.items(MAX_EVENTS)]
    events.sort(key=lambda event: event.at)
    for service in services:
        _check_order([event for event in events if event.service == service.name], service)
    return events


def _check_order(events: Sequence[Event], service: Service) -> None:
    down: set[int | None] = set()
    for event in events:
        if event.node and (event.node in down) != (event.action == "start"):
            # With `restart`, a node that was stopped comes back without a `start` event.
            if service.restart and event.node in down:
                continue
            state = "stopped; start it first" if event.node in down else "running; stop it first"
            raise Field(None, event.path).error(f"at that time node {event.node} is {state}")
        if event.action in _STARTS_AND_STOPS:
            down ^= {event.node}


def _event(field: Field, services: Sequence[Service], duration: float) -> Event:
    field.allow(*_COMMON_KEYS, *SECTION_OF_KIND, "tasks", "settings", "for")
    action = field["action"].required("release").choice(_KEYS_OF_ACTION)
    # All the nodes of all the services share one database.
    common_keys = ("at", "action") if action == "outage" else _COMMON_KEYS
    for key, value in field.entries().items():
        if key not in (*common_keys, *_KEYS_OF_ACTION[action]):
            raise value.error(f"means nothing to {action}; remove it")
    kind, *other_kinds = [each for each in SECTION_OF_KIND if field[each]] or ["dispatcher"]
    if other_kinds:
        raise field.error(f"names both a {kind} and a {other_kinds[0]}; make it two events")
    if action in _STARTS_AND_STOPS:
        field["node"].required("1")
    elif action == "hold":
        field[kind].required("lab-abort")
        field["tasks"].required("2")
    elif action == "retune":
        field[kind].required("lab-abort")
        field["settings"].required(_EXAMPLE_SETTINGS[kind])
    service = choose_service(field["service"], services)
    if kind == "dependency" and field[kind].text() in [each.name for each in services]:
        _refuse_stand_in_settings(field["settings"], field[kind].text())
    return Event(
        path=field.path,
        at=field["at"].required("2s").duration(0, duration),
        action=action,
        service=service.name,
        node=field["node"].integer(1, service.nodes) or None,
        kind=kind,
        target=field[kind].name() if field[kind] else "",
        tasks=field["tasks"].integer(1, MAX_HELD),
        settings=field["settings"].mapping(),
        duration=field["for"].duration(0.001, MAX_FOR) or None,
    )


def _refuse_stand_in_settings(settings: Field, service: str) -> None:
    for key in ("latency", "errors"):
        spelling, value = entry(settings.mapping(), key)
        if value is not None:
            raise settings[spelling].error(
                f"{service} is a service, not a stand-in; slow it with an event that has"
                f" `service: {service}`"
            )
