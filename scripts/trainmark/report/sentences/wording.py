"""The headings and sentences that the page, the Markdown and the terminal share."""

from collections import Counter
from pathlib import Path

from trainmark.analysis.lengths import fair_metric
from trainmark.analysis.measured_cell import CheckResult, MeasuredCell, Outcome
from trainmark.analysis.peers import were_measured_together
from trainmark.analysis.result import Analysis, Section
from trainmark.extract.result import RunDetail
from trainmark.plan import labels
from trainmark.report.sentences.figures import as_written, figure, number, parts, with_interval
from trainmark.schema.metric import DERIVED_UNITS
from trainmark.workloads import workload_of

_MOST_BASES = 6
_TITLES = {
    "throughput": "total throughput",
    "cpu_memory_peak": "peak host memory, total",
    "gpu_memory_peak": "peak memory per GPU",
    "gpu_allocator_peak": "the framework's peak per GPU",
    "gpu_utilization": "mean GPU utilisation",
    "energy": "total GPU energy",
    "energy_per_sample": "GPU energy per sample",
    "tokens_per_second": "total tokens",
    "flops_per_sample": "arithmetic per sample",
    "tflops": "arithmetic per worker",
    "mfu": "MFU",
    "scaling_efficiency": "efficiency",
    "allreduce_bus_bandwidth": "all-reduce bus bandwidth",
    "throughput_before": "total throughput before",
    "throughput_after": "total throughput after",
}


def title(metric: str) -> str:
    return _TITLES.get(metric, metric.replace("_", " "))


def heading(metric: str, section: Section) -> str:
    is_share = metric.endswith("accuracy") and workload_of(section.rows[0].planned).runs_our_loop
    unit = section.units.get(metric) or ("0 to 1" if is_share else "")
    is_unsure = metric == "tokens_per_second" and section.tokens_may_be_one_workers
    name = "tokens as printed" if is_unsure else title(metric)
    return f"{name} ({unit})" if unit else name


def quantity(row: MeasuredCell, metric: str, section: Section) -> str:
    return f"{figure(row, metric)} {section.units.get(metric, '')}".strip()


def end_of_log(run: RunDetail, count: int) -> list[str]:
    """Return the last lines of a run's log, set off for the terminal."""
    # Of an exception only what follows its heading, or it would look as if trainmark had crashed.
    last_lines = run.log_tail.rpartition("Traceback (most recent call last):\n")[2]
    return [f"  | {line}" for line in last_lines.splitlines()[-count:]]


def before_log_path(run: RunDetail) -> str:
    """Return the words that introduce the log of a run that went wrong."""
    return "The end of" if run.log_tail else "Nothing was written to" if run.printed_nothing else "Its log is"


def check(result: CheckResult, section: Section) -> str:
    bound, unit = result.bound, section.units.get(result.bound.metric, "")
    limits = " and ".join(f"at {word} {as_written(limit)}" for word, limit in bound.limits.items())
    if result.obstacle:
        return f"{title(bound.metric)} must be {limits}, but {result.obstacle}"
    value = "has no value" if result.value is None else f"is {_checked(result.value, result)} {unit}".strip()
    value += " in the median of its runs" if result.is_median else ""
    close = ", which lies inside its interval" if result.is_close else ""
    return f"{title(bound.metric)} {value}, and must be {limits}{close}"


def _checked(value: float, result: CheckResult) -> str:
    """Write a checked value as the table does, or with more digits if rounding would reach the bound."""
    bound = result.bound
    finer = (f"{value:,.{decimals}f}" for decimals in range(1, 12))
    as_in_table = [] if result.is_median else parts(result.cell.estimates[bound.metric], bound.metric)[:1]
    for text in (*as_in_table, number(value), *finer):
        if all(
            (float(text.replace(",", "")) - limit) * (value - limit) > 0 for limit in bound.limits.values()
        ):
            return text
    return as_written(value)


def ratio_figure(row: MeasuredCell, section: Section, metric: str = "") -> str:
    """Write a row's ratio. An unpaired one is marked where others of its column are paired."""
    if not (ratio := row.ratios.get(metric or section.ratio_metric)):
        return "reference" if row in section.references else ""
    is_odd = section.ratio_metric and not (ratio.is_paired or row.twin)
    return with_interval(ratio.estimate, "ratio") + (" (unpaired)" if is_odd else "")


def ratio_heading(section: Section) -> str:
    return f"ratio to {section.machine_comparisons[0].first}" if section.compares_machines else "ratio"


def ratio_title(section: Section, metric: str) -> str:
    names = section.divided(metric) or [metric]
    return " or ".join(title(name) if name == metric else heading(name, section) for name in names)


def lengths_method(section: Section) -> str:
    """Say where tokens have taken the place of samples."""
    fair = [fair_metric(group) for group in section.by_work]
    if "" in fair:
        return (
            "Cells whose samples differ in length have no ratio and no rank, since their rate in tokens is "
            "that of one worker. To count all workers, give that metric per_worker: true."
        )
    if not section.token_metrics:
        return ""
    rates = " or ".join(heading(name, section) for name in section.token_metrics)
    where = "Where the samples of a model" if "throughput" in fair else "Since the samples"
    measured = [row for row in section.rows if "throughput" in row.estimates]
    lacking = any(row.estimates.keys().isdisjoint(section.token_metrics) for row in measured)
    rest = " A cell without that rate has neither." if lacking and "throughput" not in fair else ""
    return f"{where} differ in length, ranks and ratios go by {rates}.{rest}"


def unpaired_method(section: Section, metric: str) -> str:
    """Explain the ratios of a benchmark whose cells took no turns."""
    pairs = [(row, row.reference) for row in section.rows if metric in row.ratios]
    how = "took no turns" if all(were_measured_together(*pair) for pair in pairs) else "were measured apart"
    return (
        f"Ratio is {ratio_title(section, metric)} over the reference's. The cells {how}, so it holds the "
        "machine's drift."
    )


def pairing_method(section: Section) -> str:
    if not section.ratio_metric:
        return ""
    divided = ratio_title(section, section.ratio_metric)
    if section.compares_machines:
        first = section.machine_comparisons[0].first
        return f"Ratio is {divided} over that of the matching cell on {first}, the reference machine."
    return (
        f"Ratio is {divided} over that of the reference, the first cell with the same "
        "model and data. The cells took turns, so the drift of the machine is part of each cell's own "
        "interval, and not of the ratios and speedups."
    )


def arithmetic_method(columns: list[str]) -> str:
    counted = "Arithmetic is that of the model's matrix products and convolutions, forward and backward."
    if "mfu" in columns:
        return f"{counted} MFU is its share of the device's dense peak."
    return f"{counted} For its share of the device's peak, the MFU, give peak_tflops."


def scaling_method(section: Section) -> str:
    if not section.series:
        return ""
    baselines = [series[0].planned for series in section.series]
    batches: dict[str, set[int]] = {}
    for settings in (planned.spec.settings for planned in baselines if planned.spec.settings.batch_size):
        is_strong = settings.global_batch_size
        kind = (
            "Strong scaling, with a global batch of"
            if is_strong
            else "Weak scaling, with a batch per worker of"
        )
        batches.setdefault(kind, set()).add(settings.global_batch_size or settings.batch_size)
    kinds = "".join(f"{kind} {_sizes(sorted(sizes))}. " for kind, sizes in batches.items())
    odd = _with_another_base(section)
    usual = (series[0].planned for series in section.series if series not in odd)
    names = " or ".join(dict.fromkeys(map(labels.placement, usual)))
    speedup = f"throughput over that of the same settings on {names}"
    if any(fair_metric(series) not in ("throughput", "") for series in section.series):
        speedup += ", and counts tokens where the samples differ in length"
    elif section.series[0][0].better("throughput") == "lower":
        speedup = f"the time of the same settings on {names}, over the cell's own"
    method = f"{kinds}Speedup is {speedup}. Efficiency is speedup over the ratio of workers."
    if not odd:
        return method
    bases = [f"{labels.placement(series[0].planned)} for {series[0].series_label}" for series in odd]
    caveat = "Figures with different bases cannot be compared."
    return f"{method} The base is instead {shortened(bases, _MOST_BASES)}. {caveat}"


def base_notes(section: Section) -> dict[tuple[MeasuredCell, str], str]:
    """Return a note for each cell's speedup and efficiency, if these have an unusual base."""
    return {
        (cell, metric): f"(against {labels.placement(series[0].planned)})"
        for series in _with_another_base(section)
        for cell in series
        for metric in DERIVED_UNITS
    }


def _with_another_base(section: Section) -> list[list[MeasuredCell]]:
    """Return the series that start at another count of workers than most do."""
    counts = Counter(series[0].workers for series in section.series)
    usual = min(counts, key=lambda workers: (-counts[workers], workers), default=0)
    return [series for series in section.series if series[0].workers != usual]


def failed_checks(row: MeasuredCell, section: Section) -> list[str]:
    return list(dict.fromkeys(check(each, section) for each in row.failed_checks))


def dates(row: MeasuredCell) -> str:
    """Give the day on which a cell was measured, or the first and the last."""
    days = sorted({run.record.started[:10] for run in row.runs if run.record and run.record.started})
    return " to ".join(dict.fromkeys(days[:1] + days[-1:]))


def tally(analysis: Analysis) -> str:
    """Count the cells of a report by their outcomes."""
    outcomes = Counter(row.outcome for row in analysis.rows)
    words = {each: "with a failed check" if each is Outcome.CHECK_FAILED else each for each in outcomes}
    order = sorted(outcomes, key=lambda each: (each is not Outcome.OK, words[each]))
    counts = ", ".join(f"{outcomes[each]:,} {words[each]}" for each in order)
    return f"{outcomes.total():,} {'cell' if outcomes.total() == 1 else 'cells'}: {counts}"


def shortened(texts: list[str], most: int) -> str:
    """Join the first texts with semicolons, and count the rest."""
    return "; ".join([*texts[:most], f"and {len(texts) - most} more"] if texts[most:] else texts)


def trace_name(path: Path) -> str:
    top = path.parts[path.parts.index("trace") + 1]
    framework = "PyTorch" if path.name.endswith(".pt.trace.json") else "TensorFlow"
    return f"{framework} profile of {top}" if top.startswith("rank") else "Horovod timeline"


def _sizes(sizes: list[int]) -> str:
    return f"{sizes[0]} to {sizes[-1]}" if sizes[4:] else " or ".join(map(str, sizes))
