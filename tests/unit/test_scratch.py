"""The job that writes the report must get the very plan that the workflow has made."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from project import ROOT
from trainmark.plan.build import make_plan
from trainmark.workflow.scratch import Scratch

EXAMPLES = ("quick", "search", "old-logs", "forecast", "own-script", "elastic", "frameworks")
DEMANDING = """
repeats: {within: 2%}
benchmarks:
  - {name: a, command: 'x {p}', params: {p: '1.10'}, format: torchtitan, partition: none, gpus: [0, 4096]}
  - name: b
    command: y --token=hunter2hunter2
    metrics: {throughput: {pattern: 'rate (.+)', reduce: average}, loss: 'loss (.+)'}
    checks: [{metric: loss, max: 1}]
    expect: [oom]
"""


def handed_over(plan):
    (scratch := Scratch(Path("scratch"))).create()
    scratch.write_plan(plan)
    assert stat.S_IMODE(scratch.plan_path.parent.stat().st_mode) == 0o700
    return scratch.read_plan()


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_plan_of_an_example_arrives_unchanged(name):
    shutil.copytree(ROOT / "examples", "examples")
    plan = make_plan(Path(f"examples/{name}.yaml"), {})
    assert handed_over(plan) == plan


def test_metrics_notices_and_reasons_arrive_unchanged(plan):
    planned = plan(DEMANDING)
    planned.checking = ["horovod"]
    assert planned.notices
    assert any(cell.skip_reason for cell in planned.cells)
    assert handed_over(planned) == planned


def test_the_name_of_a_log_that_is_not_utf_8_arrives_unchanged(plan):
    Path(os.fsdecode(b"caf\xe9.log")).write_text("rate 1")
    planned = plan("benchmarks: [{name: b, logs: '{place}.log', metrics: {throughput: 'rate (.+)'}}]")
    assert handed_over(planned) == planned
