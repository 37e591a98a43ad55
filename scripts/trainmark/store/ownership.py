"""Tells the files that trainmark wrote from the user's, so that only ours are replaced or deleted.

A file is judged by its name and contents alone. So the answer stays right when a folder is copied, moved or
checked out of git, and when a write is interrupted. The page, the summary and the plots carry a seal, which
is a hash of their name and contents. A table is known by its header, and a JSON file by its keys.
"""

import csv
import hashlib
import json
import os
import re
import shlex
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import webencodings

from trainmark.messages.errors import UserError
from trainmark.schema import columns, files
from trainmark.schema.fastest import FASTEST_COLUMNS
from trainmark.schema.nodes import NODES_COLUMNS, Verdict

# How the name of a plot's file ends, for each kind of chart.
PLOT_NAME_ENDING = (
    r"-(comparison|scaling|(machine-|mode-)?ratios|breakdown|lost-efficiency|history|layers|batch-sizes|elastic"
    r"|step-times|learning)(-[0-9a-f]{6})?\.(svg|png)"
)
_FIRST_COLUMNS = {
    files.RUNS_CSV.name: columns.RUN_COLUMNS[:7],
    files.SUMMARY_CSV.name: columns.SUMMARY_COLUMNS[:7],
    files.RATIOS_CSV.name: columns.RATIO_COLUMNS[:7],
    files.HISTORY_CSV.name: columns.HISTORY_COLUMNS[:7],
    files.FORECAST_CSV.name: columns.FORECAST_COLUMNS[:7],
    files.FASTEST_CSV.name: FASTEST_COLUMNS,
    files.NODES_CSV.name: NODES_COLUMNS,
    files.LAYERS_CSV.name: columns.LAYER_COLUMNS[:7],
}
_START_BYTES = 1024
_TEXT_SEAL = re.compile(rb"<!-- trainmark ([0-9a-f]{16}) -->")
_PNG_SEAL = re.compile(rb"....tEXttrainmark\0([0-9a-f]{16})....", re.DOTALL)
_PNG_END_BYTES = 12
_PNG_AT_130_DPI = b"pHYs\0\0\x13\xfe"


def refuse_foreign(paths: Iterable[Path], is_ours: Callable[[Path], bool] | None = None) -> None:
    """Raise an error if writing these paths would replace something that we did not write."""
    foreign = [path for path in paths if _holds_something(path) and not (is_ours or is_our_file)(path)]
    if foreign:
        moves = " && ".join(shlex.join(["mv", str(path), str(_unused_name(path))]) for path in foreign)
        raise UserError(
            f"{', '.join(map(str, foreign))} would be replaced, but trainmark did not write "
            f"{'them' if foreign[1:] else 'it'} as {'they are' if foreign[1:] else 'it is'} now. "
            f"Nothing was overwritten. To make room, run: {moves}"
        )


def is_our_file(path: Path) -> bool:
    """Tell whether trainmark wrote this file of a report, or this stored plan."""
    if not path.is_file():
        return False
    with suppress(PermissionError):
        if path.name in _FIRST_COLUMNS:
            return _is_our_table(path)
        if path.name == files.STORED_PLAN.name:
            return _is_our_plan(path)
        if path.name == files.EXCLUDE_TXT.name:
            return _is_our_exclude_list(path)
        if path.suffix in (".md", ".html", ".svg", ".png"):
            contents = path.read_bytes()
            if seal := (_PNG_SEAL if path.suffix == ".png" else _TEXT_SEAL).search(contents):
                return seal[1] == _hash(path, contents[: seal.start()] + contents[seal.end() :])
            return _looks_like_ours(path, contents)
    return False


def is_of_an_earlier_release(path: Path) -> bool:
    """Tell whether this page or summary is ours, and was written before we sealed them."""
    return is_our_file(path) and not _TEXT_SEAL.search(path.read_bytes())


def sealed(path: Path, contents: str | bytes) -> bytes:
    """Return the contents with a seal that no viewer shows: a comment, or a PNG's text chunk."""
    raw = contents.encode() if isinstance(contents, str) else contents
    if path.name == files.EXCLUDE_TXT.name:
        return raw
    if path.suffix != ".png":
        return b"%s\n\n<!-- trainmark %s -->\n" % (raw.rstrip(), _hash(path, raw))
    chunk = b"tEXttrainmark\0" + _hash(path, raw)
    seal = (len(chunk) - len(b"tEXt")).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return raw[:-_PNG_END_BYTES] + seal + raw[-_PNG_END_BYTES:]


def json_object(path: Path) -> dict[str, object]:
    """Return the object that a JSON file holds, or an empty one if it holds anything else."""
    with suppress(OSError, ValueError):
        if isinstance(data := json.loads(path.read_bytes()), dict):
            return data
    return {}


def _hash(path: Path, contents: bytes) -> bytes:
    """Hash all but white space, because git and its hooks change line ends and trailing blanks."""
    return hashlib.sha256(os.fsencode(path.name) + b"".join(contents.split())).hexdigest()[:16].encode()


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _is_our_table(path: Path) -> bool:
    """Know a table by its header, also when a spreadsheet has saved it or a copy has cut it short."""
    start, _ = webencodings.decode(_start(path), webencodings.UTF8)
    text = re.sub(r"^sep=.\r?\n", "", start)
    found, header = re.sub(r"[;\t]", ",", text).replace('"', ""), ",".join(_FIRST_COLUMNS[path.name])
    return found.startswith(header) or header.startswith(found)


def _is_our_plan(path: Path) -> bool:
    """Know a plan by its start if possible, since it can have many megabytes, or be cut short."""
    is_as_written = re.match(rb'\s*\{\s*"format_version": ?\d+,\s*"entries":', _start(path))
    return bool(is_as_written) or {"format_version", "entries"} <= json_object(path).keys()


def _is_our_exclude_list(path: Path) -> bool:
    """Know the list by the table beside it, since sbatch would take a seal for the name of a host."""
    listed = set(re.findall(r"[^\s,]+", path.read_text(errors="replace")))
    if not (listed and is_our_file(table := path.with_name(files.NODES_CSV.name))):
        return not listed
    rows = csv.reader(table.read_text(errors="replace").splitlines())
    return listed == {row[0] for row in rows if row[1:2] == [Verdict.BAD]}


def _looks_like_ours(path: Path, contents: bytes) -> bool:
    """Know the files of earlier releases, which have no seal, by what they all have in common."""
    if path.suffix == ".md":
        return contents.startswith(b"# trainmark report") and contents.rstrip().endswith(b"95% intervals.")
    if path.suffix == ".html":
        return bool(re.search(rb"<title>trainmark report</title>\s*<style>", contents[:_START_BYTES]))
    if not re.fullmatch(rf"[\w-]+{PLOT_NAME_ENDING}|[\w-]{{160}}-[0-9a-f]{{6}}\.(svg|png)", path.name):
        return False
    if path.suffix == ".png":
        return _PNG_AT_130_DPI in contents[:_START_BYTES] and is_our_file(path.with_suffix(".svg"))
    has_our_axes = b'<g id="figure_1">' in contents and b"stroke: #9aa5b1" in contents
    return has_our_axes and b"<dc:date>" not in contents


def _holds_something(path: Path) -> bool:
    """Tell whether there is anything to lose. A power cut can leave an empty file in the place of ours."""
    return os.path.lexists(path) and not (path.is_file() and path.stat().st_size == 0)


def _unused_name(path: Path) -> Path:
    while os.path.lexists(path := path.with_name(f"my-{path.name}")):
        pass
    return path
