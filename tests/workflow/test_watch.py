"""Under `timed: true`, each Python of a command gets a framework's hook once it imports the framework."""

import subprocess
import sys
from dataclasses import replace

import pytest

from project import Project
from trainmark.launch.launchers.watching import keeping_the_hook
from trainmark.schema.settings import CommandSettings
from trainmark.train.hooks.watch import STARTUP_FOLDER, VARIABLE

# A real framework takes seconds to import. training/test_unedited_keras.py has one.
FILES = {
    "keras/__init__.py": "from keras import callbacks\nclass Model:\n    def fit(self): pass\n",
    "keras/callbacks.py": "class CallbackList:\n"
    + "".join(
        f"    def on_{event}(self): pass\n"
        for event in "train_begin test_begin epoch_begin epoch_end train_batch_begin train_batch_end".split()  # noqa: SIM905
    ),
    "train.py": """
import importlib.util, multiprocessing, sys
def train():
    importlib.util.find_spec("keras")
    import keras
    assert type(keras.__loader__).__name__ == "SourceFileLoader"
    print("watched:", hasattr(keras.Model.fit, "__wrapped__"), getattr(sys, "note", ""))
if __name__ == "__main__":
    process = multiprocessing.get_context(sys.argv[1]).Process(target=train) if sys.argv[1:] else None
    process.start() if process else train()
""",
    "train.sh": '"$1" train.py\n',
    "own/sitecustomize.py": "import sys\nsys.note = 'own'\n",
    "other/trainmark/__init__.py": "raise SystemExit('another trainmark')\n",
}
WATCHED = {
    "plain": {"command": "{python} train.py"},
    "module": {"command": "{python} -m train"},
    "script": {"command": "sh train.sh {python}"},
    "spawn": {"command": "{python} train.py spawn"},
    "fork": {"command": "{python} train.py fork"},
    "ranks": {"command": "{python} train.py", "launcher": "srun", "workers": 2},
    "own_sitecustomize": {"command": "PYTHONPATH=own {python} train.py"},
    "other_trainmark": {"command": "{python} train.py", "env": {"PYTHONPATH": "other"}},
    "setup": {"command": "{python} train.py", "setup": "export PYTHONPATH=src"},
}
UNWATCHED = {
    "isolated": {"command": "{python} -E train.py"},
    "untimed": {"command": "{python} train.py", "timed": False},
}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("watch"))
    for name, text in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    # As if this workflow were itself a timed command.
    project.env[VARIABLE] = STARTUP_FOLDER
    project.configure(*({"name": name, "timed": True} | keys for name, keys in (WATCHED | UNWATCHED).items()))
    project.measure(passes=False)
    return project


@pytest.mark.parametrize("name", [*WATCHED, *UNWATCHED])
def test_the_hook_reaches_the_processes_of_a_timed_command_and_no_others(measured, name):
    ranks = WATCHED.get(name, {}).get("workers", 1)
    assert measured.log(benchmark=name).count(f"watched: {name in WATCHED}") == ranks


def test_the_users_sitecustomize_runs_too(measured):
    assert "watched: True own" in measured.log(benchmark="own_sitecustomize")


def test_a_python_that_the_hook_cannot_reach_is_told_why(measured):
    row = measured.rows("runs", benchmark="isolated")[0]
    assert row["status"] == "invalid" and "-E" in row["reason"] and "PYTHONPATH" in row["reason"]


def test_the_hooks_are_no_part_of_what_a_run_loaded(measured):
    for record in measured.records().values():
        assert [name for name in [*record["code"], *record["imports"]] if "trainmark" in name] == []


def test_a_process_without_a_framework_imports_nothing_more():
    def modules(**env):
        command = [sys.executable, "-c", "import sys; print(*sorted(sys.modules))"]
        return subprocess.check_output(command, env={"PYTHONPATH": STARTUP_FOLDER} | env, text=True)

    assert modules(**{VARIABLE: STARTUP_FOLDER}) == modules()


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("PYTHONPATH=src printenv PYTHONPATH", "/our hook:src"),
        ("cd . && A='x y' B=2 PYTHONPATH='a b':c printenv PYTHONPATH", "/our hook:a b:c"),
        ("export A=1 PYTHONPATH=~/src; printenv PYTHONPATH", "/our hook:/home/u/src"),
        ("env PYTHONPATH=src printenv PYTHONPATH", "/our hook:src"),
        ("PYTHONPATH= printenv PYTHONPATH", "/our hook"),
        ("# it's a comment\nPYTHONPATH='' printenv PYTHONPATH", "/our hook"),
        (
            "echo PYTHONPATH=a 'b; PYTHONPATH=c' \"d; PYTHONPATH=e\"",
            "PYTHONPATH=a b; PYTHONPATH=c d; PYTHONPATH=e",
        ),
        ("cat <<END\nPYTHONPATH=text\nEND", "PYTHONPATH=text"),
    ],
)
def test_a_command_that_sets_pythonpath_keeps_the_hook_and_other_text_stays(line, printed):
    settings, env = CommandSettings(command=line, timed=True), {VARIABLE: "/our hook", "HOME": "/home/u"}
    assert subprocess.check_output(["bash", "-c", keeping_the_hook(line, settings)], env=env, text=True) == (
        printed + "\n"
    )
    assert keeping_the_hook(line, replace(settings, timed=False)) == line
