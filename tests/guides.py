"""Follows a guide in docs/guides/ as its reader would.

An `sh` block is run, unless the line before it is a comment that starts with `<!-- not run`. A block whose
paragraph says "Save ... as `NAME`" becomes that file. A `text` block is output of the `sh` block before it.
"""

import os
import re
import shutil
import signal
import subprocess
import threading
from dataclasses import dataclass, field

import forks
from project import BIN, ROOT

BLOCK = re.compile(r"(.*?)^( *)```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
SAVE_AS = re.compile(r"\b[Ss]ave\s[^`]*\bas\s+`([^`]+)`")
# What differs from one run to the next: hashes, numbers, and the lengths of a table's rules and padding.
VARYING = (r"\b[0-9a-f]{7,}\b", r"[-+±]?\d+(?:[.,]\d+)*", r"-{2,}")


@dataclass
class Step:
    text: str
    file: str | None = None  # where the text is saved, if it is no command
    shown: list[str] = field(default_factory=list)
    interrupt_at: str | None = None  # the start of a line of output, at which the reader presses Ctrl-C
    status: int | None = None
    output: str = ""


def read(name, substitutions=None):
    """Return the steps of a guide. Each substitution replaces plain text in its commands and files."""
    steps = []
    for prose, indent, language, text in BLOCK.findall((ROOT / "docs/guides" / name).read_text()):
        paragraph = prose.strip().rpartition("\n\n")[2]
        text = re.sub(f"^{indent}", "", text, flags=re.MULTILINE)
        if saved := SAVE_AS.search(paragraph):
            steps.append(Step(text, file=saved[1]))
        elif language == "sh" and not paragraph.startswith("<!-- not run"):
            steps.append(Step(text))
        elif language == "text":
            steps[-1].shown += text.splitlines()
    for old, new in (substitutions or {}).items():
        assert any(old in step.text for step in steps), f"{name} has no {old!r}"
        for step in steps:
            step.text = step.text.replace(old, new)
    return steps


def follow(steps, project):
    """Take the steps in a project's folder, with a copy of examples/. Yield each command once it has run.

    A block ends at its first command that fails. Its folder carries over, and its variables do not.
    """
    shutil.copytree(ROOT / "examples", project / "examples", dirs_exist_ok=True)
    env = os.environ | forks.shortcuts() | {"PATH": f"{BIN}:{os.environ['PATH']}"} | project.env
    folder, last_folder = project.folder, project / ".last-folder"
    for step in steps:
        if step.file:
            (folder / step.file).parent.mkdir(parents=True, exist_ok=True)
            (folder / step.file).write_text(step.text)
            continue
        _run(step, f"trap 'pwd > \"{last_folder}\"' EXIT\n{step.text}", folder, env)
        folder = project / last_folder.read_text().strip()
        yield step


def _run(step, script, folder, env):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = ["bash", "-ec", script]
    with subprocess.Popen(
        command, cwd=folder, env=env, text=True, start_new_session=True, **streams
    ) as shell:
        limit = threading.Timer(forks.LONGEST_SECONDS, os.killpg, (shell.pid, signal.SIGKILL))
        limit.daemon = True
        limit.start()
        for line in shell.stdout:
            step.output += line
            if step.interrupt_at and line.startswith(step.interrupt_at):
                os.killpg(shell.pid, signal.SIGINT)
        limit.cancel()
    step.status = shell.returncode


def assert_shown(step, varying=()):
    """Check that the lines which the guide shows are in the real output, in order, apart from their numbers.

    A line `...` stands for lines left out. `varying` has patterns of other text that may differ or be absent.
    """

    def shapes(lines):
        for line in lines:
            for pattern in (*varying, *VARYING, r"\s"):
                line = re.sub(pattern, "", line)
            yield line

    assert "Traceback" not in step.output, step.output
    real = shapes(step.output.splitlines())
    for line, shape in zip(step.shown, shapes(step.shown), strict=True):
        assert shape in ("", "...") or shape in real, (
            f"The guide shows\n{line}\nbut it printed\n{step.output}"
        )
