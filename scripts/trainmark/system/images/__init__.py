"""The container image of an environment: what starts it, and what it holds."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from trainmark.messages.images import ImageMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.system.images.contents import contents_of

# Among a cell's software, the name under which the hash of its image stands.
IMAGE = "image"
_FOR_APPTAINER_ALONE = re.compile(r"(?!dockerd?:)[\w-]+://")


@dataclass(frozen=True)
class Image:
    """A file or folder for Apptainer, or else a squashfs file or a registry's reference for pyxis."""

    name: str

    @property
    def path(self) -> Path:
        return Path(os.path.expanduser(self.name)).absolute()  # noqa: PTH111 (Path's raises for an unknown user)

    @property
    def is_in_registry(self) -> bool:
        """Without a tag, a reference could not be told from the name of a folder that is missing."""
        is_reference = re.fullmatch(r"[^/.~].*[:#].*(?<!\.sif)(?<!\.sqsh)", self.name)
        return bool(is_reference) and not os.path.lexists(self.name)

    @property
    def is_for_pyxis(self) -> bool:
        return self.is_in_registry or self.name.endswith((".sqsh", ".squashfs"))

    @property
    def obstacle(self) -> Diagnostic | None:
        """Why there is no such image to start, or None if there may be."""
        if _FOR_APPTAINER_ALONE.match(self.name):
            return ImageMessage.IMAGE_NOT_PULLED(image=self.name)
        if self.is_in_registry:
            return None
        if not os.path.exists(self.path):  # noqa: PTH110 (Path's raises for a folder that is closed)
            return ImageMessage.IMAGE_MISSING(image=self.name, folder=str(Path.cwd()))
        if not os.access(self.path, os.R_OK):
            return ImageMessage.IMAGE_UNREADABLE(image=self.name, error="permission denied")
        return None

    @property
    def contents(self) -> str:
        """A hash of all that it held when this process first looked. Empty if it is not on this machine."""
        return "" if self.is_in_registry or self.obstacle else _first_seen(self.path)


_first_seen = cache(contents_of)
