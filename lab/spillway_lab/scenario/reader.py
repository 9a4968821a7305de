"""Finds a scenario by name or path, merges its variants and checks each of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import LabError
from . import services as service_keys
from .clients import MAX_TIMEOUT, read_clients
from .document import merge, read_document
from .events import read_events
from .expectations import MAX_EXPECTATIONS, read_expectation
from .fields import BadField, Field, KeyPath, spell, suggest
from .model import Recovery, Scenario, Variant, end_of_disturbance
from .overrides import override
from .services import read_database, read_services

INCIDENTS = Path(__file__).resolve().parents[1] / "incidents"

MAX_VARIANTS = 8
MAX_SEED = 2**32 - 1

_SETTINGS = (
    "seed", *service_keys.KEYS, "services", "database", "clients", "events", "settle", "recovery",
    "simulatedOnly",
)


def incidents() -> dict[str, Path]:
    return {path.stem: path for path in sorted(INCIDENTS.glob("*.yml"))}


def find_scenario(name: str) -> Path:
    """A file if there is one, or else the incident of that name."""
    path, known = Path(name), incidents()
    if name in known and not path.is_file():
        return known[name]
    if path.exists() or path.suffix or "/" in name:
        return path
    raise LabError(f"{name!r} is neither a file nor an incident; {suggest(name, known)}")


def load_scenario(
    path: Path, changes: Mapping[str, object] = {}, load: float = 1, only: Collection[str] = ()
) -> Scenario:
    """`changes` gives values by dotted path, and `load` multiplies every client's rates.

    Both apply to each variant after its own settings. The size of a run is judged when it is
    played, because the limits depend on the clock. `only` names the variants to read, if not all.
    """
    root = Field(read_document(path))
    if not isinstance(root.value, dict):
        raise LabError(f"{path}: a scenario is a map of keys, with `clients` at the least")
    if "clients" not in root.value and root.value.keys() & {"dispatchers", "pools", "routes"}:
        raise LabError(f"{path}: this is a server's config; name it in a scenario's `config`")
    try:
        root.allow("title", "description", "source", *_SETTINGS, "expect", "variants",
                   belongs_under=service_keys.MISPLACED)
        # A variant with nothing under its name runs the shared settings as they are.
        names = list(root["variants"].mapping()) or ["default"]
        if len(names) > MAX_VARIANTS:
            raise root["variants"].error(f"there are {len(names)}; the limit is {MAX_VARIANTS}")
        names = [name for name in names if not only or name in only]
        for holder in (root, *root["variants"].entries().values()):
            _read_named_configs(holder, path.parent)
        return Scenario(
            path=path,
            title=root["title"].prose(path.stem),
            description=root["description"].prose(),
            source=root["source"].prose(),
            shared=_settings(root),
            variants=[_variant(root, name, changes, load, path.parent) for name in names],
        )
    except BadField as error:
        raise LabError(f"{path}: {spell(error.path)}: {error.problem}") from None


def chosen_variants(scenario: Scenario, names: Sequence[str] | None) -> list[Variant]:
    known = {variant.name: variant for variant in scenario.variants}
    for name in names or ():
        if name not in known:
            raise LabError(f"{scenario.path} has no variant {name!r}; {suggest(name, known)}")
    return [known[name] for name in dict.fromkeys(names or known)]


@contextmanager
def naming_the_key(scenario: Scenario, variant: Variant) -> Iterator[None]:
    """Gives the file and the key for a mistake that is found after the scenario has been read."""
    try:
        yield
    except BadField as error:
        located = _locate(error, variant.name, variant.overrides)
        raise LabError(f"{scenario.path}: {spell(located.path)}: {located.problem}") from None


def _read_named_configs(top: Field, directory: Path) -> None:
    """Replaces each service's `config: FILE` with what the file holds."""
    for service in (top, *top["services"].entries().values()):
        if isinstance(service["config"].value, str):
            try:
                service.mapping()["config"] = read_document(directory / service["config"].prose())
            except LabError as error:
                raise service["config"].error(str(error)) from None


def _settings(holder: Field) -> dict[str, object]:
    return {key: value for key, value in holder.mapping().items() if key in _SETTINGS}


def _variant(
    root: Field, name: str, changes: Mapping[str, object], load: float, directory: Path
) -> Variant:
    own = root["variants"][name]
    Field(name, own.path).name()
    own.allow("description", *_SETTINGS, "expect", belongs_under=service_keys.MISPLACED)
    overrides = _settings(own)
    try:
        merged = merge(_settings(root), overrides)
        for dotted, value in changes.items():
            merged = override(merged, dotted, value)
        Field(merged).allow(*_SETTINGS, belongs_under=service_keys.MISPLACED)
        return _merged_variant(Field(merged), root["expect"], own, load, directory)
    except BadField as error:
        raise _locate(error, name, overrides) from None


def _locate(error: BadField, variant: str, overrides: Mapping[str, object]) -> BadField:
    """Moves an error in the merged settings to the variant, if that is where the key is written."""
    if _is_overridden(error.path, overrides):
        return BadField(("variants", variant, *error.path), error.problem)
    if error.path[0] in ("events", "expect") and overrides:
        return BadField(error.path, f"{error.problem} (in variant {variant})")
    return error


def _is_overridden(path: KeyPath, overrides: object) -> bool:
    for key in path:
        if not isinstance(overrides, dict):
            return True
        if key not in overrides:
            return False
        overrides = overrides[key]
    return True


def _merged_variant(
    field: Field, shared_expect: Field, own: Field, load: float, directory: Path
) -> Variant:
    services = read_services(field)
    as_written = read_clients(field["clients"], directory, services[0].config)
    clients = [client.scaled(load) for client in as_written]
    duration = max(client.duration for client in clients)
    events = read_events(field["events"], services, duration)
    recovery = _recovery(field["recovery"], end_of_disturbance(clients, events), duration)
    expected = shared_expect.items(MAX_EXPECTATIONS) + own["expect"].items(MAX_EXPECTATIONS)
    expectations = [read_expectation(item, clients, services) for item in expected]
    for item, expectation in zip(expected, expectations):
        if expectation.question.measure == "recovery" and recovery.since is None:
            raise item.error("nothing here disturbs the load; add `recovery: {from: 5s}`")
    return Variant(
        name=str(own.path[-1]),
        description=own["description"].prose(),
        seed=field["seed"].integer(0, MAX_SEED, 1),
        services=services,
        database=read_database(field["database"]),
        clients=clients,
        events=events,
        settle=field["settle"].duration(0, MAX_TIMEOUT, Variant.settle),
        simulated_only=field["simulatedOnly"].flag(False),
        recovery=recovery,
        expectations=expectations,
        overrides=_settings(own),
    )


def _recovery(field: Field, disturbed_until: float | None, duration: float) -> Recovery:
    field.allow("from", "success", "latency")
    return Recovery(
        since=field["from"].duration(0, duration) if field["from"] else disturbed_until,
        success=field["success"].percentage() if field["success"] else Recovery.success,
        latency=field["latency"].duration(0.001, MAX_TIMEOUT, Recovery.latency),
    )
