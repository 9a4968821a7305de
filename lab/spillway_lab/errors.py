"""The errors that reach the user as a message, and the one place that prints them."""

import os
import signal
import sys
from collections.abc import Callable
from io import TextIOWrapper
from typing import cast

from .interrupts import Interrupted, raise_on_signals

DEBIAN_PACKAGES = {
    "javaproperties": "python3-javaproperties",
    "matplotlib": "python3-matplotlib",
    "prometheus_client": "python3-prometheus-client",
    "pygments": "python3-pygments",
    "rich": "python3-rich",
    "yaml": "python3-yaml",
}


class LabError(Exception):
    """Bad input. The message is one line that names the cause and the fix."""

    exit_status = 2


class RunError(LabError):
    """The input was good but the run failed: a taken port, a server that died."""

    exit_status = 1


def run_program(name: str, body: Callable[[], int]) -> int:
    """Returns the exit status of `body`, with errors printed and signals unwinding it.

    SPILLWAY_TRACEBACK=1 lets an unexpected exception through, for a bug report.
    """
    raise_on_signals()
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        status = body()
        sys.stdout.flush()
        return status
    except Interrupted as interruption:
        return 128 + interruption.signal_number
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader has gone (`| head`). Python flushes stdout once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        if os.environ.get("SPILLWAY_TRACEBACK"):
            raise
        print(f"{name}: {_explain(error)}", file=sys.stderr)
        return error.exit_status if isinstance(error, LabError) else 1


def _explain(error: Exception) -> str:
    if isinstance(error, (LabError, OSError)):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name in DEBIAN_PACKAGES:
        packages = " ".join(DEBIAN_PACKAGES.values())
        return f"{sys.executable} has no module {error.name}; run: sudo apt-get install {packages}"
    return f"internal error: {error!r} (SPILLWAY_TRACEBACK=1 shows where)"
