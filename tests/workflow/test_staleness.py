"""Changes outside a cell's identity. One project is measured, and then everything in it is changed."""

import re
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
    "lib/tokenlib-4.1.dist-info/METADATA": "Name: tokenlib\nVersion: 4.1\n",
    "src/model.txt": "1\n",
    "src/same.txt": "1\n",
    "reads.py": "print('rate 1', open('settings.json').read())\n",
    "settings.json": "{}",
    "bin/mybench": "#!/bin/sh\necho rate 1\n",
    "Makefile": "bench:\n\t@echo rate 1\n.PHONY: bench\n",
    "a/two.py": PRINTS,
    "b/two.py": PRINTS,
    "unrelated.py": "",
    "computed.py": "import importlib\nimportlib.import_module('plug' + 'in')\n",
    "plugin.py": PRINTS,
    "loader.py": "import os\nif not os.fork():\n open('d' + 'ata').read(); os._exit(0)\nos.wait()\n" + PRINTS,
    "data": "1\n",
    "rates.txt": "rate 1\n",
    "optional.py": "try:\n    import fast\nexcept ImportError:\n    pass\n" + PRINTS,
    "hooked/sitecustomize.py": "import builtins\nbuiltins.RATE = 1\n",
    "innocent.py": (
        "import json, os, importlib.metadata, kept\n"
        "if not os.getpid():\n    import unrelated\n    open('unread.json')\n"
        "importlib.metadata.entry_points()\n"
        "os.getenv('CI_JOB_ID'), os.getenv('MY_JOB_ID'), os.getenv('HF_TOKEN')\n"
        "json.load(open('state.json')); json.dump(os.getpid(), open('state.json', 'w'))\n" + PRINTS
    ),
    "unread.json": "{}",
    "saves.py": f"text = open('saved.json').read(); open('saved.json', 'w').write(text)\n{PRINTS}",
    "saved.json": "{}",
    "asks.py": f"import os\nos.path.exists('override')\n{PRINTS}",
    "tries.py": f"try:\n    open('over' + 'ride')\nexcept OSError:\n    pass\n{PRINTS}",
    "lists.py": f"import glob\n[open(name) for name in glob.glob('shards/*')]\n{PRINTS}",
    "shards/1": "",
    "passes.py": "import subprocess\nsubprocess.run(['cat', 'pas' + 'sed'])\n",
    "passed": "rate 1\n",
    "parent.py": "import subprocess, sys\nsubprocess.run([sys.executable, '-Bc', 'import child'], env={})\n",
    "child.py": PRINTS,
}


def in_venv(arguments):
    return {"command": f"python {arguments}", "setup": ". venv/bin/activate"}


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
    "computed": ("{python} computed.py", "plugin.py"),
    "forked": ("{python} loader.py", "data"),
    "saved": ("{python} saves.py", "saved.json"),
    "passed": ("{python} passes.py", "passed"),
    "child": ("{python} parent.py", "child.py"),
    "catted": ("cat rates.txt", "rates.txt"),
    "hooked": (
        "PYTHONPATH=$PYTHONPATH:hooked {python} -c \"print('rate', RATE)\"",
        "hooked/sitecustomize.py",
    ),
    "path": ("PYTHONPATH=lib {python} -c 'import plain'", "lib/plain.py"),
}
OTHERS = {
    "variable": ({"command": "echo rate ${SIZE:-1}"}, "SIZE was 1, and is 2"),
    "arithmetic": ({"command": "echo rate $((LOCAL_BATCH * 2))"}, "LOCAL_BATCH was 1, and is 2"),
    "checkout": ({"command": "{python} -c 'import two'"}, "b/two.py is new"),
    "setup": ({"command": "echo rate 1", "setup": "export A=$IN_SETUP"}, "IN_SETUP was unset, and is b"),
    "prefix": ({"command": "echo rate 1", "environment": "boxed"}, "IN_PREFIX was a, and is b"),
    "unwatched": (
        {"command": "{python} -I -c \"print('rate 1')\"", "env": {"PYTHONPATH": "lib"}},
        "tokenlib was 4.1, and is 4.2",
    ),
    "upgraded": (in_venv("-c \"import upgraded; print('rate 1')\""), "upgraded-package was 1.0, and is 1.1"),
    "patched": (in_venv("-c \"import patched; print('rate 1')\""), "the files of patched-package 1.0 have"),
    "asks": ({"command": "{python} asks.py"}, "override is new"),
    "tries": ({"command": "{python} tries.py"}, "override is new"),
    "lists": ({"command": "{python} lists.py"}, "the folder shards has other files"),
    "optional": (in_venv("optional.py"), "the module fast, which it looked for, is installed now"),
}
UNCHANGED = "echo {repeat} | tee -a ran > out.json; echo rate 1 $RANDOM $PWD $TMPDIR $OMP_NUM_THREADS $HOME"
BUILDS = "echo echo rate {x} | tee made.sh > built; chmod +x built; ./built; sh made.sh"
NEW_FILES = ["override", "shards/2", "pkg/unrelated.txt"]
FIRST_VARIABLES = {"SIZE": "1", "IN_PREFIX": "a", "LOCAL_BATCH": "1", "PYTHONPATH": "a"}
EXPECTED = {name: f"{file} was edited" for name, (_, file) in EDITED.items()}
EXPECTED |= {name: text for name, (_, text) in OTHERS.items()}


def git(project, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=project.folder, text=True)


def library(project):
    return next(project.folder.glob("venv/lib/*/site-packages"))


def install(project, module, version="1.0"):
    """Install a module as pip would, in a package of another name."""
    for earlier in library(project).glob(f"{module}_package-*"):
        shutil.rmtree(earlier)
    (library(project) / f"{module}.py").write_text("")
    (metadata := library(project) / f"{module}_package-{version}.dist-info").mkdir()
    (metadata / "entry_points.txt").write_text("")
    (metadata / "RECORD").write_text(f"{module}.py,sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0\n")


def change_everything(project):
    for name in [*(file for _, file in EDITED.values()), "unrelated.py", "unread.json"]:
        (project / name).write_text(FILES[name] + "# edited\n")
    (project / "src/model.txt").write_text("2\n")
    for name in NEW_FILES:
        (project / name).touch()
    (project / "lib/tokenlib-4.1.dist-info").rename(project / "lib/tokenlib-4.2.dist-info")
    for module in ("upgraded", "fast", "unrelated_too"):
        install(project, module, "1.1")
    (library(project) / "patched.py").write_text("# edited\n")
    project.env = {"SIZE": "2", "IN_SETUP": "b", "IN_PREFIX": "b", "LOCAL_BATCH": "2", "PYTHONPATH": "b"}
    project.env |= dict.fromkeys(["UNNAMED", "CI_JOB_ID", "MY_JOB_ID"], "2") | {"HF_TOKEN": "renewed123"}


def undo_everything(project):
    for name, text in FILES.items():
        if (project / name).exists():
            (project / name).write_text(text)
    (project / "lib/tokenlib-4.2.dist-info").rename(project / "lib/tokenlib-4.1.dist-info")
    install(project, "upgraded")
    for name in NEW_FILES:
        (project / name).unlink()
    for module in ("patched", "fast"):
        (library(project) / f"{module}.py").write_text("")
    (library(project) / "fast.py").unlink()
    project.env = FIRST_VARIABLES


def starts(project):
    """Return when each benchmark's runs began."""
    rows = project.rows("runs", metric="throughput")
    return {name: [r["started"] for r in rows if r["benchmark"] == name] for name in project.statuses()}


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
    (project / "state.json").write_text("0")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / "venv"], check=True)
    for module in ("upgraded", "patched", "kept", "unrelated_too"):
        install(project, module)
    project.configure(
        *({"name": name, "command": command} for name, (command, _) in EDITED.items()),
        *({"name": name, **keys} for name, (keys, _) in OTHERS.items()),
        {"name": "unchanged", "command": UNCHANGED, "repeats": 2},
        {"name": "builds", "command": BUILDS, "params": {"x": [1, 2]}},
        {
            "name": "no python",
            "command": "if [ -e override ]; then ls data; fi; echo rate 1",
            "environment": "own",
        },
        {"name": "innocent", **in_venv("innocent.py")},
        {"name": "inputs", "command": "echo rate $(cat src/model.txt)", "inputs": ["src"]},
        defaults={"device": "cpu", "metrics": RATE},
        environments={"boxed": {"prefix": "env B=$IN_PREFIX"}, "own": {"python": "venv/bin/python"}},
    )
    project.env = FIRST_VARIABLES
    project.measure()
    project.first_starts = starts(project)
    shutil.copy(project / "reports/runs.csv", project / "old.csv")
    change_everything(project)
    project.listing = project.trainmark("plan", "bench.yaml")
    project.output = project.measure("rerun_stale=false")
    return project


@pytest.fixture(scope="module")
def renewed(changed, tmp_path_factory):
    project = changed.copy_to(tmp_path_factory.mktemp("renewed") / "moved")
    project.env = changed.env
    activate = project / "venv/bin/activate"
    activate.write_text(activate.read_text().replace(str(changed.folder), str(project.folder)))
    project.output = project.run()
    return project


@pytest.mark.parametrize("name", EXPECTED)
def test_the_plan_names_the_change_as_the_reason_to_run(changed, name):
    (section,) = [text for text in changed.listing.split("\n\n") if text.startswith(f"{name}\n")]
    assert EXPECTED[name] in section.partition("would run r1: ")[2]


@pytest.mark.parametrize("name", EXPECTED)
def test_without_rerun_stale_the_result_is_shown_as_stale(changed, name):
    assert starts(changed)[name] == changed.first_starts[name]
    for row in (changed.row(table, benchmark=name, metric="throughput") for table in ("runs", "summary")):
        assert (row["status"], float(row["value"]) > 0) == ("stale", True)
        assert EXPECTED[name] in row["reason"]
        assert "rerun_stale=true" in row["reason"]
    assert EXPECTED[name] in changed.page()


def test_a_comparison_names_the_edited_input_and_the_state_of_git(changed):
    output = changed.trainmark("compare", "old.csv", ".", passes=False)
    assert re.search(r"input src/model.txt \w+ -> \w+", output)
    assert "same.txt" not in output
    assert "dirty no -> no, yes" in output
    commit = git(changed, "rev-parse", "HEAD")[:12]
    assert {record["git"]["commit"] for record in changed.records().values()} == {commit}


def test_by_default_those_cells_are_measured_again_and_no_other(changed, renewed):
    before, after = starts(changed), starts(renewed)
    assert {name for name in after if after[name] != before[name]} == set(EXPECTED)
    assert set(renewed.statuses().values()) == {"ok"}
    assert renewed.value("throughput", benchmark="variable") == 2
    assert "is stale: sub/t.py was edited" in renewed.output
    assert "Nothing to be done" in renewed.run()


def test_the_stale_result_becomes_history(renewed):
    rows = renewed.rows("history", benchmark="variable", metric="throughput")
    assert [row["value"] for row in rows] == ["1", "2"]


def test_undoing_the_changes_finds_the_first_results(changed, renewed):
    undo_everything(renewed)
    renewed.measure()
    assert starts(renewed) == changed.first_starts
    rows = renewed.rows("history", benchmark="variable", metric="throughput")
    assert [row["value"] for row in rows] == ["1", "2"]


def test_edits_while_the_workflow_runs_give_no_number(project):
    (project / "data").write_text("1")
    (project / "job.sh").write_text("echo rate 1; sh edit.sh\n")
    (project / "edit.sh").write_text("test -e once || sed -i s/1/2/ job.?h; touch once\n")
    (project / "module.py").write_text("import os; print('rate 1'); os.system('sleep 0.1; touch module.py')")
    project.configure(
        {"name": "restores", "command": "echo 2 > data; echo rate 2; printf 1 > data", "inputs": ["data"]},
        {"name": "edits", "command": "sh job.sh", "repeats": 3},
        {"name": "module", "command": "{python} module.py"},
        defaults={"device": "cpu", "metrics": RATE},
    )
    project.measure(passes=False)
    for name, text in [("restores", "the input data changed during"), ("module", "module.py changed during")]:
        row = project.row("summary", benchmark=name)
        assert (row["status"], row["value"]) == ("interrupted", "")
        assert text in row["reason"]
    row = project.row("summary", benchmark="edits", metric="throughput")
    assert (row["value"], row["n"]) == ("2", "2")
    assert "job.sh changed between this repeat and a later one" in row["reason"]
    assert [each["value"] for each in project.rows("runs", benchmark="edits", status="interrupted")] == [""]


@pytest.mark.parametrize("upgraded", ["cublas", "nccl"])
def test_each_package_counts_whose_shared_libraries_lie_in_one_folder(project, upgraded):
    def install(name, version):
        folder, library = project / "site-packages", f"nvidia/cu13/lib/lib{name}.so.13"
        (folder / library).parent.mkdir(parents=True, exist_ok=True)
        (folder / library).write_text(version)
        shutil.rmtree(folder / f"nvidia_{name}-1.dist-info", ignore_errors=True)
        (metadata := folder / f"nvidia_{name}-{version}.dist-info").mkdir()
        (metadata / "RECORD").write_text(f"{library},sha256={version},1\n")

    install("cublas", "1")
    install("nccl", "1")
    (project / "x.py").write_text(
        "import glob\nfor name in glob.glob('site-*/**/*.so.13', recursive=True): open(name)"
    )
    project.configure({"name": "b", "command": "{python} x.py"})
    project.measure()
    assert "Runs due: 0" in project.trainmark("plan", "bench.yaml")
    install(upgraded, "2")
    assert f"nvidia-{upgraded}" in (listing := project.trainmark("plan", "bench.yaml"))
    assert "Runs due: 1" in listing
