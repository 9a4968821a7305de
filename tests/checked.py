"""A node whose end is checked, for the fixtures and for tests that start nodes by themselves."""

from contextlib import contextmanager

from spillway_lab.stack import Node, Postgres
from support import SANITIZER_REPORT


@contextmanager
def checked_node(config=None, *, mode="dev", database=None, exit_status=0, **options):
    """A Node that must end with `exit_status` and without a sanitizer's report.

    `config` is a dict or YAML text, `database` a Postgres or a URL, and `options` go to Node.
    """
    url = database.url if isinstance(database, Postgres) else database
    with Node(config, mode=mode, database_url=url, **options) as node:
        yield node
        status, log = node.stop(), node.log()
    report = SANITIZER_REPORT.search(log)
    assert not report, log[max(report.start() - 500, 0) :][:8000]
    assert status == exit_status, log[-4000:]
