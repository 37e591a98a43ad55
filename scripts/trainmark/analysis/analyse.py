"""The entry point of the analysis: from the extracted runs to the tables and the exit status."""

from pandas import DataFrame

from trainmark.analysis import peers, tables
from trainmark.analysis.checks import run_checks
from trainmark.analysis.compare.comparison import ExitStatus
from trainmark.analysis.compare.comparisons import report_comparisons
from trainmark.analysis.history.changes import add_histories
from trainmark.analysis.machines import compare_machines
from trainmark.analysis.measured_cell import MeasuredCell, collect_cells
from trainmark.analysis.nodes.decision import decide
from trainmark.analysis.notices import benchmark_notices
from trainmark.analysis.objections import doubts, failures
from trainmark.analysis.result import Analysis, Fleet, Section
from trainmark.analysis.scaling import efficiency
from trainmark.analysis.scaling.diagnosis import diagnose, slowest_rank
from trainmark.analysis.scaling.forecast import forecasts
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import confidence_for, mean_interval
from trainmark.extract.readings import readings_of
from trainmark.extract.result import Extraction
from trainmark.messages import advice
from trainmark.plan import labels
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import (
    FASTEST_CSV,
    FORECAST_CSV,
    HISTORY_CSV,
    LAYERS_CSV,
    NODES_CSV,
    RATIOS_CSV,
    RUNS_CSV,
    SUMMARY_CSV,
)
from trainmark.schema.metric import LARGEST_BATCH_SIZE
from trainmark.schema.nodes import Host
from trainmark.schema.plan import Notice
from trainmark.store.reports import OPTIONAL_TABLES
from trainmark.workloads import workload_of


def analyse(extraction: Extraction) -> Analysis:
    if extraction.plan.acceptance:
        return _analyse_fleet(extraction, extraction.plan.acceptance.hosts)
    plan, cells = extraction.plan, collect_cells(extraction)
    of_the_plan, notices = labels.by_benchmark(plan.notices), labels.by_benchmark(extraction.notices)
    sections = []
    for name, members in labels.by_benchmark(cells).items():
        series = efficiency.find_series(members)
        notices[name] += benchmark_notices(members, series)
        section = _section(name, members, series)
        _add_notices(section, of_the_plan[name] + notices[name], plan.command)
        section.machine_comparisons = compare_machines(section, extraction.runs, plan.cells[0].machine)
        sections.append(section)
    add_histories(sections, extraction.history)
    warnings = [notice for each in notices.values() for notice in each]
    runs = tables.with_warnings(extraction.runs, cells, warnings)
    comparisons = list(report_comparisons(plan, cells, runs, extraction.baseline))
    for comparison in comparisons if plan.allow_missing else ():
        comparison.drop_missing()
    failed = list(failures(cells, plan, extraction.conformance, comparisons))
    untested = list(doubts(plan, comparisons))
    return Analysis(
        tables={
            RUNS_CSV: runs,
            SUMMARY_CSV: tables.summary_table(plan, cells, warnings),
            RATIOS_CSV: tables.ratios_table(plan, cells),
            HISTORY_CSV: tables.history_table(sections),
            FORECAST_CSV: tables.forecast_table(plan, sections),
            FASTEST_CSV: tables.fastest_table(plan, cells),
            LAYERS_CSV: tables.layers_table(plan, cells),
        },
        sections=sections,
        conformance=extraction.conformance,
        comparisons=comparisons,
        objections=failed + untested,
        exit_status=ExitStatus.FAILED if failed else ExitStatus.UNTESTED if untested else ExitStatus.PASSED,
        is_checking=bool(plan.checking),
        command=plan.command,
    )


def _analyse_fleet(extraction: Extraction, hosts: list[Host]) -> Analysis:
    """Judge the hosts of an acceptance. Its cells are single runs, which are listed and never ranked."""
    plan, cells = extraction.plan, collect_cells(extraction)
    acceptance = decide(hosts, readings_of(extraction))
    unit = next((cell.units["throughput"] for cell in cells if "throughput" in cell.units), "")
    sections = [_section(name, members, []) for name, members in labels.by_benchmark(cells).items()]
    return Analysis(
        tables={
            RUNS_CSV: tables.with_warnings(extraction.runs, cells, extraction.notices),
            SUMMARY_CSV: tables.summary_table(plan, cells, extraction.notices),
            NODES_CSV: tables.nodes_table(acceptance),
            # Empty, so that none is left of an earlier report.
            RATIOS_CSV: tables.ratios_table(plan, []),
            HISTORY_CSV: tables.history_table([]),
            **{name: DataFrame() for name in OPTIONAL_TABLES},
        },
        sections=sections,
        conformance=[],
        comparisons=[],
        objections=[],
        exit_status=ExitStatus(acceptance.exit_status),
        is_checking=False,
        command=plan.command,
        fleet=Fleet(hosts, acceptance, unit),
    )


def _section(name: str, cells: list[MeasuredCell], all_series: list[list[MeasuredCell]]) -> Section:
    series = [members for each in all_series if (members := efficiency.comparable(each))]
    baselines = {member: members[0] for members in series for member in members}
    planned = [cell.planned for cell in cells]
    names, series_names = labels.cell_labels(planned), labels.series_labels(planned)
    for cell in cells:
        cell.name, cell.series_label = names[cell.id], series_names[cell.id]
        cell.estimates = _estimates(cell, baselines.get(cell))
        cell.diagnosis = diagnose(cell, baselines.get(cell))
        cell.layers = tables.mean_layers(cell)
    section = Section(name, cells, series, run_checks(cells, baselines))
    for check in section.failed_checks:
        check.cell.failed_checks.append(check)
    for first in (cell for cell in cells if cell is cell.same_work[0]):
        peers.add_ratios(first.same_work, first.reference, section.main_metrics)
    section.reference_mode, section.mode_ratios = peers.mode_ratios(cells)
    section.forecasts, section.forecast_refusals = forecasts(cells, series)
    return section


def _add_notices(section: Section, notices: list[Notice], command: str) -> None:
    """Give a benchmark and its cells their warnings. Those that read the same become one."""
    cells = {cell.id: cell for cell in section.rows}
    by_text: dict[str, Diagnostic] = {}
    for notice in notices:
        if notice.text not in by_text:
            by_text[notice.text] = advice.with_command(notice.diagnostic, command)
    section.alerts = {by_text[each.text]: cells.get(each.cell) for each in notices if each.is_finding}
    for text, cell in dict.fromkeys((each.text, each.cell) for each in notices if not each.is_finding):
        concerned = section.notices.setdefault(by_text[text], [])
        if cell:
            concerned.append(cells[cell])
            cells[cell].warnings.append(by_text[text])


def _estimates(cell: MeasuredCell, baseline: MeasuredCell | None) -> dict[str, Estimate]:
    confidence = confidence_for(cell.planned.precision is not None)
    estimates = {metric: mean_interval(cell.values(metric), confidence=confidence) for metric in cell.samples}
    if largest := estimates.get(LARGEST_BATCH_SIZE):  # a count, and the same in every run
        estimates[LARGEST_BATCH_SIZE] = Estimate(largest.value)
    if workload_of(cell.planned).runs_our_loop and "slowest_rank" in estimates:
        del estimates["slowest_rank"]
        rank = slowest_rank(cell)
        estimates |= {} if rank is None else {"slowest_rank": Estimate(rank)}
    return estimates | (efficiency.scaling_figures(cell, baseline) if baseline else {})
