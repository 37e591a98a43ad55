"""What `make wheelhouse` has collected for a machine without internet.

`python -m trainmark.prepare.wheelhouse` copies its data sets and configs of models into the user's caches.
"""

import shutil
from importlib import import_module
from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.system.folders import user_cache, workflow_root
from trainmark.system.terminal import exit_on_user_error


def _folder() -> Path:
    return workflow_root() / "wheelhouse"


def pip_options(file: str) -> list[str]:
    """Return the options that keep pip to the wheelhouse, if that has this file."""
    return ["--no-index", "--find-links", _folder().as_uri()] if (_folder() / file).is_file() else []


def fill_caches() -> None:
    hub_cache = Path(import_module("huggingface_hub.constants").HF_HUB_CACHE)
    for source, cache in (("cache/trainmark", user_cache()), ("hub", hub_cache)):
        try:
            shutil.copytree(_folder() / source, cache, dirs_exist_ok=True)
        except OSError as error:
            raise UserError(
                f"cannot copy wheelhouse/{source} into {cache} ({error}). Copy the whole wheelhouse/ to this "
                "machine, and check that the cache can be written"
            ) from None


if __name__ == "__main__":
    with exit_on_user_error():
        fill_caches()
