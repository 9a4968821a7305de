"""What the tests of `spillway-lab export` share."""

import json
import os
from pathlib import Path

from spillway_lab.cli import main

# It would end a string, a comment or a template in JavaScript, and a scalar in YAML.
AWKWARD_TEXT = "it's \"a\" `${b}` */ </script> \\ #: {c}\u2028é"

SHOP = {
    "title": AWKWARD_TEXT,
    "config": {
        "dispatchers": {"web": {"threads": 8, "queue": 16}},
        "dependencies": {"Pay_ments": {"latency": "10ms", "timeout": "1s"}},
        "routes": {"/orders": {"dispatcher": "web", "work": [
            {"sql": f"select $text${AWKWARD_TEXT}$text$"},
            {"request": {"dependency": "Pay_ments", "path": "/health"}},
        ]}},
    },
    "nodes": 3,
    "balancer": "haproxy",
    "cores": 4,
    "restart": {
        "liveness": {"path": "/health", "period": "1500ms", "timeout": "2s", "failures": 5},
        "grace": "20s", "startup": "5s", "backoff": "1s",
    },
    "database": {"setup": f"create table t (i int); -- {AWKWARD_TEXT}", "maxConnections": 40},
    "services": {"Pay_ments": {"nodes": 2, "balancer": "nginx"}},
    "clients": {"users": {"routes": ["/orders"], "stages": [{"rate": "20/s", "duration": "5s"}]}},
    "events": [{"at": "1s", "action": "kill", "node": 1}],
    "expect": [{"measure": "succeeded", "atLeast": "90%"}],
}


def write_scenario(directory, scenario):
    file = directory / "scenario.yml"
    file.write_text(json.dumps(scenario))
    return file


def write_replay(directory):
    """Writes a scenario whose log has 30 requests in its first second and 10 in its third."""
    line = '192.0.2.7 - - [01/May/2024:10:00:0{} +0000] "{} HTTP/1.1" 200 2 "-" "Browser/9"\n'
    (directory / "access.log").write_text(
        line.format(0, "GET /orders/4711?card=x") * 30 + line.format(2, "POST /orders/4712") * 10
    )
    return write_scenario(directory, {
        "config": {"routes": {"/orders/{id}": {}}},
        "clients": {"production": {"replay": {"log": "access.log", "scale": 10}}},
    })


def export(*arguments):
    return main(["export", *map(str, arguments)])


def tool(name):
    """One of the programs that `make test-export` installs."""
    return Path(os.environ["EXPORT_TOOLS"], "bin", name)
