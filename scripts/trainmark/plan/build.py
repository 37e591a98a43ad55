"""Makes the plan: every cell of every benchmark, with the whole config checked first."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from trainmark.common import machine, placeholders
from trainmark.common.errors import UserError, suggest
from trainmark.common.handover import Entry, Notice, Plan
from trainmark.common.inputs import InputHasher
from trainmark.common.store import Spec
from trainmark.plan import arguments, commands, conformance, grid, identity
from trainmark.plan.availability import skip_reason
from trainmark.plan.schema import Benchmark, Config
from trainmark.plan.settings import Settings, columns, complete, matches
from trainmark.plan.source import ConfigProblem, Place, read_source
from trainmark.plan.validation import validate
from trainmark.train import catalog

_STALL_TIMEOUT = 1800.0
_OVERRIDABLE = ("tag", "repeats", "strict")


def make_plan(path: Path, overrides: Mapping[str, str]) -> Plan:
    source = read_source(path)
    for key, value in overrides.items():
        if key not in _OVERRIDABLE:
            raise UserError(f"--config: unknown key '{key}'. {suggest(key, [*_OVERRIDABLE, 'rerun'])}")
        source.override(key, value)
    config = validate(source)
    planner = _Planner(config, machine.usable_gpus())
    problems = []
    for index, benchmark in enumerate(config.benchmarks):
        try:
            planner.add(benchmark, ("benchmarks", index))
        except ConfigProblem as problem:
            problems.append(problem)
    if problems:
        raise source.refuse(problems)
    return Plan(
        entries=planner.entries,
        conformance=conformance.plan_checks(len(planner.gpus)),
        strict=config.strict,
        notices=planner.notices,
        hardware=machine.describe_hardware(planner.gpus),
        inherited_env=machine.inherited_env(),
    )


@dataclass
class _Planner:
    config: Config
    gpus: list[machine.Gpu]
    entries: list[Entry] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    hasher: InputHasher = field(default_factory=InputHasher)

    def add(self, benchmark: Benchmark, place: Place) -> None:
        if any(entry.benchmark == benchmark.name for entry in self.entries):
            raise ConfigProblem(
                (*place, "name"), f"an earlier benchmark is named '{benchmark.name}'. Rename one"
            )
        defaults = self.config.defaults
        cells = self._grid(benchmark, place)
        commands.refuse_idle_axes([settings for _, settings in cells], place)
        repeats = benchmark.repeats or defaults.repeats or self.config.repeats
        if sum(entry.repeats for entry in self.entries) + len(cells) * repeats > grid.MAX_RUNS:
            raise ConfigProblem(
                place, f"the config has over {grid.MAX_RUNS:,} runs. Use fewer cells or repeats"
            )
        if benchmark.data_path and not any("data_path" in settings for _, settings in cells):
            raise ConfigProblem((*place, "data_path"), "no cell would read this. Name its dataset, too")
        arguments.refuse_idle_strategy_args(benchmark.strategy_args, [s for _, s in cells], place)
        specs: dict[str, Spec] = {}
        for point, settings in cells:
            spec = self._freeze(point, arguments.with_checked_arguments(settings, place), place)
            specs.setdefault(spec.cell, spec)
        for spec in specs.values():
            entry = Entry(
                benchmark=benchmark.name,
                spec=spec,
                repeats=repeats,
                metrics=(defaults.metrics if spec.is_command else {}) | benchmark.metrics,
                columns=columns(spec.settings),
                skip_reason=skip_reason(spec, len(self.gpus)),
            )
            self.entries.append(entry)
        for script in commands.untracked_scripts(list(specs.values())):
            text = f"Editing {script} will not measure anything again. Add it to the benchmark's inputs."
            self.notices.append(Notice(benchmark=benchmark.name, text=text))

    def _grid(self, benchmark: Benchmark, place: Place) -> list[tuple[grid.Point, Settings]]:
        points = grid.expand(benchmark, self.config.defaults, place)
        cells = [(point, complete(point, self.config.tag, has_gpu=bool(self.gpus))) for point in points]
        excluded: set[int] = set()
        for number, exclusion in enumerate(grid.exclusions(benchmark)):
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

    def _freeze(self, point: grid.Point, settings: Settings, place: Place) -> Spec:
        if settings.get("global_batch_size", 0) % catalog.replicas(settings):
            raise ConfigProblem(
                (*place, "global_batch_size"),
                f"global_batch_size {settings['global_batch_size']} cannot be split evenly among "
                f"{catalog.replicas(settings)} workers. Choose a multiple of every worker count",
            )
        params = settings.get("params", {})
        listed = [placeholders.fill_text(pattern, params) for pattern in point["inputs"]]
        patterns = map(os.path.normpath, listed + arguments.named_files(settings))
        try:
            inputs = {pattern: self.hasher.hash(pattern) for pattern in sorted(patterns)}
        except UserError as error:
            raise ConfigProblem((*place, "inputs" if listed else "data_path"), str(error)) from None
        versions = identity.software_versions(settings)
        return Spec(
            cell=identity.cell_id(settings, inputs, versions),
            settings=settings,
            inputs=inputs,
            software=versions,
            revision=identity.revision(settings),
            timeout=point.get("timeout"),
            stall_timeout=point.get("stall_timeout", _STALL_TIMEOUT),
            expect=point.get("expect", []),
        )
