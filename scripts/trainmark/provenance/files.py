"""Which of the files that a run touches are the user's, and the state of each."""

import os
from collections.abc import Iterable
from pathlib import Path
from stat import S_ISREG

from trainmark.schema.files import REPORTS, RESULTS, SCRATCH
from trainmark.schema.spec import Spec
from trainmark.system.file_contents import digest
from trainmark.system.folders import PACKAGE, user_cache
from trainmark.system.inputs import InputHasher

CODE_SUFFIXES = {".py", ".sh", ".bash", ".pl", ".lua", ".jl", ".R", ".rb", ".js", ".so"}
SETTINGS_SUFFIXES = {".yaml", ".yml", ".json", ".toml", ".cfg", ".ini", ".gin"}
HASH_LENGTH = 8
# A larger file is known by its size and time stamp. Reading a data set after each run would take minutes.
_LARGEST_HASHED = 256 * 2**20
_SYSTEM_PROGRAMS = ("/bin/", "/usr/bin/", "/sbin/", "/usr/sbin/", "/dev/", "/proc/", "/sys/")
_SYSTEM = (
    *_SYSTEM_PROGRAMS, "/lib/", "/lib64/", "/etc/", "/run/", "/var/cache/",
    "/usr/lib/", "/usr/lib64/", "/usr/libexec/", "/usr/share/", "/usr/include/",
)  # fmt: skip
# A cluster's node has its own files here, and the host that plans cannot see them.
_ON_EACH_NODE = ("/usr/", "/opt/", "/var/")


def short_name(path: str | Path) -> str:
    """Return a path relative to the working directory if it lies in there, so that a project can be moved."""
    return os.path.abspath(path).removeprefix(f"{Path.cwd()}/")  # noqa: PTH100 (also removes `..`)


def users_files(paths: Iterable[str | Path], spec: Spec, hasher: InputHasher) -> set[str]:
    """Return the short names of the paths that can change a measurement, other than the cell's inputs."""
    if not (names := set(map(short_name, paths))):
        return names
    inputs = [short_name(Path(pattern).expanduser()) for pattern in spec.inputs]
    # A glob may cover a whole data set, so only the files that could be among these get a short name.
    bases = {name.rpartition("/")[2] for name in names}
    for pattern, name in zip(spec.inputs, inputs, strict=True):
        if Path(name).exists():
            names.discard(name)
        else:
            names -= {short_name(file) for file in hasher.files(pattern) if file.rpartition("/")[2] in bases}
    if str(Path.cwd()) in inputs:
        names = set(filter(os.path.isabs, names))
    left_out = [*map(Path, inputs), RESULTS, REPORTS, SCRATCH.parent, PACKAGE, user_cache()]
    folders = (
        *(f"{short_name(folder)}/" for folder in left_out),
        *_SYSTEM,
        *(_ON_EACH_NODE if spec.settings.cluster else ()),
    )
    return {name for name in names if not name.startswith(folders) and not _is_housekeeping(name)}


def file_state(name: str, hasher: InputHasher) -> str:
    """Return a short hash of a file, or nothing if there is no such file to read."""
    try:
        stat = Path(name).stat()
        if not S_ISREG(stat.st_mode):
            return ""
        is_large = stat.st_size > _LARGEST_HASHED
        state = digest([stat.st_size, stat.st_mtime_ns]) if is_large else hasher.hash_file(name)
        return state[:HASH_LENGTH]
    except (OSError, ValueError):
        return ""


def listing_state(folder: str) -> str:
    """Return a short hash of the visible names in a folder, or nothing if there is no such folder."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 (a data set may have a million)
    except OSError:
        return ""
    return digest(sorted(name for name in names if not name.startswith((".", "__pycache__"))))[:HASH_LENGTH]


def is_system_program(path: Path) -> bool:
    return str(path).startswith(_SYSTEM_PROGRAMS)


def _is_housekeeping(name: str) -> bool:
    """Tell whether a file is git's, or among the caches, settings and credentials in the user's home."""
    if "/.git/" in f"/{name}":
        return True
    hidden = (f"{Path.home()}/.", f"{user_cache().parent}/")
    return name.startswith(hidden) and Path(name).suffix not in CODE_SUFFIXES
