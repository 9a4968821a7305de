"""The processes that the benchmarks start. Each ends with its `with` block."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from spillway_lab.errors import RunError
from spillway_lab.stack import Address, Client, server_binary
from spillway_lab.stack.locate import program
from spillway_lab.stack.processes import Command
from spillway_lab.stack.service import Service

PEERS = Path(__file__).resolve().parent / "peers"
BUILT = PEERS.parents[2] / "build" / "bench"
EMPTY_TASK = "/dispatch/default-dispatcher"


def java(main_class: str) -> Command:
    """With the collector that is meant for throughput."""
    class_path = f"{BUILT}:/usr/share/java/tomcat10-embed-core.jar"
    return [program("java", "default-jdk-headless"), "-XX:+UseParallelGC", "-cp", class_path,
            main_class]


class Server(Service, Client):
    """A server that is ready, and has noted `start_time`, once EMPTY_TASK gives `status`."""

    status = 200
    start_time: float

    def __init__(self) -> None:
        Service.__init__(self, type(self).__name__, Address())
        Client.__init__(self, "")

    def _prepare(self) -> None:
        self.url = f"http://{self.address}"

    def _process_options(self) -> dict[str, Any]:
        options = {"env": os.environ | {"DATABASE_URL": ""}}
        self._launched = time.monotonic()  # This is the last call before the process is made.
        return options

    def is_ready(self) -> bool:
        """Polls at 2% of the time so far: precise, yet no burden on a server that starts slowly."""
        while self.running and (elapsed := time.monotonic() - self._launched) < 60:
            with suppress(ConnectionError):
                reply = self.get(EMPTY_TASK)
                self.start_time = time.monotonic() - self._launched
                if reply.status != self.status:
                    raise RunError(f"{self.name} answered {reply.status}, not {self.status}")
                return True
            time.sleep(elapsed / 50)
        return False


class Spillway(Server):
    def _command(self) -> Command:
        return [server_binary(), "serve", "--listen", str(self.address)]


class Tomcat(Server):
    def _command(self) -> Command:
        return [*java("TomcatServer"), str(self.port), self.directory]


class BareReply(Server):
    def _command(self) -> Command:
        return [BUILT / "bare_server", str(self.port)]


class RefusingNginx(Server):
    status = 503
    abort_signal = signal.SIGTERM  # Its quick stop, which takes the worker along.

    def _command(self) -> Command:
        config = self.directory / "nginx.conf"
        config.write_text((PEERS / "nginx.conf").read_text().replace("ADDRESS", str(self.address)))
        return [program("nginx", "nginx"), "-e", "stderr", "-p", self.directory, "-c", config]


class BusyProcess(Service):
    """Wants a whole core. It serves nothing, but as a Service it cannot outlive the benchmark."""

    def __init__(self) -> None:
        super().__init__("a busy process", Address())

    def _prepare(self) -> None:
        pass

    def _command(self) -> Command:
        return ["/bin/sh", "-c", "while :; do :; done"]

    def is_ready(self) -> bool:
        return True
