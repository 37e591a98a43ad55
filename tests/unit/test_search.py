"""The search for the largest batch size, round by round, with runs that the test writes."""

from pathlib import Path

import pytest

from trainmark.analysis.analyse import analyse
from trainmark.cli.clean import clean
from trainmark.extract.extraction import extract
from trainmark.extract.stored.tags import plan_of_tag
from trainmark.messages.errors import UserError
from trainmark.plan.stored.plan_file import read_plan
from trainmark.report.sentences.findings import answers
from trainmark.schema.files import log_path
from trainmark.schema.run import Run, now
from trainmark.store import Store
from trainmark.workflow.rounds import Rounds

CONFIG = """
repeats: 3
benchmarks:
  - {name: b, command: 'x {batch_size}', metrics: {throughput: 'rate (.+)'}, %s}
"""
SEARCH = CONFIG % "batch_size: {search: [4, 100]}"


def play(plan, ending, rerun="", rounds=99):
    """The size and repeat of each run that was made, and the analysis."""
    schedule, made = Rounds(plan, store := Store(), rerun), []
    for _ in range(rounds):
        schedule.prepare(jobs := schedule.next_round())
        for (run,) in jobs:
            size = run.spec.settings.batch_size
            made.append((size, run.repeat))
            status = ending(run.spec.settings, run.repeat)
            record = Run(status, "it broke", started=now(), inherited_env=plan.inherited_env)
            store.write_run(run.spec.cell, run.repeat, record)
            log_path(run.spec.cell, run.repeat).write_text(f"rate {1000 - (size - 16) ** 2 / 10}")
        if not jobs:
            break
    return made, analyse(extract(read_plan(store), store))


def up_to(limit):
    return lambda settings, _: "ok" if settings.batch_size <= limit else "oom"


def largest(analysis):
    return analysis.rows[0].estimates["largest_batch_size"].value


def test_it_doubles_bisects_and_repeats_the_largest(plan):
    made, analysis = play(plan(SEARCH), up_to(45))
    assert made == [*((size, 1) for size in (4, 8, 16, 32, 64, 48, 40, 44, 46, 45)), (45, 2), (45, 3)]
    assert not analysis.objections
    assert "the largest batch size that fits is 45. Of the sizes tried, 16 was fastest" in str(
        answers(analysis.sections[0])[0]
    )
    assert play(plan(SEARCH), up_to(45))[0] == []


@pytest.mark.parametrize("limit", [4, 5, 7, 8, 63, 64, 99, 100, 200])
def test_it_is_exact_wherever_the_limit_lies(plan, limit):
    _, analysis = play(plan(SEARCH), up_to(limit))
    assert largest(analysis) == min(limit, 100)
    assert ("the search ends there" in str(answers(analysis.sections[0])[0])) == (limit >= 100)


def test_an_interrupted_search_shows_no_number_and_resumes(plan):
    first, analysis = play(plan(SEARCH), up_to(45), rounds=3)
    assert (analysis.rows[0].status, analysis.rows[0].estimates) == ("pending", {})
    second, analysis = play(plan(SEARCH), up_to(45))
    assert (first[-1], second[0], largest(analysis)) == ((16, 1), (32, 1), 45)


def test_another_failure_stops_it(plan):
    made, analysis = play(plan(SEARCH), lambda settings, _: "ok" if settings.batch_size < 16 else "failed")
    assert made[-1] == (16, 1)
    assert analysis.rows[0].reason == "the search stopped: it broke"
    assert list(map(str, analysis.objections)) == ["1 run failed"]


def test_a_search_in_which_nothing_fits_fails(plan):
    made, analysis = play(plan(SEARCH), up_to(3))
    assert (made, list(map(str, analysis.objections))) == (
        [(4, 1)],
        ["a search found no batch size that fits"],
    )


def test_a_repeat_that_needs_more_than_its_probe_lowers_the_result(plan):
    _, analysis = play(plan(SEARCH), lambda settings, n: up_to(45 if n == 1 else 41)(settings, n))
    assert (largest(analysis), len(analysis.rows[0].counted), analysis.objections) == (41, 3, [])


def test_rerun_uses_no_earlier_probe(plan):
    play(plan(SEARCH), up_to(45))
    play(plan(SEARCH), up_to(90), rerun="b", rounds=1)
    assert largest(play(plan(SEARCH), up_to(90))[1]) == 90


BUILT_IN = "benchmarks: [{name: b, model: mnist_mlp, strategy: single, batch_size: {search: [4, 100]}}]"


def test_each_tag_has_the_size_that_it_found_and_none_of_its_probes(plan):
    for tag, limit in (("mon", 45), ("tue", 200), ("wed", 16)):
        _, analysis = play(plan(f"tag: {tag}{SEARCH}"), up_to(limit))
    means = {each.metric: [x.value for x in each.estimates] for each in analysis.sections[0].history}
    assert sorted(means["largest_batch_size"]) == [16, 45, 100]
    assert sorted(means["throughput"]) == pytest.approx([294.4, 915.9, 1000])
    of_monday, left_out, warnings = plan_of_tag(read_plan(Store()), Store(), "mon")
    past = analyse(extract(of_monday, Store(), with_history=False))
    assert (largest(past), past.rows[0].planned.columns["batch_size"], left_out + warnings) == (45, "45", [])


@pytest.mark.parametrize("config", [SEARCH, f"\n{BUILT_IN}"])
def test_clean_keeps_the_searches_of_other_tags(plan, config, capsys):
    play(plan(f"tag: mon{config}"), up_to(45))
    Path("today.yaml").write_text(config)
    clean(not_in=Path("today.yaml"))
    assert "No cell is to be removed" in capsys.readouterr().out
    Path("today.yaml").write_text(config.replace("name: b,", "name: b, env: {A: b},"))
    clean(not_in=Path("today.yaml"))
    assert "would remove" in capsys.readouterr().out


def test_a_cell_that_runs_out_of_memory_as_expected_runs_once(plan):
    config = CONFIG % "batch_size: [8, 64], expect: [oom]"
    for rerun in ("", "b"):
        made, analysis = play(plan(config), up_to(45), rerun)
        assert sorted(made) == [(8, 1), (8, 2), (8, 3), (64, 1)]
        assert ([row.status for row in analysis.rows], analysis.objections) == (["ok", "oom"], [])
    assert play(plan(config), up_to(45))[0] == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("model: lstm, batch_size: {search: [64, 8]}", "64 is above 8"),
        ("model: lstm, batch_size: {search: 64}", "the smallest and the largest"),
        ("model: lstm, batch_size: {serch: [1, 2]}", "Did you mean 'search'"),
        ("model: lstm, batch_size: [8, {search: [1, 64]}]", "takes the place of other sizes"),
        ("command: x, batch_size: {search: [1, 64]}", "would not reach the program"),
        ("logs: c.yaml, batch_size: {search: [1, 64]}", "nothing runs"),
    ],
)
def test_a_search_that_cannot_work_is_refused(entries, keys, message):
    with pytest.raises(UserError, match=message):
        entries(keys)
