"""A server on loopback that answers each request with a function of the test's, however badly."""

import socket
import socketserver
import threading
from contextlib import suppress


def answer(status=200, headers=""):
    """A script that sends one empty, well-formed reply."""
    def script(connection):
        connection.sendall(f"HTTP/1.1 {status} X\r\n{headers}Content-Length: 0\r\n\r\n".encode())
    return script


def hang(connection):
    """Returns when the client closes the connection."""
    connection.recv(1)


def close(connection):
    connection.shutdown(socket.SHUT_RDWR)


class ScriptedServer(socketserver.ThreadingTCPServer):
    """The nth request gets the nth script, and the last script serves all that follow.

    `requests` has the head of each request, and `closed` counts the connections that have ended.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, *scripts, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.scripts, self.tls = list(scripts), tls
        self.requests, self.closed, self.lock = [], 0, threading.Lock()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_exception):
        self.shutdown()
        self.server_close()

    def finish_request(self, connection, _address):
        with suppress(OSError):
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            with connection:
                while head := self._read_head(connection):
                    with self.lock:
                        script = self.scripts[min(len(self.requests), len(self.scripts) - 1)]
                        self.requests.append(head)
                    script(connection)
        with self.lock:
            self.closed += 1

    @staticmethod
    def _read_head(connection):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (more := connection.recv(4096)):
                return None
            head += more
        return head.decode()
