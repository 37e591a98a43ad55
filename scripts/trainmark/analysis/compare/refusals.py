"""Finds the cells of a comparison that get no ratio, and says why and what to do about it."""

from collections.abc import Iterator

from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.analysis.compare.comparison import Change
from trainmark.analysis.compare.differences import some
from trainmark.analysis.compare.gate import clearly_more_fail
from trainmark.analysis.compare.no_training import why_not_trained
from trainmark.config.metrics.units import conversion
from trainmark.extract.runs.reduction import why_reduced_differently
from trainmark.schema.columns import DISTURBED_FACT
from trainmark.schema.run import DISTURBED

# A cell that ends like this on both sides cannot run here, and so has no speed that could be lost.
_CANNOT_RUN = ({"skipped"}, {"oom"})


def without_a_partner(label: str, old: ComparedCell) -> Change | None:
    if not old.ok_repeats:
        return None
    return missing(label, "no single new cell matches it", "Run one config for both sides.")


def missing(label: str, remark: str, remedy: str) -> Change:
    return Change(label, "missing", remark, blocks_gate=True, remedy=remedy, can_be_dropped=True)


def cannot_run(old: ComparedCell, new: ComparedCell) -> bool:
    return old.statuses == new.statuses and new.statuses in _CANNOT_RUN


def without_a_ratio(
    label: str, old: ComparedCell, new: ComparedCell, metric: str, across_hardware: bool
) -> Change | None:
    """Return the verdict of a pair whose values cannot be divided, or None if they can."""
    if stale := [side for side, cell in (("old", old), ("new", new)) if cell.is_stale]:
        remedy = f"Measure the {stale[-1]} side again, with: --config rerun_stale=true"
        return Change(label, remark=f"the {stale[-1]} result is stale", blocks_gate=True, remedy=remedy)
    if DISTURBED_FACT in new.facts and new.statuses <= {"ok", DISTURBED}:
        remedy = "Stop them, and measure the new side again."
        return Change(label, remark="other programs disturbed the new side", blocks_gate=True, remedy=remedy)
    if cause := breakage(old, new, metric):
        return Change(label, "broken", cause)
    if not old.values:
        return _without_an_old_value(label, old, new, metric)
    for remark, remedy in _unlike_measurements(old, new, metric, across_hardware):
        return Change(label, remark=remark, blocks_gate=True, remedy=remedy)
    return None


def breakage(old: ComparedCell, new: ComparedCell, metric: str) -> str:
    """Say how the new cell fails where the old one did not. The text is empty if it does not."""
    if new.trouble and not old.trouble:
        return f"was ok, and now is {new.trouble}"
    if (old.ok_repeats and not new.ok_repeats) or clearly_more_fail(
        (old.repeats - old.ok_repeats, old.repeats), (new.repeats - new.ok_repeats, new.repeats)
    ):
        return f"{old.tally} before, and {new.tally} now; {new.trouble}"
    if old.values and not new.values:
        return f"it had a {metric}, and has none now" + (f", with {new.tally}" if new.trouble else "")
    return why_not_trained(old, new)


def unit_change(old: ComparedCell, new: ComparedCell) -> str:
    if conversion(old.unit, new.unit) is not None:
        return ""
    return f"the unit changed from {old.unit or 'none'} to {new.unit or 'none'}"


def _without_an_old_value(label: str, old: ComparedCell, new: ComparedCell, metric: str) -> Change:
    remark = f"the old cell has no {metric}" if new.values else f"neither side has a {metric}"
    if old.trouble:
        return missing(label, f"{remark}, with {old.tally}", "Fix what fails, and measure again.")
    remedy = "Measure the old side again." if new.values else "Give it that metric, or compare another."
    return missing(label, remark, remedy)


def _unlike_measurements(
    old: ComparedCell, new: ComparedCell, metric: str, across_hardware: bool
) -> Iterator[tuple[str, str]]:
    """Yield what, apart from the user's change, would be part of the ratio, each with its remedy."""
    if why := why_reduced_differently(metric, old.reduce, new.reduce):
        yield "the two sides were reduced in different ways", why
    if changed := unit_change(old, new):
        yield changed, "Give the metric the same unit on both sides."
    before, after = old.facts.get("revision"), new.facts.get("revision")
    # Each framework counts its own revisions.
    if before and after and before != after and old.columns.get("framework") == new.columns.get("framework"):
        yield (
            f"trainmark's method changed from revision {some(before)} to {some(after)}",
            "Measure both sides with one release of trainmark.",
        )
    if old.hardware and new.hardware and old.hardware != new.hardware and not across_hardware:
        yield (
            f"the hardware changed from {old.hardware} to {new.hardware}",
            "Measure both sides on the same hardware. To compare the machines themselves, run: "
            "trainmark compare OLD NEW --across-hardware",
        )
