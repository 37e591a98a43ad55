"""The options `--json` and `--junit`, whose files always tell of the latest call."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from trainmark.analysis.compare.comparison import ExitStatus, Verdict
from trainmark.messages.errors import UserError
from trainmark.report.result_formats import Result, as_json, as_junit
from trainmark.system.secrets import secret_env
from trainmark.system.secrets.masking import Masker

JsonFile = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Also write the result to this JSON file.")
]
JunitFile = Annotated[
    Path | None, typer.Option("--junit", metavar="FILE", help="Also write the result to this JUnit XML file.")
]


class _File(NamedTuple):
    option: str
    path: Path
    render: Callable[[Result], str]


@contextmanager
def result_files(
    json: Path | None = None, junit: Path | None = None, inputs: Sequence[Path] = ()
) -> Iterator[Callable[[Result], None]]:
    """Empty the files, and yield a function that fills them. After an error they tell of that error.

    `inputs` are the files that the command reads, which neither option may name.
    """
    named = [("--json", json, as_json), ("--junit", junit, as_junit)]
    files: list[_File] = []
    problems = []
    for file in (_File(option, path, render) for option, path, render in named if path):
        if problem := _empty(file.path, [*inputs, *(each.path for each in files)]):
            problems.append(f"{file.option} cannot write {file.path}: {problem}. Name another file.")
        else:
            files.append(file)

    def write(result: Result) -> None:
        for file in files:
            file.path.write_text(file.render(result), encoding="utf-8")

    try:
        if problems:
            raise UserError(" ".join(problems))
        yield write
    except BaseException as error:
        if not isinstance(error, typer.Exit):  # by which a command gives the status that it has written
            with suppress(OSError):
                write(Result(Verdict.INCONCLUSIVE, ExitStatus.UNTESTED, [], _described(error)))
        raise


def _empty(path: Path, taken: list[Path]) -> str:
    """Empty a file or make it, or else return why that cannot be done."""
    try:
        if path.is_fifo() or path.is_char_device():  # such as /dev/stdout
            return "" if os.access(path, os.W_OK) else "permission denied"
        if any(os.path.realpath(path) == os.path.realpath(other) for other in taken):
            return "this call uses that file for something else"
        path.write_text("")
    except FileNotFoundError:
        return "its folder does not exist"
    except OSError as error:
        return str(error.strerror).lower()
    return ""


def _described(error: BaseException) -> str:
    if isinstance(error, UserError | OSError):
        return Masker(secret_env.known()).text(str(error))
    return f"the command ended without a result ({type(error).__name__})"
