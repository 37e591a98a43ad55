"""The table of all settings, gathered from their declarations."""
# ruff: noqa: RUF009 (`setting` returns a field)

from dataclasses import MISSING, Field, dataclass, fields
from typing import Any

from trainmark.schema.declaration import LOGS, Declaration, setting
from trainmark.schema.settings import Settings
from trainmark.schema.settings_data import defaults_of, settings_classes
from trainmark.schema.spec import Spec


@dataclass(frozen=True)
class _ForThePlanner:
    """The settings that no run reads, since the planner turns them into something else."""

    gpus: int = setting(
        0,
        "A shorthand: `gpus: N` means `device: gpu, workers: N`, and `gpus: 0` means one worker on the CPU.",
        accepts="Natural",
        group="workers",
        identity=True,
        column=False,
        also_for=LOGS,
    )
    workers_per_node: int = setting(
        0,
        "The number of workers on each node. With `nodes`, it gives `workers` as their product.",
        accepts="Workers",
        identity=True,
    )
    inputs: list[str] = setting(
        [],
        "Files, folders or globs that the cell depends on. When their contents change, it is measured again.",
        axis=False,
        identity=True,
        adds_up=True,
    )
    flops_per_sample: float = setting(
        0,
        "The floating-point operations of the forward and backward pass for one sample. Give it "
        "for commands, logs and models that trainmark cannot count. If `throughput` counts "
        "tokens, give those of one token.",
        axis=False,
        also_for=LOGS,
    )
    peak_tflops: float = setting(
        0,
        "The peak TFLOP/s of one worker's GPU or cores. It overrides trainmark's table of cards.",
        axis=False,
        also_for=LOGS,
    )


@dataclass(frozen=True, kw_only=True)
class Setting(Declaration):
    """A declaration, with what follows from the field and the class that it stands in."""

    name: str
    annotation: Any
    default: Any
    # The kinds of benchmark that take it.
    kinds: frozenset[str]


def declared_in(record: Any) -> dict[str, Setting]:
    """Return the settings among the fields of a dataclass, in their order."""
    return {each.name: _completed(each, record) for each in fields(record) if Declaration in each.metadata}


def _completed(field: Field[Any], record: Any) -> Setting:
    declared, default = field.metadata[Declaration], defaults_of(record)[field.name]
    is_of_identity = issubclass(record, Settings)
    classes = [each for each in settings_classes() if issubclass(each, record) or not is_of_identity]
    kinds = {declared.only_for} if declared.only_for else {each.kind for each in classes} - {LOGS}
    facts = vars(declared) | {
        "identity": is_of_identity if declared.identity is None else declared.identity,
        "column": declared.axis if declared.column is None else declared.column,
        "kinds": frozenset({*kinds, declared.also_for} - {""}),
    }
    return Setting(
        name=field.name, annotation=field.type, default=None if default is MISSING else default, **facts
    )


def _gather() -> dict[str, Setting]:
    """Return all settings. Those of a single kind come first, so that they vary slowest in the grid."""
    shared, own = declared_in(Settings), dict[str, Setting]()
    for kind in settings_classes():
        added = {name: each for name, each in declared_in(kind).items() if name not in shared}
        if twice := added.keys() & own.keys():
            raise TypeError(f"two kinds declare {min(twice)}. Rename one, or declare it in Settings")
        own |= added
    own |= {name: each for name, each in shared.items() if each.only_for or each.timing}
    return own | shared | declared_in(_ForThePlanner) | declared_in(Spec)


SETTINGS = _gather()


def names_of(kind: str | None = None, **facts: object) -> tuple[str, ...]:
    """Return the settings that a kind takes, or all, as far as they have these facts, such as `axis=True`."""
    return tuple(
        name
        for name, each in SETTINGS.items()
        if (kind is None or kind in each.kinds) and facts.items() <= vars(each).items()
    )


ALTERNATIVES = [
    set(names_of(group=group)) for group in sorted({each.group for each in SETTINGS.values()} - {""})
]
