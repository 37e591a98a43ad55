"""Finds the largest batch size that fits, one probe after another.

It keeps no state: each step goes through the stored probes from the start, so any invocation can resume it.
"""

from collections.abc import Container
from dataclasses import replace

from trainmark.plan.schedule.due import repeats_so_far
from trainmark.plan.schedule.probes import at_size
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import is_settled
from trainmark.schema.status import Status
from trainmark.store import Store


def current_cell(searching: PlannedCell, store: Store, outdated: Container[str]) -> PlannedCell:
    """Return the probe that is due or has failed, or else the cell of the largest size that fits.

    The cells in `outdated` count as not stored.
    """
    search = searching.search
    assert search
    high, is_short = search.high, True
    while True:
        fits, too_large = 0, 0
        while size := _next_size(search.low, high, fits, too_large):
            probe = replace(at_size(searching, size, is_short), repeats=1, precision=None)
            status = Status.PENDING if probe.id in outdated else _status(probe, 1, store)
            if status not in (Status.OK, Status.OOM):
                return replace(probe, search=search)
            search = replace(search, probes=(*search.probes, probe.id))
            fits, too_large = (size, too_large) if status == Status.OK else (fits, size)
        largest = at_size(searching, fits or search.low, is_short=is_short and not fits)
        if not fits:
            return replace(largest, repeats=1, precision=None, search=replace(search, nothing_fits=True))
        repeats = [] if largest.id in outdated else store.repeats(largest.id)
        if all(_status(largest, repeat, store) != Status.OOM for repeat in repeats):
            counted = largest.repeats if largest.id in outdated else repeats_so_far(largest, store)
            return replace(largest, repeats=counted, search=replace(search, largest=fits))
        # A whole run, or one of several, can need more than its probe did.
        search = replace(search, probes=(*search.probes, largest.id))
        high, is_short = fits - 1, False


def _next_size(low: int, high: int, fits: int, too_large: int) -> int:
    """Return the size to try next, by doubling and then bisecting. Zero stands for no size, throughout."""
    if not fits:
        return low if low <= high and not too_large else 0
    if not too_large:
        return min(2 * fits, high) if fits < high else 0
    return (fits + too_large) // 2 if too_large - fits > 1 else 0


def _status(planned: PlannedCell, repeat: int, store: Store) -> Status:
    from trainmark.extract.runs.run import extract_run  # most plans can do without reading logs

    if not is_settled(store.read_run(planned.id, repeat), planned.spec):
        return Status.PENDING
    return extract_run(planned, repeat, store).detail.status
