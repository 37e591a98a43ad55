"""A git repository with two sides, for the tests of `trainmark ab`."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from project import Project
from trainmark.system.interpreter import first_imports
from trainmark.workflow.ab.pairs import Pairing
from trainmark.workflow.ab.sides import plan_both
from trainmark.workflow.ab.workspace import checked_out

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
        """Install files into the tree's .venv, as pip does. Without a name, no package owns them."""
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
        """Return what the command prints on each side, with the variables that its runner would get."""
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
