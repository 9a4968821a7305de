"""One Spillway server."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .client import Client
from .locate import server_binary
from .processes import Command
from .service import Address, Service

Config = Mapping[str, Any] | str


class Node(Service, Client):
    """A server, and a client for it.

    `config` (settings, or YAML text) is layered over `config_files`. The server's own variables
    come from `name`, `database_url` and `env` only, never from the lab's environment. `binary`
    defaults to the build that goes with `mode`. `wrapper` is a command that execs the server,
    such as prlimit. `show_log` sends the log to the lab's stderr.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        mode: str = "prod",
        name: str = "node-1",
        config_files: Sequence[Path] = (),
        database_url: str | None = None,
        env: Mapping[str, str] | None = None,
        binary: Path | None = None,
        wrapper: Command = (),
        listen: Address = Address(),
        show_log: bool = False,
    ) -> None:
        Service.__init__(self, name, listen, show_log)
        Client.__init__(self, f"http://{listen}")
        self.mode = mode
        self.binary = binary or server_binary(mode)
        self.env = {"SPILLWAY_NODE": name, "DATABASE_URL": database_url or "", **(env or {})}
        self._config = config
        self._config_files = config_files
        self._wrapper = wrapper

    @property
    def config_path(self) -> Path:
        return self.directory / "config.yml"

    def write_config(self, config: Config) -> None:
        """Replaces, in one step, the `config` that the node was given. It sends no SIGHUP."""
        text = config if isinstance(config, str) else json.dumps(config, ensure_ascii=False)
        draft = self.directory / "draft.yml"
        draft.write_text(text, encoding="utf-8")
        draft.replace(self.config_path)

    def _prepare(self) -> None:
        self.url = f"http://{self.address}"
        if self._config is not None:
            self.write_config(self._config)
            self._config_files = [*self._config_files, self.config_path]

    def _command(self) -> Command:
        configs = [part for path in self._config_files for part in ("--config", str(path))]
        return [*self._wrapper, self.binary, "serve", "--mode", self.mode,
                "--listen", str(self.address), *configs]

    def _process_options(self) -> dict[str, Any]:
        inherited = {k: v for k, v in os.environ.items() if k != "SPILLWAY_ADMIN_TOKEN"}
        return {"env": inherited | self.env}

    def is_ready(self) -> bool:
        if self._show_log:
            return super().is_ready()
        return "listening on http://" in self._log_since_start()
