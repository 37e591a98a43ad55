"""docs/reference/keys.md: every key of a config."""

from collections.abc import Collection, Iterable, Iterator

from pydantic import BaseModel

from manual.markdown import code, page, paragraph, table
from manual.values import accepted
from trainmark.config import keys
from trainmark.config.metrics.keys import MetricKeys
from trainmark.config.models import model_of
from trainmark.config.settings import SETTINGS, Setting, declared_in, names_of
from trainmark.schema.settings import Fault, StrategyArgs

_HEADER = ["Key", "Values", "Default", "Meaning"]
_OF_LOGS_AND_TASKS = ("logs", "tasks", "task", "throughput_metric")
# The settings that several kinds of benchmark share. Any that is not named here is listed under `_OTHERS`.
_SHARED = {
    "Workers and devices": ("device", "workers", "gpus", "threads", "nodes", "workers_per_node"),
    "Batch size": names_of(group="batch"),
    "Timed part": (*names_of(timing=True), "paired", "why"),
    "Limits and failures": ("timeout", "stall_timeout", "log_limit", "other_load", "expect"),
    "MFU": ("flops_per_sample", "peak_tflops"),
    "Cluster": (*names_of(cluster_only=True), "resources"),
}
_OTHERS = "Software and inputs"
_KIND_TITLES = {"command": "Command", "builtin": "Built-in training", "probe": "Probes"}
_INTRODUCTIONS = {
    "Top level": """These keys stand at the left margin of the file. `--config KEY=VALUE` overrides any of
        them except `benchmarks`, `defaults` and `environments`.""",
    "Benchmark": """Each item of `benchmarks` takes these keys, and any setting from the sections below. A
        setting can also stand under `defaults`, or in an item of `cases`.""",
    "Repeats": """Instead of a number, `repeats` takes a mapping such as `{within: 2%, max: 50}`. See
        [Precision](precision.md).""",
    "Timed part": """`seconds`, `steps` and `warmup` apply to built-in training, to a command with `timed:
        true`, and to one that calls [`trainmark.timed`](timed.md).""",
    "MFU": "These let trainmark compute the [model FLOPs utilization](mfu.md) where it lacks a figure.",
    "Cluster": "These apply when the runs go to a [cluster](clusters.md).",
    "Command": "A benchmark with `command` runs [your own program](commands.md).",
    "Built-in training": "A benchmark with `model` uses [trainmark's own training loop](training.md).",
    "Probes": "A benchmark with `probe` measures [the hardware itself](probes.md).",
    "strategy_args": "For example, `strategy_args: {transport: mpi}`. See [Strategies](strategies.md).",
    "Faults": """Each item of `faults` has one of `kill`, `slow` and `join`, as in `{kill: 1, step: 20}`. See
        [Strategies](strategies.md).""",
    "Logs and tasks": "A benchmark with `logs` reads [existing logs](logs.md), and runs nothing.",
    "Reading a log": "These keys can stand in a benchmark, in a case, or under `defaults`.",
    "Metrics": r"""Each entry of `metrics` is a mapping with these keys, or only a pattern, as in
        `loss: 'loss=(\S+)'`. See [Your own commands](commands.md#metrics).""",
    "Checks": """Each item of `checks` needs `min`, `max` or both, as in `{metric: gpu_memory_peak, max:
        40000}`. A [check](comparing.md#checks) that fails makes the exit status 1.""",
    "Forecast": """For example, `forecast: {workers: [32, 64]}`. See [What will it
        cost?](questions.md#what-will-it-cost)""",
    "find_fastest": """For example, `find_fastest: {budget: 10m}`. See [Finding the fastest
        settings](fastest.md).""",
    "Environments": "Each entry of `environments` takes these keys, as in `old: {python: tf215/bin/python}`.",
}
_OPENING = """These are all the keys that a config can have. [Writing a config](config.md) shows how they fit
    together. A duration is a number of seconds, or is written as in `90s`, `10m` or `2h`. A percentage is
    written as in `5%`. A list with one item can be written as that item alone."""
_LEGEND = """The column *Role* says how a setting affects the [cells](glossary.md) of a benchmark:"""
_ROLES = {
    "axis": "A list of values makes a cell for each. Another value is another cell, with results of its own.",
    "identity": "It takes one value. Another value is another cell, with results of its own.",
    "option": "It takes one value. The cell stays the same when you change it.",
}


def text() -> str:
    blocks = [paragraph(_OPENING), _LEGEND, table(["Role", "Meaning"], _ROLES.items())]
    for title, content in _sections():
        blocks += [f"## {title}", paragraph(_INTRODUCTIONS.get(title, "")), content]
    source = "the declarations in `scripts/trainmark/schema/` and `scripts/trainmark/config/`"
    return page("reference/keys.md", "Config keys", source, blocks)


def _sections() -> Iterator[tuple[str, str]]:
    of_settings = {*SETTINGS, *keys.ReadingKeys.model_fields}
    of_benchmark = keys.Benchmark.model_fields.keys() - {*of_settings, *_OF_LOGS_AND_TASKS}
    yield "Top level", _table(_rows(keys.Config))
    yield (
        "Benchmark",
        _table(
            [
                *_rows(keys.Benchmark, of_benchmark),
                *_rows(keys.Case, keys.Case.model_fields.keys() - of_settings),
            ]
        ),
    )
    yield "Repeats", _table(_rows(keys.RepeatKeys))
    yield from _settings_by_subject()
    yield "strategy_args", _nested(StrategyArgs)
    yield "Faults", _nested(Fault)
    yield "Logs and tasks", _table(_rows(keys.Benchmark, _OF_LOGS_AND_TASKS))
    yield "Reading a log", _table(_rows(keys.ReadingKeys))
    yield "Metrics", _table(_rows(MetricKeys))
    yield "Checks", _table(_rows(keys.Check))
    yield "Forecast", _table(_rows(keys.ForecastKeys))
    yield "find_fastest", _table(_rows(keys.FastestKeys))
    yield "Environments", _table(_rows(keys.EnvironmentKeys))


def _settings_by_subject() -> Iterator[tuple[str, str]]:
    subjects = {title: [SETTINGS[name] for name in names] for title, names in _SHARED.items()}
    named = {name for names in _SHARED.values() for name in names}
    subjects |= {title: [] for title in (_OTHERS, *_KIND_TITLES.values())}
    for each in (each for name, each in SETTINGS.items() if name not in named):
        kind = min(each.kinds)
        subjects.setdefault(_KIND_TITLES.get(kind, kind) if len(each.kinds) == 1 else _OTHERS, []).append(
            each
        )
    for title, settings in subjects.items():
        rows = ([*_setting_row(each, keys.Benchmark), _role(each)] for each in settings)
        yield title, table([*_HEADER, "Role"], rows)


def _nested(record: type) -> str:
    settings = declared_in(record).values()
    model = model_of(record.__name__, settings)
    return _table(_setting_row(each, model) for each in settings)


def _setting_row(setting: Setting, model: type[BaseModel]) -> list[str]:
    plain = setting.default if isinstance(setting.default, str | int | float) else None
    default = setting.shown_default or code(setting.unset or plain)
    default = code(default) if default.isalnum() else default
    return [
        code(setting.name),
        accepted(model.model_fields[setting.name], setting.axis),
        default,
        setting.doc,
    ]


def _role(setting: Setting) -> str:
    return "axis" if setting.axis else "identity" if setting.identity else "option"


def _rows(model: type[BaseModel], only: Collection[str] | None = None) -> list[list[str]]:
    """Return the rows of a model's keys, with the required ones first."""
    chosen = [(name, key) for name, key in model.model_fields.items() if only is None or name in only]
    return [
        [
            code(name),
            accepted(key),
            "required" if key.is_required() else "" if key.default_factory else code(key.default),
            key.description or "",
        ]
        for name, key in sorted(chosen, key=lambda each: not each[1].is_required())
    ]


def _table(rows: Iterable[list[str]]) -> str:
    return table(_HEADER, rows)
