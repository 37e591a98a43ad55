"""`why: true`, on real runs."""

import json

import pytest

from browser import assert_readable, chromium, is_in_view, opened, scroll_to, table
from project import CLOCK, Project
from trainmark.analysis.measured_cell import collect_cells
from trainmark.analysis.why.explanation import explain_all
from trainmark.extract.extraction import extract
from trainmark.plan.stored.plan_file import read_plan
from trainmark.store import Store

WITHOUT_PYTORCH = """
import sys
import clock, trainmark

def loader():
    for batch in range(10):
        clock.advance(0.004 if sys.argv[1] == "loader" else 0.001)
        yield batch

for epoch in range(1000):
    for batch in trainmark.timed(loader(), samples=8):
        clock.advance(0.02)
    clock.advance(0.1 if sys.argv[1] == "validation" else 0.05)
"""

# Each change is a wait that dwarfs the step, so that no load on the machine can hide it.
PYTORCH = """
import itertools, sys, time
import torch, trainmark

class Stall(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        time.sleep(0.1)
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return gradient

def loader():
    for step in itertools.count():
        time.sleep(0.02)
        yield step

torch.set_num_threads(1)
weight, x = torch.ones(8, 8, requires_grad=True), torch.ones(4, 8)
for step in trainmark.timed(loader(), samples=4):
    y = x @ weight
    (Stall.apply(y) if sys.argv[1] == "stall" else y).sum().backward()
    if sys.argv[1] == "profiler" and step % 5 == 4:
        with torch.autograd.profiler.profile() as own:
            x.sum()
        assert own.key_averages()
    time.sleep(0.005)
print("The loop has ended.")
"""


def measured(folder, program, changes, **keys):
    project = Project(folder)
    (project / "train.py").write_text(program)
    (project / "clock.py").write_text(CLOCK.read_text())
    benchmark = {"name": "b", "command": "{python} train.py {change}", "params": {"change": changes}}
    project.configure(benchmark | {"why": True, "warmup": 2} | keys)
    project.measure()
    return project


def explanations(project):
    store = Store(project.folder)
    cells = collect_cells(extract(read_plan(store), store))
    return {each.cell.planned.columns.get("change"): each.explanation for each in explain_all(cells)}


@pytest.fixture(scope="module")
def without_pytorch(tmp_path_factory):
    changes = ["none", "loader", "validation"]
    return measured(tmp_path_factory.mktemp("why"), WITHOUT_PYTORCH, changes, steps=30, repeats=3)


def test_a_slow_loader_and_a_longer_validation_are_named_without_pytorch(without_pytorch):
    found = explanations(without_pytorch)
    causes = {
        change: [(cause.name, round(cause.ms, 2)) for cause in each.causes] for change, each in found.items()
    }
    assert causes == {"loader": [("input", 3)], "validation": [("between_epochs", 5)]}


@pytest.mark.browser
def test_the_page_shows_the_cause_and_the_split(without_pytorch):
    address = (without_pytorch / "reports/index.html").as_uri()
    with chromium() as browser, opened(browser, address, width=360) as page:
        assert_readable(page)
        cause = page.locator("#findings li", has_text="the wait for input takes 3.00 ms more for each step")
        assert [text.partition(",")[0] for text in cause.locator("a").all_inner_texts()] == [
            "change=loader",
            "change=none",
        ]
        split = page.locator("table.why").first
        assert split.bounding_box()["y"] < page.locator(".charts").bounding_box()["y"]
        scroll_to(split)
        assert all(map(is_in_view, split.locator("tbody tr").first.locator("td").all()))
        first = table(page, "table.why >> nth=0 >> ")[0]
    assert list(first.values()) == ["input", "+3.00 +3.00 to +3.00", "1.00", "4.00"]


@pytest.mark.torch
def test_a_slow_operator_is_found_after_the_timed_steps_and_an_own_profiler_still_works(tmp_path):
    project = measured(tmp_path, PYTORCH, ["stall", "profiler"], steps=4)
    assert all("The loop has ended." in project.log(change=each) for each in ("stall", "profiler"))
    stall, own = (
        json.loads(
            (project / project.rows("runs", change=each)[0]["log"]).with_name("profile.json").read_text()
        )
        for each in ("stall", "profiler")
    )
    slowest = max(stall["operators"], key=lambda each: each["ms"])
    assert (slowest["name"], slowest["phase"], slowest["calls"]) == ("Stall", "forward", 1)
    assert slowest["ms"] >= 99
    # The wait for the loader is left out, and nothing in its place.
    assert [each["calls"] for each in stall["operators"] if each["name"] == "aten::mm"] == [1, 1]
    assert own["obstacle"] == "own_profiler"


@pytest.mark.torch
def test_built_in_training_gets_every_phase(tmp_path):
    project = Project(tmp_path)
    keys = {
        "framework": "torch",
        "model": "mnist_mlp",
        "mode": "imperative",
        "workers": 2,
        "steps": 3,
        "warmup": 1,
    }
    project.configure({"name": "b", "why": True} | keys)
    project.measure()
    (explanation,) = explanations(project).values()
    phases = {row.name: row.time.value for row in explanation.rows if row.kind == "phase"}
    assert list(phases) == ["input", "forward", "backward", "optimizer", "communication", "other"]
    assert sum(phases.values()) == pytest.approx(project.value("step_time"), rel=0.001)
