"""Refuses a case that the twin would play otherwise than it is written.

The twin would ignore such a setting, and the comparison would then be of two different services.
A step or a value that it cannot build is refused by the twin itself, when it starts.
"""

from spillway_lab.scenario.fields import BadField, Field
from spillway_lab.scenario.model import Variant

_TOMCAT_SETTINGS = ("threads", "maxThreads", "queue", "growth")
_SETTINGS = {
    "dispatchers": (*_TOMCAT_SETTINGS, "policy", "keepAlive"),
    "pools": ("size", "acquireTimeout", "whenDown"),
    "dependencies": ("connections", "acquireTimeout", "timeout", "retry"),
    "routes": ("dispatcher", "work", "onDisconnect"),
}
_MOST_STEPS = 1000


def check_twin_can_play(variant: Variant) -> None:
    front = variant.services[0]
    fleet = {"nodes": front.nodes > 1, "balancer": front.balancer, "restart": front.restart}
    for key, is_set in fleet.items():
        if is_set:
            raise BadField((key,), "the twin is one process, which its clients call directly")
    for event in variant.events:
        if event.service == front.name and event.action != "outage":
            raise BadField(event.path, "an event can change only what is behind the twin")
    config = Field(variant.config, ("config",))
    _check_config(config)
    for client in variant.clients:
        if any(route.target not in config["routes"].entries() for route in client.routes):
            raise BadField(
                ("clients", client.name, "routes"),
                "the twin serves only the config's routes, by their exact paths",
            )


def _check_config(config: Field) -> None:
    config.allow("server", *_SETTINGS)
    config["server"].allow("seed")
    for section, keys in _SETTINGS.items():
        for entry in config[section].entries().values():
            entry.allow(*keys)
    config["dispatchers"]["tomcat"].allow(*_TOMCAT_SETTINGS)
    for dependency in config["dependencies"].entries().values():
        dependency["retry"].allow("attempts", "backoff", "maxBackoff", "jitter")
    for route in config["routes"].entries().values():
        route["onDisconnect"].choice(["continue"], default="continue")
        _check_steps(route["work"])


def _check_steps(work: Field) -> None:
    for step in work.items(_MOST_STEPS):
        if isinstance(step["request"].value, dict):
            step["request"].allow("dependency", "path")
        step["call"].allow("dispatcher", "work")
        step["withConnection"].allow("pool", "work")
        _check_steps(step["call"]["work"])
        _check_steps(step["withConnection"]["work"])
