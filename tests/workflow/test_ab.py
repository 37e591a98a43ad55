"""`trainmark ab`, on a real repository."""

import json
import shutil
import subprocess
import sys

import pytest

import guides
from project import CLOCK, RATE, Project

TRAIN = """\
import itertools, time, trainmark
from model import SECONDS
for _ in trainmark.timed(itertools.count(), samples=1):
    time.sleep(SECONDS)
"""
BENCHMARK = {"name": "loop", "command": "{python} train.py", "seconds": 0.3, "warmup": 1, "inputs": ["src"]}


def git(project, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
    return subprocess.check_output(command, cwd=project.folder, text=True)


def commit(project, model, tag):
    (project / "src/model.py").write_text(model)
    git(project, "add", "-A")
    git(project, "commit", "-qm", tag)
    git(project, "tag", tag)


def ab(project, *arguments):
    done = project.call("ab", *arguments[:2], "bench.yaml", *arguments[2:])
    assert "Traceback" not in done.stdout + done.stderr.replace("\n    Traceback", "")
    assert "--config" not in done.stdout + done.stderr
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Its package is installed as `pip install -e` does, and so leads to the working tree."""
    project = Project(tmp_path_factory.mktemp("ab") / "project")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / "venv"], check=True)
    (site,) = (project / "venv").glob("lib/*/site-packages")
    (site / "model.pth").write_text(f"{project / 'src'}\n")
    (project / "src").mkdir()
    (project / "train.py").write_text(TRAIN)
    (project / ".gitignore").write_text("venv\n__pycache__\n")
    project.configure(BENCHMARK | {"environment": "own"}, environments={"own": {"python": "venv/bin/python"}})
    git(project, "init", "-q")
    commit(project, "SECONDS = 0.02\n", "fast")
    commit(project, "raise ValueError('no model')\n", "broken")
    commit(project, "raise SystemExit\n", "idle")
    commit(project, "SECONDS = 0.040\n", "slow")
    return project


def test_the_guide_catches_the_slow_commit_passes_its_fix_and_leaves_the_tree_untouched(project):
    shorter = {
        "seconds: 2 ": "seconds: 0.2\n    warmup: 1\n    other_load: 100% ",
        "--threshold 10%": "--threshold 45%",  # a busy machine would need many rounds for 10%
        "--budget 1m": "--budget 10m",
    }
    project.env = {
        f"GIT_{who}_{what}": "t@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    causes = "^In the new side, .*", r"(?<=\d) to "  # on a busy machine, none may stand out
    demo, statuses, states = project / "gate-demo", [], []
    for step in guides.follow(guides.read("gate.md", shorter), project):
        guides.assert_shown(step, causes)
        statuses.append(step.status)
        files = [path for path in demo.rglob("*") if path.is_file() and path.stem != "result"]
        states.append({path: path.read_bytes() for path in files})
    assert statuses == [0, 0, 0, 1, 1, 0]
    assert states[2] == states[3] == states[4]
    assert json.loads((demo / "result.json").read_text())["verdict"] == "slower"
    assert "<failure" in (demo / "result.xml").read_text()


def test_the_same_code_passes_and_its_output_inside_the_tree_can_be_compared(repository):
    before = sorted((repository / "src").rglob("*"))
    status, text = ab(repository, "slow", ".", "--threshold", "30%", "--output", "kept")
    assert (status, "1 same" in text, "took no turns" in text) == (0, True, False), text
    assert "No file that loop is known to read differs" in text
    assert all(record["turns"] for record in Project(repository / "kept/new").records().values())
    assert not (repository / "results").exists()
    assert (sorted((repository / "src").rglob("*")), git(repository, "status", "--porcelain")) == (before, "")
    assert "| loop | same |" in repository.trainmark("compare", "kept/old", "kept/new", "--threshold", "50%")


def test_a_revision_that_crashes_is_broken(repository):
    status, text = ab(repository, "fast", "broken")
    assert (status, text.count("1 broken"), text.count("was ok, and now is failed")) == (1, 1, 1), text
    assert text.count("raise ValueError('no model')") == 1, text
    assert "input src/model.py" in text


def test_a_revision_that_exits_without_training_is_broken(repository):
    status, text = ab(repository, "fast", "idle")
    assert (status, "1 broken" in text, "Faster" in text) == (1, True, False), text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fast", "nowhere"), "'nowhere' is neither a folder nor a git revision"),
        (("fast", "slow", "--budget", "0.3"), "the budget ran short before it had run once"),
        (("fast", "slow", "--budget", "soon"), "--budget: 'soon' is not a duration"),
        (("broken", "broken", "--allow-missing"), "it runs on neither side"),
    ],
)
def test_what_cannot_be_compared_exits_with_2(repository, arguments, message):
    status, text = ab(repository, *arguments)
    assert (status, message in text) == (2, True), text


def test_programs_without_timed_are_interleaved_until_the_budget_ends(project):
    for side, rate in (("old", "$((50 + $1 % 2 * 100))"), ("new", "100")):
        (project / side).mkdir()
        (project / side / "job.sh").write_text(f"echo {side} >> {project / 'order'}; echo rate {rate}")
    (project / "new/added.sh").write_text("echo rate 1")
    project.configure(
        {"name": "plain", "command": "sh job.sh {repeat}"},
        {"name": "added", "command": "sh added.sh", "inputs": ["added.sh"]},
        defaults={"device": "cpu", "metrics": {"throughput": r"rate (\S+)"}},
    )
    status, text = ab(project, "old", "new", "--budget", "8s", "--strict")
    assert (status, "1 inconclusive" in text) == (1, True), text
    for warning in (
        "added is not compared, since it is new",
        "does not call trainmark.timed",
    ):
        assert warning in text
    assert (project / "order").read_text().split()[:4] == ["old", "new", "new", "old"]


def test_too_few_rounds_pass_no_gate(project):
    for side, rate in (("old", 100), ("new", 10)):
        (project / side).mkdir()
        (project / side / "job.sh").write_text(f"echo rate {rate}; test $1 = 1 || sleep 600")
    project.configure({"name": "plain", "command": "sh job.sh {repeat}", "metrics": RATE})
    status, text = ab(project, "old", "new", "--budget", "4s")
    assert (status, "Could not tell" in text, text.count("Raise --budget")) == (2, True, 1), text


EPOCHS = """\
import trainmark
from clock import advance
for epoch in range(1000):
    for _ in {batches}:
        advance(0.02)
    advance({validation})
"""


def with_epochs(project, **new):
    for side, keys in (("old", {}), ("new", new)):
        (project / side).mkdir()
        shutil.copy(CLOCK, project / side)
        keys = {"batches": "trainmark.timed(range(10), samples=4)", "validation": 0} | keys
        (project / side / "train.py").write_text(EPOCHS.format(**keys))
    project.configure({"name": "loop", "command": "{python} train.py", "seconds": 0.6, "warmup": 1})


def test_validation_that_doubles_a_run_is_slower_and_named_as_the_cause(project):
    with_epochs(project, validation=0.2)
    status, text = ab(project, "old", "new", "--json", "out.json", "--output", "kept")
    (cell,) = json.loads((project / "out.json").read_text())["cells"]
    assert (status, cell["verdict"], cell["ratio"]) == (1, "slower", pytest.approx(0.5, abs=0.01)), text
    assert [(each["name"], each["ms"]) for each in cell["why"]] == [
        ("between_epochs", pytest.approx(20, abs=0.5))
    ]
    for shown in (text, (project / "kept/new/reports/index.html").read_text()):
        assert "the time between epochs takes 20.0 ms more" in shown


def test_a_loop_that_reads_ahead_is_broken_and_not_disturbed(project):
    with_epochs(project, batches="list(trainmark.timed(range(10**7), samples=4))")
    (project / "new/clock.py").write_text("def advance(seconds): raise SystemExit\n")
    status, text = ab(project, "old", "new")
    assert (status, "now is invalid" in text, "disturbed" in text) == (1, True, False), text


def test_a_script_that_imports_from_the_tree_by_an_absolute_path_is_refused(project):
    (project / "src").mkdir()
    (project / "train.py").write_text(f"import sys; sys.path.insert(0, {str(project / 'src')!r})\n{TRAIN}")
    project.configure(BENCHMARK | {"inputs": [str(project / "src")]})
    git(project, "init", "-q")
    commit(project, "SECONDS = 0.02\n", "fast")
    (project / "src/model.py").write_text("SECONDS = 0.060\n")
    status, text = ab(project, "fast", ".")
    assert (status, f"loaded {project / 'src/model.py'}" in text) == (2, True), text


def test_each_side_runs_its_own_copy_of_a_package_that_is_installed_without_e(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (site,) = (project / ".venv").glob("lib/*/site-packages")
    (project / "src").mkdir()
    (project / "train.py").write_text(TRAIN)
    (project / ".gitignore").write_text(".venv\n")
    project.configure(BENCHMARK | {"command": f"{project / '.venv/bin/python'} train.py", "inputs": []})
    git(project, "init", "-q")
    commit(project, "SECONDS = 0.02\n", "fast")
    for folder in (site, project / "src"):
        (folder / "model.py").write_text("SECONDS = 0.060\n")
    status, text = ab(project, "fast", ".")
    assert (status, "1 slower" in text) == (1, True), text


def test_from_a_subfolder_each_side_imports_its_own_code(project):
    for folder in ("src", "bench"):
        (project / folder).mkdir()
    (project / "bench/train.py").write_text(TRAIN)
    git(project, "init", "-q")
    commit(project, "SECONDS = 0.02\n", "fast")
    (project / "src/model.py").write_text("SECONDS = 0.060\n")
    inner = Project(project / "bench")
    inner.configure(BENCHMARK | {"inputs": [], "env": {"PYTHONPATH": str(project / "src")}})
    status, text = ab(inner, "HEAD", ".", "--output", "kept")
    assert (inner / "kept/old/reports/runs.csv").is_file()
    assert (status, "1 slower" in text, "No file that" in text) == (1, True, False), text


def test_code_that_one_side_lacks_is_not_borrowed_from_the_other(repository, tmp_path):
    old = tmp_path / "old"
    old.mkdir()
    (old / "train.py").write_text(TRAIN)
    (tmp_path / "bench.yaml").write_text(
        (repository / "bench.yaml").read_text().replace("- src", "- train.py")
    )
    done = repository.call("ab", old, ".", tmp_path / "bench.yaml")
    assert (done.returncode, "both sides would run the same code" in done.stderr) == (2, True), done
