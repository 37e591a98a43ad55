"""From the extracted runs to the tables, the findings and the verdict."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from trainmark.analysis import peers, tables
from trainmark.analysis.cells import collect_cells
from trainmark.analysis.checks import run_checks
from trainmark.analysis.compare.comparisons import report_comparisons
from trainmark.analysis.history.changes import add_histories, history_findings
from trainmark.analysis.machines import compare_machines
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.notices import cell_notices, disturbances, unlike_conditions, unpaired
from trainmark.analysis.result import Analysis, Section
from trainmark.analysis.scaling import efficiency
from trainmark.analysis.scaling.diagnosis import diagnose, slowest_rank
from trainmark.analysis.scaling.forecast import forecasts
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import confidence_for, mean_interval
from trainmark.analysis.stats.precision import shortfalls
from trainmark.analysis.verdict import doubts, failures
from trainmark.messages import advice
from trainmark.plan import labels
from trainmark.report.sentences import remarks, wording
from trainmark.report.sentences.findings import add_findings, overall_findings
from trainmark.report.sentences.search import search_findings
from trainmark.report.sentences.trust import precision_in_words
from trainmark.schema.extraction import Extraction
from trainmark.schema.files import FORECAST_CSV, HISTORY_CSV, LAYERS_CSV, RATIOS_CSV, RUNS_CSV, SUMMARY_CSV
from trainmark.schema.metric import LARGEST_BATCH_SIZE
from trainmark.schema.plan import Notice


def analyse(extraction: Extraction) -> Analysis:
    plan, cells = extraction.plan, collect_cells(extraction)
    members = labels.by_benchmark(cells)
    of_the_plan, notices = labels.by_benchmark(plan.notices), labels.by_benchmark(extraction.notices)
    sections = []
    for name in members:
        series = efficiency.find_series(members[name])
        notices[name] += _notices(name, members[name], series)
        shown = [
            replace(each, text=advice.with_command(each.text, plan.command))
            for each in of_the_plan[name] + notices[name]
        ]
        sections.append(_section(name, members[name], series, shown))
    add_histories(sections, extraction.history)
    for section in sections:
        section.answers = [*compare_machines(section, extraction.runs), *section.answers]
        section.answers += history_findings(section)
        add_findings(section)
    warnings = [notice for each in notices.values() for notice in each]
    runs = tables.with_warnings(extraction.runs, plan, cells, warnings)
    comparisons = list(report_comparisons(plan, cells, runs, extraction.baseline))
    for comparison in comparisons if plan.allow_missing else ():
        comparison.drop_missing()
    checks = [check for section in sections for check in section.checks]
    failed, untested = (
        failures(cells, plan, extraction.conformance, checks, comparisons),
        doubts(plan, comparisons),
    )
    analysis = Analysis(
        tables={
            RUNS_CSV: runs,
            SUMMARY_CSV: tables.summary_table(plan, cells, warnings),
            RATIOS_CSV: tables.ratios_table(plan, cells),
            HISTORY_CSV: tables.history_table(sections),
            FORECAST_CSV: tables.forecast_table(plan, sections),
            LAYERS_CSV: tables.layers_table(plan, cells),
        },
        sections=sections,
        conformance=extraction.conformance,
        comparisons=comparisons,
        objections=failed + untested,
        exit_status=1 if failed else 2 if untested else 0,
        is_checking=bool(plan.checking),
        precision=list(precision_in_words(cells)),
        warnings=remarks.warnings(sections),
        troubles=[
            replace(each, text=advice.with_command(each.text, plan.command))
            for each in remarks.troubles(sections)
        ],
    )
    analysis.findings = overall_findings(analysis)
    return analysis


def _notices(name: str, cells: list[MeasuredCell], all_series: list[list[MeasuredCell]]) -> Iterator[Notice]:
    for cell in cells:
        texts = chain(cell_notices(cell), disturbances(list(cell.counted.values()), name))
        yield from (Notice(name, text, cell.id) for text in texts)
    yield from (Notice(name, text, cell.id, is_finding=True) for cell, text in peers.slow_nodes(cells))
    yield from (Notice(name, text, cell.id) for cell, text in unpaired(cells))
    if any(cell.planned.precision for cell in cells):
        widest = {each.cells[0]: each for each in sorted(shortfalls(cells), key=lambda each: each.margin)}
        yield from (Notice(name, str(each), cell.id) for cell, each in widest.items())
    yield from (Notice(name, text) for text in unlike_conditions(cells))
    for series in all_series:
        yield from (Notice(name, text, cell.id) for cell, text in efficiency.caveats(series))


def _section(
    name: str,
    cells: list[MeasuredCell],
    all_series: list[list[MeasuredCell]],
    notices: list[Notice],
) -> Section:
    series = [members for each in all_series if (members := efficiency.comparable(each))]
    baselines = {member: members[0] for members in series for member in members}
    asked = [cell.planned for cell in cells]
    names, series_names = labels.cell_labels(asked), labels.series_labels(asked)
    for cell in cells:
        # In the label, so that no table, plot or finding shows its numbers without it.
        marks = ", ".join(filter(None, ["stale" if cell.is_stale else "", cell.survivors]))
        cell.label = f"{names[cell.id]} ({marks})" if marks else names[cell.id]
        cell.series_label = series_names[cell.id]
        cell.estimates = _estimates(cell, baselines.get(cell))
        cell.diagnosis = diagnose(cell, baselines.get(cell))
        cell.layers = tables.mean_layers(cell)
    grouped: dict[str, list[MeasuredCell]] = defaultdict(list)
    by_id = {cell.id: cell for cell in cells}
    for text, about in dict.fromkeys((each.text, each.cell) for each in notices if not each.is_finding):
        grouped[text] += [by_id[about]] if about else []
        if about:
            by_id[about].warnings.append(text)
    section = Section(
        name,
        cells,
        series,
        notices=dict(grouped),
        alerts=list(dict.fromkeys(notice.text for notice in notices if notice.is_finding)),
        checks=run_checks(cells, baselines),
    )
    for check in section.failed_checks:
        check.cell.failed_checks[wording.check(check, section)] = check.miss
    main_metrics = section.main_metrics
    for cell in cells:
        reference = cell.reference
        metrics = (name for name in main_metrics if peers.can_divide(cell, reference, name))
        cell.ratios = {name: peers.ratio_of(cell, reference, name) for name in metrics}
    section.reference_mode, section.mode_ratios = peers.mode_ratios(cells)
    section.forecasts, refusals = forecasts(section)
    section.answers += [*search_findings(section), *map(wording.forecast, section.forecasts), *refusals]
    return section


def _estimates(cell: MeasuredCell, baseline: MeasuredCell | None) -> dict[str, Estimate]:
    confidence = confidence_for(cell.planned.precision is not None)
    estimates = {metric: mean_interval(cell.values(metric), confidence=confidence) for metric in cell.samples}
    if largest := estimates.get(LARGEST_BATCH_SIZE):  # a count, and the same in every run
        estimates[LARGEST_BATCH_SIZE] = Estimate(largest.value)
    if cell.planned.spec.training and estimates.pop("slowest_rank", None):
        rank = slowest_rank(cell)
        estimates |= {} if rank is None else {"slowest_rank": Estimate(rank)}
    return estimates | (efficiency.scaling_figures(cell, baseline) if baseline else {})
