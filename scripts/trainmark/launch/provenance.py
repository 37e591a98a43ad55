"""Holds a run to the state that was planned, and records the rest of what it depends on."""

import os
from contextlib import AbstractContextManager, chdir, nullcontext
from dataclasses import replace
from mmap import ACCESS_READ, mmap
from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.messages.images import ImageMessage
from trainmark.messages.provenance import RecordMessage
from trainmark.provenance import images
from trainmark.provenance.files import HASH_LENGTH
from trainmark.provenance.git import git_state
from trainmark.provenance.horovod_scripts import why_unsynchronised
from trainmark.provenance.notes import Notes
from trainmark.provenance.recorder import Recorder
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import log_path
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.system.images import IMAGE, Image
from trainmark.system.images.contents import contents_of
from trainmark.system.inputs import InputHasher
from trainmark.system.interpreter import Interpreter
from trainmark.system.secrets import secret_env
from trainmark.train.hooks import loaded as hook

# Each stands in every row of runs.csv.
_MOST_RECORDED_INPUTS = 50
_MOST_NAMED = 3
_SEARCHED_END = 4096


class Provenance:
    """Create one just before a run starts. That raises UserError if the run would not be what its id says."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self._image = spec, Interpreter.of(spec.settings).image
        self._digest = images.registry_digest(self._image) if self._image else ""
        with self._in_its_folder():
            self._note_start()

    def completed(self, run: Run, repeat: int, notes: Notes) -> Run:
        """Return a run that has ended with its record. It is interrupted if its files changed meanwhile."""
        log = log_path(self._spec.cell, repeat)
        run = replace(run, secrets=_secret_places(log), log_bytes=_size_without_padding(log))
        with self._in_its_folder():
            run = self._with_record(run, notes)
        return self._with_image(run, self._image, notes) if self._image else run

    def _with_image(self, run: Run, image: Image, notes: Notes) -> Run:
        """Add what the nodes found in the image. No cell may have numbers from two states of it."""
        found = images.noted_software(notes)
        run.software = (found[0] if found else {}) | run.software
        if self._digest:
            run.software[images.DIGEST] = self._digest
        if not image.is_in_registry:
            has_changed = contents_of(image.path) != self._spec.software.get(IMAGE)
        else:
            images.remember(self._spec, run.software)
            store, cell = Store(), self._spec.cell
            others = filter(None, (store.read_run(cell, repeat) for repeat in store.repeats(cell)))
            states = [*found, *(each.software for each in others if each.status is Status.OK)]
            has_changed = any(images.differ(run.software, each) for each in states)
        if has_changed and run.status is not Status.INTERRUPTED:
            return run.with_status(Status.INTERRUPTED, ImageMessage.IMAGE_CHANGED_MEANWHILE(image=image.name))
        return run

    def _in_its_folder(self) -> AbstractContextManager[object]:
        """Go to the folder at which the command's relative paths start, if that is not the store's."""
        return chdir(folder) if (folder := self._spec.settings.shell_folder) else nullcontext()

    def _note_start(self) -> None:
        spec, hasher = self._spec, InputHasher()
        if changed := [name for name, planned in spec.inputs.items() if hasher.hash(name) != planned] or (
            _changed_versions(spec)
        ):
            raise UserError(
                f"{', '.join(changed)} changed after planning. Run again to measure the new state"
            )
        self._inputs = self._input_files(hasher)
        self._stamps = dict(hasher.modified)
        self._git, self._recorder = git_state(), Recorder(spec, hasher)

    def _with_record(self, run: Run, notes: Notes) -> Run:
        hasher = InputHasher()
        now = self._input_files(hasher)
        # An edit that was undone counts too, since the run may have read the file in between.
        edited = {
            name
            for name in now | self._inputs
            if (now.get(name), hasher.modified.get(name)) != (self._inputs.get(name), self._stamps.get(name))
        }
        few = self._inputs if len(self._inputs) <= _MOST_RECORDED_INPUTS else {}
        run = replace(
            self._recorder.complete(run, notes, hasher),
            git=self._git,
            inputs={name: text[:HASH_LENGTH] for name, text in few.items()},
        )
        opened = list(notes[hook.READ]) if run.loaded and run.loaded.is_complete else []
        run.unsynchronised = str(why_unsynchronised(self._spec, run, opened) or "")
        problem = self._edit_during_run(edited) if run.status is not Status.INTERRUPTED else None
        return run.with_status(Status.INTERRUPTED, problem) if problem else run

    def _edit_during_run(self, inputs: set[str]) -> Diagnostic | None:
        if inputs:
            return RecordMessage.INPUT_EDITED_DURING_RUN(names=_first_few(inputs))
        if modules := self._recorder.modules_edited_during_run:
            return RecordMessage.CODE_EDITED_DURING_RUN(names=_first_few(modules))
        return None

    def _input_files(self, hasher: InputHasher) -> dict[str, str]:
        return {name: text for pattern in self._spec.inputs for name, text in hasher.files(pattern).items()}


def _changed_versions(spec: Spec) -> list[str]:
    installed = Interpreter.of(spec.settings).versions() if spec.software else {}
    return [n for n in installed if n != "horovod" and installed[n] != spec.software.get(n, installed[n])]


def _size_without_padding(log: Path) -> int:
    """Return a log's size without the NULs that a program may print last, or 0 if that is not known."""
    start = max(0, log.stat().st_size - _SEARCHED_END)
    with log.open("rb") as file:
        end = os.pread(file.fileno(), _SEARCHED_END, start).rstrip(b"\0")
    return start + len(end) if end else 0


def _secret_places(log: Path) -> list[tuple[int, int]]:
    """Return the offset and length at which each known secret first stands in a log."""
    if not (values := secret_env.known()) or not log.stat().st_size:
        return []
    with log.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as text:
        places = [(text.find(raw), len(raw)) for raw in map(os.fsencode, sorted(values))]
    return [place for place in places if place[0] >= 0]


def _first_few(names: set[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
