"""Where things are, in a checkout and in an installed copy."""

import fcntl
import os
import shutil
import sys
from pathlib import Path

from ..errors import LabError, RunError
from .processes import Command, run_tool

# The package sits in CHECKOUT/lab, or in PREFIX/share/spillway.
_PACKAGE_HOME = Path(__file__).resolve().parents[2]
_CHECKOUT = _PACKAGE_HOME.parent if (_PACKAGE_HOME.parent / "Makefile").is_file() else None
_PLAYER, _SIMULATOR = "build/prod/spillway-play", "build/sim/spillway-simulate"

_up_to_date: set[str] = set()


def config_file(name: str) -> Path:
    """One of the files that ship in config/."""
    return (_CHECKOUT or _PACKAGE_HOME) / "config" / name


def server_binary(variant: str = "prod") -> Path:
    """SPILLWAY_BINARY if set, else the installed server, else the checkout's, built first."""
    if chosen := os.environ.get("SPILLWAY_BINARY"):
        if not (found := shutil.which(chosen)):
            raise LabError(f"SPILLWAY_BINARY is {chosen}, which is not an executable file")
        return Path(found).resolve()
    return _built_or_installed(f"build/{variant}/spillway", "bin")


def player_binary() -> Path:
    return _built_or_installed(_PLAYER, "libexec/spillway")


def simulator_binary() -> Path:
    return _built_or_installed(_SIMULATOR, "libexec/spillway")


def build_for_run(simulated: bool) -> None:
    """Asks make for the server and the engine together, which is quicker than one by one."""
    _build("build/prod/spillway", _SIMULATOR if simulated else _PLAYER)


def _built_or_installed(target: str, installed_in: str) -> Path:
    if _CHECKOUT is None:
        return _PACKAGE_HOME.parents[1] / installed_in / Path(target).name
    _build(target)
    return _CHECKOUT / target


def _build(*targets: str) -> None:
    if _CHECKOUT is None or _up_to_date.issuperset(targets):
        return
    jobs = f"--jobs={os.cpu_count() or 1}"
    make: Command = [program("make", "make"), "--silent", "--no-builtin-rules", jobs]
    with open(_CHECKOUT / "Makefile") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two makes would write the same objects.
        for target in targets:
            if not (_CHECKOUT / target).exists():
                print(f"Building {target}", file=sys.stderr)
        run_tool([*make, *targets], timeout=600, cwd=_CHECKOUT)
    _up_to_date.update(targets)


def program(name: str, package: str) -> Path:
    """Looks on PATH, then where Debian keeps servers: the newest PostgreSQL, and /usr/sbin."""
    postgres = sorted(Path("/usr/lib/postgresql").glob("[1-9][0-9]/bin"), reverse=True)
    directories = [*os.get_exec_path(), *map(str, postgres), "/usr/sbin"]
    if not (found := shutil.which(name, path=os.pathsep.join(directories))):
        raise RunError(f"{name} is not installed; run: sudo apt-get install {package}")
    return Path(found)
