"""What a run's container held beyond what its cell's id says, and whether that is still so."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from trainmark.messages.provenance import ChangeMessage
from trainmark.provenance import variables
from trainmark.provenance.notes import Notes
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.system.file_contents import digest, write_atomically
from trainmark.system.folders import user_cache
from trainmark.system.images import IMAGE, Image, apptainer
from trainmark.system.interpreter import Interpreter

# Among a run's software, the digest that the registry gave for its image's tag.
DIGEST = "image_digest"
_NOTE = "image-software"
_REGISTRY_SECONDS = 20


def note_of(software: dict[str, str]) -> Notes:
    """Return the note by which a node tells the versions that it found in its container."""
    return {_NOTE: {json.dumps(software): time.time_ns()}}


def noted_software(notes: Notes) -> list[dict[str, str]]:
    """Return what the nodes found. There are several only if they found different things."""
    return [json.loads(text) for text in notes.get(_NOTE, ())]


def registry_digest(image: Image) -> str:
    """Ask the registry what a tag stands for. That takes Enroot 4, and a way to the registry."""
    if not image.is_in_registry or "@sha256:" in image.name or not shutil.which("enroot"):
        return ""
    address = image.name if "://" in image.name else f"docker://{image.name}"
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            ["enroot", "digest", address],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=_REGISTRY_SECONDS,
        ).strip()
    return ""


def remember(spec: Spec, software: dict[str, str]) -> None:
    """Keep what a run has just found behind a tag, for planning to compare the stored runs with."""
    if IMAGE in software:
        with suppress(OSError):
            write_atomically(_last_seen_file(spec), software[IMAGE])


def changes(run: Run, spec: Spec) -> Iterator[Diagnostic]:
    """Yield how today's container would differ from a run's. The contents of a file are in the cell's id."""
    if not (image := Interpreter.of(spec.settings).image):
        return
    if not image.is_for_pyxis:
        new = apptainer.steering_variables() - run.variables.keys() - spec.settings.env.keys()
        yield from (ChangeMessage.FILE_NEW(name=name) for name in sorted(filter(variables.counts, new)))
    if not image.is_in_registry:
        return
    now = {DIGEST: _digest_at_planning(image) if DIGEST in run.software else ""}
    with suppress(OSError):
        now[IMAGE] = _last_seen_file(spec).read_text()
    if differ(run.software, now):
        yield ChangeMessage.FILE_EDITED(name=f"the image {image.name}")


def differ(one: dict[str, str], other: dict[str, str]) -> bool:
    """Tell whether two records of software are known to be of different images."""
    return any(one.get(key) and other.get(key) and one[key] != other[key] for key in (IMAGE, DIGEST))


_digest_at_planning = cache(registry_digest)


def _last_seen_file(spec: Spec) -> Path:
    environment = spec.settings.interpreter
    return user_cache() / "images" / digest([environment.image, environment.python, environment.prefix])[:16]
