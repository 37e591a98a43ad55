"""The cells of a benchmark whose logs exist already."""

from pathlib import Path

from trainmark.plan import identity
from trainmark.plan.config import Benchmark
from trainmark.plan.log_paths import NUMBERS, find_logs
from trainmark.plan.settings import Settings
from trainmark.plan.source import ConfigProblem, Place
from trainmark.schema.files import digest
from trainmark.schema.handover import PROVENANCE_COLUMNS, RUN_COLUMNS, SUMMARY_COLUMNS, Entry
from trainmark.schema.spec import Spec

# What a path need not hold, if it is the same for all.
_FACTS = ("workers", "gpus", "nodes", "batch_size", "device", "tag")
_READING = ("name", "logs", "format", "metrics", "require", "forbid", "rank_prefix", "checks")
_NAMED_FILES = 3


def log_entries(benchmark: Benchmark, place: Place) -> tuple[list[Entry], list[str]]:
    """The entries, as yet without their metrics, and notices."""
    shared, (found, left_out) = _shared_facts(benchmark, place), _find(benchmark, place)
    cells: dict[str, tuple[Settings, dict[int, Path]]] = {}
    links: list[str] = []
    same_file: dict[object, Path] = {}
    # Links come last, so that a file stands under its own name.
    for path, labels in sorted(found.items(), key=lambda item: item[0].is_symlink()):
        numbers = {name: _number(name, labels[name], path, place) for name in NUMBERS if name in labels}
        params = {name: text for name, text in labels.items() if name not in NUMBERS}
        repeat = numbers.pop("repeat", None)
        settings = {"logs": True, **shared, **numbers, "params": params}
        _, files = cells.setdefault(digest(settings), (settings, {}))
        stat = path.stat()
        if (first := same_file.setdefault((digest(settings), stat.st_dev, stat.st_ino), path)) != path:
            links.append(f"{path} is the same file as {first}, and is not counted again.")
            continue
        twin = next((other for other in files.values() if f"{other}.gz" == str(path)), None)
        if twin := twin or (None if repeat is None else files.get(repeat)):
            raise ConfigProblem(
                (*place, "logs"), f"{twin} and {path} are the same run. Remove one, or capture what differs"
            )
        files[max(files, default=0) + 1 if repeat is None else repeat] = path
    ordered = sorted(cells.values(), key=lambda cell: _order(cell[0]))
    return [_entry(benchmark, *cell) for cell in ordered], _left_out(left_out) + links


def _shared_facts(benchmark: Benchmark, place: Place) -> Settings:
    for key in sorted(benchmark.model_fields_set - {*_FACTS, *_READING}):
        raise ConfigProblem(
            (*place, key), f"nothing runs in a benchmark of logs, so '{key}' has no effect. Remove it"
        )
    facts = {}
    for key in benchmark.model_fields_set & set(_FACTS):
        facts[key], *others = getattr(benchmark, key)
        if others:
            raise ConfigProblem((*place, key), "give one value, or capture it in the path")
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


def _order(settings: Settings) -> tuple[object, ...]:
    labels = [
        (0, int(text), "") if text.isdecimal() else (1, 0, text) for text in settings["params"].values()
    ]
    return labels, *(settings.get(name, 0) for name in ("batch_size", "workers", "nodes"))


def _entry(benchmark: Benchmark, settings: Settings, files: dict[int, Path]) -> Entry:
    labels = {
        f"param_{name}" if name in RUN_COLUMNS + SUMMARY_COLUMNS + PROVENANCE_COLUMNS else name: text
        for name, text in settings["params"].items()
    }
    return Entry(
        benchmark=benchmark.name,
        spec=Spec(identity.cell_id(settings, {"logs": " ".join(benchmark.logs)}, {}), settings, {}, {}, None),
        repeats=len(files),
        files=dict(sorted(files.items())),
        metrics={},
        columns={name: str(settings[name]) for name in _FACTS if name in settings} | labels,
    )


def _left_out(paths: list[Path]) -> list[str]:
    if not paths:
        return []
    names = ", ".join(map(str, paths[:_NAMED_FILES])) + ", …" * (len(paths) > _NAMED_FILES)
    return [f"The pattern leaves out {len(paths)} {'file' if len(paths) == 1 else 'files'} nearby: {names}."]
