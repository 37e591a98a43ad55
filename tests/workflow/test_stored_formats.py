"""Results that earlier releases stored, with the summary that they gave. Never edit those folders."""

import shutil

import pytest
import yaml

from project import ROOT, Project
from trainmark.store.records import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    shutil.copytree(ROOT / f"tests/stored/format-{request.param}", tmp_path / "project")
    return Project(tmp_path / "project")


def test_they_open_whole(stored):
    then, records = stored.rows("summary"), stored.records()
    shutil.rmtree(stored / "reports")
    stored.trainmark("report")
    assert stored.records() == records
    for old in then:
        new = stored.row("summary", cell=old["cell"], metric=old["metric"])
        if old["ci_low"].startswith("-"):  # a wrong result, since none of these quantities can be negative
            old["ci_low"] = "0"
        for column, text in old.items():
            assert new[column] == text or float(new[column]) == pytest.approx(float(text))
    assert "earlier attempts: 1" in stored.page()


def test_their_commands_are_not_run_again(stored):
    config, records = yaml.safe_load((stored / "bench.yaml").read_text()), stored.records()
    stored.configure(*(each for each in config["benchmarks"] if each["name"] == "command"), repeats=2)
    stored.run()
    assert stored.records() == records
    assert stored.value("throughput") == 11.5
