"""Recognises a program that ends well without having trained, which would pass for a very fast one."""

from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.analysis.compare.gate import clearly_more_fail
from trainmark.analysis.compare.speed import timed_runs
from trainmark.messages.analysis import Breakage
from trainmark.schema.diagnostic import Diagnostic

# Where no metric shows that the work was done, a run this much shorter than before is not believed.
_COLLAPSE = 5
# Shorter runs are mostly the start of a process, whose time varies that much by itself.
_SHORTEST_SECONDS = 0.25


def why_not_trained(old: ComparedCell, new: ComparedCell) -> Diagnostic | None:
    """Return the sign that the new cell's runs did no training, if there is one."""
    # Our clock has seen the steps of a timed run, even where it could not count their samples.
    if not (old.printed and new.printed) or len(timed_runs(new)) == len(new.printed):
        return None
    lost = sorted(frozenset.intersection(*old.printed) - frozenset.union(*new.printed))
    silent = [(sum(not names for names in cell.printed), len(cell.printed)) for cell in (old, new)]
    if "throughput" in lost or clearly_more_fail(*silent):
        had = "throughput" if "throughput" in lost else min(frozenset.union(*old.printed))
        return Breakage.EXITS_WITHOUT_A_METRIC(metric=had)
    # The first run alone may have been long because it filled a cache.
    old_times, new_times = old.values("wall_time"), new.values("wall_time")
    if (lost or not any(new.printed)) and len(old_times) > 1 and new_times:
        before, after = min(old_times), max(new_times)
        if before > max(_SHORTEST_SECONDS, _COLLAPSE * after):
            if lost:
                return Breakage.ENDS_EARLY_WITHOUT_A_METRIC(after=after, before=before, metric=lost[0])
            return Breakage.ENDS_EARLY_WITHOUT_ANY_METRIC(after=after, before=before)
    return None
