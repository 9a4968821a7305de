"""Values of /admin/state over a run."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..scenario.expectations import Question, Value

Series = list[tuple[float, Value]]


class Watch(NamedTuple):
    """A path to follow, in which `*` stands for any name.

    Without a `service`, each service gets its own series. Without a `node`, the service's nodes
    are summed. The series of a `counter` is its growth since the load began, across restarts.
    """

    path: str
    counter: bool = False
    service: str | None = None
    node: str = ""

    @classmethod
    def for_question(cls, question: Question) -> "Watch":
        return cls(question.state, question.take == "increase", question.service, question.node)


# The tasks that no worker of their own dispatcher finished.
OVERFLOW = {
    name: Watch(f"dispatchers.*.{name}", counter=True)
    for name in ("rejected", "discarded", "expired", "cancelled", "diverted", "callerRan")
}
WASTED = Watch("dispatchers.*.wasted", counter=True)
DEPENDENCY_LEDGER = {
    name: Watch(f"dependencies.*.{name}", counter=True)
    for name in ("attempts", "succeeded", "failed", "timedOut", "refused")
}
BREAKER = Watch("dependencies.*.breaker")
# By the name that each has in the JSON's timeline.
GAUGES = {
    "running": Watch("dispatchers.*.running"),
    "queued": Watch("dispatchers.*.queued"),
    "limit": Watch("dispatchers.*.limit"),
    "connectionsInUse": Watch("pools.*.active"),
    "connectionWaiters": Watch("pools.*.waiters"),
    "dependencyCalls": Watch("dependencies.*.active"),
    "dependencyWaiters": Watch("dependencies.*.waiters"),
    "lockWaiters": Watch("locks.*.waiters"),
}
FOR_REPORTS = (*OVERFLOW.values(), WASTED, *DEPENDENCY_LEDGER.values(), BREAKER, *GAUGES.values())


class Resource(NamedTuple):
    """A dispatcher, pool, dependency or lock of one service."""

    service: str
    name: str

    def __str__(self) -> str:
        return f"{self.service}/{self.name}" if self.service else self.name


class StateLog:
    """The `state` of the engine's result, for the plan's `watches` and `services`."""

    def __init__(
        self, state: Mapping[str, Any], watches: Sequence[Watch], services: Sequence[str]
    ) -> None:
        self._moments: Sequence[float] = state["moments"]
        self._found: dict[Watch, dict[Resource, Mapping[str, Any]]] = {each: {} for each in watches}
        self._in_use: set[Resource] = set()
        for series in state["series"]:
            watch = watches[series["state"]]
            before, _, after = watch.path.partition("*")
            name = series["path"].removeprefix(before).removesuffix(after)
            resource = Resource(services[series["service"]], name)
            self._found[watch][resource] = series
            if "values" in series:
                self._in_use.add(resource)

    def each(self, watch: Watch) -> dict[Resource, Series]:
        """Without the moments at which no node answered."""
        found = self._found.get(watch, {})
        return {name: self._points(series, self._moments) for name, series in found.items()}

    def outlines(self, watch: Watch) -> dict[Resource, Series]:
        """As `each`, but with only the first and last readings of a resource that stayed idle."""
        ends = [*self._moments[:1], *self._moments[1:][-1:]]
        return {
            resource: self._points(series, self._moments if resource in self._in_use else ends)
            for resource, series in self._found[watch].items()
        }

    def totals(self, watch: Watch) -> dict[Resource, float]:
        """How much each counter grew over the whole run."""
        return {
            resource: max(filter(None, series.get("values") or [series.get("constant")]), default=0)
            for resource, series in self._found[watch].items()
        }

    def answer(self, question: Question) -> Value | None:
        series: Series = next(iter(self.each(Watch.for_question(question)).values()), [])
        return take(question.take, series, question.start, question.end)

    @staticmethod
    def _points(series: Mapping[str, Any], moments: Sequence[float]) -> Series:
        values = series.get("values") or [series.get("constant")] * len(moments)
        return [(at, value) for at, value in zip(moments, values) if value is not None]


def take(how: str, series: Series, start: float | None, end: float | None) -> Value | None:
    """One figure from the readings between two moments."""
    moments = [moment for moment, _ in series]
    first = bisect_left(moments, start) if start else 0
    if start and how == "increase":
        # What a counter gained before the window's first reading belongs to the window.
        first = max(bisect_right(moments, start) - 1, 0)
    values = [value for _, value in series[first : bisect_right(moments, end) if end else None]]
    if how == "last":
        return values[-1] if values else None
    numbers = [value for value in values if not isinstance(value, str)]
    if not numbers:
        return None
    if how == "increase":
        return numbers[-1] - (numbers[0] if start and moments[first] <= start else 0)
    return max(numbers) if how == "peak" else min(numbers)
