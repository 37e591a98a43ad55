"""The settings `timed` and `samples` of a command."""

import pytest

from trainmark.messages.errors import UserError


def timing_of(cells):
    return [(cell.spec.settings.timed, cell.spec.settings.samples) for cell in cells]


def test_they_are_part_of_the_id_only_where_they_are_given(entries):
    variants = ["", ", timed: false", ", timed: true", ", timed: true, samples: 8"]
    plain, off, timed, counted = (entries(f"command: a{keys}")[0] for keys in variants)
    assert plain.id == off.id and len({plain.id, timed.id, counted.id}) == 3
    assert plain.columns.keys().isdisjoint(["timed", "samples"])
    assert (counted.columns["timed"], counted.columns["samples"]) == ("true", "8")


def test_the_defaults_reach_only_the_commands_that_have_a_use_for_them(entries):
    cases = "cases: [{model: mnist_mlp}, {command: a}, {command: b, timed: false}, {command: c, samples: 2}]"
    cells = entries(cases, top="defaults: {timed: true, samples: 8}")
    assert timing_of(cells) == [(False, 0), (True, 8), (False, 0), (True, 2)]


def test_params_of_the_same_names_stay_params(entries):
    keys = "command: 'a {samples} {timed}', params: {timed: x}, cases: [{samples: 1}, {samples: 2}]"
    cells, under_defaults = entries(keys), entries(keys, top="defaults: {timed: true, samples: 8}")
    assert [(cell.columns["timed"], cell.columns["samples"]) for cell in cells] == [("x", "1"), ("x", "2")]
    assert timing_of(cells) == [(False, 0)] * 2
    assert [cell.id for cell in under_defaults] == [cell.id for cell in cells]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("model: mnist_mlp, timed: true", "Built-in training is always timed"),
        ("model: mnist_mlp, samples: 8", "give batch_size"),
        ("logs: a.log, timed: true", "'timed' has no effect"),
        ("command: a, samples: 8", "under timed: true. Add that"),
        ("command: a, timed: true, samples: 0", "samples"),
        ("command: a, timed: true, samples: [8, 16]", "samples"),
        ("command: 'a {samples}', timed: true, samples: 8", "move it under params"),
        ("command: 'a {samples}', timed: true, samples: 8, params: {samples: 1}", "Rename the param"),
        ("command: 'a {batch_size}', timed: true, samples: 8, batch_size: [8, 16]", "sizes 8 and 16"),
    ],
)
def test_they_are_refused_where_they_make_no_sense(entries, keys, expected):
    with pytest.raises(UserError, match=expected):
        entries(keys)
