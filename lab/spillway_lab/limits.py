"""The server's limits on a config, for the commands that write one."""

from .server_rules import largest, longest_duration

MAX_THREADS = largest("dispatchers", "threads")
MAX_QUEUE = largest("dispatchers", "queue")
MAX_POOL_SIZE = largest("pools", "size")
MAX_DURATION = longest_duration()
