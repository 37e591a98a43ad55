"""Finds a data set's files in a folder or an archive, plain or gzipped."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple

from trainmark.train.errors import InputError

_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")


class File(NamedTuple):
    location: str
    contents: bytes


def damaged(location: object, symptom: object) -> InputError:
    return InputError(f"{location} is truncated or damaged ({symptom}). Fetch it again")


@contextmanager
def reporting_damage(location: object) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile) as error:
        raise damaged(location, str(error).splitlines()[0]) from None


def find_files(path: Path, names: Collection[str]) -> dict[str, File]:
    """Return the named files, from any depth. Archives in a folder are opened only if some are missing."""
    candidates = sorted(each for each in path.rglob("*") if each.is_file()) if path.is_dir() else [path]
    wanted = {_normalised_name(name): name for name in names}
    files = [_read(each) for each in candidates if _normalised_name(each.name) in wanted]
    if len({_normalised_name(file.location) for file in files}) < len(wanted):
        files += [
            file for each in candidates if each.name.endswith(_ARCHIVES) for file in _unpack(each, wanted)
        ]
    found: dict[str, File] = {}
    for file in map(_decompressed, files):
        first = found.setdefault(wanted[_normalised_name(file.location)], file)
        if first.contents != file.contents:
            raise InputError(f"{first.location} and {file.location} differ. Narrow data_path, or remove one")
    return found


def require_files(path: Path, names: Collection[str]) -> dict[str, File]:
    found = find_files(path, names)
    if missing := [name for name in names if name not in found]:
        raise InputError(
            f"{path} lacks {', '.join(missing)}. Point data_path at a folder or archive that has all"
        )
    return found


def _normalised_name(name: str) -> str:
    # Unpacking on Windows turns train-images-idx3-ubyte into train-images.idx3-ubyte.
    return PurePath(name).name.lower().removesuffix(".gz").replace(".", "-")


def _read(path: Path) -> File:
    with reporting_damage(path):
        return File(str(path), path.read_bytes())


def _unpack(archive: Path, wanted: Collection[str]) -> Iterator[File]:
    with reporting_damage(archive):
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                names = [
                    name for name in zipped.namelist() if _normalised_name(name) in wanted and name[-1] != "/"
                ]
                yield from (File(f"{archive}/{name}", zipped.read(name)) for name in names)
            return
        with tarfile.open(archive) as tar:
            for member in tar:
                if (
                    member.isfile()
                    and _normalised_name(member.name) in wanted
                    and (stream := tar.extractfile(member))
                ):
                    yield File(f"{archive}/{member.name}", stream.read())


def _decompressed(file: File) -> File:
    # Browsers unpack a download and leave its name, and the first bytes alone could be a record's.
    if not (file.location.endswith(".gz") and file.contents.startswith(b"\x1f\x8b")):
        return file
    with reporting_damage(file.location):
        return File(file.location, gzip.decompress(file.contents))
