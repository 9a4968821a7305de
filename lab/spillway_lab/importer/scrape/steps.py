"""Turns one route's budget of time into steps whose times add up to its measured latency."""

from dataclasses import dataclass, field

from ..model import Model, Step
from ..render import percentage
from .pools import PoolUse
from .timers import Timer, exponential, lognormal, written_duration

NEGLIGIBLE = 1e-5  # Seconds.
TOLERANCE = 1.05  # Timers start and stop at different places, so their totals never quite agree.

_NO_POOL = ""


@dataclass(eq=False)
class Budget:
    """One route's mean request. Times are in seconds."""

    path: str
    latency: Timer
    total: float  # Its latency, less the wait for connections.
    attempts: dict[str, float] = field(default_factory=dict)  # By dependency.
    calling: float = 0
    holds: dict[str, float] = field(default_factory=dict)  # By pool.
    cpu: float = 0

    @property
    def not_calling(self) -> float:
        return max(0, self.total - self.calling)

    @property
    def unspent(self) -> float:
        return max(0, self.total - self.calling - sum(self.holds.values()))


def steps_for(
    budget: Budget, calls: dict[str, Timer], pools: dict[str, PoolUse], model: Model
) -> list[Step]:
    # The time that each place has left: inside each pool's connection, and outside them all.
    left = dict(budget.holds)
    longest_hold = max(left, key=left.__getitem__, default=_NO_POOL)
    nested = _share_of_calls_while_holding(budget, left.get(longest_hold, 0))
    outside = budget.total - sum(left.values()) - (1 - nested) * budget.calling
    if outside < (1 - TOLERANCE) * budget.total:
        model.notes.warning(
            f"{budget.path} is slower than was measured, since its pools and calls must overlap"
        )
    left[_NO_POOL] = max(0, outside)
    left[longest_hold] -= nested * budget.calling

    cpu = dict.fromkeys(left, 0.0)
    for place in (_NO_POOL, *budget.holds):
        cpu[place] = min(left[place], budget.cpu - sum(cpu.values()))
        left[place] -= cpu[place]
    cpu[_NO_POOL] += budget.cpu - sum(cpu.values())

    times = _distributions(budget, left, calls, pools)

    def steps_in(place: str, share_of_calls: float) -> list[Step]:
        steps: list[Step] = []
        if cpu[place] > NEGLIGIBLE:
            steps.append({"cpu": written_duration(cpu[place])})
        for name, attempts in budget.attempts.items():
            # The scrape counts retries, which the model will make for itself.
            count = share_of_calls * attempts / model.dependencies[name].attempts_per_call
            steps += _repeated(model.request_step(name), count)
        return steps + ([{"sleep": times[place]}] if place in times else [])

    # A hold is a sleep, not a pgSleep: the measured time already includes the round trips.
    holds: list[Step] = [
        {"withConnection": {"pool": pool, "work": steps_in(pool, nested * (pool == longest_hold))}}
        for pool in budget.holds
    ]
    return holds + steps_in(_NO_POOL, 1 - nested)


def _share_of_calls_while_holding(budget: Budget, hold: float) -> float:
    spent = budget.calling + sum(budget.holds.values())
    if spent <= budget.total * TOLERANCE or not budget.calling:
        return 0
    return 1 if budget.calling <= hold else min(spent - budget.total, hold) / budget.calling


def _distributions(
    budget: Budget, means: dict[str, float], calls: dict[str, Timer], pools: dict[str, PoolUse]
) -> dict[str, object]:
    """Steps draw their times independently, so their variances add, as their means do.

    The longest sleep takes the shape of the route's histogram, and whatever variance the other
    steps leave. The others vary as much as the route does, relative to their size.
    """
    means = {place: mean for place, mean in means.items() if mean > NEGLIGIBLE}
    route = budget.latency.histogram()
    route = route and route.scaled(budget.total)
    variance = route.variance if route else budget.total**2
    unexplained = variance - sum(
        count * calls[name].variance() + count % 1 * (1 - count % 1) * calls[name].mean ** 2
        for name, count in budget.attempts.items()
    )
    times: dict[str, object] = {}
    for place, mean in means.items():
        own = pools[place].hold_times if place in pools else None
        if own and (own := own.scaled(mean)).variance <= variance * TOLERANCE:
            times[place] = own.written()
            unexplained -= own.variance
    for place in sorted(means.keys() - times.keys(), key=lambda each: (means[each], each)):
        mean = means[place]
        in_proportion = variance * (mean / budget.total) ** 2
        if not route:
            times[place] = exponential(mean)
        elif len(times) < len(means) - 1:
            times[place] = lognormal(mean, in_proportion)
            unexplained -= in_proportion
        else:
            times[place] = route.reshaped(mean, max(unexplained, in_proportion / 4)).written()
    return times


def _repeated(step: Step, times: float) -> list[Step]:
    """2.3 times is twice, and a third time by a chance of 30%."""
    if abs(times - round(times)) <= 0.01 * times:
        return [step] * round(times)
    chance: Step = {"chance": {"share": percentage(times % 1 * 100), "work": [step]}}
    return [step] * int(times) + ([chance] if times % 1 > 1e-5 else [])
