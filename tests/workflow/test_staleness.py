"""Changes outside a cell's identity. One project is measured, and then everything in it is changed."""

import shutil
import subprocess
import sys

import pytest

from project import RATE, Project

PRINTS = "print('rate 1')\n"
FILES = {
    "sub/t.py": PRINTS,
    "pkg/__init__.py": "",
    "pkg/__main__.py": "from .deep import (\n    other,  # why\n    leaf,\n)\n",
    "pkg/deep/other.py": "",
    "pkg/deep/leaf.py": PRINTS,
    "bench": "#!/bin/sh\necho rate 1\n",
    "my script.py": PRINTS,
    "vars.sh": "X=1\n",
    "main.py": "import os, helper as h\n",
    "helper.py": PRINTS,
    "jobs/outer.sh": 'sh "$(dirname "$0")/inner.sh"\n',
    "jobs/inner.sh": "echo rate 1\n",
    "options.yaml": "a: 1\n",
    "lib/plain.py": PRINTS,
    "lib/transformers-4.1.dist-info/METADATA": "Name: transformers\nVersion: 4.1\n",
    "src/model.txt": "1\n",
    "src/same.txt": "1\n",
    "reads.py": "print('rate 1', open('settings.json').read())\n",
    "settings.json": "{}",
    "bin/mybench": "#!/bin/sh\necho rate 1\n",
    "Makefile": "bench:\n\t@echo rate 1\n.PHONY: bench\n",
    "a/two.py": PRINTS,
    "b/two.py": PRINTS,
    "unrelated.py": "",
}
EDITED = {
    "cd": ("cd sub && python3 t.py", "sub/t.py"),
    "module": ("{python} -m pkg", "pkg/deep/leaf.py"),
    "program": ("./bench", "bench"),
    "quoted": ("{python} 'my script.py'", "my script.py"),
    "sourced": (". ./vars.sh; echo rate $X", "vars.sh"),
    "imported": ("{python} main.py", "helper.py"),
    "nested": ("sh jobs/outer.sh", "jobs/inner.sh"),
    "options": ("echo rate 1 --config=options.yaml", "options.yaml"),
    "opened": ("{python} reads.py", "settings.json"),
    "installed": ("PATH=bin:$PATH; mybench", "bin/mybench"),
    "made": ("make bench", "Makefile"),
    "path": ("PYTHONPATH=lib {python} -c 'import plain'", "lib/plain.py"),
}
OTHERS = {
    "variable": ({"command": "echo rate ${SIZE:-1}"}, "SIZE was 1, and is 2"),
    "arithmetic": ({"command": "echo rate $((LOCAL_BATCH * 2))"}, "LOCAL_BATCH was 1, and is 2"),
    "checkout": ({"command": "{python} -c 'import two'"}, "a/two.py is no longer used"),
    "setup": ({"command": "echo rate 1", "setup": "export A=$IN_SETUP"}, "IN_SETUP was unset, and is b"),
    "prefix": ({"command": "echo rate 1", "environment": "boxed"}, "IN_PREFIX was a, and is b"),
    "package": (
        {"command": "{python} -c \"print('rate 1')\"", "env": {"PYTHONPATH": "lib"}},
        "transformers was 4.1, and is 4.2",
    ),
    "venv": (
        {"command": "python -c \"print('rate 1')\"", "setup": ". venv/bin/activate"},
        "tensorflow-rocm was not installed, and is 2.19",
    ),
}
UNCHANGED = "echo {repeat} | tee -a ran > out.json; echo rate 1 $RANDOM $PWD $TMPDIR $OMP_NUM_THREADS $HOME"
BUILDS = "echo echo rate {x} | tee made.sh > built; chmod +x built; ./built; sh made.sh"
EXPECTED = {name: f"{file} was edited" for name, (_, file) in EDITED.items()}
EXPECTED |= {name: text for name, (_, text) in OTHERS.items()}


def git(project, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=project.folder, text=True)


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("changed"))
    for name, text in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    for name in ("bench", "bin/mybench"):
        (project / name).chmod(0o755)
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "start")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / "venv"], check=True)
    project.configure(
        *({"name": name, "command": command} for name, (command, _) in EDITED.items()),
        *({"name": name, **keys} for name, (keys, _) in OTHERS.items()),
        {"name": "unchanged", "command": UNCHANGED, "repeats": 2},
        {"name": "builds", "command": BUILDS, "params": {"x": [1, 2]}, "repeats": 2},
        {"name": "inputs", "command": "echo rate $(cat src/model.txt)", "inputs": ["src"]},
        defaults={"device": "cpu", "metrics": RATE},
        environments={"boxed": {"prefix": "env B=$IN_PREFIX"}},
    )
    project.env = {"SIZE": "1", "IN_PREFIX": "a", "LOCAL_BATCH": "1", "PYTHONPATH": "a"}
    project.run()
    assert "changed since" not in project.trainmark("plan", "bench.yaml")
    shutil.copy(project / "reports/runs.csv", project / "old.csv")
    for name in [*(file for _, file in EDITED.values()), "unrelated.py"]:
        (project / name).write_text(FILES[name] + "# edited\n")
    (project / "src/model.txt").write_text("2\n")
    (project / "lib/transformers-4.1.dist-info").rename(project / "lib/transformers-4.2.dist-info")
    (next(project.folder.glob("venv/lib/*/site-packages")) / "tensorflow_rocm-2.19.dist-info").mkdir()
    project.env = {"SIZE": "2", "IN_SETUP": "b", "IN_PREFIX": "b", "UNNAMED": "b"}
    project.env |= {"LOCAL_BATCH": "2", "PYTHONPATH": "b"}
    project.listing, project.output = project.trainmark("plan", "bench.yaml"), project.run()
    return project


@pytest.mark.parametrize("name", EXPECTED)
def test_the_change_is_named_wherever_the_number_is(changed, name):
    tables = [changed.row(t, benchmark=name, metric="throughput")["warnings"] for t in ("runs", "summary")]
    for text in (changed.listing, changed.output, changed.page(), *tables):
        assert EXPECTED[name] in text
        assert "--config rerun_stale=true" in text


def test_a_comparison_names_the_edited_input_and_the_state_of_git(changed):
    output = changed.trainmark("compare", "old.csv", ".")
    assert "input src/model.txt: " in output
    assert "same.txt" not in output
    assert "dirty: no → no, yes" in output
    commit = git(changed, "rev-parse", "HEAD")[:12]
    assert {record["git"]["commit"] for record in changed.records().values()} == {commit}


def test_rerun_stale_measures_those_cells_and_no_other(changed, tmp_path):
    project = changed.copy_to(tmp_path / "moved")
    project.env = changed.env
    assert "Changed since" not in project.run("--config", "rerun_stale=true")
    assert project.value("throughput", benchmark="variable") == 2
    assert len(list(project.folder.glob("results/*/archive"))) == len(EXPECTED)
    assert (project / "ran").read_text() == "1\n2\n"
    assert "Nothing to be done" in project.run("--config", "rerun_stale=true")


def test_edits_while_the_workflow_runs_and_a_lock_that_cannot_be_taken_get_warnings(project):
    (project / "data").write_text("1")
    (project / "job.sh").write_text("test -e once || echo '# more' >> job.sh; touch once; echo rate 1\n")
    project.env["TRAINMARK_MACHINE_LOCK"] = str(project / "no/such/lock")
    project.configure(
        {"name": "restores", "command": "echo 2 > data; echo rate 2; printf 1 > data", "inputs": ["data"]},
        {"name": "edits", "command": "sh job.sh", "repeats": 2},
        defaults={"device": "cpu", "metrics": RATE},
    )
    output = project.run()
    for text in ("data was written to during a run", "different states of job.sh", "could not be taken"):
        assert text in output
        assert any(text in row["warnings"] for row in project.rows("summary"))
