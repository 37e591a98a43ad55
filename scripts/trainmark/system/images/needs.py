"""What a cell needs of its image."""

import re
from pathlib import Path

from trainmark.messages.images import ImageMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.launchers import launcher_of
from trainmark.schema.settings import Settings
from trainmark.schema.spec import Spec
from trainmark.system.images import Image, apptainer, sharing

# pyxis splits its list of mounts at some of these, and writes each mount into a shell script and an fstab.
_UNFIT_FOR_PYXIS = re.compile(r"""[\s,:"$`\\]""")


def paths_of(spec: Spec) -> list[Path]:
    """Return the host's files and folders that the cell names, such as its inputs and its data."""
    paths = [Path(file).parent for file in spec.settings.user_files]
    for pattern in map(Path, spec.inputs):
        paths.append(next(each for each in (pattern, *pattern.parents) if not re.search(r"[*?[]", str(each))))
    return paths


def needs_python(settings: Settings) -> bool:
    if not settings.shell_command or settings.timed or settings.interpreter.python:
        return True
    return launcher_of(settings).runs_script or bool(re.search(r"(^|\s|\{)python", settings.shell_command))


def why_unusable(image: Image, spec: Spec) -> Diagnostic | None:
    """Return why this machine cannot start the cell's processes in the image. It submits no job."""
    if reason := image.obstacle:
        return reason
    if image.is_for_pyxis:
        unfit = [
            str(each) for each in sharing.shared_paths(paths_of(spec)) if _UNFIT_FOR_PYXIS.search(str(each))
        ]
        return ImageMessage.PYXIS_CANNOT_MOUNT(path=unfit[0]) if unfit else None
    if reason := apptainer.obstacle(image):
        return reason
    needs_bash = spec.settings.shell_command or spec.settings.setup
    return (
        ImageMessage.IMAGE_WITHOUT_BASH(image=image.name)
        if needs_bash and not apptainer.has_bash(image)
        else None
    )
