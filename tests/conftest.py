"""Fixtures that start real servers. SPILLWAY_BINARY runs the whole suite against another build.

    def test_a_full_dispatcher_refuses(serve):
        node = serve({"dispatchers": {"tiny": {"threads": 1, "queue": 0}}})
        held = node.send("/dispatch/tiny?hold=true")
        node.wait_for_dispatcher("tiny", running=1)
        assert node.get("/dispatch/tiny").json()["reason"] == "queue-full"
        node.post("/admin/release")
        assert held.reply().status == 200

A node's methods are those of Client, Service and Node in spillway_lab.stack.
"""

from contextlib import ExitStack

import pytest
from checked import checked_node
from launching import Launched
from spillway_lab.stack import Postgres, server_binary


@pytest.fixture(scope="session")
def postgres():
    """One cluster for each pytest worker. A test that harms a cluster starts its own Postgres()."""
    with Postgres() as cluster:
        yield cluster


def _node_factory():
    with ExitStack() as nodes:
        yield lambda *args, **options: nodes.enter_context(checked_node(*args, **options))


@pytest.fixture
def serve():
    """Starts nodes that last for the test. It takes the arguments of checked_node."""
    yield from _node_factory()


@pytest.fixture(scope="module")
def serve_for_module():
    """As `serve`, for a module-scoped fixture whose node several tests share."""
    yield from _node_factory()


@pytest.fixture
def launch():
    """Starts a command as a terminal would; keyword arguments are its environment."""
    server_binary("dev")
    with ExitStack() as stack:
        yield lambda *command, **env: Launched(stack, command, env)
