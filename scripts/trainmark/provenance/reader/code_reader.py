"""Follows shell lines and Python files to the scripts, modules and interpreters that they name."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from trainmark.provenance.files import CODE_SUFFIXES, SETTINGS_SUFFIXES, is_system_program
from trainmark.provenance.reader import shell_text
from trainmark.provenance.reader.python_text import PythonText
from trainmark.provenance.reader.shell_text import SHELL_SUFFIXES, ShellText, expand

_CODE_OR_SETTINGS = CODE_SUFFIXES | SETTINGS_SUFFIXES
_MOST_FILES = 1000
_MOST_FOLDERS = 20
_LARGEST_SOURCE = 2**20
_PYTHON = re.compile(r"python[\d.]*")
# Each lies beside the interpreter that it belongs to.
_BESIDE_PYTHON = {"activate", "torchrun", "horovodrun", "deepspeed", "accelerate"}
_PROGRAM = re.compile(r"[A-Za-z_][\w.+-]*")
_SHELLS = {".", "source", "sh", "bash", "zsh"}
_which = cache(shutil.which)  # the cells of a grid name the same programs


@dataclass
class CodeReader:
    """Call `read_shell` or `read_script` for each entry point, and then `follow_imports`."""

    env: dict[str, str]
    files: set[Path] = field(default_factory=set)
    # The files that shell lines name without a Python file in between, and those that they send output to.
    shell_files: set[Path] = field(default_factory=set)
    shell_outputs: set[Path] = field(default_factory=set)
    shell_variables: set[str] = field(default_factory=set)
    interpreters: set[str] = field(default_factory=set)
    drops_python_path: bool = False
    _is_in_python: bool = False
    # A relative name may start in any folder that some `cd` names.
    _folders: list[Path] = field(default_factory=lambda: [Path()])
    _import_roots: list[Path] = field(default_factory=list)
    _pending_imports: list[str] = field(default_factory=list)

    @property
    def python_path(self) -> list[Path]:
        entries = filter(None, self.env.get("PYTHONPATH", "").split(os.pathsep))
        return list(dict.fromkeys(folder / entry for entry in entries for folder in self._folders))

    def read_shell(self, lines: ShellText, own_folder: Path = Path()) -> None:
        text = shell_text.COMMENT.sub("", lines.text)
        inline_code = PythonText(text)  # of `python -c`, or of a here-document
        self.drops_python_path |= bool(shell_text.DROPS_PYTHON_PATH.search(text))
        self.shell_variables |= ShellText(text).variables() | inline_code.variables()
        self._pending_imports += inline_code.imports()
        lines = ShellText(shell_text.OWN_FOLDER.sub(lambda _: str(own_folder), text))
        for name, value in shell_text.ASSIGNMENT.findall(lines.text):
            self.env[name] = expand(value, self.env)
        previous, inputs = "", {expand(word, self.env) for word in lines.input_words()}
        for word in (expand(word, self.env) for word in lines.words()):
            self._follow_word(word, previous, may_be_read=word in inputs)
            previous = word
        outputs = (expand(word, self.env) for word in lines.output_words())
        self.shell_outputs.update(folder / name for name in outputs for folder in self._folders)

    def read_script(self, path: Path) -> None:
        """Read a Python file that is started, and so can import what lies beside it."""
        self._import_roots.append(path.parent)
        self._read_module(path)

    def follow_imports(self, more_roots: Iterable[Path]) -> None:
        """Read each imported module in every folder that has it, although Python takes only the first."""
        roots = list(dict.fromkeys([*self._import_roots, *self._folders, *self.python_path, *more_roots]))
        seen, self._is_in_python = set(), True
        while self._pending_imports:
            if (name := self._pending_imports.pop()) not in seen:
                seen.add(name)
                for root in roots:
                    self._follow_import(root, name)

    def _follow_word(self, word: str, previous: str, may_be_read: bool) -> None:
        name = Path(word).name
        if previous in ("-m", "--module"):
            self._pending_imports.append(f"{word}.__main__")
        if _PYTHON.fullmatch(name) or name in _BESIDE_PYTHON:
            self._add_interpreter(word)
            return
        if word == "make":
            word, previous = "Makefile", "sh"
        elif _PROGRAM.fullmatch(word) and (program := _which(word, path=self.env.get("PATH"))):
            self._read_file(Path(program), is_run=True)
        for path in (folder / word for folder in list(self._folders)):
            if previous in ("cd", "pushd") and os.path.isdir(path):  # noqa: PTH112 (takes any text)
                self._folders = list(dict.fromkeys([*self._folders, path]))[:_MOST_FOLDERS]
            elif not os.path.isfile(path):  # noqa: PTH113 (takes any text)
                continue
            elif _PYTHON.fullmatch(Path(previous).name):
                self.read_script(path)
            elif may_be_read or path.suffix in _CODE_OR_SETTINGS:
                self._read_file(path, previous in _SHELLS or ("/" in word and os.access(path, os.X_OK)))

    def _add_interpreter(self, word: str) -> None:
        places = [str(folder / word) for folder in self._folders] if "/" in word else []
        for found in places or filter(None, [shutil.which(word, path=self.env.get("PATH"))]):
            path = Path(found).absolute()
            python = path if _PYTHON.fullmatch(path.name) else path.with_name("python")
            if os.access(python, os.X_OK) and python.is_file():
                self.interpreters.add(str(python))

    def _read_file(self, path: Path, is_run: bool) -> None:
        if is_system_program(path):
            return
        if path.suffix == ".py":
            self.read_script(path)
        elif (not self._is_in_python or is_run or path.suffix in _CODE_OR_SETTINGS) and self._add_file(path):
            text = read_source(path) if is_run or path.suffix in SHELL_SUFFIXES else ""
            if "python" in (first_line := text.partition("\n")[0]) and first_line.startswith("#!"):
                self._import_roots.append(path.parent)
                self.read_shell(ShellText(first_line[2:]))
                self.shell_variables |= PythonText(text).variables()
                self._read_python(path, PythonText(text))
            else:
                self.read_shell(ShellText(text), path.parent)

    def _read_module(self, path: Path) -> None:
        if self._add_file(path):
            self._read_python(path, PythonText(read_source(path)))

    def _read_python(self, path: Path, code: PythonText) -> None:
        was_in_python, self._is_in_python = self._is_in_python, True
        for name in code.file_names():
            for named in (folder / name for folder in (*self._folders, path.parent)):
                if os.path.isfile(named):  # noqa: PTH113 (takes any text)
                    self._read_file(named, is_run=False)
        for name in code.imports():
            if dots := len(name) - len(name.lstrip(".")):
                self._follow_import(path.parent.joinpath(*[".."] * (dots - 1)), name[dots:])
            else:
                self._pending_imports.append(name)
        self._is_in_python = was_in_python

    def _follow_import(self, root: Path, name: str) -> None:
        """Read a module and its parents, since importing a.b.c runs a and a.b too."""
        for part in filter(None, name.split(".")):
            root /= part
            for path in (root.with_name(f"{part}.py"), root / "__init__.py"):
                if os.path.isfile(path):  # noqa: PTH113 (takes any text)
                    self._read_module(path)

    def _add_file(self, path: Path) -> bool:
        """Add a file, and tell whether it has still to be read."""
        path = Path(os.path.normpath(path))
        if not self._is_in_python:
            self.shell_files.add(path)
        if path in self.files or len(self.files) >= _MOST_FILES:
            return False
        self.files.add(path)
        return True


def read_source(path: Path) -> str:
    """Return a file's text, or nothing if it is compiled, very large or unreadable."""
    try:
        raw = path.read_bytes() if path.stat().st_size < _LARGEST_SOURCE else b""
    except OSError:
        return ""
    return "" if b"\0" in raw else raw.decode("utf-8-sig", errors="replace")
