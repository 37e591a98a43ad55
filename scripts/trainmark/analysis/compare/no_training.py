"""Recognises a program that ends well without having trained, which would pass for a very fast one."""

from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.analysis.compare.gate import clearly_more_fail

# Where no metric shows that the work was done, a run this much shorter than before is not believed.
_COLLAPSE = 5
# Shorter runs are mostly the start of a process, whose time varies that much by itself.
_SHORTEST_SECONDS = 0.25


def why_not_trained(old: ComparedCell, new: ComparedCell) -> str:
    """Return the sign that the new cell's runs did no training, or an empty text if there is none."""
    if not (old.printed and new.printed):
        return ""
    lost = sorted(frozenset.intersection(*old.printed) - frozenset.union(*new.printed))
    silent = [(sum(not names for names in cell.printed), len(cell.printed)) for cell in (old, new)]
    if "throughput" in lost or clearly_more_fail(*silent):
        had = "throughput" if "throughput" in lost else min(frozenset.union(*old.printed))
        return f"it had a {had}, and now exits with 0 without one, so it seems not to train"
    # The first run alone may have been long because it filled a cache.
    if (lost or not any(new.printed)) and len(old.wall_times) > 1 and new.wall_times:
        before, after = min(old.wall_times), max(new.wall_times)
        if before > max(_SHORTEST_SECONDS, _COLLAPSE * after):
            sign = f"it no longer prints {lost[0]}" if lost else "it has no metric that shows its work"
            return (
                f"it ends after {after:.2g} s instead of {before:.3g} s, and {sign}, so it seems not to "
                "train. If it does, give it a metric that both sides print after training"
            )
    return ""
