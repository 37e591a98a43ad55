"""Compares the runs of two tables, cell by cell."""

from collections import defaultdict

from trainmark.analysis.gate import judge
from trainmark.analysis.sides import CIRCUMSTANCES, Side, facts_of, pair_up, sides_of
from trainmark.common.errors import UserError, suggest
from trainmark.common.handover import Change, Comparison
from trainmark.common.metric import direction
from trainmark.common.tables import Table

_MOST_NAMED = 4


def compare_runs(
    old_rows: Table, new_rows: Table, result: Comparison, better: str | None = None
) -> Comparison:
    """Fills in `result`, which names the metric and the threshold."""
    old, new, metric = sides_of(old_rows), sides_of(new_rows), result.metric
    if not (pairs := pair_up(old, new)):
        raise UserError("no old cell has the settings of exactly one new cell. Run one config for both")
    if all(_are_the_same_runs(before, after) for before, after in pairs.items()):
        raise UserError("both sides are the same runs. Measure again under a new tag: --config tag=TEXT")
    names, measured, seen = _labels(old), [], set()
    for before in old:
        after = pairs.get(before)
        # A cell in two benchmarks is one measurement.
        if (key := (_runs(before, metric), after and _runs(after, metric))) not in seen:
            seen.add(key)
            if change := _without_a_ratio(names[before], before, after, metric):
                result.changes.append(change)
            elif after and before.measurements(metric):
                measured.append((names[before], before.measurements(metric), after.measurements(metric)))
    if not measured and not result.count("broken"):
        known = [row["metric"] for row in new_rows if row["metric"]]
        hint = "Measure both sides" if metric in known else suggest(metric, known)
        raise UserError(f"no cell has {metric} from separate runs on both sides. {hint}")
    if measured:
        result.unit = measured[0][2][0].get("unit", "")
        is_higher = (better or _better(metric, measured[0][2][0])) == "higher"
        result.changes += judge(
            [(name, _values(a), _values(b)) for name, a, b in measured], result.threshold, is_higher
        )
    result.differences = _differences(pairs)
    if added := len(new) - len(pairs):
        result.differences.append(f"cells only on the new side: {added}")
    return result


def _without_a_ratio(label: str, old: Side, new: Side | None, metric: str) -> Change | None:
    had = old.measurements(metric)
    if new is None:
        return (
            Change(label=label, verdict="missing", remark="no single new cell has its settings")
            if had
            else None
        )
    if new.trouble and not old.trouble:
        return Change(label=label, verdict="broken", remark=f"was ok, and now is {new.trouble}")
    has = new.measurements(metric)
    if had and not has:
        return Change(label=label, verdict="missing", remark=new.trouble or f"the new cell has no {metric}")
    if has and not had:
        return Change(label=label, remark=f"the old cell has no {metric}")
    if had and had[0].get("unit") != has[0].get("unit"):
        return Change(
            label=label, remark=f"the unit changed from {had[0].get('unit')} to {has[0].get('unit')}"
        )
    if had and _are_the_same_runs(old, new, metric):
        return Change(label=label, remark="both sides are the same runs")
    return None


def _runs(side: Side, metric: str | None = None) -> frozenset[tuple[str, ...]]:
    rows = [row for row in side.rows if metric in (None, row["metric"]) or row["status"] != "ok"] or side.rows
    return frozenset(
        tuple(row.get(name, "") for name in ("cell", "repeat", "status", "started", "value")) for row in rows
    )


def _are_the_same_runs(old: Side, new: Side, metric: str | None = None) -> bool:
    """Also if one side has only added repeats to the other's."""
    before, after = _runs(old, metric), _runs(new, metric)
    return before <= after or (after <= before and not new.trouble)


def _values(rows: Table) -> list[float]:
    return [float(row["value"]) for row in rows]


def _better(metric: str, row: dict[str, str]) -> str:
    if known := direction(metric, row.get("unit", ""), row.get("better")):
        return known
    raise UserError(f"it is not known whether a higher {metric} is better. Pass --better higher or lower")


def _labels(sides: list[Side]) -> dict[Side, str]:
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for side in sides:
        for name, text in side.settings.items():
            values[side.benchmark, name].add(text)
    labels = {}
    for side in sides:
        varying = [
            name for name, text in side.settings.items() if text and len(values[side.benchmark, name]) > 1
        ]
        words = [f"{name}={side.settings[name][:60]}" for name in varying if name != "workers_per_node"]
        labels[side] = ": ".join(filter(None, [side.benchmark, ", ".join(words)]))
    return labels


def _differences(pairs: dict[Side, Side]) -> list[str]:
    old, new = _circumstances(list(pairs)), _circumstances(list(pairs.values()))
    return [
        f"{name}: {_some(old[name])} → {_some(new[name])}"
        for name in {**old, **new}
        if old[name] != new[name]
    ]


def _circumstances(sides: list[Side]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for row in (row for side in sides for row in side.rows if row["status"] == "ok"):
        facts = {name: row.get(name, "") for group in (*CIRCUMSTANCES, ("hosts",)) for name in group}
        for name, value in (facts | facts_of(row, "hardware") | facts_of(row, "software")).items():
            found[name].update(filter(None, [value]))
    return found


def _some(values: set[str]) -> str:
    return ", ".join(sorted(values)[:_MOST_NAMED]) + ", …" * (len(values) > _MOST_NAMED) or "none"
