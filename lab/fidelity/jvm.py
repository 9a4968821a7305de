"""The twin: a JVM service that is built from a Spillway config. Its source is in twin/."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spillway_lab.errors import RunError
from spillway_lab.stack import Address, Client, Postgres
from spillway_lab.stack.locate import program
from spillway_lab.stack.processes import Command
from spillway_lab.stack.service import Service

JAR = Path(__file__).resolve().parents[2] / "build" / "fidelity" / "twin.jar"


class Twin(Service, Client):
    """`config` is as `spillway check --json` gives it, with its defaults."""

    def __init__(self, config: Mapping[str, Any], database: Postgres | None) -> None:
        Service.__init__(self, "the twin", Address())
        Client.__init__(self, "")
        self._config = config
        self._database = database

    def _prepare(self) -> None:
        if not JAR.is_file():
            raise RunError("the twin is not built; run: make build/fidelity/twin.jar")
        self.url = f"http://{self.address}"
        (self.directory / "config.json").write_text(json.dumps(self._config))

    def _command(self) -> Command:
        # The optimising compiler would take minutes to settle, and use a core meanwhile.
        return [
            program("java", "default-jdk-headless"), "-XX:TieredStopAtLevel=1", "-Xmx512m",
            "-jar", JAR, str(self.port), self.directory, self.directory / "config.json",
        ]

    def _process_options(self) -> dict[str, Any]:
        if not (database := self._database):
            return {}
        login = f"user=spillway&password={database.password}"
        return {"env": os.environ | {
            "JDBC_URL": f"jdbc:postgresql://{database.address}/postgres?{login}"
        }}

    def is_ready(self) -> bool:
        return "The twin is ready" in self.log()

    def end_warm_up(self) -> None:
        self.post("/twin/begin")

    def scrape(self) -> str:
        return self.get("/actuator/prometheus").text

    def own_cpu_seconds(self) -> float:
        """What the process has used, less what its `cpu` steps were asked to."""
        samples = dict(line.rsplit(" ", 1) for line in self.scrape().splitlines())
        used = float(samples["process_cpu_time_ns_total"]) / 1e9
        return used - float(samples["twin_cpu_steps_seconds_total"])
