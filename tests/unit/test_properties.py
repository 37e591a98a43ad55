"""What holds of every grid, and of every cell's id."""

import json
from itertools import product

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

seeded = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
texts = st.text(st.characters(min_codepoint=32, max_codepoint=0x24F, categories=["L", "N", "P", "S", "Zs"]))
values = texts | st.sampled_from(["../..", "/etc", "1", "1.0", "01", "true", "null", "a/b", "a_b"])
grids = st.dictionaries(
    st.sampled_from("abcd"), st.lists(values, min_size=1, max_size=3, unique=True), min_size=1
)


def cells(plan, params, top=None, **keys):
    command = "echo " + " ".join(f"{{{name}}}" for name in sorted(params))
    benchmark = {"name": "b", "command": command, "params": params, **keys}
    entries = plan(json.dumps({"benchmarks": [benchmark], **(top or {})}, ensure_ascii=False)).cells
    return {entry.id: frozenset(entry.spec.settings.params.items()) for entry in entries}


def points(params):
    return {frozenset(zip(params, chosen, strict=True)) for chosen in product(*params.values())}


@seeded
@given(grids)
def test_each_combination_is_one_cell_with_a_safe_id(plan, params):
    found = cells(plan, params)
    assert set(found.values()) == points(params) and len(found) == len(points(params))
    assert all(cell.isascii() and "/" not in cell and cell[0] != "." and len(cell) < 100 for cell in found)


@seeded
@given(grids, st.randoms(use_true_random=False), st.integers(1, 9))
def test_order_and_bookkeeping_change_no_id(plan, params, chance, repeats):
    shuffled = {name: chance.sample(params[name], len(params[name])) for name in reversed(params)}
    other = cells(plan, shuffled, name="other", repeats=repeats, timeout=repeats, metrics={"m": r"(\d+)"})
    assert other == cells(plan, params)


@seeded
@given(grids, values)
def test_a_longer_axis_keeps_the_old_cells_and_a_tag_keeps_none(plan, params, value):
    before, name = cells(plan, params), min(params)
    assert before.items() <= cells(plan, params | {name: [value, *params[name]]}).items()
    assert before.keys().isdisjoint(cells(plan, params, top={"tag": f"t{value}"}))


@seeded
@given(grids)
def test_cases_spell_out_the_same_cells_as_axes(plan, params):
    name = min(params)
    cases = [{"params": {name: value}} for value in params[name]]
    assert cells(plan, params | {name: ["overridden"]}, cases=cases) == cells(plan, params)


@seeded
@given(grids.filter(lambda params: len(params[min(params)]) > 1))
def test_an_exclusion_removes_the_cells_with_its_value_and_no_other(plan, params):
    name = min(params)
    unwanted, *rest = params[name]
    assert cells(plan, params, exclude=[{name: unwanted}]) == cells(plan, params | {name: rest})
