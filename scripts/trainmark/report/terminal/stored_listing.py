"""What `trainmark list` and `clean` print about stored cells."""

from collections import defaultdict

from rich.filesize import decimal

from trainmark.messages.errors import counted
from trainmark.plan import labels
from trainmark.plan.stored.from_results import as_planned, plan_of
from trainmark.report.terminal.table import table_text
from trainmark.schema.plan import PlannedCell
from trainmark.store.inventory import StoredCell
from trainmark.store.redaction import Redactor

_HEADER = ["cell", "settings", "tag", "measured (UTC)", "runs", "size"]
_HASH_LENGTH = 7


def list_cells(shown: list[StoredCell], stored: list[StoredCell], running: set[str]) -> tuple[str, str]:
    """A table of `shown`, and their total. The settings are those that tell a cell from all of `stored`."""
    redactor = Redactor(plan_of([as_planned(cell.spec) for cell in stored]))
    names, sizes = _descriptions(stored, redactor), [cell.size() for cell in shown]
    rows = [
        [
            redactor.text(cell.id),
            names[cell.id],
            redactor.text(cell.spec.settings.tag),
            f"{cell.measured:%Y-%m-%d %H:%M}",
            "running" if cell.id in running else cell.tally,
            decimal(size),
        ]
        for cell, size in zip(shown, sizes, strict=True)
    ]
    return table_text(rows, _HEADER, left_columns=5), f"{counted(len(shown), 'cell')}, {decimal(sum(sizes))}"


def _descriptions(stored: list[StoredCell], redactor: Redactor) -> dict[str, str]:
    kinds: dict[bool, dict[str, PlannedCell]] = defaultdict(dict)
    alike = defaultdict(list)
    for cell in stored:
        kinds[bool(cell.spec.training)][cell.id] = redactor.masked(as_planned(cell.spec))
    for is_built_in, cells in kinds.items():
        first = ["model" if is_built_in else "task", "command"]
        varying = [name for name in labels.varying_columns(list(cells.values())) if name != "tag"]
        for cell_id, planned in cells.items():
            words = labels.describe(planned, list(dict.fromkeys(first + varying))), labels.placement(planned)
            alike[", ".join(filter(None, words))].append((cell_id, planned.spec))
    found = {}
    for text, members in alike.items():
        facts = {
            cell_id: spec.software
            | {name: state[:_HASH_LENGTH] for name, state in spec.inputs.items()}
            | {"method revision": str(spec.revision or "none"), "paired": str(spec.settings.paired).lower()}
            for cell_id, spec in members
        }
        for cell_id, own in facts.items():
            differing = (
                n for n, value in own.items() if any(each.get(n) != value for each in facts.values())
            )
            found[cell_id] = ", ".join([text, *(f"{name} {own[name]}" for name in differing)])
    return found
