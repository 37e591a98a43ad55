"""Says what a search for the fastest cell has found, and writes the winner's settings as in a config."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any

import yaml

from trainmark.analysis.fastest.outcome import SearchOutcome, search_outcomes
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.config.metrics.units import is_rate
from trainmark.config.settings import SETTINGS
from trainmark.messages.errors import counted
from trainmark.report.finding import Finding, joined
from trainmark.report.sentences import figures, wording
from trainmark.schema.fastest import Contender, Standing
from trainmark.schema.settings_data import to_stored
from trainmark.schema.status import Status

PASTE_HEADING = "The winner's settings, to paste in the place of the lists and of find_fastest:"
_MOST_NAMED = 5
# The last run may end a little after the budget, since its length is only estimated.
_NOTABLE_EXCESS = 1.05


def fastest_findings(section: Section) -> Iterator[Finding]:
    for search in search_outcomes(section.rows):
        effort = " ".join([*_left_out(search), _effort(search)])
        if search.cells(Standing.UNDECIDED):
            unfinished = "The search for the fastest cell has not ended."
            yield Finding(f"{unfinished} {_effort(search)} Run again to resume.")
        elif search.cells(Standing.NOT_COMPARABLE):
            yield Finding(f"The search found no fastest cell: {search.shared.reason}.")
        elif winner := search.winner:
            yield Finding(winner, _of_the_winner(search, winner, section))
            yield _rivals(search)
            yield Finding(effort)
        else:
            yield Finding(f"The search found no fastest cell. {effort}")


def ranking(section: Section) -> list[tuple[MeasuredCell, Contender]]:
    """Return the cells that fastest.csv lists, the best first."""
    searches = (search for search in search_outcomes(section.rows) if search.figure)
    return [(cell, entry) for search in searches for cell, entry in search.entries.items() if entry.rank]


def _of_the_winner(search: SearchOutcome, winner: MeasuredCell, section: Section) -> str:
    metric, runs = search.shared.metric, len(winner.counted)
    if not search.figure:
        return " led the short trials, but its full runs gave no figure."
    is_partial = search.cells(Standing.UNREACHED) or _failed(search)
    scope = f" of {counted(sum(bool(e.rank) for e in search.entries.values()), 'ranked cell')}"
    is_plain = metric in ("throughput", "tokens_per_second") or is_rate(section.units.get(metric, ""))
    name = "" if is_plain else f" ({wording.title(metric)})"
    title = "the likely fastest" if search.cells(Standing.TIED) else "the fastest"
    return (
        f" is {title}{scope if is_partial else ''}, at "
        f"{wording.quantity(winner, metric, section)}{name} in {counted(runs, 'fresh run')}."
    )


def _rivals(search: SearchOutcome) -> Finding:
    tied, slower = search.cells(Standing.TIED), search.cells(Standing.SLOWER)
    if not tied:
        return Finding(
            "Every other cell that was ranked is slower." if slower else "No other cell was ranked."
        )
    more = len(tied) - _MOST_NAMED
    end = f"; and {more} more. reports/fastest.csv has them all." if more > 0 else "."
    opening = f"The trials could not tell {counted(len(tied), 'cell')} from the winner: "
    return Finding(opening, *joined(tied[:_MOST_NAMED]), end)


def _left_out(search: SearchOutcome) -> Iterator[str]:
    if unreached := len(search.cells(Standing.UNREACHED)):
        yield (
            f"The budget did not reach {unreached:,} of {counted(len(search.entries), 'cell')}, so the "
            "fastest may be among those. Raise the budget, and the search goes on."
        )
    failed = _failed(search)
    if failed:
        yield f"{counted(failed, 'cell')} failed, and could not be ranked."
    if ran_out := len(search.cells(Standing.FAILED)) - failed:
        larger = len(search.cells(Standing.TOO_LARGE))
        effect = f", which ruled out {larger:,} more" if larger else ""
        yield f"{counted(ran_out, 'cell')} ran out of memory{effect}."


def _failed(search: SearchOutcome) -> int:
    return sum(cell.status is not Status.OOM for cell in search.cells(Standing.FAILED))


def _effort(search: SearchOutcome) -> str:
    spent, budget = search.shared.spent, search.shared.budget
    trials = counted(sum(entry.trials for entry in search.entries.values()), "trial")
    relation = ", more than" if spent > _NOTABLE_EXCESS * budget else " of"
    took = f"{_time(spent)}{relation} its budget of {_time(budget)}"
    return f"With {trials}, the search took {took}."


def _time(seconds: float) -> str:
    return f"{figures.rough(seconds)} s" if seconds < 120 else f"{figures.rough(seconds / 60)} min"


def settings_to_paste(section: Section) -> list[str]:
    """Return, for each search with a measured winner, the lines of YAML that single it out of the grid."""
    winners = (search.winner for search in search_outcomes(section.rows) if search.figure)
    return [text for winner in winners if winner and (text := _as_yaml(winner, section.rows))]


def _as_yaml(winner: MeasuredCell, grid: list[MeasuredCell]) -> str:
    chosen = {}
    for name, setting in SETTINGS.items():
        value = _value(winner, name)
        others = [other for cell in grid if (other := _value(cell, name)) != value]
        if name == "env":  # the others may be secrets, of which we have only a hash
            value = {key: text for key, text in value.items() if any(o.get(key) != text for o in others)}
        if others and (value or value is False or setting.unset):
            chosen[name] = setting.unset if value == "" else value
    return "\n".join(f"{name}: {_on_one_line(value)}" for name, value in chosen.items())


def _on_one_line(value: object) -> str:
    in_a_list = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**20
    )
    return in_a_list.strip()[1:-1]


def _value(cell: MeasuredCell, name: str) -> Any:
    """Return a setting's value as a config gives it, or None if the config of this cell does not."""
    settings, value = cell.settings, getattr(cell.settings, name, None)
    if name == "batch_size" and settings.global_batch_size:
        return None
    if name == "workers_per_node":  # it follows from workers and nodes
        return None
    if name == "tag":
        return cell.planned.spec.own_tag
    if name == "params":
        return {key: int(text) if _is_whole(text) else text for key, text in settings.params.items()}
    if name == "tuning" and value == {}:
        return True
    return to_stored(value) if is_dataclass(value) else value


def _is_whole(text: str) -> bool:
    return text.isdecimal() and str(int(text)) == text
