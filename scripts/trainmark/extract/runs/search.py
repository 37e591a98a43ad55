"""What a search for the largest batch size has found so far."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from trainmark.extract.runs.outdated import mark_outdated
from trainmark.extract.runs.run import Extracted, extract_run
from trainmark.extract.stored.past import as_stored
from trainmark.schema.extraction import Probe
from trainmark.schema.metric import LARGEST_BATCH_SIZE
from trainmark.schema.plan import PlannedCell, Search
from trainmark.store import Store

_UNFINISHED = "the search for the largest batch size has not ended. Run again to resume"


def runs_of(planned: PlannedCell, repeats: Iterable[int], store: Store) -> list[Extracted]:
    runs = [extract_run(planned, repeat, store) for repeat in repeats]
    if planned.search:
        _conclude(planned.search, runs)
    mark_outdated(planned, [run.detail for run in runs], store.root)
    return runs


def _conclude(search: Search, runs: list[Extracted]) -> None:
    """For the runs of its cell. A probe must never pass for the measurement."""
    has_ended = search.largest and all(run.detail.status != "oom" for run in runs)
    for run in runs:
        detail = run.detail
        if has_ended:
            run.numbers |= {LARGEST_BATCH_SIZE: (search.largest, "")} if detail.status == "ok" else {}
        elif search.nothing_fits:
            detail.reason = f"even a batch of {search.low} runs out of memory. Search from a smaller size"
        elif detail.status in ("ok", "oom", "pending"):
            detail.status, detail.reason, detail.record, run.numbers = "pending", _UNFINISHED, None, {}
        elif detail.status != "skipped":
            detail.reason = f"the search stopped: {detail.reason}"


def read_probes(planned: PlannedCell, store: Store) -> Iterator[Probe]:
    """By size. Of two probes of one size the later stands, which had the whole length."""
    found = {}
    for cell in planned.search.probes if planned.search else ():
        with suppress(FileNotFoundError):  # it was cleaned away
            spec = store.read_spec(cell)
            runs = [extract_run(as_stored(planned, spec), n, store) for n in store.repeats(cell)]
            fits = all(run.detail.status != "oom" for run in runs)
            numbers = runs[0].numbers if runs and fits and runs[0].detail.status == "ok" else {}
            size = spec.settings.batch_size
            found[size] = Probe(planned.benchmark, planned.id, cell, size, fits, numbers)
    yield from (found[size] for size in sorted(found))
