"""docs/guides/sizing.md, with real training, and a real Slurm for its last step."""

import shlex

import pytest

import guides
from project import Project
from steady_clock import steady_clock

pytestmark = pytest.mark.torch

SHORTER = {
    "layers: 2, width: 128, heads: 4, context: 64": "layers: 1, width: 8, heads: 1, context: 8",
    "seconds: 3": "seconds: 1",
    "seconds: 5": "seconds: 1.5",
    "batch_size: [1, 4, 32]\n    activation_checkpointing: [false, true]": (
        "cases: [{batch_size: 1, activation_checkpointing: true}, {batch_size: 32}]"
    ),
    # The search ends once it is sure, so this only keeps a busy machine from stopping a trial.
    "budget: 2m": "budget: 20m",
}
# The first trial, the certainty of the winner, and the form of an interval depend on the machine.
VARYING = ["activation_checkpointing=true, ", "; its trial is next", "likely ", r" of \d+ ranked cells"]
VARYING += [r"\[[\d.,]+, [\d.,]+\]", r"± [\d.,]+", "(?<=fresh run)s", "(?<=search took).*"]


def steps_of(project, changes):
    top = f"repeats: 1\nother_load: 100%\ndefaults: {{warmup: 2, setup: ['{steady_clock(project)}']}}"
    *local, submit = guides.read("sizing.md", SHORTER | {"repeats: 3": top} | changes)
    return local, submit


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    local, _ = steps_of(project, {})
    return project, list(guides.follow(local, project))


def test_each_step_works_and_prints_what_the_guide_shows(measured):
    for step in measured[1]:
        assert step.status == 0, step.output
        guides.assert_shown(step, VARYING)


def test_the_winner_is_the_one_that_is_scaled(measured):
    _, (_, search, scaling, *_) = measured
    assert "    activation_checkpointing: false\n    batch_size: 32\n" in search.output
    assert "2 cells: 2 ok." in scaling.output


def test_the_forecast_has_the_very_figures_of_the_guide(measured):
    forecast = measured[1][-1]
    assert set(forecast.shown) - {"..."} <= {line.rstrip() for line in forecast.output.splitlines()}


@pytest.mark.slurm
def test_the_cluster_measures_anew_what_was_measured_locally(measured, slurm, tmp_path):
    project = measured[0].copy_to(tmp_path / "copy")
    on_slurm = {
        f"trainmark {name}": shlex.join([*slurm.prefix, "trainmark", name]) for name in ("submit", "status")
    }
    # No job starts in this partition. test_submit.py follows one to its end.
    _, submit = steps_of(project, on_slurm | {"submit scaling.yaml": "submit scaling.yaml --partition held"})
    try:
        [done] = guides.follow([submit], project)
    finally:
        slurm.clear()
    assert done.status == 0 and "for 2 runs" in done.output, done.output
    guides.assert_shown(done, [r"partition \w+", "(waits|runs on).*", "Log: .*"])
