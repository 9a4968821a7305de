"""From two scrapes of the twin to a predicted breaking point, and then to the true one."""

import json
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spillway_lab.engine import Window
from spillway_lab.errors import RunError
from spillway_lab.scenario.load import Stage
from spillway_lab.scenario.model import Variant
from spillway_lab.scenario.reader import load_scenario
from spillway_lab.stack.processes import run_tool

from .rigs import MOST_JVMS, TwinRig, at_once, batches, twin_variant, warm_twin_rigs
from .runs import announce
from .tables import Gap, Row, Table, show

CASES = {path.stem: path for path in sorted(Path(__file__).with_name("services").glob("*.yml"))}
SEEDS = (1,)
LIMIT_PERCENT = 10

_LAB = [sys.executable, str(Path(__file__).resolve().parents[1] / "spillway-lab")]
_HOLD_SECONDS = 15
_OVERLOAD = 1.25
_OVERLOAD_SECONDS = 14
_FULL_AFTER_SECONDS = 4
_MOST_OVERLOADS = 8


@dataclass
class Trial:
    """Rates are requests a second."""

    rig: TwinRig
    imported: Variant | None = None
    predicted: float = 0
    held: bool = False
    capacity: float = 0

    def scrape(self) -> None:
        self._file("first.prom").write_text(self.rig.twin.scrape())
        self.rig.play()
        self._file("later.prom").write_text(self.rig.twin.scrape())

    def predict(self) -> None:
        """With the commands that a user would type, and nothing but the scrapes."""
        scrapes, scenario = map(self._file, ("first.prom", "later.prom")), self._file("model.yml")
        scenario.write_text(run_tool([*_LAB, "import", *scrapes, "--scenario"]))
        sweep = run_tool([*_LAB, "sweep", scenario, "--find-limit", "--json"], timeout=600)
        if not (rate := json.loads(sweep)["limits"][0]["rate"]):
            raise RunError("the imported scenario misses its goals at every load")
        self.imported, self.predicted = load_scenario(scenario).variants[0], rate

    def hold(self) -> None:
        """At the lowest true limit that would meet the target, the imported goals must hold."""
        assert self.imported
        stages = [Stage(_HOLD_SECONDS, self.predicted / (1 + LIMIT_PERCENT / 100))]
        clients = [replace(self.imported.clients[0], stages=stages)]
        below = replace(self.rig.variant, clients=clients, expectations=self.imported.expectations)
        self.held = self.rig.play(below).passed

    def overload(self) -> None:
        """Raises the load until the twin cannot keep up, and takes what it then serves."""
        full = Window(start=_FULL_AFTER_SECONDS, end=_OVERLOAD_SECONDS)
        for step in range(1, _MOST_OVERLOADS + 1):
            rate = self.predicted * _OVERLOAD**step
            summary = self.rig.load([Stage(_OVERLOAD_SECONDS, rate)], [full]).summaries[full]
            offered = summary.requests / (_OVERLOAD_SECONDS - _FULL_AFTER_SECONDS)
            if summary.goodput < 0.9 * offered:
                self.capacity = summary.goodput
                return
        raise RunError(f"the twin still keeps up at {rate:.0f} requests a second")

    def _file(self, name: str) -> Path:
        return self.rig.twin.directory / name


def compare(cases: Mapping[str, Path], seeds: Sequence[int]) -> Table:
    trials: dict[str, list[Trial]] = defaultdict(list)
    for seed in seeds:
        variants = {name: twin_variant(path, seed) for name, path in cases.items()}
        for names in batches(variants, variants.__getitem__, MOST_JVMS):
            announce(f"Seed {seed}", names)
            with warm_twin_rigs(variants[name] for name in names) as rigs:
                batch = [Trial(rig) for rig in rigs]
                at_once(Trial.scrape, batch)
                for trial in batch:
                    trial.predict()
                at_once(Trial.hold, batch)
                at_once(Trial.overload, batch)
            for name, trial in zip(names, batch):
                trials[name].append(trial)
    return Table(
        f"Breaking points, from scrapes: within {LIMIT_PERCENT}%. Rates are requests a second.",
        ["Service", "Scraped at", "Predicted", "True", "Gap", "Goals hold below it"],
        [_row(name, trials[name]) for name in cases],
    )


def _row(name: str, trials: Sequence[Trial]) -> Row:
    scraped_at = [each.rig.variant.clients[0].stages[0].rate for each in trials]
    predicted, true = [each.predicted for each in trials], [each.capacity for each in trials]
    gap = Gap.in_percent(predicted, true, LIMIT_PERCENT)
    held = 2 * sum(each.held for each in trials) > len(trials)
    rates = [show("{:.0f}", each) for each in (scraped_at, predicted, true)]
    return Row([name, *rates, gap, "yes" if held else "no"], gap.met and held)
