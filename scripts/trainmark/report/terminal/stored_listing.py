"""Lays out the table of stored cells that `trainmark list` and `clean` print."""

from collections import Counter, defaultdict
from dataclasses import replace

from rich.filesize import decimal

from trainmark.extract.redaction import Redactor
from trainmark.messages.errors import counted
from trainmark.plan import labels
from trainmark.plan.stored.from_results import as_planned, plan_of
from trainmark.report.terminal.table import table_text
from trainmark.schema.plan import PlannedCell
from trainmark.schema.spec import Spec
from trainmark.store.inventory import StoredCell
from trainmark.workloads import workload_of

_HEADER = ["cell", "settings", "tag", "measured (UTC)", "runs", "size"]
_HASH_LENGTH = 7


def list_cells(shown: list[StoredCell], stored: list[StoredCell], running: set[str]) -> tuple[str, str]:
    """Return a table of `shown`, and their total. It names the settings that tell all of `stored` apart."""
    redactor = Redactor(plan_of([as_planned(cell.spec) for cell in stored]))
    names, sizes = _descriptions([cell.spec for cell in stored], redactor), [cell.size() for cell in shown]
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


def _descriptions(specs: list[Spec], redactor: Redactor) -> dict[str, str]:
    """Describe each cell by its settings, and by its software and inputs where the settings are the same."""
    # A nightly job stores the same settings again and again, so each of them is masked and worded once.
    by_settings = defaultdict(list)
    for spec in specs:
        by_settings[repr(replace(spec.settings, tag=""))].append(spec)
    by_kind: dict[str, list[tuple[PlannedCell, list[Spec]]]] = defaultdict(list)
    for same in by_settings.values():
        by_kind[workload_of(same[0]).marker].append((redactor.masked(as_planned(same[0])), same))
    by_text: dict[str, list[Spec]] = defaultdict(list)
    for key, groups in by_kind.items():
        varying = [name for name in labels.varying_columns([each for each, _ in groups]) if name != "tag"]
        columns = list(dict.fromkeys([key, "command", *varying]))
        for planned, same in groups:
            words = labels.describe(planned, columns), labels.placement(planned)
            by_text[", ".join(filter(None, words))] += same
    return {
        cell: ", ".join([text, *map(redactor.text, facts)])
        for text, same in by_text.items()
        for cell, facts in _differences(same).items()
    }


def _differences(specs: list[Spec]) -> dict[str, list[str]]:
    """Return, for each cell, the facts of its identity that not all of these cells share."""
    facts = {
        spec.cell: spec.software
        | {name: state[:_HASH_LENGTH] for name, state in spec.inputs.items()}
        | {"method revision": str(spec.revision or "none"), "paired": str(spec.settings.paired).lower()}
        for spec in specs
    }
    counts = Counter(fact for own in facts.values() for fact in own.items())
    return {
        cell: [f"{name} {value}" for name, value in own.items() if counts[name, value] < len(facts)]
        for cell, own in facts.items()
    }
