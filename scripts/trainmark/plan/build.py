"""Makes the plan: every cell of every benchmark, with the whole config checked first."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from trainmark import store
from trainmark.plan import arguments, commands, conformance, grid, identity
from trainmark.plan.availability import skip_reason
from trainmark.plan.checks import attach_checks
from trainmark.plan.config import Benchmark, Config
from trainmark.plan.logs import log_entries
from trainmark.plan.settings import CLUSTER_SETTINGS, Settings, columns, complete, matches
from trainmark.plan.source import ConfigProblem, Place, Source, read_source
from trainmark.plan.staleness import note_changes
from trainmark.plan.target import Target, this_machine
from trainmark.plan.tasks import task_points
from trainmark.plan.validation import validate
from trainmark.schema import catalog, placeholders
from trainmark.schema.errors import UserError, suggest
from trainmark.schema.files import RUNS_CSV, runs_table
from trainmark.schema.formats import load_format
from trainmark.schema.handover import Entry, Notice, Plan
from trainmark.schema.spec import LOG_LIMIT, Spec
from trainmark.system import horovod, machine, secrets
from trainmark.system.inputs import InputHasher

_STALL_TIMEOUT = 1800.0
_OVERRIDABLE = ("tag", "repeats", "strict", "baseline", "gate", "rerun_stale")


def read_config(path: Path, overrides: Mapping[str, str]) -> tuple[Source, Config]:
    source = read_source(path)
    for key, value in overrides.items():
        if key not in _OVERRIDABLE:
            raise UserError(f"--config: unknown key '{key}'. {suggest(key, [*_OVERRIDABLE, 'rerun'])}")
        source.override(key, value)
    return source, validate(source)


def make_plan(path: Path, overrides: Mapping[str, str], target: Target | None = None) -> Plan:
    return plan_config(*read_config(path, overrides), target or this_machine())


def plan_config(source: Source, config: Config, target: Target) -> Plan:
    _refuse_oversize(source, config)
    planner, problems = _Planner(config, target), []
    for index, benchmark in enumerate(config.benchmarks):
        try:
            planner.add(benchmark, ("benchmarks", index))
        except ConfigProblem as problem:
            problems.append(problem)
    baseline = Path(config.baseline).expanduser() if config.baseline else None
    if baseline and not (baseline := runs_table(baseline)).is_file():
        problems.append(ConfigProblem(("baseline",), "name a runs.csv, or a folder with reports/ in it"))
    if config.gate and not problems and (idle := _why_the_gate_is_idle(baseline, planner.entries)):
        problems.append(ConfigProblem(("gate",), idle))
    if problems:
        raise source.refuse(problems)
    plan = Plan(
        entries=planner.entries,
        conformance=conformance.plan_checks(target),
        strict=config.strict,
        gate=config.gate,
        rerun_stale=config.rerun_stale,
        baseline=baseline,
        notices=planner.notices,
        hardware={} if target.gpus is None else machine.describe_hardware(target.gpus),
        inherited_env=machine.inherited_env(),
    )
    store.refuse_newer_results()
    note_changes(plan, planner.hasher)
    return plan


def _why_the_gate_is_idle(baseline: Path | None, entries: list[Entry]) -> str:
    """A gate that could never fail is refused."""
    if baseline and baseline.resolve() == RUNS_CSV.resolve():
        return f"the baseline is the table that this run writes. Name a copy: cp {RUNS_CSV} accepted.csv"
    environments = {(entry.benchmark, entry.columns.get("environment", "")) for entry in entries}
    if not baseline and len(environments) == len({entry.benchmark for entry in entries}):
        return "there is nothing to compare. Give a baseline or an environment axis, or --config gate=false"
    return ""


def _refuse_oversize(source: Source, config: Config) -> None:
    """Before any benchmark is expanded."""
    runs = 0
    for index, benchmark in enumerate(config.benchmarks):
        with suppress(ConfigProblem):  # the planner names it, with all the others
            runs += grid.size(benchmark, config.defaults, ()) * config.repeats_of(benchmark)
        try:
            grid.refuse_too_many(runs, ("benchmarks", index))
        except ConfigProblem as problem:
            raise source.refuse([problem]) from None


@dataclass
class _Planner:
    config: Config
    target: Target
    entries: list[Entry] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    hasher: InputHasher = field(default_factory=InputHasher)
    names: set[str] = field(default_factory=set)
    runs: int = 0

    def add(self, benchmark: Benchmark, place: Place) -> None:
        if benchmark.name in self.names:
            raise ConfigProblem(
                (*place, "name"), f"an earlier benchmark is named '{benchmark.name}'. Rename one"
            )
        self.names.add(benchmark.name)
        if benchmark.logs:
            entries, remarks = log_entries(benchmark, place)
        else:
            entries = self._entries(benchmark, place)
            remarks = [
                f"Editing {script} will not measure anything again. Add it to the benchmark's inputs."
                for script in commands.untracked_scripts([entry.spec for entry in entries])
            ]
        for entry in entries:
            self._add_reading(entry, benchmark, place)
        attach_checks(benchmark.checks, entries, place)
        self.entries += entries
        self.notices += [Notice(benchmark=benchmark.name, text=text) for text in remarks]

    def _entries(self, benchmark: Benchmark, place: Place) -> list[Entry]:
        cells = self._grid(benchmark, place)
        commands.refuse_idle_axes([settings for _, settings in cells], place)
        commands.refuse_unfit_values([settings for _, settings in cells], place)
        if benchmark.data_path and not any("data_path" in settings for _, settings in cells):
            raise ConfigProblem((*place, "data_path"), "no cell would read this. Name its dataset, too")
        arguments.refuse_idle_strategy_args(benchmark.strategy_args, [s for _, s in cells], place)
        entries: dict[str, Entry] = {}
        for point, settings in cells:
            spec = self._freeze(point, arguments.with_checked_arguments(settings, place), place)
            entry = Entry(
                benchmark=benchmark.name,
                spec=spec,
                repeats=self.config.repeats_of(benchmark),
                metrics=point.get("metrics", {}),
                columns=columns(spec.settings),
                skip_reason=skip_reason(spec, self.target),
            )
            if spec.uses_horovod and (wanted := horovod.for_run(spec)).needs_build:
                entry.awaited_build = wanted.folder
            entries.setdefault(spec.cell, entry)
        return list(entries.values())

    def _add_reading(self, entry: Entry, benchmark: Benchmark, place: Place) -> None:
        """Later levels override earlier ones. Built-in training takes no patterns from the defaults."""
        own = entry.metrics
        entry.metrics, rank_prefix = {}, None
        for level in [benchmark] if entry.spec.is_training else [self.config.defaults, benchmark]:
            if level.format and (level is benchmark or not benchmark.format):
                entry.metrics |= load_format(level.format).metrics
                entry.require += load_format(level.format).require
            entry.metrics |= (own if level is benchmark else {}) | level.metrics
            entry.require += level.require
            entry.forbid += level.forbid
            rank_prefix = rank_prefix if level.rank_prefix is None else level.rank_prefix
        for name, metric in entry.metrics.items():
            if metric.per_worker and "workers" not in entry.spec.settings:
                raise ConfigProblem(
                    (*place, "metrics", name), "per_worker needs workers. Capture {workers}, or give it"
                )
            if metric.rank_prefix is None and rank_prefix is not None:
                entry.metrics[name] = metric.model_copy(update={"rank_prefix": rank_prefix})
        if entry.files and not entry.metrics:
            raise ConfigProblem(
                (*place, "logs"), "give a format or metrics. `trainmark extract LOG` finds the format"
            )

    def _grid(self, benchmark: Benchmark, place: Place) -> list[tuple[grid.Point, Settings]]:
        for key in (
            () if benchmark.tasks else sorted(benchmark.model_fields_set & {"task", "throughput_metric"})
        ):
            raise ConfigProblem((*place, key), "this needs tasks: the path of a task file")
        points = (task_points if benchmark.tasks else grid.expand)(benchmark, self.config.defaults, place)
        self.runs += len(points) * self.config.repeats_of(benchmark)
        grid.refuse_too_many(self.runs, place)  # now with the tasks, which only their file tells
        if not self.target.is_cluster and (
            idle := [k for k in CLUSTER_SETTINGS if any(k in p for p in points)]
        ):
            text = f"Without a cluster profile, {' and '.join(idle)} is left out."
            self.notices.append(Notice(benchmark=benchmark.name, text=text))
        points = [self._in_environment(point, place) for point in points]
        cells = [(point, complete(point, self.config.tag, self.target)) for point in points]
        excluded: set[int] = set()
        for number, exclusion in enumerate(grid.exclusions(benchmark, len(cells), place)):
            hits = {
                index
                for index, (point, settings) in enumerate(cells)
                # As given, or as completed: a tag from the command line does not undo an exclusion by tag.
                if any(
                    matches(settings, unwanted) or matches(settings | point, unwanted)
                    for unwanted in exclusion
                )
            }
            if not hits:
                text = f"exclude[{number}] matches no cell. Check its values, or remove it."
                self.notices.append(Notice(benchmark=benchmark.name, text=text))
            excluded |= hits
        if len(excluded) == len(cells):
            raise ConfigProblem(
                (*place, "exclude"), "this excludes every cell. Narrow it, or remove the benchmark"
            )
        return [cell for index, cell in enumerate(cells) if index not in excluded]

    def _in_environment(self, point: grid.Point, place: Place) -> grid.Point:
        if (name := point.get("environment")) is None:
            return point
        if (environment := self.config.environments.get(name)) is None:
            hint = (
                suggest(name, self.config.environments) or "Define it under the top-level key environments."
            )
            raise ConfigProblem((*place, "environment"), f"unknown environment '{name}'. {hint}")
        interpreter = environment.model_dump(exclude={"inputs"}, exclude_none=True)
        return point | {"interpreter": interpreter, "inputs": point["inputs"] + environment.inputs}

    def _freeze(self, point: grid.Point, settings: Settings, place: Place) -> Spec:
        if settings.get("global_batch_size", 0) % catalog.replicas(settings):
            raise ConfigProblem(
                (*place, "global_batch_size"),
                f"global_batch_size {settings['global_batch_size']} cannot be split evenly among "
                f"{catalog.replicas(settings)} workers. Choose a multiple of every worker count",
            )
        if (
            point.keys() >= {"nodes", "workers_per_node"}
            and point["nodes"] * point["workers_per_node"] != settings["workers"]
        ):
            raise ConfigProblem(
                (*place, "nodes"), "nodes times workers_per_node is not workers. Give two of the three"
            )
        if (
            settings["workers"] > (each := point.get("workers_per_node", math.inf))
            and settings["workers"] % each
        ):
            raise ConfigProblem(
                (*place, "workers_per_node"),
                f"{settings['workers']} workers do not fill nodes of {each}. Give nodes instead",
            )
        params = settings.get("params", {})
        listed = [placeholders.fill_text(pattern, params) for pattern in point["inputs"]]
        patterns = map(os.path.normpath, listed + arguments.named_files(settings))
        try:
            inputs = {pattern: self.hasher.hash(pattern) for pattern in sorted(patterns)}
        except UserError as error:
            raise ConfigProblem((*place, "inputs" if listed else "data_path"), str(error)) from None
        versions = identity.software_versions(settings)
        cell = identity.cell_id(settings, inputs, versions)
        if "env" in settings:
            settings = settings | {"env": secrets.hide_more(settings["env"], placeholders.fillable(settings))}
        return Spec(
            cell=cell,
            settings=settings,
            inputs=inputs,
            software=versions,
            revision=identity.revision(settings),
            timeout=point.get("timeout"),
            stall_timeout=point.get("stall_timeout", _STALL_TIMEOUT),
            expect=point.get("expect", []),
            resources=self.target.limits | point["resources"],
            log_limit=int(point.get("log_limit") or LOG_LIMIT),
        )
