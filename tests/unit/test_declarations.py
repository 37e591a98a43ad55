"""A setting is declared once, and the config, its schema and the manual follow from that."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from trainmark.messages.errors import UserError

# Plans c.yaml with one more line in schema/settings.py.
WITH_A_NEW_SETTING = """
import importlib.util, json, sys
from pathlib import Path
found = importlib.util.find_spec("trainmark.schema.settings")
module = sys.modules[found.name] = importlib.util.module_from_spec(found)
before = "    conformance: bool = False\\n"
declaration = '    accumulation: int = setting(1, "batches for each update")\\n'
exec(Path(found.origin).read_text().replace(before, declaration + before), vars(module))

from manual.pages import generated_files
from trainmark.plan.build import make_plan
cells = make_plan(Path("c.yaml"), {}).cells
pages = generated_files()
print(json.dumps({
    "cells": [[each.id, each.spec.settings.accumulation, each.columns["accumulation"]] for each in cells],
    "manual": [name for name, text in pages.items() if "batches for each update" in text],
}))
"""


def test_one_declaration_makes_an_axis_a_column_and_a_row_of_the_manual_and_changes_no_id(entries):
    (before,) = entries("model: mnist_mlp, strategy: single, device: cpu")
    Path("c.yaml").write_text(
        "benchmarks: [{name: b, model: mnist_mlp, strategy: single, device: cpu, accumulation: [1, 4, 8], "
        "exclude: {accumulation: 8}}]"
    )
    found = json.loads(subprocess.check_output([sys.executable, "-c", WITH_A_NEW_SETTING]))
    default, other = found["cells"]
    assert default == [before.id, 1, ""]
    assert other[0] != before.id and other[1:] == [4, "4"]
    assert found["manual"] == ["config.schema.json", "reference/keys.md"]


def test_built_in_cells_always_have_the_column_framework(entries):
    assert entries("model: mnist_mlp")[0].columns["framework"] == "tensorflow"


def test_a_list_under_model_args_is_an_axis_where_the_argument_is_one_value(entries):
    cells = entries("model: lstm, model_args: {layers: [1, 2], hidden_size: [8, 16], dropout: 0}")
    spelt_out = [
        f"{{layers: {layers}, hidden_size: {size}, dropout: 0}}" for layers in (1, 2) for size in (8, 16)
    ]
    assert len(cells) == 4
    assert [each.id for each in cells] == [
        e.id for e in entries(f"model: lstm, model_args: [{', '.join(spelt_out)}]")
    ]


def test_an_exclusion_can_name_values_of_such_an_axis(entries):
    cells = entries("model: lstm, model_args: {layers: [1, 2, 3]}, exclude: {model_args: {layers: [1, 3]}}")
    assert [each.spec.settings.model_args["layers"] for each in cells] == [2]


def test_other_lists_pass_whole(entries):
    Path("net.py").write_text("def build(widths): pass\n")
    (own,) = entries("model: 'net.py:build', model_args: {widths: [8, 16]}")
    (text,) = entries("model: lstm, dataset: ptb, dataset_args: {buckets: [10, 20]}")
    assert own.spec.settings.model_args == {"widths": [8, 16]}
    assert text.spec.settings.dataset_args == {"buckets": [10, 20]}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("{layers: []}", "the list is empty"),
        ("{layers: [1, x]}", "'x' is not a whole number"),
        ("{layer: [1, 2]}", "Did you mean 'layers'?"),
        (f"{{layers: &n {[*range(1, 999)]}, hidden_size: *n, embedding_size: *n}}", "over 100,000 runs"),
    ],
    ids=["empty", "wrong", "unknown", "huge"],
)
def test_a_bad_list_under_model_args_is_refused(entries, arguments, expected):
    with pytest.raises(UserError) as caught:
        entries(f"model: lstm, model_args: {arguments}")
    assert expected in str(caught.value)


def test_an_unknown_key_names_the_nearest_few(entries):
    with pytest.raises(UserError) as caught:
        entries("model: lstm, number_of_parallel_workers: 2")
    nearest = str(caught.value).partition("The nearest are: ")[2].removesuffix(".").split(", ")
    assert "workers" in nearest and len(nearest) < 5


@pytest.mark.parametrize(
    ("keys", "top", "expected"),
    [
        ("strategy_args: {transprt: mpi}", "", "transport"),
        ("faults: [{kil: 1, step: 2}]", "", "kill"),
        ("batch_size: {serch: [1, 2]}", "", "search"),
        ("repeats: {witin: 2%}", "", "within"),
        ("cases: [{metrics: {defaults: {pattern: a, unitt: s}}}]", "", "unit"),
        ("seed: 1", "environments: {cases: {pythn: a}}", "python"),
    ],
)
def test_an_unknown_key_is_compared_with_the_keys_of_its_own_mapping(entries, keys, top, expected):
    with pytest.raises(UserError, match=f"Did you mean '{expected}'"):
        entries(f"model: lstm, {keys}", top)


def test_an_exclusion_of_a_default_spares_a_cell_that_was_given_another_value(entries):
    keys = "model: mnist_mlp, device: cpu, exclude: {tf32: true}"
    assert len(entries(f"{keys}, tf32: [true, false]")) == 1


@pytest.mark.parametrize(
    ("keys", "where"),
    [
        ("model: lstm, model_args: {layers: [1, 4]}", "model_args.layers: 4"),
        *(
            (f"command: 'echo {{{name}}}', params: {{{name}: [a, b]}}", f"{prefix}{name}: b")
            for name in ("gpu_type", "warnings", "reduce")
            for prefix in ("", "param_")
        ),
    ],
)
def test_a_check_names_a_model_argument_or_a_param_whose_name_is_taken(entries, keys, where):
    cells = entries(f"{keys}, checks: {{metric: wall_time, max: 3, where: {{{where}}}}}")
    assert [len(each.checks) for each in cells] == [0, 1]
