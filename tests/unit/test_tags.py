"""A tag chooses results only as a whole, in `list`, `clean`, `compare` and the history."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from trainmark.analysis.compare.comparison import Comparison
from trainmark.analysis.compare.runs import compare_runs
from trainmark.cli.clean import clean
from trainmark.cli.list import list_stored
from trainmark.config.tags import joined
from trainmark.extract.stored.tags import plan_of_tag
from trainmark.messages.errors import UserError
from trainmark.plan.stored.lineage import lineages
from trainmark.schema.files import log_path, spec_path
from trainmark.schema.run import Run, now
from trainmark.store import Store


@pytest.fixture
def measure(plan):
    """Stores a run of each cell under each of the run's tags, and gives the last plan."""

    def under(*run_tags, own="''", earlier_release=False):
        for tag in run_tags:
            made = plan(f"benchmarks: [{{name: b, command: ls, tag: {own}}}]", tag=tag)
            for planned in made.cells:
                Store().write_spec(planned.spec)
                Store().write_run(planned.id, 1, Run("ok", started=now()))
                log_path(planned.id, 1).touch()
                if earlier_release:
                    stored = json.loads(spec_path(planned.id).read_text())
                    del stored["own_tag"]
                    spec_path(planned.id).write_text(json.dumps(stored))
                    planned.spec = replace(planned.spec, own_tag=None)
        return made

    return under


def stored_tags():
    return sorted(spec.settings.tag for spec in Store().specs())


def compared(plan, tag):
    return sorted(planned.spec.settings.tag for planned in plan_of_tag(plan, Store(), tag)[0].cells)


@pytest.mark.parametrize("earlier_release", [False, True])
def test_a_tag_does_not_match_the_end_of_another(measure, capsys, earlier_release):
    latest = measure("baseline", "cuda12 baseline", earlier_release=earlier_release)
    assert compared(latest, "baseline") == ["baseline"]
    assert compared(latest, "cuda12 baseline") == ["cuda12 baseline"]
    list_stored(tag="baseline")
    assert "\n1 cell," in capsys.readouterr().out
    clean(tag="baseline", yes=True)
    assert stored_tags() == ["cuda12 baseline"]
    with pytest.raises(UserError, match="no tag of the results"):
        compared(latest, "baseline")


def test_the_tag_of_a_run_chooses_cells_that_have_one_of_their_own(measure):
    latest = measure("old", "very old", "new", own="[a, b]")
    assert compared(latest, "old") == ["a old", "b old"]
    clean(tag="old", yes=True)
    assert stored_tags() == ["a new", "a very old", "b new", "b very old"]


@pytest.mark.parametrize(("own", "command"), [("[a, b]", ""), ("a", "snakemake --config tag=new")])
def test_runs_of_an_earlier_release_are_compared_by_their_tags(measure, own, command):
    latest = replace(measure("old", "very old", "new", own=own, earlier_release=True), command=command)
    assert compared(latest, "old") == ["a old", "b old"][: len(latest.cells)]


def test_clean_does_not_guess_where_an_earlier_release_joined_two_tags(measure, capsys):
    measure("old", "new", own="a", earlier_release=True)
    with pytest.raises(SystemExit):
        clean(tag="old", yes=True)
    assert "--tag '* old'" in capsys.readouterr().err
    assert stored_tags() == ["a new", "a old"]
    clean(tag="* old", yes=True)
    assert stored_tags() == ["a new"]


def test_a_value_that_has_left_the_axis_is_not_compared_in_place_of_another(measure):
    measure("old", own="[a, b]")
    latest = measure("new", own="a")
    _, left_out, _ = plan_of_tag(latest, Store(), "old")
    assert (compared(latest, "old"), len(left_out)) == (["a old"], 1)


@pytest.mark.parametrize("own_tags", [("a", "b"), ("", "cuda12")])
def test_each_cell_is_compared_with_the_one_that_has_its_own_tag(own_tags):
    def runs(run_tag, rates):
        shared = {"benchmark": "b", "command": "ls", "status": "ok", "metric": "throughput"}
        return pd.DataFrame(
            shared | {"cell": own + run_tag, "tag": joined(own, run_tag), "repeat": str(n), "value": rate + n}
            for own, rate in rates
            for n in (1, 2, 3)
        )

    first, second = own_tags
    old, new = runs("old", [(first, 1e3), (second, 2e3)]), runs("new", [(second, 1e3), (first, 1e3)])
    changes = compare_runs(old, new, Comparison(title="")).changes
    assert {change.old: change.verdict for change in changes} == {1002: "same", 2002: "slower"}


def test_each_history_has_the_results_of_its_own_tag(measure):
    latest = measure("mon", "big tue", own="[gpu, gpu big]")
    histories = {
        planned.spec.own_tag: sorted(spec.settings.tag for spec in specs)
        for planned, specs in lineages(latest.cells, Store().specs())
    }
    assert histories == {"gpu": ["gpu big tue", "gpu mon"], "gpu big": ["gpu big big tue", "gpu big mon"]}


@pytest.mark.parametrize("tag", ["", "  "])
def test_an_empty_tag_is_refused(measure, capsys, tag):
    latest = measure("new")
    for refused in (lambda: measure(tag), lambda: compared(latest, tag)):
        with pytest.raises(UserError, match="is empty"):
            refused()
    for command in (lambda: clean(Path(), tag, yes=True), lambda: list_stored(tag=tag)):
        with pytest.raises(SystemExit):
            command()
        assert "--tag is empty" in capsys.readouterr().err
