"""A new kind of benchmark is one module, one line in the registry, and its settings."""

import shutil

import pytest

from project import ROOT

SETTINGS = """

@dataclass(frozen=True, kw_only=True)
class CountSettings(Settings):
    kind = "count"
    marker = "count_to"

    count_to: int = setting(REQUIRED, "the number to count to")

    @property
    def name_words(self) -> list[str]:
        return ["count"]

    @property
    def shell_command(self) -> str:
        return f"echo counted $(seq {self.count_to} | wc -l)"
"""
WORKLOAD = r"""
from typing import ClassVar

from trainmark.schema.metric import Metric
from trainmark.schema.settings import CountSettings
from trainmark.workloads.interface import Workload


class Count(Workload[CountSettings]):
    marker = "count_to"
    settings_kind = CountSettings.kind
    metrics: ClassVar = {"throughput": Metric(pattern=r"counted (\d+)", unit="lines/s", per_worker=False)}
"""
REGISTRATION = "\nfrom trainmark.workloads.count import Count\n\nKINDS.insert(0, Count)\n"


@pytest.fixture
def extended(project, tmp_path):
    """A project that runs a copy of trainmark with the new kind, in every process."""
    package = shutil.copytree(ROOT / "scripts/trainmark", tmp_path / "source/trainmark")
    (package / "workloads/count.py").write_text(WORKLOAD)
    for name, addition in {"schema/settings.py": SETTINGS, "workloads/__init__.py": REGISTRATION}.items():
        with (package / name).open("a") as file:
            file.write(addition)
    project.env["PYTHONPATH"] = str(package.parent)
    return project


def test_a_new_kind_is_planned_run_read_checked_and_listed(extended):
    extended.configure(
        {"name": "counts", "count_to": [3, 7], "checks": [{"metric": "throughput", "min": 2}]},
        defaults={"device": "cpu", "mode": ["hybrid", "xla"]},
        repeats=2,
    )
    assert "count_to=7" in extended.measure()
    assert [extended.value("throughput", count_to=number) for number in "37"] == [3, 7]
    assert [run["status"] for run in extended.records().values()] == ["ok"] * 4
    assert "Runs due: 0" in extended.trainmark("plan", "bench.yaml")
    assert "count_to=3" in extended.trainmark("list")


def test_a_new_kind_refuses_the_settings_of_others(extended):
    extended.configure({"name": "counts", "count_to": 3, "mode": "xla"})
    assert "'mode' has no effect beside count_to" in extended.trainmark("plan", "bench.yaml", passes=False)


def test_a_new_kind_refuses_an_axis_that_does_not_reach_its_command(extended):
    extended.configure({"name": "counts", "count_to": 3, "batch_size": [1, 2]})
    assert "varying batch_size changes nothing" in extended.trainmark("plan", "bench.yaml", passes=False)
