"""What the reader of a cell's numbers should know."""

from collections.abc import Iterator
from itertools import combinations

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.peers import can_divide, paired_difference
from trainmark.analysis.stats.intervals import outliers, repeats_needed, spread
from trainmark.messages.advice import rerun
from trainmark.plan.schedule.pairing import partner_groups, why_no_turns
from trainmark.schema.run import Run
from trainmark.schema.status import FAILURES

_WIDE_SPREAD, _WANTED_MARGIN = 0.1, 0.05
# In percent of a run's time.
_DISTURBANCES = {
    "other_load": (10, "Other programs took up to {:.0f}% of its time. Stop them, and then {again}"),
    "steal": (
        5,
        "The hypervisor kept up to {:.0f}% of its cores' time. Use dedicated cores, or more repeats.",
    ),
}


def unlike_conditions(cells: list[MeasuredCell]) -> Iterator[str]:
    """Say why some cells of one benchmark have no ratio between them, and are not ranked."""
    pairs = list(combinations({cell.conditions for cell in cells if cell.counted}, 2))
    if kinds := sorted({each.hardware for a, b in pairs if a.has_unwanted_hardware(b) for each in (a, b)}):
        yield (
            f"Its cells ran on {len(kinds)} kinds of hardware ({'; '.join(kinds)}), so there is no ratio or "
            "ranking across them. On a cluster, set constraint. "
            f"To measure them again, {rerun(cells[0].benchmark)}"
        )
    if any(a.has_another_method(b) for a, b in pairs):
        yield (
            "Its cells were measured by different revisions of trainmark's method, so there is no ratio or "
            "ranking across them. Measure all with one release of trainmark."
        )


def disturbances(records: list[Run], benchmark: str = "") -> Iterator[str]:
    """What went on beside these runs. Without a benchmark, they are not stored, and need no `rerun`."""
    again = rerun(benchmark) if benchmark else "measure again."
    for name, (limit, text) in _DISTURBANCES.items():
        if (worst := max((getattr(record, name) or 0 for record in records), default=0)) >= limit:
            yield text.format(worst, again=again)
    if shared := sorted({gpu for record in records for gpu in record.shared_gpus}):
        yield f"Someone else used {', '.join(shared)} during a run. Free it, and then {again}"
    yield from dict.fromkeys(text for record in records for text in record.warnings)


def cell_notices(cell: MeasuredCell) -> Iterator[str]:
    if cell.survivors:
        retried = (
            f" {cell.retried} failed and were tried again: see attempts/ in its folder."
            if cell.retried
            else ""
        )
        remedy = f"Fix the cause, and then {rerun(cell.benchmark)}"
        if cell.planned.files:
            remedy = "Replace or remove the logs of the others."
        elif not cell.retried and not any(run.status in FAILURES for run in cell.bad_runs):
            remedy = "Run the workflow again for the others."
        yield (f"{cell.survivors.capitalize()}, and its numbers come from those alone.{retried} {remedy}")
    good = len(cell.runs) - len(cell.bad_runs)
    if good > len(cell.counted) > 0:
        yield (
            f"Only the {len(cell.counted)} of {good} repeats on the newest run's hardware count. "
            f"To measure all again, {rerun(cell.benchmark)}"
        )
    if cell.oversubscribed:
        needed = max(cell.settings.worker_counts) * cell.settings.threads
        machines = [record.hardware for record in cell.counted.values()]
        cores = min(each.get("physical_cores", each.get("cores", 0)) for each in machines)
        kind = "physical cores" if any("physical_cores" in each for each in machines) else "cores"
        yield (
            f"Oversubscribed: {needed} threads shared {cores} {kind}, so it is left out of scaling figures. "
            "Use fewer workers or threads."
        )
    samples = cell.samples.get(cell.headline, {})
    # Turns take the spread out of the ratios, and a precision has a notice of its own.
    if (noise := spread(cell.values(cell.headline))) > _WIDE_SPREAD and not (
        cell.took_turns or cell.planned.precision
    ):
        yield (
            f"Its {cell.headline} spreads by {noise:.0%} between runs. "
            f"An interval of ±5% needs {repeats_needed(noise, _WANTED_MARGIN)} repeats, or a quieter machine."
        )
    for position in [] if cell.took_turns else outliers(list(samples.values())):
        repeat, value = list(samples.items())[position]
        yield f"Repeat {repeat} is an outlier ({cell.headline} {value:.4g}), and is kept. Check its log."


def unpaired(cells: list[MeasuredCell]) -> Iterator[tuple[MeasuredCell, str]]:
    """For the cells of one benchmark: which did not take turns although they should, and why."""
    has_partners = {
        each.id for group in partner_groups(c.planned for c in cells) if group[1:] for each in group
    }
    for cell in cells:
        if not (cell.settings.paired and cell.counted):
            continue
        reference, metric = cell.reference, cell.headline
        alone = [run for run in cell.counted.values() if not run.turns]
        if alone:
            reason = why_no_turns(cell.planned.spec) or _why_alone(alone[0], cell, cell.id in has_partners)
            share = f" in {len(alone)} of {len(cell.counted)} repeats" if cell.took_turns else ""
            yield cell, f"It took no turns{share}, because {reason}."
        elif (
            reference.took_turns
            and can_divide(cell, reference, metric)
            and not paired_difference(cell, reference, metric)
        ):
            remedy = f"To pair them, {rerun(cell.benchmark)}"
            yield cell, f"No turns link it to the reference, so drift is part of its ratio. {remedy}"


def _why_alone(run: Run, cell: MeasuredCell, has_partners: bool) -> str:
    if not has_partners:
        return "no other cell that could has the same model, data and place"
    if cell.planned.spec.command and not run.timed:
        return "its program does not call trainmark.timed"
    return run.unpaired or "no partner was there to take them with"
