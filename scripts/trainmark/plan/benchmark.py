"""Plans the cells of one benchmark."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from trainmark import horovod
from trainmark.config.earlier_results import EarlierResults
from trainmark.config.keys import Benchmark, Case, Config, ReadingKeys
from trainmark.config.settings import names_of
from trainmark.config.source import ConfigProblem, Place
from trainmark.messages.errors import UserError, suggest
from trainmark.messages.plan import PlanMessage
from trainmark.plan import grid, identity, ranking
from trainmark.plan.availability import skip_reason
from trainmark.plan.checks import attach_checks
from trainmark.plan.images import refuse_submitting
from trainmark.plan.reading import Patterns, collect_patterns, with_optional_metrics
from trainmark.plan.schedule.probes import check_searches
from trainmark.plan.settings import columns, complete, matches, run_options
from trainmark.plan.target import Target, ThisMachine
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import ForecastRequest, PlannedCell, Precision, Search
from trainmark.schema.settings import Settings
from trainmark.schema.spec import Spec
from trainmark.system import placeholders
from trainmark.system.inputs import InputHasher
from trainmark.workloads import KINDS, kind_chosen_by, workload_of
from trainmark.workloads.interface import Point

# Each point of a grid, with the settings that it completes to.
_Grid = list[tuple[Point, Settings]]


@dataclass
class BenchmarkPlanner:
    benchmark: Benchmark
    place: Place
    config: Config
    target: Target
    earlier: EarlierResults
    hasher: InputHasher
    notices: list[Diagnostic] = field(default_factory=list)

    def cells(self, earlier_runs: int) -> list[PlannedCell]:
        """Return the cells, and fill `notices`. `earlier_runs` count towards the limit of runs."""
        benchmark = self.benchmark
        if (kind := kind_chosen_by(benchmark)) and not kind.starts_runs:
            cells, self.notices = kind.existing_cells(benchmark, self.place)
            self._complete_existing(cells)
        else:
            cells = self._cells_to_run(self._grid(earlier_runs))
            self.notices += dict.fromkeys(ranking.rank_commands_with_built_in(cells))
        attach_checks(benchmark.checks, cells, self.place)
        if keys := benchmark.forecast:
            request = ForecastRequest(sorted(set(keys.workers)), keys.samples, keys.price)
            for planned in cells:
                planned.forecast = request
        return cells

    def _complete_existing(self, cells: list[PlannedCell]) -> None:
        benchmark, defaults = self.benchmark, self.config.defaults
        patterns = collect_patterns(defaults, benchmark, Case(), self.place)
        if not patterns.metrics:
            raise ConfigProblem(
                (*self.place, "logs"), "give a format or metrics. `trainmark extract LOG` finds the format"
            )
        for planned in cells:
            patterns.give_to(planned, self.place)
            planned.flops_per_sample = benchmark.flops_per_sample or defaults.flops_per_sample or 0
            planned.peak_tflops = benchmark.peak_tflops or defaults.peak_tflops or 0

    def _grid(self, earlier_runs: int) -> _Grid:
        points = grid.expand(self.benchmark, self.config.defaults, self.place)
        runs = len(points) * self.config.repeats_of(self.benchmark).max
        grid.refuse_too_many(earlier_runs + runs, self.place)
        for_a_cluster = [
            name for name in names_of(cluster_only=True) if any(name in point for point in points)
        ]
        if for_a_cluster and isinstance(self.target, ThisMachine):
            self.notices.append(PlanMessage.CLUSTER_SETTINGS_LEFT_OUT(settings=" and ".join(for_a_cluster)))
        is_paired = self.config.is_paired(self.benchmark)
        if is_paired and any(grid.SEARCH in point for point in points):
            self.notices.append(PlanMessage.SEARCH_TAKES_NO_TURNS())
        points = [
            self._in_environment(point) | {"paired": is_paired and grid.SEARCH not in point}
            for point in points
        ]
        points, notices = self.earlier.keep_readings(
            points, lambda point: workload_of(self._settings(point)).checked(self.place)
        )
        self.notices += notices
        cells = self._without_excluded([(point, self._settings(point)) for point in points])
        if isinstance(self.target, ThisMachine):
            by_default = {
                workload_of(each).framework: each
                for point, each in cells
                if point.get("device", "auto") == "auto"
            }
            self.notices += dict.fromkeys(filter(None, map(self.target.why_on_the_cpu, by_default.values())))
        return cells

    def _settings(self, point: Point) -> Settings:
        return complete(point, self.config.tag, self.target)

    def _in_environment(self, point: Point) -> Point:
        if (name := point.get("environment")) is None:
            return point
        known = self.config.environments
        if (environment := known.get(name)) is None:
            hint = suggest(name, known) or "Define it under the top-level key environments."
            raise ConfigProblem((*self.place, "environment"), f"unknown environment '{name}'. {hint}")
        refuse_submitting(environment.prefix or "", ("environments", name, "prefix"))
        interpreter = environment.model_dump(exclude={"inputs"}, exclude_none=True)
        return point | {"interpreter": interpreter, "inputs": point["inputs"] + environment.inputs}

    def _without_excluded(self, cells: _Grid) -> _Grid:
        excluded: set[int] = set()
        for number, exclusion in enumerate(grid.exclusions(self.benchmark, len(cells), self.place)):
            hits = {
                index
                for index, (point, settings) in enumerate(cells)
                if any(matches(settings, unwanted, point) for unwanted in exclusion)
            }
            if not hits:
                self.notices.append(PlanMessage.EXCLUSION_MATCHES_NOTHING(index=number))
            excluded |= hits
        if len(excluded) == len(cells):
            raise ConfigProblem(
                (*self.place, "exclude"), "this excludes every cell. Narrow it, or remove the benchmark"
            )
        return [cell for index, cell in enumerate(cells) if index not in excluded]

    def _cells_to_run(self, points: _Grid) -> list[PlannedCell]:
        benchmark, place = self.benchmark, self.place
        workloads = [workload_of(settings) for _, settings in points]
        for kind in KINDS:
            if of_kind := [workload.settings for workload in workloads if type(workload) is kind]:
                kind.check_grid(of_kind, benchmark, place)
        check_searches(points, place)
        is_mixed = len(set(map(type, workloads))) > 1
        cells: dict[str, PlannedCell] = {}
        first_cases: dict[str, Case] = {}
        patterns: dict[object, Patterns] = {}
        for point, settings in points:
            planned, case = self._cell_to_run(point, self._spec(point, settings)), point[grid.CASE]
            source = id(case), *point.get("metrics", {}).items()
            if source not in patterns:
                patterns[source] = self._patterns(point, workload_of(settings).metrics, is_mixed)
            patterns[source].give_to(planned, place)
            if (first := first_cases.setdefault(planned.id, case)) is not case:
                self._check_twins(first, case)
            cells.setdefault(planned.id, planned)
        ranking.refuse_unlike_units(list(cells.values()), benchmark.cases, place)
        return list(cells.values())

    def _cell_to_run(self, point: Point, spec: Spec) -> PlannedCell:
        repeats, label = self.config.repeats_of(self.benchmark), point[grid.CASE].label or ""
        build = horovod.for_run(spec) if spec.uses_horovod else None
        return PlannedCell(
            benchmark=self.benchmark.name,
            spec=spec,
            repeats=repeats.min,
            precision=Precision(repeats.within, repeats.min, repeats.max) if repeats.within else None,
            metrics={},
            columns=columns(spec.settings, label=label),
            label=label,
            flops_per_sample=point.get("flops_per_sample") or 0,
            peak_tflops=point.get("peak_tflops") or 0,
            skip_reason=skip_reason(spec, self.target),
            search=Search(*point[grid.SEARCH]) if grid.SEARCH in point else None,
            awaited_build=build.folder if build and build.needs_build else None,
        )

    def _patterns(self, point: Point, own_metrics: Collection[str], is_mixed: bool) -> Patterns:
        """Return a point's patterns. Those of the defaults are not meant for a kind with its own metrics."""
        defaults = None if own_metrics else self.config.defaults
        benchmark = (
            with_optional_metrics(self.benchmark, own_metrics) if own_metrics and is_mixed else self.benchmark
        )
        return collect_patterns(defaults, benchmark, point[grid.CASE], self.place, point.get("metrics"))

    def _check_twins(self, first: Case, case: Case) -> None:
        """Refuse two cases that make one cell and read it differently, since the cell is only one row."""
        index = self.benchmark.cases.index(case)
        if differing := [
            key for key in ReadingKeys.model_fields if getattr(first, key) != getattr(case, key)
        ]:
            raise ConfigProblem(
                (*self.place, "cases", index),
                f"this runs the same as an earlier case, but differs in {' and '.join(differing)}. "
                "Join the two, or give each a tag",
            )
        if first.label != case.label:
            self.notices.append(PlanMessage.CASE_REPEATS_A_CELL(index=index))

    def _spec(self, point: Point, settings: Settings) -> Spec:
        settings = workload_of(settings).checked(self.place)
        _check_worker_counts(point, settings, self.place)
        spec = identity.make_spec(settings, self._hashed_inputs(point, settings))
        with_outer_values = point | {
            "resources": self.target.limits | point["resources"],
            "other_load": point.get("other_load") or self.config.other_load,
        }
        return replace(spec, **run_options(with_outer_values), own_tag=point.get("tag", ""))

    def _hashed_inputs(self, point: Point, settings: Settings) -> dict[str, str]:
        listed = [placeholders.fill_text(pattern, settings.params) for pattern in point["inputs"]]
        patterns = map(os.path.normpath, filter(None, listed + workload_of(settings).implied_inputs))
        try:
            return {pattern: self.hasher.hash(pattern) for pattern in sorted(patterns)}
        except UserError as error:
            raise ConfigProblem((*self.place, "inputs" if listed else "data_path"), str(error)) from None


def _check_worker_counts(point: Point, settings: Settings, place: Place) -> None:
    if settings.global_batch_size % (batches := settings.batches_per_step):
        among = (
            f"{batches} workers. Choose a multiple of every worker count"
            if batches == settings.replicas
            else f"the {batches} batches of a step. Choose a multiple of workers times accumulation, over "
            "tensor_parallel"
        )
        raise ConfigProblem(
            (*place, "global_batch_size"),
            f"global_batch_size {settings.global_batch_size} cannot be split evenly among {among}",
        )
    if not (per_node := point.get("workers_per_node")):
        return
    if "nodes" in point and point["nodes"] * per_node != settings.workers:
        raise ConfigProblem(
            (*place, "nodes"), "nodes times workers_per_node is not workers. Give two of the three"
        )
    if settings.workers > per_node and settings.workers % per_node:
        raise ConfigProblem(
            (*place, "workers_per_node"),
            f"{settings.workers} workers do not fill nodes of {per_node}. Give nodes instead",
        )
