"""A sentence or a mark of the report is about its own cell, metric and base, and no other."""

from pathlib import Path

import pytest

from trainmark.analysis.analyse import analyse
from trainmark.extract.extraction import extract
from trainmark.plan.build import make_plan
from trainmark.plan.target import cluster
from trainmark.report import text
from trainmark.report.plots import all_charts
from trainmark.report.sentences.effects import effects
from trainmark.schema.files import log_path
from trainmark.schema.run import Run, now
from trainmark.store import Store
from trainmark.store.tables.frames import write_table

RATE = "throughput: {pattern: 'value (.+)', unit: img/s, per_worker: false}"


def planned(keys, top=""):
    Path("c.yaml").write_text(f"{top}\nbenchmarks: [{{name: b, {keys}}}]")
    return make_plan(Path("c.yaml"), {}, cluster({}))


def measured(keys, values, metrics=RATE, top="", software=lambda position: {}):
    """Analyse three runs of each cell, close to its value. None is a crash that names no cause."""
    plan = planned(f"command: 'x {{p}}', repeats: 3, metrics: {{{metrics}}}, {keys}", top)
    for position, (cell, value) in enumerate(zip(plan.cells, values, strict=True)):
        Store().write_spec(cell.spec)
        crash = "failed", "the command exited with status 1. See the end of its log"
        for repeat in (1, 2, 3):
            facts = {"inherited_env": plan.inherited_env, "software": software(position)}
            Store().write_run(cell.id, repeat, Run(*(crash if value is None else ("ok", "")), now(), **facts))
            log = "oops" if value is None else f"value {value * (0.998 + 0.001 * repeat)}"
            log_path(cell.id, repeat).write_text(log)
    extraction = extract(plan, Store())
    write_table(Path("last.csv"), extraction.runs)
    return analyse(extraction)


def test_each_regression_names_the_differences_of_its_own_pair():
    keys = "params: {p: [a, b, c]}"
    measured(keys, [100] * 3, top="tag: old", software=lambda _: {"numpy": "1"})
    top = "tag: new\nbaseline: last.csv"
    analysis = measured(keys, [50, 80, 100], top=top, software=lambda n: {"numpy": str(n + 2)})
    a, b = (line for line in text.markdown(analysis).splitlines() if "is slower" in line)
    assert a.endswith("What differs: tag old -> new; numpy 1 -> 2.")
    assert b.endswith("What differs: tag old -> new; numpy 1 -> 3.")


def test_the_verdict_has_the_unit_where_a_rise_is_bad():
    keys, metric = "params: {p: a}", RATE.replace("img/s", "ms/it")
    measured(keys, [100], metric, "tag: old")
    (comparison,) = measured(keys, [150], metric, "tag: new\nbaseline: last.csv").comparisons
    assert text.comparison_markdown(comparison).startswith("## Slower: total throughput (ms/it) +50.0%\n")


@pytest.mark.parametrize(
    ("metric", "said"),
    [
        ("step_time", "p=b, 1 GPU has the lowest step time. That of p=c is 4.00×"),
        ("loss", "p=b, 1 GPU has the lowest loss. That of p=c is 4.00×"),
        ("accuracy", "p=c, 1 GPU has the highest accuracy. It gave 4.00×"),
    ],
)
def test_a_setting_is_judged_by_the_main_metric_which_is_called_no_speed(metric, said):
    analysis = measured("params: {p: [a, b, c]}", [20, 10, 40], f"{metric}: {{pattern: 'value (.+)'}}")
    markdown = text.markdown(analysis)
    assert f"Of 3 measured values of p, {said}" in markdown
    assert f"the {metric.replace('_', ' ')} of p=b" in markdown
    assert not any(word in markdown for word in ("fast", "speed", "below"))


def test_a_loss_of_zero_does_not_leave_the_lead_to_another_value():
    analysis = measured("params: {p: [a, b, c]}", [20, 0, 40], "loss: {pattern: 'value (.+)'}")
    assert not any("lowest" in str(effect.summary) for effect in effects(analysis.sections[0]))


def test_a_plot_marks_a_failed_check_only_of_its_own_metric():
    checks = "[{metric: scaling_efficiency, min: 80}, {metric: lag, max: 110}]"
    keys = f"params: {{p: a}}, gpus: [1, 2], checks: {checks}"
    analysis = measured(keys, [100, 120], f"{RATE}, lag: {{pattern: 'value (.+)'}}")
    marked = []
    for _, chart in all_charts(analysis.sections):
        marked += [chart.title for bar in getattr(chart, "bars", ()) if bar.has_failed]
        for panel in getattr(chart, "panels", ()):
            marked += [panel.title for line in panel.lines for point in line.points if point.has_failed]
    assert marked == ["efficiency (%)", "lag"]


def test_a_series_with_another_base_is_named_with_it():
    keys = "cases: [{params: {p: [a, c]}, gpus: [1, 4]}, {params: {p: b}, gpus: [2, 4]}]"
    analysis = measured(keys, [100, 360, 100, 360, 200, 400])
    markdown = text.markdown(analysis)
    assert "Scaling efficiency against 1 GPU is 90% for p=a, 4 GPUs and for p=c, 4 GPUs." in markdown
    assert "p=b, 4 GPUs has an efficiency of 100% against 2 GPUs." in markdown
    assert "the same settings on 1 GPU. " in markdown
    assert "The base is instead 2 GPUs for p=b." in markdown
    _, scaling = next(all_charts(analysis.sections))
    legend = [line.label for line in scaling.panels[1].lines if line.style == "measured"]
    assert legend == ["p=a", "p=c", "p=b (against 2 GPUs)"]


def test_the_last_words_of_a_log_start_a_sentence():
    assert "its log. Its log ends with: oops" in text.markdown(measured("params: {p: a}", [None]))


def test_numbers_in_the_names_of_logs_are_ordered_by_value():
    values = ["1e-4", "0.001", "0.5", "2", "10", "auto"]
    for value in values:
        Path(f"{value}.log").touch()
    plan = planned(f"logs: '{{lr}}.log', metrics: {{{RATE}}}")
    assert [cell.columns["lr"] for cell in plan.cells] == values
