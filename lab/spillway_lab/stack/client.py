"""A small HTTP client: one connection a request, no proxies, no redirects, no retries."""

import json
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from .waiting import wait_until

if TYPE_CHECKING:
    from email.message import Message
    from http.client import HTTPConnection

Headers = Mapping[str, str]


def with_scheme(url: str) -> str:
    """People type localhost:9000, as they do for curl."""
    return url if "://" in url else f"http://{url}"


@dataclass(frozen=True)
class Reply:
    status: int
    headers: "Message"  # Names are case-insensitive, and a missing one gives None.
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.body)


class Pending:
    """A request that has been sent, and whose reply has not been read."""

    def __init__(self, connection: "HTTPConnection") -> None:
        self.connection = connection

    def reply(self) -> Reply:
        with closing(self.connection):
            response = self.connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def disconnect(self) -> None:
        self.connection.close()


class Client:
    """Talks to the server at `url`. A network failure raises OSError or HTTPException."""

    def __init__(self, url: str, timeout: float = 30) -> None:
        self.url = url.rstrip("/")
        self.timeout = timeout

    def send(
        self, path: str, method: str = "GET", body: object = None, headers: Headers | None = None
    ) -> Pending:
        """Sends a request without waiting. `body` goes as JSON unless it is bytes."""
        import http.client  # It is slow to load, and a simulation never needs it.

        headers = dict(headers or {})
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        base = urlsplit(self.url)
        kind = http.client.HTTPSConnection if base.scheme == "https" else http.client.HTTPConnection
        connection = kind(base.netloc, timeout=self.timeout)
        connection.request(method, base.path + path, body, headers)
        return Pending(connection)

    def request(
        self, method: str, path: str, body: object = None, headers: Headers | None = None
    ) -> Reply:
        return self.send(path, method, body, headers).reply()

    def get(self, path: str, headers: Headers | None = None) -> Reply:
        return self.request("GET", path, None, headers)

    def post(self, path: str, body: object = None, headers: Headers | None = None) -> Reply:
        return self.request("POST", path, body, headers)

    def patch(self, path: str, body: object, headers: Headers | None = None) -> Reply:
        return self.request("PATCH", path, body, headers)

    def state(self) -> Any:
        return self.get("/admin/state").json()

    def wait_for_dispatcher(self, name: str, **expected: object) -> Any:
        """Returns the dispatcher's state once it has these values, such as `running=2`."""
        return self._wait_for(lambda: self.state()["dispatchers"][name], name, expected)

    def wait_for_pool(self, name: str, **expected: object) -> Any:
        """Returns the connection pool's state once it has these values, such as `waiters=1`."""
        return self._wait_for(lambda: self.state()["pools"][name], name, expected)

    @staticmethod
    def _wait_for(observe: Callable[[], Any], name: str, expected: dict[str, object]) -> Any:
        return wait_until(
            observe, f"{expected} on {name}", holds=lambda seen: expected.items() <= seen.items()
        )
