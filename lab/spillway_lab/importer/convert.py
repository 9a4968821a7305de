"""The import from end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import LabError
from .config_files import add_config_files, is_config_file
from .cores import Cores
from .model import Model
from .notes import Notes
from .render import Mapping, config_of
from .scrape import threads
from .scrape.calls import add_dependencies
from .scrape.pools import add_pools
from .scrape.routes import read_traffic
from .scrape.scenario import scenario_of
from .scrape.window import Window
from .scrape.work import add_routes


@dataclass(frozen=True)
class Options:
    profiles: Sequence[str]
    executors: Sequence[str]
    cores: int | None
    wants_scenario: bool


def convert(paths: Sequence[Path], options: Options, notes: Notes) -> Mapping:
    """Returns a config, or a scenario that holds one."""
    configs = [path for path in paths if is_config_file(path)]
    scrapes = [path for path in paths if not is_config_file(path)]
    window = Window(scrapes, notes) if scrapes else None
    if not configs and (options.profiles or options.executors):
        raise LabError("--profile and --executor apply to a config file; name one as well")
    if options.wants_scenario and not window:
        raise LabError("--scenario takes its load from a Prometheus scrape; name one as well")
    cores = options.cores or (_measured_cores(window) if window else None)
    model = Model(notes)
    if configs:
        add_config_files(configs, options.profiles, options.executors, Cores(cores, notes), model)
    if not window:
        model.add_example_route()
        return config_of(model)

    threads.add_web_server(window, model)
    executors = threads.add_executors(window, model)
    pools = add_pools(window, model)
    calls = add_dependencies(window, model)
    if traffic := read_traffic(window):
        add_routes(window, traffic, calls, pools, executors, model)
        _report_unused(model, set(calls))
    else:
        notes.warning("the scrape counts no requests, so it gives no routes")
        model.add_example_route()
    if not options.wants_scenario:
        return config_of(model)
    title = f"The traffic in {scrapes[-1].name}"
    load = scenario_of(window, traffic, calls, cores, model)
    return {"title": title, "config": config_of(model), **load}


def _measured_cores(window: Window) -> int | None:
    if (cores := window.sizes("system_cpu_count").get("", 0)) < 1:
        return None
    window.notes.measured(f"the JVM sees {cores} cores")
    return cores


def _report_unused(model: Model, called: set[str]) -> None:
    in_use = {model.request_dispatcher, *(model.dependencies[name].dispatcher for name in called)}
    in_use |= {route.executor for route in model.routes.values()}
    unused = [name for name in model.dispatchers if name not in in_use]
    unused += [name for name in model.dependencies if name not in called]
    if unused:
        model.notes.assumed(
            f"no route uses {', '.join(unused)}, since the scrape does not show which would;"
            " add submit, call or request steps"
        )
