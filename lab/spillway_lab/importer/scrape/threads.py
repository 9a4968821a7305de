"""The threads in a scrape: the web server's, and each executor's."""

from dataclasses import dataclass, replace

from ..model import Executor, Model
from ..settings import INT_MAX
from ..web_servers import SERVERS
from .window import Window

_SPRING_BEANS = {"applicationTaskExecutor": "task-executor", "taskScheduler": "task-scheduler"}
_QUARKUS_WORKERS = "vert.x-worker-thread"
_VERTX_DEFAULT_WORKERS = 20


@dataclass(frozen=True)
class ExecutorUse:
    """Totals over the window. Only an executor that was wrapped for Micrometer times its tasks."""

    tasks: float
    seconds: float | None


def add_web_server(window: Window, model: Model) -> None:
    if window.has("jetty_threads_config_max"):
        _replace_server("jetty", _jetty(window, model), model)
    elif window.has("tomcat_threads_config_max"):
        _replace_server("tomcat", _tomcat(window, model), model)
    elif workers := _quarkus_workers(window):
        _replace_server("worker", workers, model)
    elif model.is_reactive or window.has("reactor_netty_http_server"):
        model.dispatchers.pop("tomcat", None)
        model.request_dispatcher = model.add_dispatcher("netty", Executor.per_task())
        model.notes.assumed("the server is reactive, so no number of threads limits its requests")
    elif model.request_dispatcher:
        model.notes.assumed(
            f"{model.request_dispatcher} is as the config says; the scrape shows no server threads"
        )
    else:
        model.request_dispatcher = model.add_dispatcher("tomcat", model.tomcat.executor())
        model.notes.assumed(
            f"Tomcat's default of {model.tomcat.max_threads} threads, since the scrape shows no"
            " server threads; add the config file, or set server.tomcat.mbeanregistry.enabled"
        )


def add_executors(window: Window, model: Model) -> dict[str, ExecutorUse]:
    """Returns the use of each executor that ran any tasks, by its name in the model."""
    completed = window.counters("executor_completed_tasks_total", "name")
    timers = window.timers("executor_seconds", lambda labels: labels.get("name"))
    uses = {}
    cores = window.sizes("executor_pool_core_threads", label="name")
    maximums = window.sizes("executor_pool_max_threads", label="name")
    queues = window.sizes("executor_queued_tasks", "executor_queue_remaining_tasks", label="name")
    bounded = window.gauges("executor_queue_remaining_tasks", "name")
    maximums |= window.sizes("executor_parallelism", label="name")  # A ForkJoinPool's.
    running = [*window.gauges("executor_active_threads", "name"),
               *window.gauges("executor_active", "name")]
    for name in dict.fromkeys([*maximums, *queues, *running]):
        if (most := maximums.get(name, 0)) < 1:
            model.notes.not_carried(f"executor {name}: the scrape does not give its size")
            continue
        core = min(max(cores.get(name, most), 0), most)
        # The two gauges are not read at one moment, so no bound can come out as nearly INT_MAX.
        queue = max(queues[name], 0) if name in bounded and queues[name] < 1e9 else INT_MAX
        most = max(core, 1) if queue == INT_MAX and most >= INT_MAX else most
        added = _set_executor(_SPRING_BEANS.get(name, name), Executor(core, most, queue), model)
        if name in timers:
            uses[added] = ExecutorUse(timers[name].count, timers[name].seconds)
        elif completed[name]:
            uses[added] = ExecutorUse(completed[name], None)
    for name, tasks in window.peaks("executor_queued_tasks", "name").items():
        # A scheduler's queue holds every job that is not due yet.
        if tasks > 0 and "schedul" not in name.lower():
            warn_of_waiting(window, f"executor {name} has {tasks:.0f} tasks queued")
    return {name: use for name, use in uses.items() if name in model.dispatchers}


def warn_of_waiting(window: Window, evidence: str) -> None:
    window.notes.warning(
        f"{evidence}. Times from a busy period include waiting, which the model adds again, so it"
        " would be counted twice; scrape a quieter period"
    )


def _set_executor(name: str, measured: Executor, model: Model) -> str:
    """Returns its name in the model."""
    if configured := model.dispatchers.get(name):
        model.dispatchers[name] = replace(
            configured, threads=measured.threads, max_threads=measured.max_threads,
            queue=measured.queue, thread_per_task=False,
        )
    else:
        name = model.add_dispatcher(name, measured)
        model.notes.assumed(f"{name} aborts when it is full; a scrape does not show its policy")
    queue = "no bound on its queue" if measured.queue >= INT_MAX else f"a queue of {measured.queue}"
    model.notes.measured(f"{name} has {_most_threads(measured)} and {queue}")
    return name


def _replace_server(name: str, executor: Executor, model: Model) -> None:
    configured = model.dispatchers.get(name)
    for other in set(SERVERS) - {name}:
        model.dispatchers.pop(other, None)
    model.dispatchers[name] = executor
    model.request_dispatcher = name
    differs = configured and configured.max_threads != executor.max_threads
    was = f", where the config gives {_most_threads(configured)}" if configured and differs else ""
    model.notes.measured(f"{name} has {_most_threads(executor)}{was}")
    if not configured:
        queue = "any number of" if executor.queue >= INT_MAX else executor.queue
        model.notes.assumed(f"{queue} requests can wait for {name}, as by default")


def _most_threads(executor: Executor) -> str:
    if executor.thread_per_task or executor.max_threads >= INT_MAX:
        return "no bound on its threads"
    return f"at most {executor.max_threads} threads"


def _tomcat(window: Window, model: Model) -> Executor:
    maximums = window.sizes("tomcat_threads_config_max_threads", label="name")
    maximums = maximums or window.sizes("tomcat_threads_config_max", label="name")
    served = window.counters("tomcat_global_request_seconds_count", "name")
    started = window.peaks("tomcat_threads_current_threads", "name")
    # A management port has a connector, and so threads, of its own.
    connector = max(maximums, key=lambda name: (served[name], started[name]), default="")
    if len(maximums) > 1:
        model.notes.assumed(f"requests arrive on {connector}, the busiest of Tomcat's connectors")
    limits = window.sizes("tomcat_connections_config_max_connections", label="name")
    if connections := limits.get(connector):
        connections = connections if connections > 0 else INT_MAX
        model.tomcat = replace(model.tomcat, max_connections=connections)
    if (most := maximums.get(connector, -1)) > 0:
        model.tomcat = replace(model.tomcat, max_threads=most, has_virtual_threads=False)
        if window.peaks("tomcat_threads_busy_threads", "name")[connector] >= most:
            warn_of_waiting(window, f"all {most} of Tomcat's threads are busy")
    elif "tomcat" in model.dispatchers:
        model.notes.assumed("Tomcat's threads are as the config says, since it reports -1 of them")
    else:
        model.notes.assumed("Tomcat has virtual threads, since it reports -1 threads")
        model.tomcat = replace(model.tomcat, has_virtual_threads=True)
    return model.tomcat.executor()


def _jetty(window: Window, model: Model) -> Executor:
    executor = model.dispatchers.get("jetty", Executor(8, 200, INT_MAX, threads_first=True))
    most = max([1, *window.sizes("jetty_threads_config_max").values()])
    least = max(window.sizes("jetty_threads_config_min").values(), default=executor.threads)
    if (jobs := window.peaks("jetty_threads_jobs")[""]) > 0:
        warn_of_waiting(window, f"{jobs:.0f} jobs are waiting for Jetty's threads")
    return replace(executor, threads=min(max(least, 0), most), max_threads=most)


def _quarkus_workers(window: Window) -> Executor | None:
    """Vert.x counts as idle every thread that the pool could still start."""
    if _QUARKUS_WORKERS not in window.gauges("worker_pool_idle", "pool_name"):
        return None
    sizes = window.sizes("worker_pool_active", "worker_pool_idle", label="pool_name")
    if (tasks := window.peaks("worker_pool_queue_size", "pool_name")[_QUARKUS_WORKERS]) > 0:
        warn_of_waiting(window, f"{tasks:.0f} tasks are waiting for a worker thread")
    window.notes.assumed("every route blocks one of Quarkus's worker threads")
    if sizes[_QUARKUS_WORKERS] == _VERTX_DEFAULT_WORKERS:
        window.notes.warning(
            f"{_VERTX_DEFAULT_WORKERS} worker threads is Vert.x's default, which Quarkus may report"
            " in place of its own size; put in your quarkus.thread-pool.max-threads"
        )
    return Executor(1, max(1, sizes[_QUARKUS_WORKERS]), INT_MAX, threads_first=True)
