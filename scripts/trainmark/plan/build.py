"""Makes the plan: every cell of every benchmark, with the whole config checked first."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from trainmark import horovod
from trainmark.config import arguments, tags
from trainmark.config.keys import Benchmark, Case, Config, ReadingKeys
from trainmark.config.metrics.formats import load_format
from trainmark.config.source import ConfigProblem, Place, Source, read_source
from trainmark.config.validation import validate
from trainmark.messages.errors import UserError, suggest
from trainmark.plan import commands, conformance, grid, identity, ranking
from trainmark.plan.availability import skip_reason
from trainmark.plan.checks import attach_checks
from trainmark.plan.logs import log_cells
from trainmark.plan.reading import add_reading
from trainmark.plan.schedule.due import repeats_so_far
from trainmark.plan.schedule.partners import note_partner_runs
from trainmark.plan.schedule.probes import check_searches
from trainmark.plan.settings import CLUSTER_SETTINGS, columns, complete, matches
from trainmark.plan.target import Target, ThisMachine
from trainmark.plan.tasks import task_points
from trainmark.schema.files import RUNS_CSV, runs_table
from trainmark.schema.plan import ForecastRequest, Notice, Plan, PlannedCell, Precision, Search
from trainmark.schema.settings import CommandSettings, Settings, TrainingSettings
from trainmark.schema.spec import LOG_LIMIT, OTHER_LOAD, Spec
from trainmark.store import Store
from trainmark.store.migrations import former_folders
from trainmark.system import machine, placeholders
from trainmark.system.inputs import InputHasher
from trainmark.system.secrets.cell_secrets import secrets_of

_STALL_TIMEOUT = 1800.0
_NAME_A_BASELINE = "Name a runs.csv, or a folder with reports/ in it"
OVERRIDABLE = ("tag", "repeats", "strict", "baseline", "gate", "allow_missing", "rerun_stale", "other_load")


def read_config(source: Source, overrides: Mapping[str, str]) -> Config:
    for key, value in overrides.items():
        if key not in OVERRIDABLE:
            raise UserError(f"--config: unknown key '{key}'. {suggest(key, [*OVERRIDABLE, 'rerun'])}")
        if key == "tag":  # or the results of some untagged run would stand for this one
            tags.refuse_empty(value, "--config tag=")
        source.override(key, value)
    return validate(source)


def make_plan(
    path: Path, overrides: Mapping[str, str], target: Target | None = None, store: Store | None = None
) -> Plan:
    """For the working directory, at which a config's paths start."""
    source = read_source(path)
    return plan_config(source, read_config(source, overrides), target or ThisMachine(), store or Store())


def plan_config(source: Source, config: Config, target: Target, store: Store) -> Plan:
    _refuse_oversize(source, config)
    planner, problems = _Planner(config, target), []
    for index, benchmark in enumerate(config.benchmarks):
        try:
            planner.add(benchmark, ("benchmarks", index))
        except ConfigProblem as problem:
            problems.append(problem)
    baseline = Path(config.baseline).expanduser() if config.baseline else None
    if baseline and not (baseline := runs_table(baseline)).is_file():
        problems.append(ConfigProblem(("baseline",), f"there is no file {baseline}. {_NAME_A_BASELINE}"))
    if config.gate and not problems and (idle := _why_the_gate_is_idle(baseline, planner.cells)):
        problems.append(ConfigProblem(("gate",), idle))
    if problems:
        raise source.refuse(problems)
    plan = Plan(
        cells=planner.cells,
        conformance=conformance.plan_checks(target),
        strict=config.strict,
        gate=config.gate,
        allow_missing=config.allow_missing,
        rerun_stale=config.rerun_stale,
        baseline=baseline,
        notices=planner.notices,
        hardware=target.hardware,
        inherited_env=machine.inherited_env(),
    )
    store.refuse_newer_results()
    if any(secrets_of(planned.spec.settings) for planned in plan.cells):
        store.moved.update(former_folders(store.specs()))
    for planned in plan.cells:
        planned.repeats = repeats_so_far(planned, store)
    note_partner_runs(plan, store)
    return plan


def _why_the_gate_is_idle(baseline: Path | None, cells: list[PlannedCell]) -> str:
    """A gate that could never fail is refused."""
    if baseline and baseline.resolve() == RUNS_CSV.resolve():
        return f"the baseline is the table that this run writes. Name a copy: cp {RUNS_CSV} accepted.csv"
    environments = {(planned.benchmark, planned.columns.get("environment", "")) for planned in cells}
    if not baseline and len(environments) == len({planned.benchmark for planned in cells}):
        return "there is nothing to compare. Give a baseline or an environment axis, or --config gate=false"
    return ""


def _metrics_of(case: Case) -> list[str]:
    return [*case.metrics, *(load_format(case.format).metrics if case.format else ())]


def _refuse_oversize(source: Source, config: Config) -> None:
    """Before any benchmark is expanded."""
    runs = 0
    for index, benchmark in enumerate(config.benchmarks):
        with suppress(ConfigProblem):  # the planner names it, with all the others
            runs += grid.size(benchmark, config.defaults, ()) * config.repeats_of(benchmark).max
        try:
            grid.refuse_too_many(runs, ("benchmarks", index))
        except ConfigProblem as problem:
            raise source.refuse([problem]) from None


@dataclass
class _Planner:
    config: Config
    target: Target
    cells: list[PlannedCell] = field(default_factory=list)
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
            (cells, remarks), defaults = log_cells(benchmark, place), self.config.defaults
            no_case = Case()
            for planned in cells:
                add_reading(planned, defaults, benchmark, no_case, has_commands=False, place=place)
                planned.flops_per_sample = benchmark.flops_per_sample or defaults.flops_per_sample or 0
                planned.peak_tflops = benchmark.peak_tflops or defaults.peak_tflops or 0
        else:
            cells = self._cells(benchmark, place)
            remarks = list(dict.fromkeys(ranking.join_commands(cells)))
        attach_checks(benchmark.checks, cells, place)
        if keys := benchmark.forecast:
            request = ForecastRequest(sorted(set(keys.workers)), keys.samples, keys.price)
            for planned in cells:
                planned.forecast = request
        self.cells += cells
        self.notices += [Notice(benchmark=benchmark.name, text=text) for text in remarks]

    def _cells(self, benchmark: Benchmark, place: Place) -> list[PlannedCell]:
        points = self._grid(benchmark, place)
        commands.check_commands([each for _, each in points if isinstance(each, CommandSettings)], place)
        check_searches(points, place)
        training = [each for _, each in points if isinstance(each, TrainingSettings)]
        if benchmark.data_path and not any(settings.data_path for settings in training):
            raise ConfigProblem((*place, "data_path"), "no cell would read this. Name its dataset, too")
        arguments.refuse_idle_strategy_args(benchmark.strategy_args, training, place)
        cells: dict[str, PlannedCell] = {}
        repeats = self.config.repeats_of(benchmark)
        has_commands, cases = len(training) < len(points), dict[str, Case]()
        for point, settings in points:
            case = point[grid.CASE]
            spec = self._freeze(point, arguments.with_checked_arguments(settings, place), place)
            planned = PlannedCell(
                benchmark=benchmark.name,
                spec=spec,
                repeats=repeats.min,
                precision=Precision(repeats.within, repeats.min, repeats.max) if repeats.within else None,
                metrics=point.get("metrics", {}),
                columns=columns(spec.settings, self.config.names_framework, case.label or ""),
                label=case.label or "",
                flops_per_sample=point.get("flops_per_sample") or 0,
                peak_tflops=point.get("peak_tflops") or 0,
                skip_reason=skip_reason(spec, self.target),
                search=Search(*point[grid.SEARCH]) if grid.SEARCH in point else None,
            )
            if spec.uses_horovod and (wanted := horovod.for_run(spec)).needs_build:
                planned.awaited_build = wanted.folder
            add_reading(planned, self.config.defaults, benchmark, case, has_commands, place)
            self._check_twins(benchmark, cases.setdefault(spec.cell, case), case, place)
            cells.setdefault(spec.cell, planned)
        own_metrics = {name for case in benchmark.cases for name in _metrics_of(case)}
        ranking.refuse_unlike_units(list(cells.values()), own_metrics, place)
        return list(cells.values())

    def _check_twins(self, benchmark: Benchmark, first: Case, case: Case, place: Place) -> None:
        """Two cases that make the same cell give one row, which can be read and labelled in only one way."""
        if differing := [
            key for key in ReadingKeys.model_fields if getattr(first, key) != getattr(case, key)
        ]:
            raise ConfigProblem(
                (*place, "cases", benchmark.cases.index(case)),
                f"this runs the same as an earlier case, but differs in {' and '.join(differing)}. "
                "Join the two, or give each a tag",
            )
        if first.label != case.label:
            text = (
                f"cases[{benchmark.cases.index(case)}] runs the same as an earlier case, whose label stands. "
                "Remove one, or give each a tag."
            )
            self.notices.append(Notice(benchmark=benchmark.name, text=text))

    def _grid(self, benchmark: Benchmark, place: Place) -> list[tuple[grid.Point, Settings]]:
        if not benchmark.tasks and (
            keys := sorted(benchmark.model_fields_set & {"task", "throughput_metric"})
        ):
            raise ConfigProblem((*place, keys[0]), "this needs tasks: the path of a task file")
        points = (task_points if benchmark.tasks else grid.expand)(benchmark, self.config.defaults, place)
        self.runs += len(points) * self.config.repeats_of(benchmark).max
        grid.refuse_too_many(self.runs, place)  # now with the tasks, which only their file tells
        if isinstance(self.target, ThisMachine) and (
            idle := [k for k in CLUSTER_SETTINGS if any(k in p for p in points)]
        ):
            text = f"Without a cluster profile, {' and '.join(idle)} is left out."
            self.notices.append(Notice(benchmark=benchmark.name, text=text))
        is_paired = self.config.is_paired(benchmark)
        if is_paired and any(grid.SEARCH in point for point in points):
            text = "A search takes no turns, because a partner would hold a part of the memory."
            self.notices.append(Notice(benchmark=benchmark.name, text=text))
        points = [
            self._in_environment(point, place) | {"paired": is_paired and grid.SEARCH not in point}
            for point in points
        ]
        cells = [(point, complete(point, self.config.tag, self.target)) for point in points]
        excluded: set[int] = set()
        for number, exclusion in enumerate(grid.exclusions(benchmark, len(cells), place)):
            hits = {
                index
                for index, (point, settings) in enumerate(cells)
                if any(matches(settings, unwanted, point) for unwanted in exclusion)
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
        if settings.global_batch_size % settings.replicas:
            raise ConfigProblem(
                (*place, "global_batch_size"),
                f"global_batch_size {settings.global_batch_size} cannot be split evenly among "
                f"{settings.replicas} workers. Choose a multiple of every worker count",
            )
        if (
            point.keys() >= {"nodes", "workers_per_node"}
            and point["nodes"] * point["workers_per_node"] != settings.workers
        ):
            raise ConfigProblem(
                (*place, "nodes"), "nodes times workers_per_node is not workers. Give two of the three"
            )
        if settings.workers > (each := point.get("workers_per_node", math.inf)) and settings.workers % each:
            raise ConfigProblem(
                (*place, "workers_per_node"),
                f"{settings.workers} workers do not fill nodes of {each}. Give nodes instead",
            )
        listed = [placeholders.fill_text(pattern, settings.params) for pattern in point["inputs"]]
        # These are part of a built-in cell's identity without being listed.
        named = [*settings.user_files, settings.data_path] if isinstance(settings, TrainingSettings) else []
        patterns = map(os.path.normpath, filter(None, listed + named))
        try:
            inputs = {pattern: self.hasher.hash(pattern) for pattern in sorted(patterns)}
        except UserError as error:
            raise ConfigProblem((*place, "inputs" if listed else "data_path"), str(error)) from None
        return replace(
            identity.make_spec(settings, inputs),
            timeout=point.get("timeout"),
            stall_timeout=point.get("stall_timeout", _STALL_TIMEOUT),
            expect=point.get("expect", []),
            resources=self.target.limits | point["resources"],
            log_limit=int(point.get("log_limit") or LOG_LIMIT),
            other_load=point.get("other_load") or self.config.other_load or OTHER_LOAD,
            own_tag=point.get("tag", ""),
        )
