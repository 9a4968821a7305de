"""The connection pools in a scrape, and how much each was used."""

import math
from dataclasses import dataclass, replace

from ...units import format_duration
from ..model import Model, Pool
from ..settings import INT_MAX, relaxed
from .threads import warn_of_waiting
from .timers import Histogram, Timer
from .window import Window

_AGROAL_DEFAULT = Pool(size=20, acquire_timeout=5)


@dataclass(frozen=True)
class PoolUse:
    """Totals over the window. None stands for what the scrape does not say."""

    borrows: float | None = None
    seconds_held: float | None = None
    seconds_waited: float = 0
    hold_times: Histogram | None = None


def add_pools(window: Window, model: Model) -> dict[str, PoolUse]:
    """Returns the use of each pool that the scrape shows, by its name in the model."""
    # Spring Boot reports a HikariCP pool a second time, as jdbc_connections under another name.
    found = (_hikari(window) or _spring_jdbc(window)) | _agroal(window)
    found = dict(sorted(found.items(), key=lambda item: -(item[1][1].borrows or 0)))
    matches = _match_with_config({name: pool for name, (pool, _) in found.items()}, model)
    uses = {}
    for label, (pool, use) in found.items():
        was = ""
        if name := matches.get(label):
            if (configured := model.pools[name]).size != pool.size:
                was = f", where the config gives {configured.size}"
            model.pools[name] = replace(configured, size=pool.size)
        elif name := model.add_pool(label, label, pool):
            timeout = format_duration(pool.acquire_timeout)
            model.notes.assumed(f"pool {name} has the default acquireTimeout of {timeout}")
        else:
            continue
        uses[name] = use
        if label not in window.gauges("agroal_active_count", "datasource"):
            model.notes.measured(f"pool {name} ({label}) has {pool.size} connections{was}")
        if use.borrows and use.seconds_held is not None:
            hold = format_duration(use.seconds_held / use.borrows)
            model.notes.measured(f"pool {name} lent {use.borrows:.0f} connections, for {hold} each")
    return uses


def _hikari(window: Window) -> dict[str, tuple[Pool, PoolUse]]:
    holds = window.timers("hikaricp_connections_usage_seconds", lambda labels: labels.get("pool"))
    waits = window.timers("hikaricp_connections_acquire_seconds", lambda labels: labels.get("pool"))
    pending = window.peaks("hikaricp_connections_pending", "pool")
    timeouts = window.counters("hikaricp_connections_timeout_total", "pool")
    has_hold_times = window.has("hikaricp_connections_usage_seconds_sum")
    sizes = window.sizes("hikaricp_connections_max", label="pool")
    for name, opened in window.peaks("hikaricp_connections", "pool").items():
        if name not in sizes:
            sizes[name] = round(opened)
            window.notes.assumed(f"{name} has all of its connections open; its maximum is missing")
    pools = {}
    for name, size in sizes.items():
        if pending[name] > 0:
            warn_of_waiting(window, f"{pending[name]:.0f} threads are waiting for pool {name}")
        if timeouts[name] > 0:
            warn_of_waiting(window, f"{timeouts[name]:.0f} waits for pool {name} timed out")
        hold = holds.get(name, Timer())
        held = hold.count * _before_truncation(hold.mean)
        use = PoolUse(hold.count, held, waits.get(name, Timer()).seconds, hold.histogram())
        pools[name] = Pool(max(size, 1)), use if has_hold_times else PoolUse()
    return pools


def _before_truncation(mean: float) -> float:
    """HikariCP rounds each hold down to whole milliseconds, which loses 0.5 ms on average.

    It loses less when most holds are shorter than that. This is exact for exponential times.
    """
    return 0.001 / math.log1p(0.001 / mean) if mean > 1e-9 else 0


def _spring_jdbc(window: Window) -> dict[str, tuple[Pool, PoolUse]]:
    sizes = window.sizes("jdbc_connections_max", label="name")
    return {name: (Pool(size if size > 0 else INT_MAX), PoolUse()) for name, size in sizes.items()}


def _agroal(window: Window) -> dict[str, tuple[Pool, PoolUse]]:
    """Agroal reports the connections that are open, but not how many it may open."""

    def counter(name: str, datasource: str) -> float | None:
        spellings = [each for each in (f"{name}_total", name) if window.gauges(each)]
        return window.counters(spellings[0], "datasource")[datasource] if spellings else None

    opened = window.sizes("agroal_active_count", "agroal_available_count", label="datasource")
    most_used = window.peaks("agroal_max_used_count", "datasource")
    waiting = window.peaks("agroal_awaiting_count", "datasource")
    pools = {}
    for name in opened:
        size = seen = max(opened[name], round(most_used[name]), 1)
        if waiting[name] > 0:
            warn_of_waiting(window, f"{waiting[name]:.0f} threads are waiting for pool {name}")
            window.notes.measured(f"{name} has {size} connections, since it is full at that")
        else:
            size = max(seen, _AGROAL_DEFAULT.size)
            window.notes.warning(
                f"{name} is given {size} connections, but Agroal does not report its size. It has"
                f" opened {seen}, and Quarkus's default is 20, or 50 in recent releases; put in"
                " your quarkus.datasource.jdbc.max-size"
            )
        waited = (counter("agroal_blocking_time_total_milliseconds", name) or 0) / 1000
        use = PoolUse(counter("agroal_acquire_count", name), None, waited)
        pools[name] = replace(_AGROAL_DEFAULT, size=size), use
    return pools


def _match_with_config(measured: dict[str, Pool], model: Model) -> dict[str, str]:
    """Pairs pools by name, then by size, and then the last two that are left."""
    matches: dict[str, str] = {}

    def is_named(label: str, pool: Pool) -> bool:
        return relaxed(label) in map(relaxed, pool.aliases)

    def has_size(label: str, pool: Pool) -> bool:
        return measured[label].size == pool.size

    def is_last(label: str, pool: Pool) -> bool:
        return len(matches) + 1 in (len(measured), len(model.pools))

    for fits in (is_named, has_size, is_last):
        for label in (each for each in measured if each not in matches):
            free = (name for name in model.pools if name not in matches.values())
            if name := next((each for each in free if fits(label, model.pools[each])), None):
                matches[label] = name
                if fits is not is_named and len(measured) + len(model.pools) > 2:
                    model.notes.assumed(f"{label} is pool {name}; a pool-name would confirm it")
    return matches
