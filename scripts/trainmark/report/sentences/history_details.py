"""Describes each result in a cell's history, for its point in the plot and for the dialog that this opens."""

from collections import defaultdict
from collections.abc import Iterator

from trainmark.analysis.history.differences import changed_facts
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Analysis, History
from trainmark.analysis.stats.estimate import Estimate
from trainmark.extract.result import PastResult
from trainmark.messages.errors import counted
from trainmark.report.dialogs import Dialog
from trainmark.report.sentences import figures, wording
from trainmark.report.sentences.history import listed, occasion

_MOST_CHANGES = 50


def result_id(cell: MeasuredCell, result: PastResult) -> str:
    """Name a result for an address. It holds in later reports too, although the result's folder may move."""
    started = result.started.partition("+")[0]  # a plus in an address reads as a space
    return "@".join(filter(None, [result.stored_cell.partition("/")[0], cell.planned.machine, started]))


def failure(result: PastResult) -> str:
    return ": ".join(filter(None, [result.status, result.reason]))


def quantity(result: PastResult, metric: str, estimate: Estimate) -> str:
    return f"{figures.with_interval(estimate)} {result.units[metric]}".strip()


def dialogs(analysis: Analysis) -> Iterator[Dialog]:
    for section in analysis.sections:
        by_cell = defaultdict(list)
        for history in (each for each in section.watched_histories if each.has_a_past):
            by_cell[history.cell].append(history)
        for cell, histories in by_cell.items():
            yield from _dialogs_of(cell, histories)


def _dialogs_of(cell: MeasuredCell, histories: list[History]) -> Iterator[Dialog]:
    results = {id(each): each for each in histories[0].failures}
    values = defaultdict(list)
    for history in histories:
        for result, estimate in zip(history.results, history.estimates, strict=True):
            results[id(result)] = result
            runs = result.samples[history.metric]
            text = f"{quantity(result, history.metric, estimate)}, from {counted(len(runs), 'run')}"
            values[id(result)].append((wording.title(history.metric), text))
    in_order = sorted(results.values(), key=lambda each: each.started)
    for before, result in zip([None, *in_order], in_order, strict=False):
        rows = [
            *values[id(result)],
            ("log", result.log),
            ("started", f"{result.started[:16].replace('T', ' ')} UTC"),
            ("tag", result.tag),
            ("commit", result.facts.get("commit", "")),
            ("host", result.facts.get("host", "")),
            *([_changes(before, result)] if before else []),
            ("stored in", f"results/{result.stored_cell}"),
        ]
        yield Dialog(
            key=f"{cell.benchmark}/{result_id(cell, result)}",
            title=f"{cell.benchmark}: {cell.label}, {occasion(result)}",
            status=result.status if result.has_failed else "",
            paragraphs=list(filter(None, [result.reason])),
            rows=[row for row in rows if row[1]],
            cell=f"{cell.benchmark}/{cell.id}",
        )


def _changes(before: PastResult, result: PastResult) -> tuple[str, str]:
    changes = listed(changed_facts(before, result), _MOST_CHANGES)
    return f"changed since {occasion(before)}", changes or "nothing that was recorded"
