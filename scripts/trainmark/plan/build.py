"""Makes the plan: every cell of every benchmark, with the whole config checked first."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trainmark.config.earlier_results import EarlierResults
from trainmark.config.keys import Config
from trainmark.config.source import ConfigProblem, Source, read_source
from trainmark.config.validation import read_config
from trainmark.messages.plan import PlanMessage
from trainmark.plan import conformance, grid
from trainmark.plan.benchmark import BenchmarkPlanner
from trainmark.plan.schedule.due import repeats_so_far
from trainmark.plan.schedule.partners import note_partner_runs
from trainmark.plan.schedule.trials import enter_search
from trainmark.plan.target import Cluster, PoolTarget, Target, ThisMachine
from trainmark.schema.files import RUNS_CSV, runs_table
from trainmark.schema.plan import Notice, Plan, PlannedCell
from trainmark.store import Store
from trainmark.system import machine
from trainmark.system.inputs import InputHasher
from trainmark.workloads import workload_of

_NAME_A_BASELINE = "Name a runs.csv, or a folder with reports/ in it"


def make_plan(
    path: Path, overrides: Mapping[str, str], target: Target | None = None, store: Store | None = None
) -> Plan:
    """Read a config and plan it. Its paths start at the working directory."""
    source = read_source(path)
    return plan_config(source, read_config(source, overrides), target or ThisMachine(), store or Store())


def plan_config(source: Source, config: Config, target: Target, store: Store) -> Plan:
    _refuse_oversize(source, config)
    store.refuse_newer_results()
    earlier = EarlierResults(store)
    cells, notices, problems = _plan_benchmarks(config, target, earlier, store)
    baseline = Path(config.baseline).expanduser() if config.baseline else None
    if baseline and not (baseline := runs_table(baseline)).is_file():
        problems.append(ConfigProblem(("baseline",), f"there is no file {baseline}. {_NAME_A_BASELINE}"))
    if config.gate and not problems and (idle := _why_the_gate_is_idle(baseline, cells)):
        problems.append(ConfigProblem(("gate",), idle))
    if problems:
        raise source.refuse(problems)
    plan = Plan(
        cells=cells,
        conformance=conformance.plan_checks(target),
        strict=config.strict,
        gate=config.gate,
        allow_missing=config.allow_missing,
        rerun_stale=config.rerun_stale,
        baseline=baseline,
        notices=notices,
        hardware=target.hardware,
        hosts=[host.name for host in target.pool.hosts] if isinstance(target, PoolTarget) else config.hosts,
        inherited_env=machine.inherited_env(),
    )
    earlier.find_renamed(plan)
    for planned in plan.cells:
        planned.repeats = repeats_so_far(planned, store)
    note_partner_runs(plan, store)
    return plan


def _plan_benchmarks(
    config: Config, target: Target, earlier: EarlierResults, store: Store
) -> tuple[list[PlannedCell], list[Notice], list[ConfigProblem]]:
    """Plan each benchmark, also after a problem in another, so that all problems are shown at once."""
    cells, notices, problems = [], [], []
    hasher, names, runs = InputHasher(), set(), 0
    for index, benchmark in enumerate(config.benchmarks):
        name, place = benchmark.name, ("benchmarks", index)
        planner = BenchmarkPlanner(benchmark, place, config, target, earlier, hasher)
        try:
            if name in names:
                raise ConfigProblem((*place, "name"), f"an earlier benchmark is named '{name}'. Rename one")
            names.add(name)
            own = planner.cells(runs)
            _choose_nodes(own, target, store)
            if benchmark.find_fastest:
                enter_search(own, benchmark.find_fastest.budget, place)
                planner.notices += [PlanMessage.SEARCH_TAKES_NO_TURNS()] if benchmark.paired else []
        except ConfigProblem as problem:
            problems.append(problem)
        else:
            cells += own
            notices += [Notice(name, each) for each in planner.notices]
            runs += sum(
                config.repeats_of(benchmark).max for planned in own if workload_of(planned).starts_runs
            )
    return cells, notices, problems


def _choose_nodes(cells: list[PlannedCell], target: Target, store: Store) -> None:
    """Note in the cells of one benchmark where their runs go, by which stored runs are judged too."""
    runnable = [each for each in cells if workload_of(each).starts_runs and not each.skip_reason]
    if isinstance(target, Cluster) and target.origin:
        for planned in runnable:
            planned.spec = replace(planned.spec, origin=target.origin)
    if isinstance(target, PoolTarget):
        target.nodes.give_hardware(runnable, store)


def _why_the_gate_is_idle(baseline: Path | None, cells: list[PlannedCell]) -> str:
    """Return why the gate could never fail, or "" if it could."""
    if baseline and baseline.resolve() == RUNS_CSV.resolve():
        return f"the baseline is the table that this run writes. Name a copy: cp {RUNS_CSV} accepted.csv"
    environments = {(planned.benchmark, planned.columns.get("environment", "")) for planned in cells}
    if not baseline and len(environments) == len({planned.benchmark for planned in cells}):
        return "there is nothing to compare. Give a baseline or an environment axis, or --config gate=false"
    return ""


def _refuse_oversize(source: Source, config: Config) -> None:
    """Refuse a config with too many runs, before any benchmark is expanded."""
    runs = 0
    for index, benchmark in enumerate(config.benchmarks):
        with suppress(ConfigProblem):  # the planner names it, with all the others
            runs += grid.size(benchmark, config.defaults, ()) * config.repeats_of(benchmark).max
        try:
            grid.refuse_too_many(runs, ("benchmarks", index))
        except ConfigProblem as problem:
            raise source.refuse([problem]) from None
