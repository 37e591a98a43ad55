"""Finds the code, interpreters and variables that shell lines or a Python file reach. Runs nothing."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

CODE_SUFFIXES = {".py", ".sh", ".bash", ".pl", ".lua", ".jl", ".R", ".rb", ".js", ".so"}
SETTINGS_SUFFIXES = {".yaml", ".yml", ".json", ".toml", ".cfg", ".ini", ".gin"}

_CODE_OR_SETTINGS = CODE_SUFFIXES | SETTINGS_SUFFIXES
_MOST_FILES = 1000
_MOST_FOLDERS = 20
_LARGEST_SOURCE = 2**20
_WORD = re.compile(r""""([^"\n]*)"|'([^'\n]*)'|((?:\\.|[^\s"';|&<>()`=])+)""")
_ASSIGNMENT = re.compile(r"""\b(\w+)=["']?([^\s"';|&`()]+)""")
_COMMENT = re.compile(r"^[ \t]*#(?!!).*", re.MULTILINE)
_OUTPUT = re.compile(r"""(?:>|\btee(?: -a)? | -o ) *("[^"\n]*"|'[^'\n]*'|[^\s"';|&<>()`]+)""")
# Where a shell line names a file without reading it, as one that only signals something.
_WITHOUT_READING = re.compile(
    r"(?:^|[;&|({!]|\b(?:if|elif|then|else|until|while|do) )[ \t]*"
    r"(?:test|\[\[?|touch|rm|mv|ls|mkdir|echo|printf) [^;&|\n`(<]*|>[ \t]*[^\s;&|()<>]+",
    re.MULTILINE,
)
# Ways to start a Python without the PYTHONPATH that it was given.
_WITHOUT_PYTHON_PATH = re.compile(
    r"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)|(?:\bunset| -u) +PYTHONPATH|\benv +-i\b"
    r"|python[\d.]*(?: +-\w)* +-[uBOsP]*[IES]"
)
_OWN_FOLDER = re.compile(r"""\$\(dirname "?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)"?""")
_VARIABLE = re.compile(r"\$\{?[#!]?([A-Za-z_]\w*)")
_ARITHMETIC = re.compile(r"\(\((.*?)\)\)")
_FILE_IN_PYTHON = re.compile(r"""["']([\w./-]+\.\w+)["']""")
_FILE_LOOKED_FOR = re.compile(
    r"""\b(?:exists|isfile)\(["']([\w./-]+)["']\)|\(["']([\w./-]+)["']\)\.(?:exists|is_file)\("""
)
_PLAIN_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_VARIABLE_IN_PYTHON = re.compile(r"""\b(?:environ(?:\.(?:get|setdefault)\(|\[)|getenv\()\s*["'](\w+)""")
_IMPORT = re.compile(
    r"""(?:^|[;:"'])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|(?:[\w., \t*]|\\\n)+)""",
    re.MULTILINE,
)
_PYTHON = re.compile(r"python[\d.]*")
# Each lies beside the interpreter that it belongs to.
_BESIDE_PYTHON = {"activate", "torchrun", "horovodrun", "deepspeed", "accelerate"}
_PROGRAM = re.compile(r"[A-Za-z_][\w.+-]*")
_which = cache(shutil.which)  # the cells of a grid name the same programs
_SHELLS = {".", "source", "sh", "bash", "zsh"}


@dataclass
class Reach:
    """Call `shell` and `python` for each way in, and then `follow_imports`."""

    env: dict[str, str]
    files: set[Path] = field(default_factory=set)
    # Those that shell lines name, without a Python file in between, and those that they send output to.
    shell_files: set[Path] = field(default_factory=set)
    shell_outputs: set[Path] = field(default_factory=set)
    interpreters: set[str] = field(default_factory=set)
    # Those that shell lines name.
    variables: set[str] = field(default_factory=set)
    resets_python_path: bool = False
    _is_in_python: bool = False
    # Where a relative name may start: every folder that some `cd` names.
    _folders: list[Path] = field(default_factory=lambda: [Path()])
    _import_roots: list[Path] = field(default_factory=list)
    _wanted_modules: list[str] = field(default_factory=list)

    @property
    def python_path(self) -> list[Path]:
        entries = filter(None, self.env.get("PYTHONPATH", "").split(os.pathsep))
        return list(dict.fromkeys(folder / entry for entry in entries for folder in self._folders))

    def shell(self, text: str, own_folder: Path = Path()) -> None:
        text = _COMMENT.sub("", text)
        self.resets_python_path |= bool(_WITHOUT_PYTHON_PATH.search(text))
        self.variables.update(_VARIABLE.findall(text), _VARIABLE_IN_PYTHON.findall(text))
        self.variables.update(re.findall(r"\b[A-Za-z_]\w*", " ".join(_ARITHMETIC.findall(text))))
        self._wanted_modules += _imports(text)  # of `python -c`, or of a here-document
        text = _OWN_FOLDER.sub(lambda _: str(own_folder), text)
        for name, value in _ASSIGNMENT.findall(text):
            self.env[name] = self._expanded(value)
        previous, read = "", set(map(self._expanded, _words(_WITHOUT_READING.sub(" ", text))))
        for word in map(self._expanded, _words(text)):
            self._word(word, previous, may_be_read=word in read)
            previous = word
        outputs = (self._expanded(word.strip("\"'")) for word in _OUTPUT.findall(text))
        self.shell_outputs.update(folder / name for name in outputs for folder in self._folders)

    def python(self, path: Path) -> None:
        """A file that is started, and so can import what lies beside it."""
        self._import_roots.append(path.parent)
        self._module(path)

    def follow_imports(self, more_roots: Iterable[Path]) -> None:
        roots = list(dict.fromkeys([*self._import_roots, *self._folders, *self.python_path, *more_roots]))
        seen, self._is_in_python = set(), True
        while self._wanted_modules:
            if (name := self._wanted_modules.pop()) not in seen:
                seen.add(name)
                for root in roots:
                    self._import(root, name)

    def _word(self, word: str, previous: str, may_be_read: bool) -> None:
        name = Path(word).name
        if previous in ("-m", "--module"):
            self._wanted_modules.append(f"{word}.__main__")
        if _PYTHON.fullmatch(name) or name in _BESIDE_PYTHON:
            self._interpreter(word)
            return
        if word == "make":
            word, previous = "Makefile", "sh"
        elif _PROGRAM.fullmatch(word) and (program := _which(word, path=self.env.get("PATH"))):
            self._file(Path(program), is_run=True)
        for path in (folder / word for folder in list(self._folders)):
            if previous in ("cd", "pushd") and os.path.isdir(path):  # noqa: PTH112 (takes any text)
                self._folders = list(dict.fromkeys([*self._folders, path]))[:_MOST_FOLDERS]
            elif not os.path.isfile(path):  # noqa: PTH113 (takes any text)
                continue
            elif _PYTHON.fullmatch(Path(previous).name):
                self.python(path)
            elif may_be_read or path.suffix in _CODE_OR_SETTINGS:
                self._file(path, is_run=previous in _SHELLS or ("/" in word and os.access(path, os.X_OK)))

    def _interpreter(self, word: str) -> None:
        places = [str(folder / word) for folder in self._folders] if "/" in word else []
        for found in places or filter(None, [shutil.which(word, path=self.env.get("PATH"))]):
            path = Path(found).absolute()
            python = path if _PYTHON.fullmatch(path.name) else path.with_name("python")
            if os.access(python, os.X_OK) and python.is_file():
                self.interpreters.add(str(python))

    def _file(self, path: Path, is_run: bool) -> None:
        if is_system_file(path):
            return
        if path.suffix == ".py":
            self.python(path)
        elif (not self._is_in_python or is_run or path.suffix in _CODE_OR_SETTINGS) and self._add(path):
            text = _source(path) if is_run or path.suffix in (".sh", ".bash") else ""
            if "python" in (first_line := text.partition("\n")[0]) and first_line.startswith("#!"):
                self._import_roots.append(path.parent)
                self.shell(first_line[2:])
                self.variables.update(_VARIABLE_IN_PYTHON.findall(text))
                self._read_python(path, text)
            else:
                self.shell(text, path.parent)

    def _module(self, path: Path) -> None:
        if self._add(path):
            self._read_python(path, _source(path))

    def _read_python(self, path: Path, text: str) -> None:
        was_in_python, self._is_in_python = self._is_in_python, True
        for name in _FILE_IN_PYTHON.findall(text):
            for named in (folder / name for folder in (*self._folders, path.parent)):
                if os.path.isfile(named):  # noqa: PTH113 (takes any text)
                    self._file(named, is_run=False)
        for name in _imports(text):
            if dots := len(name) - len(name.lstrip(".")):
                self._import(path.parent.joinpath(*[".."] * (dots - 1)), name[dots:])
            else:
                self._wanted_modules.append(name)
        self._is_in_python = was_in_python

    def _import(self, root: Path, name: str) -> None:
        """Importing a.b.c runs a and a.b too."""
        for part in filter(None, name.split(".")):
            root /= part
            for path in (root.with_name(f"{part}.py"), root / "__init__.py"):
                if os.path.isfile(path):  # noqa: PTH113 (takes any text)
                    self._module(path)

    def _add(self, path: Path) -> bool:
        """Whether it is new."""
        path = Path(os.path.normpath(path))
        if not self._is_in_python:
            self.shell_files.add(path)
        if path in self.files or len(self.files) >= _MOST_FILES:
            return False
        self.files.add(path)
        return True

    def _expanded(self, word: str) -> str:
        filled = _PLAIN_VARIABLE.sub(lambda match: self.env.get(match[1] or match[2], ""), word)
        return os.path.expanduser(filled)  # noqa: PTH111 (leaves an unknown ~name as it is)


def names_in_python(paths: Iterable[str]) -> tuple[set[str], set[str]]:
    """The variables that these modules read, and the files of which they ask whether they exist."""
    text = "\n".join(_source(Path(path)) for path in paths if path.endswith(".py"))
    return set(_VARIABLE_IN_PYTHON.findall(text)), set(map("".join, _FILE_LOOKED_FOR.findall(text)))


def is_system_file(path: Path) -> bool:
    return str(path).startswith(("/bin/", "/usr/bin/", "/sbin/", "/usr/sbin/", "/dev/", "/proc/", "/sys/"))


def _words(text: str) -> Iterator[str]:
    """A quoted text may be one name with spaces, or the script of an inner shell."""
    for double, single, bare in _WORD.findall(text):
        if quoted := double or single:
            yield quoted
            if " " in quoted:
                yield from _words(quoted)
        else:
            yield re.sub(r"\\(.)", r"\1", bare)


def _imports(text: str) -> Iterator[str]:
    """What follows `from a import` may be a module too."""
    for package, listed in _IMPORT.findall(text):
        for item in re.sub(r"#.*|[()\\]", " ", listed).split(","):
            for name in item.split()[:1]:
                yield f"{package}{name}" if not package.strip(".") else f"{package}.{name}"


def _source(path: Path) -> str:
    """Empty for a compiled program, and for what cannot be read."""
    try:
        raw = path.read_bytes() if path.stat().st_size < _LARGEST_SOURCE else b""
    except OSError:
        return ""
    return "" if b"\0" in raw else raw.decode("utf-8-sig", errors="replace")
