"""Holds a run to the state that was planned, and records the rest of what it depends on."""

import os
from dataclasses import replace
from mmap import ACCESS_READ, mmap
from pathlib import Path

from trainmark.horovod.scripts import why_unsynchronised
from trainmark.messages.errors import UserError
from trainmark.provenance.files import HASH_LENGTH
from trainmark.provenance.git import git_state
from trainmark.provenance.notes import Notes
from trainmark.provenance.recorder import Recorder
from trainmark.schema.files import log_path
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.system.inputs import InputHasher
from trainmark.system.interpreter import Interpreter
from trainmark.system.secrets import secret_env
from trainmark.train.hooks import loaded as hook

# Each stands in every row of runs.csv.
_MOST_RECORDED_INPUTS = 50
_MOST_NAMED = 3
_SEARCHED_END = 4096


class Provenance:
    """Made just before a run starts. Raises UserError if the run would not be what its id says."""

    def __init__(self, spec: Spec) -> None:
        self._spec, hasher = spec, InputHasher()
        if changed := [name for name, planned in spec.inputs.items() if hasher.hash(name) != planned] or (
            _changed_versions(spec)
        ):
            raise UserError(
                f"{', '.join(changed)} changed after planning. Run again to measure the new state"
            )
        self._inputs = self._input_files(hasher)
        self._stamps = dict(hasher.modified)
        self._git, self._recorder = git_state(), Recorder(spec, hasher)

    def completed(self, run: Run, repeat: int, notes: Notes) -> Run:
        """For when the run has ended."""
        hasher, log = InputHasher(), log_path(self._spec.cell, repeat)
        now = self._input_files(hasher)
        # Also where an edit was undone, since the run may have read the file in between.
        edited = {
            name
            for name in now | self._inputs
            if (now.get(name), hasher.modified.get(name)) != (self._inputs.get(name), self._stamps.get(name))
        }
        few = self._inputs if len(self._inputs) <= _MOST_RECORDED_INPUTS else {}
        run = replace(
            self._recorder.completed(run, notes, hasher),
            secrets=_secrets_in(log),
            log_bytes=_size_without_padding(log),
            git=self._git,
            inputs={name: text[:HASH_LENGTH] for name, text in few.items()},
        )
        opened = list(notes[hook.READ]) if run.loaded and run.loaded.is_complete else []
        run.unsynchronised = why_unsynchronised(self._spec, run, opened)
        reason = self._why_spoiled(edited) if run.status != "interrupted" else ""
        return replace(run, status="interrupted", reason=reason) if reason else run

    def _why_spoiled(self, edited_inputs: set[str]) -> str:
        """Empty, unless the run may have met one of its files in two states."""
        cause = "changed during the run. Run again to measure the new state"
        if edited_inputs:
            remedy = "If the program itself writes there, leave that out of inputs"
            return f"the input {_some(edited_inputs)} {cause}. {remedy}"
        return f"{_some(self._recorder.edited)} {cause}" if self._recorder.edited else ""

    def _input_files(self, hasher: InputHasher) -> dict[str, str]:
        return {name: text for pattern in self._spec.inputs for name, text in hasher.files(pattern).items()}


def _changed_versions(spec: Spec) -> list[str]:
    installed = Interpreter.of(spec.settings).versions() if spec.software else {}
    return [n for n in installed if n != "horovod" and installed[n] != spec.software.get(n, installed[n])]


def _size_without_padding(log: Path) -> int:
    """Without the NULs that a program may print last; 0, for not known, if it ends in nothing else."""
    start = max(0, log.stat().st_size - _SEARCHED_END)
    with log.open("rb") as file:
        end = os.pread(file.fileno(), _SEARCHED_END, start).rstrip(b"\0")
    return start + len(end) if end else 0


def _secrets_in(log: Path) -> list[tuple[int, int]]:
    if not (values := secret_env.known()) or not log.stat().st_size:
        return []
    with log.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as text:
        places = [(text.find(raw), len(raw)) for raw in map(os.fsencode, sorted(values))]
    return [place for place in places if place[0] >= 0]


def _some(names: set[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
