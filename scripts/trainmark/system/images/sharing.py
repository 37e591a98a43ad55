"""What a container gets from the host: which folders, and which variables."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from trainmark.system.folders import PACKAGE, user_cache

# These would lead the image's Python to the host's packages, or load the host's libraries.
HOSTS_OWN = (
    "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "VIRTUAL_ENV", "CONDA_PREFIX", "LD_PRELOAD",
    "LD_LIBRARY_PATH",
)  # fmt: skip
# What a cell gives for these comes before the image's own.
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD")
# The host's would hide the image's software.
_IMAGES_OWN = re.compile(
    r"/(opt|var|usr(/local)?)?|(/usr(/local)?)?/(s?bin|lib|lib64|etc)|/(proc|sys|dev)(/.*)?"
)


def shared_paths(named: Iterable[str | Path] = ()) -> list[Path]:
    """Return the host's paths that a container must see, under the same names. None lies in another."""
    with suppress(OSError):
        user_cache().mkdir(parents=True, exist_ok=True)
    links = [path for path in Path.cwd().iterdir() if path.is_symlink()]
    wanted = [Path.cwd(), "~", tempfile.gettempdir(), PACKAGE, user_cache(), *links, *named]
    absolute = {os.path.abspath(os.path.expanduser(each)) for each in wanted}  # noqa: PTH100, PTH111
    names = filter(os.path.exists, absolute | set(map(os.path.realpath, absolute)))
    paths = {Path(name) for name in names if not _IMAGES_OWN.fullmatch(name)}
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


def with_variables(
    arguments: list[str], env: Mapping[str, str], carrier: str = "TRAINMARK_OF_CELL_"
) -> tuple[list[str], dict[str, str]]:
    """Return a command line for inside a container, and the variables to start the container with.

    An image's own variables overrule those that it inherits. So each of `env` travels under another name,
    and a shell puts it in place. No value stands on the command line.
    """
    names = [name for name in env if name.isascii() and name.isidentifier()]
    lines = ["export PYTHONNOUSERSITE=1"]  # the home folder is the host's
    for name in names:
        own = f"${{{name}:+:${name}}}" if name in _SEARCH_PATHS else ""
        lines.append(f'export {name}="${{{carrier}{name}?}}{own}"; unset {carrier}{name}')
    carried = {carrier + name if name in names else name: value for name, value in env.items()}
    return ["/bin/sh", "-c", "\n".join([*lines, 'exec "$@"']), "sh", *arguments], carried


def without(variables: Iterable[str]) -> list[str]:
    """Return the start of a command line that runs the rest without these variables."""
    return ["env", *(word for name in variables if name in os.environ for word in ("-u", name))]
