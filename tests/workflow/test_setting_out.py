"""`trainmark init` and `trainmark doctor`."""

import json
import shutil
import subprocess

import jsonschema
import pytest
import yaml

from project import BIN, RATE, ROOT, finish, require
from trainmark.config.json_schema import config_schema


def test_the_starter_config_can_be_planned_and_is_never_overwritten(project):
    project.trainmark("init")
    assert "of which skipped: 0" in project.trainmark("plan")
    schema = json.loads((project / "trainmark.schema.json").read_text())
    jsonschema.validate(yaml.safe_load((project / "config.yaml").read_text()), schema)
    assert "exists" in project.trainmark("init", passes=False)


def test_the_schema_takes_the_examples_and_refuses_an_unknown_key():
    validator = jsonschema.Draft202012Validator(config_schema())
    for example in [ROOT / "config.yaml", *ROOT.glob("examples/*.yaml")]:
        validator.validate(yaml.safe_load(example.read_text()))
    with pytest.raises(jsonschema.ValidationError):
        validator.validate({"benchmarks": [{"name": "a", "modle": "lstm"}]})


def test_the_shipped_schema_is_current():
    assert json.loads((ROOT / "docs/config.schema.json").read_text()) == config_schema(), "run make format"


def test_the_doctor_gives_remedies(project):
    project.env = {"XDG_CACHE_HOME": str(project / "cache"), "CXX": "no-such-compiler"}
    lines = {line[4:].split("  ")[0]: line for line in project.trainmark("doctor").splitlines()}
    assert lines["cores"].startswith("ok")
    assert lines["strategy single"].startswith("ok")
    assert "apt install g++" in lines["C++ compiler"]
    assert f"put mnist.npz into {project / 'cache'}" in lines["data set mnist"]


@pytest.mark.parametrize("home", [["-u", "HOME"], ["HOME=/proc"]])
def test_a_user_without_a_passwd_entry_gets_a_report(project, home):
    stranger = ["unshare", "--map-user=54321", "--map-group=54321"]
    works = (
        shutil.which("unshare") and subprocess.run([*stranger, "true"], capture_output=True).returncode == 0
    )
    require(works, "the right to make a user namespace")
    project.configure({"name": "b", "command": "echo rate 1", "metrics": RATE})
    unset = [
        word for name in ("USER", "LOGNAME", "LNAME", "USERNAME", "XDG_CACHE_HOME") for word in ("-u", name)
    ]
    finish(
        project.spawn("env", *unset, *home, *stranger, BIN / "trainmark", "run", "bench.yaml"), passes=True
    )
    assert project.value("throughput") == 1
