"""The cells of a benchmark whose logs exist already."""

from pathlib import Path
from typing import Any

from trainmark.config.keys import Benchmark, SearchKeys
from trainmark.config.source import ConfigProblem, Place
from trainmark.messages.errors import counted
from trainmark.plan import identity
from trainmark.schema.columns import RESERVED_COLUMNS
from trainmark.schema.plan import PlannedCell
from trainmark.schema.settings import from_stored
from trainmark.schema.spec import Spec
from trainmark.system.file_contents import digest
from trainmark.workloads.log_paths import NUMBERS, find_logs

# What a path need not hold, if it is the same for all.
_FACTS = ("workers", "gpus", "nodes", "batch_size", "global_batch_size", "device", "tag")
_READING = ("name", "logs", "format", "metrics", "require", "forbid", "rank_prefix", "checks")
_ARITHMETIC = ("flops_per_sample", "peak_tflops", "forecast")
_NAMED_FILES = 3

# A cell's settings as its path and the config spell them, which is what its id is made of.
_Facts = dict[str, Any]


def log_cells(benchmark: Benchmark, place: Place) -> tuple[list[PlannedCell], list[str]]:
    """The cells, as yet without their metrics, and notices."""
    shared, (found, left_out) = _shared_facts(benchmark, place), _find(benchmark, place)
    cells: dict[str, tuple[_Facts, dict[int, Path]]] = {}
    links: list[str] = []
    same_file: dict[object, Path] = {}
    # Links come last, so that a file stands under its own name.
    for path, labels in sorted(found.items(), key=lambda item: item[0].is_symlink()):
        numbers = {name: _number(name, labels[name], path, place) for name in NUMBERS if name in labels}
        params = {name: text for name, text in labels.items() if name not in NUMBERS}
        repeat = numbers.pop("repeat", None)
        facts = {"logs": True, **shared, **numbers, "params": params}
        _, files = cells.setdefault(digest(facts), (facts, {}))
        stat = path.stat()
        if (first := same_file.setdefault((digest(facts), stat.st_dev, stat.st_ino), path)) != path:
            links.append(f"{path} is the same file as {first}, and is not counted again.")
            continue
        twin = next((other for other in files.values() if f"{other}.gz" == str(path)), None)
        if twin := twin or (None if repeat is None else files.get(repeat)):
            raise ConfigProblem(
                (*place, "logs"), f"{twin} and {path} are the same run. Remove one, or capture what differs"
            )
        files[max(files, default=0) + 1 if repeat is None else repeat] = path
    ordered = sorted(cells.values(), key=lambda cell: _order(cell[0]))
    return [_planned_cell(benchmark, *cell) for cell in ordered], _left_out(left_out) + links


def _shared_facts(benchmark: Benchmark, place: Place) -> _Facts:
    if idle := sorted(benchmark.model_fields_set - {*_FACTS, *_READING, *_ARITHMETIC}):
        raise ConfigProblem(
            (*place, idle[0]), f"nothing runs in a benchmark of logs, so '{idle[0]}' has no effect. Remove it"
        )
    facts = {}
    for key in benchmark.model_fields_set & set(_FACTS):
        facts[key], *others = getattr(benchmark, key)
        if others:
            raise ConfigProblem((*place, key), "give one value, or capture it in the path")
        if isinstance(facts[key], SearchKeys):
            raise ConfigProblem((*place, key), "nothing runs in a benchmark of logs. Give the size that ran")
    if "gpus" in facts:
        gpus = facts.pop("gpus")
        facts |= {"device": "gpu" if gpus else "cpu", "workers": gpus or 1}
    return {key: value for key, value in facts.items() if value != "auto"}


def _find(benchmark: Benchmark, place: Place) -> tuple[dict[Path, dict[str, str]], list[Path]]:
    labels: dict[Path, dict[str, str]] = {}
    nearby: set[Path] = set()
    for index, pattern in enumerate(benchmark.logs):
        try:
            found = find_logs(pattern)
        except ValueError as error:
            raise ConfigProblem((*place, "logs", index), str(error)) from None
        if not found.labels:
            hint = " ".join(_left_out(found.left_out)) or f"Paths start at {Path.cwd()}"
            raise ConfigProblem((*place, "logs", index), f"'{pattern}' matches no file. {hint}")
        labels |= found.labels
        nearby.update(found.left_out if "{" in pattern or "*" in pattern else ())
    return labels, sorted(nearby - labels.keys())


def _number(name: str, text: str, path: Path, place: Place) -> int:
    if not text.isdecimal() or (name != "repeat" and int(text) < 1):
        raise ConfigProblem(
            (*place, "logs"), f"{{{name}}} is '{text}' in {path}, and must be a whole number from 1"
        )
    return int(text)


def _order(facts: _Facts) -> tuple[object, ...]:
    labels = [(0, int(text), "") if text.isdecimal() else (1, 0, text) for text in facts["params"].values()]
    return labels, *(facts.get(name, 0) for name in ("batch_size", "workers", "nodes"))


def _planned_cell(benchmark: Benchmark, facts: _Facts, files: dict[int, Path]) -> PlannedCell:
    labels = {
        f"param_{name}" if name in RESERVED_COLUMNS else name: text for name, text in facts["params"].items()
    }
    settings = from_stored(facts)
    cell = identity.cell_id(settings, [facts, {"logs": " ".join(benchmark.logs)}, {}, None])
    return PlannedCell(
        benchmark=benchmark.name,
        spec=Spec(cell, settings, {}, {}, None),
        repeats=len(files),
        files=dict(sorted(files.items())),
        metrics={},
        columns={name: str(facts[name]) for name in _FACTS if name in facts} | labels,
    )


def _left_out(paths: list[Path]) -> list[str]:
    if not paths:
        return []
    names = ", ".join(map(str, paths[:_NAMED_FILES])) + (", …" if len(paths) > _NAMED_FILES else "")
    return [f"The pattern leaves out {counted(len(paths), 'file')} nearby: {names}."]
