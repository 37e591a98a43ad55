"""Findings, warnings, checks and history, from stored runs."""

import re
from pathlib import Path

import pytest

from trainmark.analysis.analyse import analyse
from trainmark.extract.extraction import extract
from trainmark.messages.errors import UserError
from trainmark.plan.build import make_plan
from trainmark.plan.target import cluster
from trainmark.report import text
from trainmark.report.sentences import remarks
from trainmark.report.sentences.findings import benchmark_findings, calm_comparisons
from trainmark.report.sentences.problems import problems
from trainmark.schema.files import RATIOS_CSV, log_path
from trainmark.schema.run import Run, now
from trainmark.store import Store
from trainmark.store.tables.frames import write_tables

HARDWARE = {"cpu": "A", "cores": 2, "memory_gib": 1, "gpu": "", "driver": ""}


def shown(keys, rates, top="", **record):
    """The analysis of one benchmark on a cluster, with a list of throughputs for each cell."""
    keys += f", repeats: {len(rates[0])}, metrics: {{throughput: {{pattern: 'rate (.+)', unit: img/s}}}}"
    Path("c.yaml").write_text(f"{top}\nbenchmarks: [{{name: b, command: 'x {{p}}', {keys}}}]")
    plan = make_plan(Path("c.yaml"), {}, cluster({}))
    for entry, values in zip(plan.cells, rates, strict=True):
        Store().write_spec(entry.spec)
        for repeat, value in enumerate(values, start=1):
            run = Run(
                "ok", started=now(), inherited_env=plan.inherited_env, **{"hardware": HARDWARE} | record
            )
            Store().write_run(entry.id, repeat, run)
            log_path(entry.id, repeat).write_text(f"rate {value}")
    analysis = analyse(extract(plan, Store()))
    write_tables(Store(), analysis.tables)
    return analysis


def objections(analysis):
    return list(map(str, analysis.objections))


def findings(analysis):
    wrong = [problem.finding for found in problems(analysis).values() for problem in found]
    routine = [*benchmark_findings(analysis.sections[0]).all, *calm_comparisons(analysis)]
    return " ".join(map(str, wrong + routine))


def test_a_cell_is_called_fastest_only_if_the_interval_says_so():
    keys = "params: {p: [a, b]}"
    assert "p=b, 1 GPU is fastest, at 200.0 ± 2.5 img/s: 2.00×" in findings(
        shown(keys, [[99, 100, 101], [199, 200, 201]])
    )
    close_second_wild_third = [[200, 201, 199], [190, 191, 189], [100, 180, 260]]
    assert "cannot tell it from p=c" in findings(shown("params: {p: [a, b, c]}", close_second_wild_third))
    for rates in ([[60, 100, 140], [90, 130, 170]], [[100], [200]]):
        assert not re.search("fast", findings(shown(keys, rates)))


def test_the_effect_of_a_setting_counts_the_pairs_that_show_it():
    analysis = shown("params: {p: [a, b]}, gpus: [1, 2]", [[99, 101], [100, 300], [150, 151], [210, 220]])
    assert "p=b is 1.50× as fast as p=a in 1 of 2 pairs; the runs cannot tell the others apart" in findings(
        analysis
    )


def test_the_leader_among_many_values_is_named_and_called_fastest_only_if_it_stands_clear():
    keys, slower = "params: {p: [a, b, c, d, e]}", [[99, 101], [109, 111], [119, 121]]
    clear = findings(shown(keys, [*slower, [199, 201], [149, 151]]))
    assert "Of 5 measured values of p, p=d, 1 GPU is fastest. It gave 2.00×" in clear
    close = findings(shown(keys, [*slower, [199, 201], [198, 200]]))
    assert "p=d, 1 GPU had the highest measured speed, but the runs cannot tell it" in close
    assert "fast" not in close


def test_a_failure_that_the_config_expects_is_not_what_is_wrong():
    def kinds(keys):
        shown(keys, [[100]])
        (path,) = Path("results").glob("*/r1/run.json")
        path.write_text(path.read_text().replace('"ok"', '"oom"'))
        analysis = analyse(extract(make_plan(Path("c.yaml"), {}, cluster({})), Store()))
        assert "1 GPU: oom" in text.terminal(analysis)
        return list(problems(analysis))

    assert kinds("gpus: 1") == ["Failures"]
    assert kinds("gpus: 1, expect: oom") == []


def test_scaling_names_its_baseline():
    assert "4 GPUs give 3.60× the throughput of 1 GPU, an efficiency of 90%" in findings(
        shown("gpus: [1, 4]", [[100], [360]])
    )
    assert "the same settings on 2 GPUs" in text.markdown(shown("gpus: [2, 4]", [[200], [360]]))


def test_a_slow_node_is_named_and_a_fast_one_blames_nobody():
    keys, usual = "nodelist: [n1, n2, n3, n4]", [99, 100, 101]
    assert re.findall(r"Node \w+ is \S+", findings(shown(keys, [usual, [79, 80, 81], usual, usual]))) == [
        "Node n2 is 20%"
    ]
    assert "Node" not in findings(shown(keys, [usual, [119, 120, 121], usual, usual]))


@pytest.mark.parametrize(
    ("rates", "record", "warning"),
    [
        ([80, 100, 120], {}, "spreads by 20% between runs. An interval of ±5% needs 64 repeats"),
        ([100, 101], {"other_load": 40.0}, "Other programs took up to 40%"),
        ([100, 101], {"steal": 12.0}, "hypervisor kept up to 12%"),
        ([100, 101], {"shared_gpus": ["GPU-1 on n1"]}, "Someone else used GPU-1 on n1"),
        ([100, 101], {"other_load": 2.0, "steal": 1.0}, None),
    ],
)
def test_warnings_give_the_number(rates, record, warning):
    notices = shown("gpus: 1", [rates], **record).sections[0].notices
    assert [warning in str(notice) for notice in notices] == [True] * bool(warning)


def test_checks_decide_the_exit_status():
    keys = "gpus: [1, 4], checks: [{metric: scaling_efficiency, where: {gpus: 4}, min: %s}]"
    assert not shown(keys % 90, [[100], [360]]).objections
    failing = shown(keys % 91, [[100], [360]])
    assert objections(failing) == ["1 check failed"]
    assert "efficiency is 90.0 %, and must be at least 91" in findings(failing)
    assert shown(keys.replace("[1, 4]", "[4, 8]") % 1, [[100], [200]]).objections, "a baseline passed itself"
    assert shown("gpus: 1, checks: [{metric: speedup, min: 1}]", [[100]]).objections


@pytest.mark.parametrize(
    ("rates", "least", "said"),
    [([1134.56, 1234.56, 1334.56], 2000, "1,230"), ([1134.56, 1234.56, 1334.56], 1236, "1,230"),
     ([1138, 1238, 1338], 1239, "1,238"), ([1139.96, 1239.96, 1339.96], 1240, "1,239.96"),
     ([999, 1000, 1000], 999.7, "999.67")],
)  # fmt: skip
def test_a_checked_value_is_rounded_like_the_table_but_never_onto_or_past_its_bound(rates, least, said):
    failing = shown(f"gpus: 1, checks: [{{metric: throughput, min: {least}}}]", [rates])
    assert f"hroughput is {said} " in findings(failing).replace(", and", " ")


def test_a_bound_is_shown_with_all_its_digits():
    failing = shown("gpus: 1, checks: [{metric: throughput, min: 1000000, max: 123456788}]", [[123456789]])
    assert "123,456,789 img/s, and must be at least 1,000,000 and at most 123,456,788" in findings(failing)


@pytest.mark.parametrize(
    ("check", "message"),
    [("metric: througput, min: 1", "Did you mean 'throughput'"), ("metric: speedup", "give min, max or both"),
     ("metric: speedup, min: 5, max: 1", "min 5 is above max 1"),
     ("metric: speedup, min: 1, where: {workers: 3}", "matches no cell")],
)  # fmt: skip
def test_a_check_that_could_never_fail_is_refused(check, message):
    with pytest.raises(UserError, match=message):
        shown(f"checks: [{{{check}}}]", [[1]])


def test_a_baseline_and_earlier_tags_are_shown():
    shown("gpus: 1", [[99, 100, 101]], top="tag: monday")
    Path("reports/runs.csv").rename("monday.csv")
    analysis = shown("gpus: 1", [[79, 80, 81]], top="tag: tuesday\nbaseline: monday.csv")
    assert "Against the baseline monday.csv: 1 GPU is slower, -20.0%" in findings(analysis)
    (history,) = (each for each in analysis.sections[0].history if each.metric == "throughput")
    assert [(past.tag, past.samples["throughput"][0]) for past in history.results] == [
        ("monday", 99),
        ("tuesday", 79),
    ]


def test_an_environment_axis_is_compared_with_its_first():
    analysis = shown(
        "environment: [a, b]", [[99, 100, 101], [119, 120, 121]], top="environments: {a: {}, b: {}}"
    )
    assert "b: b against a: 1 faster" in findings(analysis)


ENVIRONMENTS = "gate: true\nenvironments: {a: {}, b: {}}"


def test_the_gate_fails_on_a_slower_environment_only_if_it_is_on():
    steady, slower = [99, 100, 101], [79, 80, 81]
    failing = shown("environment: [a, b]", [steady, slower], top=ENVIRONMENTS)
    assert objections(failing) == ["the gate found 1 regression"]
    assert "* b: b against a: b, 1 GPU is slower, -20.0%" in text.terminal(failing)
    assert not shown("environment: [a, b]", [slower, steady], top=ENVIRONMENTS).objections
    assert not shown("environment: [a, b]", [steady, slower], top=ENVIRONMENTS[11:]).objections


def test_the_gate_fails_against_a_baseline_that_is_faster_or_unusable():
    shown("gpus: 1", [[99, 100, 101]])
    Path("reports/runs.csv").rename("old.csv")
    top = "gate: true\nbaseline: old.csv\ntag: "
    assert not shown("gpus: 1", [[99, 100, 102]], top=top + "a").objections
    assert objections(shown("gpus: 1", [[79, 80, 81]], top=top + "b")) == ["the gate found 1 regression"]
    Path("old.csv").write_text("not,a\ntable,of runs")
    assert objections(shown("gpus: 1", [[99, 100, 102]], top=top + "c")) == ["the gate could not compare"]


def test_a_gate_that_could_never_fail_is_refused():
    with pytest.raises(UserError, match="nothing to compare"):
        shown("gpus: 1", [[1]], top="gate: true")
    shown("gpus: 1", [[1]])
    with pytest.raises(UserError, match="the table that this run writes"):
        shown("gpus: 1", [[1]], top="gate: true\nbaseline: .")


def test_a_gate_that_cannot_judge_a_cell_says_so():
    single = shown("environment: [a, b]", [[100], [50]], top=ENVIRONMENTS)
    assert (single.exit_status, objections(single)) == (2, ["the gate could not test 1 cell"])
    assert "needs two repeats on each side" in text.terminal(single)
    shown("params: {p: [a, b]}", [[99, 100], [99, 100]])
    first, rest = Path("reports/runs.csv").read_text().split("p_b", 1)
    Path("old.csv").write_text(f"{first.replace('img/s', 'words/s')}p_b{rest}")
    analysis = shown(
        "params: {p: [a, b]}", [[49, 50], [99, 100]], top="gate: true\nbaseline: old.csv\ntag: x"
    )
    assert (analysis.exit_status, objections(analysis)) == (2, ["the gate could not test 1 cell"])
    assert "the unit changed from words/s to img/s" in text.terminal(analysis)


def test_equal_warnings_are_one_and_count_their_cells():
    analysis = shown(f"params: {{p: {list(range(289))}}}", [[100, 101]] * 289, steal=12.0)
    assert [len(remark.cells) for remark in remarks.warnings(analysis)] == [289]
    assert text.terminal(analysis).count("hypervisor") == text.markdown(analysis).count("hypervisor") == 1


def test_the_markdown_of_a_comparison_leads_with_its_verdict():
    (comparison,) = shown("environment: [a, b]", [[999, 1001], [905, 907]], top=ENVIRONMENTS).comparisons
    assert text.comparison_markdown(comparison).startswith("## Slower: total throughput -9.4%\n")


def test_environments_that_share_no_cell_get_no_comparison():
    keys = "cases: [{environment: a, params: {p: 1}}, {environment: b, params: {p: 2}}]"
    assert not shown(keys, [[99, 101]] * 2, top=ENVIRONMENTS.removeprefix("gate: true\n")).comparisons


def test_a_collapse_after_the_middle_of_a_series_is_a_headline():
    analysis = shown("gpus: [1, 2, 4]", [[99, 101], [379, 381], [119, 121]])
    assert "Speed peaks before the most workers: 2 GPUs gave 3.1" in str(
        benchmark_findings(analysis.sections[0]).headlines[1]
    )


def test_only_series_over_the_same_counts_are_ranked():
    keys = "cases: [{params: {p: [1, 2]}, gpus: [1, 4]}, {params: {p: 3}, gpus: [1, 2]}]"
    rates = [[99, 101], [359, 361], [99, 101], [199, 201], [99, 101], [199, 201]]
    assert "Best measured scaling, p=1: 4 GPUs give 3.6" in findings(shown(keys, rates))


def test_tokens_that_repeat_the_throughput_are_shown_once_and_keep_their_ratios():
    for name, rate in (("a", 100), ("b", 200)):
        line = f"loss: 3.9  memory: 36.20GiB(81.50%)  tps: {rate}  mfu: 34.29%\n"
        Path(f"{name}.log").write_text(f"step: 1  {line}step: 2  {line}")
    Path("c.yaml").write_text("benchmarks: [{name: b, logs: '{p}.log', format: torchtitan, workers: 1}]")
    analysis = analyse(extract(make_plan(Path("c.yaml"), {}, cluster({})), Store()))
    assert "total tokens" not in text.markdown(analysis)
    assert "tokens_per_second" in set(analysis.tables[RATIOS_CSV]["metric"])
