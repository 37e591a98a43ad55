"""What `trainmark ab` lets each side run, and what it makes of the runs. No runner is started."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

from project import RATE, Project
from trainmark.analysis.compare.comparison import Comparison
from trainmark.messages.errors import UserError
from trainmark.schema.files import log_path
from trainmark.schema.run import Loaded, Run, now
from trainmark.store import Store
from trainmark.system import folder_copy
from trainmark.system.interpreter import first_imports
from trainmark.workflow.ab import rounds
from trainmark.workflow.ab.borrowed_code import check_run
from trainmark.workflow.ab.pairs import Pairing
from trainmark.workflow.ab.sides import plan_both
from trainmark.workflow.ab.workspace import checked_out

SAME_CODE = "both sides would run the same code"
SHOW = "import pkg.model\nprint(pkg.model.SIDE)\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def package(side, folder="src/"):
    return {f"{folder}pkg/__init__.py": "", f"{folder}pkg/model.py": f"SIDE = {side!r}\ndef build(): ...\n"}


class Tree(Project):
    """A repository whose HEAD is the old side, and whose working tree is the new one."""

    def commit(self, files):
        write(self.folder, {".gitignore": ".venv\ndata\nbench.yaml\n", "tools/train.py": SHOW} | files)
        for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "old"]):
            subprocess.run(
                ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments], check=True
            )

    def install(self, files, name="", **metadata):
        """Into a .venv inside the tree, as pip does. Without a name, the files belong to no distribution."""
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self / ".venv"], check=True)
        (site,) = (self / ".venv").glob("lib/*/site-packages")
        write(site, files)
        if name:
            listing = {"METADATA": f"Name: {name}\n", "RECORD": "".join(f"{file},,\n" for file in files)}
            write(site / f"{name}-1.dist-info", listing | {f"{key}.json": metadata[key] for key in metadata})
        return site

    def pair(self, *benchmarks, **keys):
        if benchmarks or keys:
            default = {"name": "job", "command": f"{self / '.venv/bin/python'} tools/train.py"}
            self.configure(*(benchmarks or [default | keys]))
        checkouts = self.held.enter_context(checked_out("HEAD", ".", None))
        return Pairing(*plan_both(*checkouts, Path("bench.yaml")), Path("bench.yaml"))

    def printed(self, **keys):
        """What the command prints on each side, with the variables that its runner would be given."""
        pairing, found = self.pair(**keys), []
        for side in (pairing.old, pairing.new):
            (planned,) = side.plan.cells
            side.admit(planned)
            settings, member = planned.spec.settings, side.member(planned, 1)
            env = os.environ | member.env | settings.env
            done = subprocess.run(
                settings.command,
                shell=True,
                cwd=member.folder,
                env=env | first_imports(env),
                capture_output=True,
            )
            found.append((done.stdout or done.stderr).decode().strip())
        return found


@pytest.fixture
def tree(tmp_path, monkeypatch):
    tree = Tree(tmp_path / "tree")
    monkeypatch.chdir(tree.folder)
    with ExitStack() as tree.held:
        yield tree


@pytest.fixture
def edited(tree):
    tree.commit(package("old") | {"table.csv": "1\n", "sizes.yaml": "batch: 1\n"})
    write(tree.folder, package("new") | {"sizes.yaml": "batch: 2\n", "data/get.py": "", "mine.sh": ""})
    return tree


@pytest.mark.parametrize(
    ("layout", "known_by"),
    [("", "name"), ("src/", "url"), ("libs/core/python/", "name"), ("src/", "nothing")],
)
def test_each_side_imports_its_own_copy_of_an_installed_package(tree, layout, known_by):
    project = {"pyproject.toml": '[project]\nauthors = [{name = "A"}]\nname = "My.Pkg"\n'}
    tree.commit(package("old", layout) | (project if known_by == "name" else {}))
    write(tree.folder, package("new", layout))
    url = {"direct_url": json.dumps({"url": tree.folder.as_uri()})} if known_by == "url" else {}
    tree.install(package("stale", ""), "" if known_by == "nothing" else "my_pkg", **url)
    assert tree.printed(inputs=[]) == ["old", "new"]


def test_an_installed_package_that_only_shares_a_name_with_a_folder_stays_in_use(tree):
    tree.commit(package("old", "") | {"pyproject.toml": '[project]\nname = "mine"\n'})
    tree.install(package("theirs", ""), "theirs")
    assert tree.printed(inputs=[]) == ["theirs", "theirs"]


def test_files_that_only_the_build_makes_reach_both_sides_but_not_the_tree(edited):
    edited.install(package("new", "") | {"pkg/_version.py": "V = 7\n"})
    command = (
        f"{edited / '.venv/bin/python'} -c 'from pkg import _version, model; print(_version.V, model.SIDE)'"
    )
    assert edited.printed(command=command) == ["7 old", "7 new"]
    assert sorted(path.name for path in (edited / "src/pkg").iterdir()) == ["__init__.py", "model.py"]


def test_an_extension_that_was_compiled_for_one_side_is_refused(tree):
    tree.commit(package("old") | {"csrc/op.cpp": "old"})
    tree.install(package("old", "") | {"pkg/op.so": ""})
    write(tree.folder, {"csrc/op.cpp": "new"})
    with pytest.raises(UserError, match="was compiled once"):
        tree.printed(inputs=[])


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        ("PYTHON -I tools/train.py", "Python's -I"),
        ("unset PYTHONPATH; PYTHON tools/train.py", "dropping PYTHONPATH"),
        ("PYTHONPATH=other PYTHON tools/train.py", "dropping PYTHONPATH"),
        ("PYTHONPATH=other:$PYTHONPATH PYTHON tools/train.py", ""),
        ("PYTHONPATH=src PYTHON tools/train.py", ""),
    ],
)
def test_a_command_that_drops_the_path_to_its_side_is_refused(edited, command, refusal):
    edited.install(package("new", ""))
    command = command.replace("PYTHON ", f"{edited / '.venv/bin/python'} ")
    if refusal:
        with pytest.raises(UserError, match=refusal):
            edited.printed(command=command)
    else:
        assert edited.printed(command=command) == ["old", "new"]


@pytest.mark.parametrize("way", ["inherited", "relative", "installed elsewhere"])
def test_a_pythonpath_leads_each_side_to_its_own_code(edited, monkeypatch, tmp_path, way):
    write(tmp_path / "target", package("new", ""))
    if way != "relative":
        monkeypatch.setenv("PYTHONPATH", str(edited / "src" if way == "inherited" else tmp_path / "target"))
    env = {"PYTHONPATH": "src"} if way == "relative" else {}
    assert edited.printed(command=f"{sys.executable} tools/train.py", env=env) == ["old", "new"]


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"command": "python TREE/tools/train.py"}, "tools/train.py"),
        ({"command": "python {script}", "params": {"script": "TREE/tools/train.py"}}, "tools/train.py"),
        ({"command": "cd TREE && ./run"}, "."),
        ({"command": "train --sizes=TREE/sizes.yaml"}, "sizes.yaml"),
        ({"command": "true", "setup": ["make -C 'TREE/src'"]}, "src"),
        ({"command": "python $SCRIPT", "env": {"SCRIPT": "TREE/tools/train.py"}}, "tools/train.py"),
    ],
)
def test_a_config_that_names_the_trees_code_is_refused_before_anything_runs(edited, keys, remedy):
    keys = json.loads(json.dumps(keys).replace("TREE", str(edited.folder)))
    with pytest.raises(UserError, match=f"{SAME_CODE}.* relative path {remedy} "):
        edited.printed(**keys)


def test_data_and_untracked_files_may_have_absolute_paths(edited):
    names = " ".join(str(edited / name) for name in ("", "data", "data/get.py", "table.csv", "mine.sh"))
    command = f"ls {names} > /dev/null && cd {edited / 'data'} && echo found"
    assert edited.printed(command=command, inputs=[str(edited / "data")]) == ["found", "found"]


def test_inputs_and_a_model_with_absolute_paths_become_each_sides_own(edited):
    keys = {"model": f"{edited / 'src/pkg/model.py'}:build", "inputs": [f"{edited / 'src'}/**/*.py"]}
    (pair,) = edited.pair({"name": "own", **keys}).pairs
    assert list(pair.old.spec.inputs) == ["src/**/*.py", "src/pkg/model.py"]
    assert pair.old.spec.settings.model == "src/pkg/model.py:build"
    assert pair.old.spec.inputs != pair.new.spec.inputs


def test_a_run_that_loaded_the_trees_code_from_elsewhere_is_refused(edited):
    site, pairing = edited.install(package("new", "") | {"numpy/__init__.py": ""}), edited.pair(inputs=[])
    old, new, planned = pairing.old.checkout, pairing.new.checkout, pairing.pairs[0].old
    seen = Run("ok", loaded=Loaded(is_complete=True), imports={"numpy": str(site)})
    harmless = ["src/pkg/model.py", *(str(edited / name) for name in ("data/get.py", "table.csv", "mine.sh"))]
    check_run(planned, replace(seen, code=dict.fromkeys(harmless, "")), old, new)
    borrowed = replace(seen, code={str(edited / "src/pkg/model.py"): ""})
    check_run(planned, borrowed, new, old)  # the working tree is that side
    for run in (borrowed, replace(seen, imports={"pkg": str(site)})):
        with pytest.raises(UserError, match=SAME_CODE):
            check_run(planned, run, old, new)


@pytest.mark.parametrize(
    ("line", "is_own"), [("pip -q install --no-deps .", True), ("pip install six", False)]
)
def test_a_cell_that_installs_its_own_side_may_load_the_installed_copy(edited, line, is_own):
    site, pairing = edited.install(package("new", "")), edited.pair(setup=line)
    with nullcontext() if is_own else pytest.raises(UserError, match=SAME_CODE):
        run = Run("ok", imports={"pkg": str(site)})
        check_run(pairing.pairs[0].old, run, pairing.old.checkout, pairing.new.checkout)


def test_in_trainmarks_own_tree_only_a_change_to_built_in_training_is_refused(tree):
    tree.commit({"scripts/trainmark/__init__.py": "", "scripts/trainmark/train/loop.py": "old"})
    write(tree.folder, {"scripts/trainmark/api.py": "new"})
    pairing = tree.pair({"name": "own", "model": "mnist_mlp"})
    pairing.new.admit(pairing.pairs[0].new)
    write(tree.folder, {"scripts/trainmark/train/loop.py": "new"})
    pairing = tree.pair()
    with pytest.raises(UserError, match="trainmark's own built-in training"):
        pairing.new.admit(pairing.pairs[0].new)


def test_what_a_side_writes_stays_out_of_the_folder_that_it_stands_for(edited):
    write(edited.folder, {"data/last.pt": "mine", "notes.txt": "mine"})
    (edited / "latest").symlink_to(edited / "data")
    before = {path: path.is_file() and path.read_bytes() for path in edited.folder.rglob("*")}
    with checked_out("HEAD", ".", None) as (_, new):
        names = ("data/last.pt", "latest/last.pt", "data/next.pt", "notes.txt", "src/pkg/model.py")
        write(new.folder, dict.fromkeys(names, "written"))
    assert {path: path.is_file() and path.read_bytes() for path in edited.folder.rglob("*")} == before


def test_large_data_and_environments_are_linked_and_tracked_files_never(edited, monkeypatch):
    monkeypatch.setattr(folder_copy, "MOST_ENTRIES", 4)
    monkeypatch.setattr(folder_copy, "MOST_BYTES", 0)
    write(edited.folder, {f"images/{n}": "" for n in range(5)} | {".venv/pyvenv.cfg": ""})
    write(edited.folder, dict.fromkeys(["data/big", "table.csv"], "1" * 2**17))
    with checked_out("HEAD", ".", None) as (_, new):
        links = {str(path.relative_to(new.root)) for path in new.root.rglob("*") if path.is_symlink()}
    assert links == {"images", ".venv", "data/big"}


def test_an_output_replaces_nothing_and_is_no_part_of_a_later_side(edited):
    with pytest.raises(UserError, match="ab replaces nothing"), checked_out("HEAD", ".", Path("src")):
        pass
    with pytest.raises(UserError, match="neither a folder"), checked_out("HEAD", "typo", Path("out")):
        pass
    assert not (edited / "out").exists()
    with checked_out("HEAD", ".", Path("out")), checked_out("HEAD", ".", Path("src/out")) as (_, new):
        assert not (new.root / "out").exists()
        assert [path.name for path in (new.root / "src").iterdir()] == ["pkg"]


def decide(pairing, monkeypatch, outcome, metric=""):
    """Judge recorded runs. `outcome(side, command, repeat)` gives the status, log and wall time of each."""

    def record(members, deadline):
        for member in members:
            store = Store(Path(member.folder))
            command = store.read_spec(member.cell).settings.command
            status, log, seconds = outcome(store.root.name, command, member.repeat)
            write(store.root, {log_path(member.cell, member.repeat): log})
            run = Run(status, started=now(), wall_time=seconds * (1 + member.repeat % 3 / 1000))
            store.write_run(member.cell, member.repeat, run)
        return True

    monkeypatch.setattr(rounds, "run_job", record)
    trial = rounds.Trial(pairing, Comparison("", metric), None)
    trial.prepare()
    results = trial.decide(budget=600)
    verdicts = {change.label: change.verdict for result in results for change in result.changes}
    return verdicts, max(result.exit_status() for result in results)


@pytest.mark.parametrize(
    ("old", "new", "metric", "verdict"),
    [
        (("rate 1", 30), ("", 1), "", "broken"),
        (("rate 1", 30), ("", 20), "wall_time", "broken"),
        (("rate 1\nloss 1", 30), ("loss 1", 20), "loss", "broken"),
        (("loss 1", 30), ("", 20), "wall_time", "broken"),
        (("", 30), ("", 1), "", "broken"),
        (("", 30), ("", 15), "", "faster"),
        (("rate 1", 30), ("rate 30", 1), "wall_time", "faster"),
    ],
)
def test_a_program_that_stops_training_is_broken_and_a_fast_one_is_faster(
    edited, monkeypatch, old, new, metric, verdict
):
    metrics = {
        name: {"pattern": rf"{word} (\S+)", "optional": True}
        for name, word in [("throughput", "rate"), ("loss", "loss")]
    }
    pairing = edited.pair(command="train", metrics=metrics if old[0] else {})
    found = decide(pairing, monkeypatch, lambda side, *_: ("ok", *(old if side == "old" else new)), metric)
    assert found == ({"job": verdict}, int(verdict == "broken"))


def test_sides_that_install_themselves_run_one_after_the_other(edited, monkeypatch):
    jobs = []
    trial = rounds.Trial(edited.pair(command="train", setup="pip install ."), Comparison(""), None)
    monkeypatch.setattr(rounds, "run_job", lambda members, deadline: jobs.append(members))
    trial.prepare()
    trial.decide(budget=600)
    assert list(map(len, jobs)) == [1]


def test_each_benchmark_is_judged_by_its_own_metric(edited, monkeypatch):
    pairing = edited.pair({"name": "rate", "command": "a", "metrics": RATE}, {"name": "time", "command": "b"})

    def outcome(side, command, repeat):
        return "ok", f"rate {100 + repeat % 3 / 10}\n", 2 if (side, command) == ("new", "b") else 1

    assert decide(pairing, monkeypatch, outcome) == ({"rate": "same", "time": "slower"}, 1)


@pytest.mark.parametrize(("disturbed", "expected"), [(1, ("same", 0)), (99, ("inconclusive", 2))])
def test_a_round_under_other_load_is_repeated_and_is_never_broken(edited, monkeypatch, disturbed, expected):
    statuses = iter(["ok"] + ["invalid"] * disturbed)

    def outcome(side, command, repeat):
        status = next(statuses, "ok") if side == "new" else "ok"
        return status, "", 1 if status == "ok" else 4

    verdicts, status = decide(edited.pair(command="train"), monkeypatch, outcome)
    assert (verdicts["job"], status) == expected


@pytest.mark.parametrize(
    ("keys", "is_in_old_config", "is_new"),
    [
        ({"command": "sh mine.sh"}, False, True),
        ({"command": "added", "inputs": ["mine.sh"]}, False, True),
        ({"command": "sh mine.sh"}, True, False),
        ({"command": "added", "inputs": ["data"]}, False, False),
        ({"command": "added data"}, False, False),
    ],
)
def test_only_a_new_benchmark_may_lack_an_old_side(edited, monkeypatch, keys, is_in_old_config, is_new):
    edited.configure({"name": "job", "command": "train"}, {"name": "other", **keys})
    if is_in_old_config:
        subprocess.run(["git", "add", "-f", "bench.yaml"], check=True)
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qm", "config"],
            check=True,
        )

    def outcome(side, command, repeat):
        return "failed" if side == "old" and command != "train" else "ok", "", 1

    expected = ({"job": "same"}, 0) if is_new else ({"job": "same", "other": "missing"}, 2)
    assert decide(edited.pair(), monkeypatch, outcome) == expected


def test_a_benchmark_that_the_change_has_removed_from_the_config_is_missing(edited, monkeypatch):
    edited.configure({"name": "job", "command": "train"}, {"name": "other", "command": "other"})
    subprocess.run(["git", "add", "-f", "bench.yaml"], check=True)
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qm", "c"], check=True
    )
    found = decide(edited.pair({"name": "job", "command": "train"}), monkeypatch, lambda *_: ("ok", "", 1))
    assert found == ({"job": "same", "other": "missing"}, 2)


@pytest.mark.parametrize("skipped", [["old"], ["new"], ["old", "new"]])
def test_a_cell_that_is_skipped_on_one_side_is_not_tested(edited, monkeypatch, skipped):
    planned = edited.pair({"name": "job", "command": "train"}, {"name": "other", "command": "other"})
    for side in skipped:
        getattr(planned, side).plan.cells[1].skip_reason = "needs a GPU"
    found = decide(Pairing(planned.old, planned.new, planned.config), monkeypatch, lambda *_: ("ok", "", 1))
    assert found == (({"job": "same"}, 0) if skipped[1:] else ({"job": "same", "other": "missing"}, 2))
