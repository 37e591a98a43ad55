"""What some shell lines say."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SHELL_SUFFIXES = (".sh", ".bash")

_WORD = re.compile(r""""([^"\n]*)"|'([^'\n]*)'|((?:\\.|[^\s"';|&<>()`=])+)""")
_ESCAPE = re.compile(r"\\(.)")
COMMENT = re.compile(r"(?m)^[ \t]*#(?!!).*")
# How a script names its own folder.
OWN_FOLDER = re.compile(r"""\$\(dirname "?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)"?""")
ASSIGNMENT = re.compile(r"""\b(\w+)=["']?([^\s"';|&`()]+)""")
_VARIABLE = re.compile(r"\$\{?[#!]?([A-Za-z_]\w*)")
_PLAIN_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_ARITHMETIC = re.compile(r"\(\((.*?)\)\)")
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_OUTPUT = re.compile(r"""(?:>|\btee(?: -a)? | -o ) *("[^"\n]*"|'[^'\n]*'|[^\s"';|&<>()`]+)""")
# Commands and redirections that name a file without reading it.
_NOT_READING = re.compile(
    r"(?m)(?:^|[;&|({!]|\b(?:if|elif|then|else|until|while|do) )[ \t]*"
    r"(?:test|\[\[?|touch|rm|mv|ls|mkdir|echo|printf) [^;&|\n`(<]*|>[ \t]*[^\s;&|()<>]+"
)
_ABSOLUTE_PATH = re.compile(
    r"""(?P<enters>(?:\bcd|\bpushd|\s-C|\binstall(?:\s+-\S+)*)\s+)?"""
    r"""(?:"(?P<double>[/~][^"\n]*)"|'(?P<single>/[^'\n]*)'|(?<![\w./~-])(?P<bare>[/~][^\s"';|&<>()`=:,]*))"""
)
# Ways to start a Python without the PYTHONPATH that it was given.
DROPS_PYTHON_PATH = re.compile(
    r"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)|(?:\bunset| -u) +PYTHONPATH|\benv +-i\b"
    r"|python[\d.]*(?: +-\w)* +-[uBOsP]*[IES]"
)
# `python -I` also ignores the folder of its script.
ISOLATES_PYTHON = re.compile(r"\bpython[\d.]*(?:\s+-[A-Za-z]+)*?\s+-[bBdOPqsSuv]*I")
IMPORTS_FROM_WORKING_FOLDER = re.compile(r"python[\d.]*(?: -\w)* -[mc] ")
_INSTALLS_ITS_FOLDER = re.compile(r"""\bpip3?(?: +-\S+)* +install\b[^;&|\n]*\s["']?\.[./]*(?![\w./])""")
STARTS_SEVERAL_RANKS = re.compile(
    r"\b(horovodrun|mpirun|mpiexec|srun)\b(?![^\n;|&]*? (-np|-n|--num-proc)[ =]1\b)"
)


@dataclass(frozen=True)
class ShellText:
    text: str

    def with_scripts(self, files: Iterable[Path]) -> "ShellText":
        """Return these lines, followed by those of each shell script among the files."""
        texts = [self.text]
        for path in sorted(file for file in files if file.suffix in SHELL_SUFFIXES):
            with suppress(OSError):
                texts.append(path.read_text(errors="replace"))
        return ShellText("\n".join(texts))

    def words(self) -> Iterator[str]:
        """Yield a quoted text whole and then word by word: it may be one name, or an inner shell's script."""
        for double, single, bare in _WORD.findall(self.text):
            if quoted := double or single:
                yield quoted
                if " " in quoted:
                    yield from ShellText(quoted).words()
            else:
                yield _ESCAPE.sub(r"\1", bare)

    def input_words(self) -> Iterator[str]:
        """Yield the words that may name a file which is read."""
        return ShellText(_NOT_READING.sub(" ", self.text)).words()

    def output_words(self) -> list[str]:
        """Return the words that name a file to which output is sent."""
        return [word.strip("\"'") for word in _OUTPUT.findall(self.text)]

    def absolute_paths(self) -> Iterator[tuple[str, bool]]:
        """Yield each absolute path, and whether it is the folder to work in or to build from."""
        for match in _ABSOLUTE_PATH.finditer(os.path.expandvars(self.text)):
            yield match["double"] or match["single"] or match["bare"], bool(match["enters"])

    def variables(self) -> set[str]:
        """Return the variables that the shell reads, also those without a `$` in arithmetic."""
        arithmetic = " ".join(_ARITHMETIC.findall(self.text))
        return {*_VARIABLE.findall(self.text), *_NAME.findall(arithmetic)}

    @property
    def installs_its_folder(self) -> bool:
        """Tell whether they run `pip install .`."""
        return bool(_INSTALLS_ITS_FOLDER.search(self.text))


def expand(word: str, env: Mapping[str, str]) -> str:
    """Return a word with its `~` and its plain variables replaced, as the shell would."""
    filled = _PLAIN_VARIABLE.sub(lambda match: env.get(match[1] or match[2], ""), word)
    return os.path.expanduser(filled)  # noqa: PTH111 (leaves an unknown ~name as it is)
