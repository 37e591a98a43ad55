"""Puts the processes that a run has on this node into its environment's image."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from trainmark.launch import pyxis
from trainmark.launch.process import Process
from trainmark.messages.errors import UserError
from trainmark.provenance import images
from trainmark.provenance.files import HASH_LENGTH
from trainmark.provenance.notes import Notes
from trainmark.schema.spec import Spec
from trainmark.system.file_contents import digest
from trainmark.system.images import IMAGE, apptainer, sharing
from trainmark.system.images.needs import paths_of, why_unusable
from trainmark.system.interpreter import Interpreter, facts_in

_LISTS_OF_PACKAGES = ("/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite", "/lib/apk/db/installed")


@dataclass(frozen=True)
class Surroundings:
    """Where a run's processes start. At its defaults, that is the host."""

    # The start of a command line that runs the rest in the container.
    command: list[str] = field(default_factory=list)
    # The image's variables, where that command does not set them.
    env: dict[str, str] = field(default_factory=dict)
    # The names of the processes that only keep the container up.
    helpers: tuple[str, ...] = ()
    notes: Notes = field(default_factory=dict)

    def around(self, process: Process) -> Process:
        if not self.command:
            return process
        arguments, env = sharing.with_variables(process.arguments, process.env)
        if self.env:
            arguments, of_image = sharing.with_variables(arguments, self.env, "TRAINMARK_OF_IMAGE_")
            env |= of_image
        return replace(process, arguments=[*self.command, *arguments], env=env)


@contextmanager
def surroundings_of(spec: Spec, gives_up: Callable[[], bool]) -> Iterator[Surroundings]:
    """Provide them. `gives_up` ends the wait for a container."""
    interpreter, on_gpu = Interpreter.of(spec.settings), spec.settings.on_gpu
    if not (image := interpreter.image):
        yield Surroundings()
        return
    if reason := why_unusable(image, spec):  # this node may lack what the host that planned has
        raise UserError(str(reason))
    if not image.is_for_pyxis:
        with _without_hosts_variables():
            yield Surroundings(apptainer.command(image, paths_of(spec), on_gpu), helpers=apptainer.HELPERS)
        return
    paths = sharing.shared_paths(paths_of(spec))
    with pyxis.container(image, paths, on_gpu, gives_up) as held, _without_hosts_variables():
        inside = Surroundings(held.command, held.env, pyxis.HELPERS)
        yield replace(inside, notes=images.note_of(_software(inside, interpreter)))


def _software(inside: Surroundings, interpreter: Interpreter) -> dict[str, str]:
    """Return the versions in a running container, and a hash of all the packages that it lists."""

    def output_of(*arguments: str) -> str:
        process = inside.around(Process(list(arguments), {}, []))
        return subprocess.run(
            process.arguments,
            env=os.environ | process.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        ).stdout

    facts = facts_in(output_of(*interpreter.prefixed(interpreter.probing))) or {}
    found = facts.get("distributions", {}) | facts.get("libraries", {})
    versions = {"python": facts["python"]} if facts else {}
    versions |= {name: version for name, (_, version) in found.items()}
    system = output_of("cksum", *_LISTS_OF_PACKAGES)
    return versions | {IMAGE: digest([versions, facts.get("packages"), system])[:HASH_LENGTH]}


@contextmanager
def _without_hosts_variables() -> Iterator[None]:
    """Launchers add to the search paths that they inherit, and the host's must not reach the image."""
    hidden = {name: os.environ.pop(name) for name in sharing.HOSTS_OWN if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
