"""What some shell lines say. The patterns are compiled on first use, since each run needs only a few."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SHELL_SUFFIXES = (".sh", ".bash")

_WORD = r""""([^"\n]*)"|'([^'\n]*)'|((?:\\.|[^\s"';|&<>()`=])+)"""
_COMMENT = r"(?m)^[ \t]*#(?!!).*"
_OWN_FOLDER = r"""\$\(dirname "?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)"?"""
_ASSIGNMENT = r"""\b(\w+)=["']?([^\s"';|&`()]+)"""
_VARIABLE = r"\$\{?[#!]?([A-Za-z_]\w*)"
_PLAIN_VARIABLE = r"\$(\w+)|\$\{(\w+)\}"
_ARITHMETIC = r"\(\((.*?)\)\)"
_OUTPUT = r"""(?:>|\btee(?: -a)? | -o ) *("[^"\n]*"|'[^'\n]*'|[^\s"';|&<>()`]+)"""
# Commands and redirections that name a file without reading it.
_NOT_READING = (
    r"(?m)(?:^|[;&|({!]|\b(?:if|elif|then|else|until|while|do) )[ \t]*"
    r"(?:test|\[\[?|touch|rm|mv|ls|mkdir|echo|printf) [^;&|\n`(<]*|>[ \t]*[^\s;&|()<>]+"
)
_ABSOLUTE_PATH = (
    r"""(?P<enters>(?:\bcd|\bpushd|\s-C|\binstall(?:\s+-\S+)*)\s+)?"""
    r"""(?:"(?P<double>[/~][^"\n]*)"|'(?P<single>/[^'\n]*)'|(?<![\w./~-])(?P<bare>[/~][^\s"';|&<>()`=:,]*))"""
)
_DROPS_PYTHON_PATH = (
    r"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)|(?:\bunset| -u) +PYTHONPATH|\benv +-i\b"
    r"|python[\d.]*(?: +-\w)* +-[uBOsP]*[IES]"
)
_ISOLATES_PYTHON = r"\bpython[\d.]*(?:\s+-[A-Za-z]+)*?\s+-[bBdOPqsSuv]*I"
_RUNS_MODULE_OR_CODE = r"python[\d.]*(?: -\w)* -[mc] "
_INSTALLS_ITS_FOLDER = r"""\bpip3?(?: +-\S+)* +install\b[^;&|\n]*\s["']?\.[./]*(?![\w./])"""
_STARTS_RANKS = r"\b(horovodrun|mpirun|mpiexec|srun)\b(?![^\n;|&]*? (-np|-n|--num-proc)[ =]1\b)"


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

    def without_comments(self) -> "ShellText":
        return ShellText(re.sub(_COMMENT, "", self.text))

    def in_folder(self, folder: Path) -> "ShellText":
        """Return the lines with a script's own folder in the place of `$(dirname $0)`."""
        return ShellText(re.sub(_OWN_FOLDER, lambda _: str(folder), self.text))

    def words(self) -> Iterator[str]:
        """Yield a quoted text whole and then word by word: it may be one name, or an inner shell's script."""
        for double, single, bare in re.findall(_WORD, self.text):
            if quoted := double or single:
                yield quoted
                if " " in quoted:
                    yield from ShellText(quoted).words()
            else:
                yield re.sub(r"\\(.)", r"\1", bare)

    def input_words(self) -> Iterator[str]:
        """Yield the words that may name a file which is read."""
        return ShellText(re.sub(_NOT_READING, " ", self.text)).words()

    def output_words(self) -> list[str]:
        """Return the words that name a file to which output is sent."""
        return [word.strip("\"'") for word in re.findall(_OUTPUT, self.text)]

    def absolute_paths(self) -> Iterator[tuple[str, bool]]:
        """Yield each absolute path, and whether it is the folder to work in or to build from."""
        for match in re.finditer(_ABSOLUTE_PATH, os.path.expandvars(self.text)):
            yield match["double"] or match["single"] or match["bare"], bool(match["enters"])

    def assignments(self) -> list[tuple[str, str]]:
        return re.findall(_ASSIGNMENT, self.text)

    def variables(self) -> set[str]:
        """Return the variables that the shell reads, also those without a `$` in arithmetic."""
        arithmetic = " ".join(re.findall(_ARITHMETIC, self.text))
        return {*re.findall(_VARIABLE, self.text), *re.findall(r"\b[A-Za-z_]\w*", arithmetic)}

    @property
    def drops_python_path(self) -> bool:
        """Tell whether they may start a Python without the PYTHONPATH that they were given."""
        return bool(re.search(_DROPS_PYTHON_PATH, self.text))

    @property
    def isolates_python(self) -> bool:
        """Tell whether they start `python -I`, which also ignores the folder of its script."""
        return bool(re.search(_ISOLATES_PYTHON, self.text))

    @property
    def imports_from_working_folder(self) -> bool:
        """Tell whether they start `python -m` or `python -c`."""
        return bool(re.search(_RUNS_MODULE_OR_CODE, self.text))

    @property
    def installs_its_folder(self) -> bool:
        """Tell whether they run `pip install .`."""
        return bool(re.search(_INSTALLS_ITS_FOLDER, self.text))

    @property
    def starts_several_ranks(self) -> bool:
        return bool(re.search(_STARTS_RANKS, self.text))


def expand(word: str, env: Mapping[str, str]) -> str:
    """Return a word with its `~` and its plain variables replaced, as the shell would."""
    filled = re.sub(_PLAIN_VARIABLE, lambda match: env.get(match[1] or match[2], ""), word)
    return os.path.expanduser(filled)  # noqa: PTH111 (leaves an unknown ~name as it is)
