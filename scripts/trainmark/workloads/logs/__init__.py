"""Logs that exist already: nothing runs, and each file is one repeat of a cell."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainmark.config.settings import names_of
from trainmark.config.source import ConfigProblem, Place
from trainmark.messages.plan import PlanMessage
from trainmark.schema.columns import RESERVED_COLUMNS
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import PlannedCell
from trainmark.schema.settings import LogSettings
from trainmark.schema.settings_data import from_stored
from trainmark.schema.spec import Spec
from trainmark.store.cell_label import cell_id
from trainmark.system.file_contents import digest
from trainmark.workloads.interface import Workload
from trainmark.workloads.logs.paths import NUMBERS, find_logs

if TYPE_CHECKING:  # it imports pydantic
    from trainmark.config.keys import Benchmark

# The config may give these settings where they are the same for all logs, so that the path need not.
_FACTS = names_of(LogSettings.kind, axis=True)
_OTHER_KEYS = (
    "name", "logs", "format", "metrics", "require", "forbid", "rank_prefix", "checks", "forecast", "expect",
)  # fmt: skip
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NAMED_FILES = 3

# A cell's settings as its path and the config spell them, which is what its id is made of.
_Facts = dict[str, Any]


class Logs(Workload[LogSettings]):
    marker = "logs"
    settings_kind = LogSettings.kind
    starts_runs = False

    @classmethod
    def existing_cells(
        cls, benchmark: "Benchmark", place: Place
    ) -> tuple[list[PlannedCell], list[Diagnostic]]:
        shared = _shared_facts(benchmark, place)
        found, notices = _find(benchmark.logs, place)
        cells: dict[str, tuple[_Facts, dict[int, Path]]] = {}
        first_names: dict[object, Path] = {}
        # Links come last, so that a file stands under its own name.
        for path, labels in sorted(found.items(), key=lambda item: item[0].is_symlink()):
            numbers = {name: _number(name, labels[name], path, place) for name in NUMBERS if name in labels}
            params = {name: text for name, text in labels.items() if name not in NUMBERS}
            repeat = numbers.pop("repeat", None)
            facts = {"logs": True, **shared, **numbers, "params": params}
            _, files = cells.setdefault(cell := digest(facts), (facts, {}))
            stat = path.stat()
            if (first := first_names.setdefault((cell, stat.st_dev, stat.st_ino), path)) == path:
                _add_repeat(files, repeat, path, place)
            else:
                notices.append(PlanMessage.LOG_IS_A_LINK(path=str(path), first=str(first)))
        ordered = sorted(cells.values(), key=lambda cell: _order(cell[0]))
        return [_existing_cell(benchmark, *cell) for cell in ordered], notices


def _shared_facts(benchmark: "Benchmark", place: Place) -> _Facts:
    if idle := sorted(benchmark.model_fields_set - {*names_of(Logs.settings_kind), *_OTHER_KEYS}):
        raise ConfigProblem(
            (*place, idle[0]), f"nothing runs in a benchmark of logs, so '{idle[0]}' has no effect. Remove it"
        )
    facts = {}
    for key in benchmark.model_fields_set & set(_FACTS):
        facts[key], *others = getattr(benchmark, key)
        if others:
            raise ConfigProblem((*place, key), "give one value, or capture it in the path")
        if key == "batch_size" and not isinstance(facts[key], int):  # a search
            raise ConfigProblem((*place, key), "nothing runs in a benchmark of logs. Give the size that ran")
    if "gpus" in facts:
        gpus = facts.pop("gpus")
        facts |= {"device": "gpu" if gpus else "cpu", "workers": gpus or 1}
    return {key: value for key, value in facts.items() if value != "auto"}


def _find(patterns: list[str], place: Place) -> tuple[dict[Path, dict[str, str]], list[Diagnostic]]:
    """Return the labels of each log, and a notice if files beside them match no pattern."""
    labels: dict[Path, dict[str, str]] = {}
    nearby: set[Path] = set()
    for index, pattern in enumerate(patterns):
        try:
            found = find_logs(pattern)
        except ValueError as error:
            raise ConfigProblem((*place, "logs", index), str(error)) from None
        if not found.labels:
            hint = _left_out(found.left_out) if found.left_out else f"Paths start at {Path.cwd()}"
            raise ConfigProblem((*place, "logs", index), f"'{pattern}' matches no file. {hint}")
        labels |= found.labels
        nearby.update(found.left_out if "{" in pattern or "*" in pattern else ())
    left_out = sorted(nearby - labels.keys())
    return labels, [_left_out(left_out)] if left_out else []


def _left_out(paths: list[Path]) -> Diagnostic:
    names = [*map(str, paths[:_NAMED_FILES]), *(["…"] if paths[_NAMED_FILES:] else [])]
    return PlanMessage.LOGS_LEFT_OUT(count=len(paths), names=names)


def _number(name: str, text: str, path: Path, place: Place) -> int:
    if not text.isdecimal() or (name != "repeat" and int(text) < 1):
        raise ConfigProblem(
            (*place, "logs"), f"{{{name}}} is '{text}' in {path}, and must be a whole number from 1"
        )
    return int(text)


def _add_repeat(files: dict[int, Path], repeat: int | None, path: Path, place: Place) -> None:
    uncompressed = next((other for other in files.values() if f"{other}.gz" == str(path)), None)
    if twin := uncompressed or (None if repeat is None else files.get(repeat)):
        raise ConfigProblem(
            (*place, "logs"), f"{twin} and {path} are the same run. Remove one, or capture what differs"
        )
    files[max(files, default=0) + 1 if repeat is None else repeat] = path


def _order(facts: _Facts) -> tuple[object, ...]:
    labels = [
        (float(text) if _NUMBER.fullmatch(text) else math.inf, text) for text in facts["params"].values()
    ]
    return labels, *(facts.get(name, 0) for name in ("batch_size", "workers", "nodes"))


def _existing_cell(benchmark: "Benchmark", facts: _Facts, files: dict[int, Path]) -> PlannedCell:
    labels = {
        f"param_{name}" if name in RESERVED_COLUMNS else name: text for name, text in facts["params"].items()
    }
    settings = from_stored(facts)
    cell = cell_id(settings, [facts, {"logs": " ".join(benchmark.logs)}, {}, None])
    return PlannedCell(
        benchmark=benchmark.name,
        spec=Spec(cell, settings, {}, {}, None, expect=benchmark.expect or []),
        repeats=len(files),
        files=dict(sorted(files.items())),
        metrics={},
        columns={name: str(facts[name]) for name in _FACTS if name in facts} | labels,
    )
