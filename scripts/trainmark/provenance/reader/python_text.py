"""What some Python code says. Patterns also find it inside strings and shell lines, as after `python -c`."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_IMPORT = re.compile(
    r"""(?m)(?:^|[;:"'])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|(?:[\w., \t*]|\\\n)+)"""
)
_VARIABLE = re.compile(r"""\b(?:environ(?:\.(?:get|setdefault)\(|\[)|getenv\()\s*["'](\w+)""")
_FILE_NAME = re.compile(r"""["']([\w./-]+\.\w+)["']""")
_FILE_LOOKED_FOR = re.compile(
    r"""\b(?:exists|isfile)\(["']([\w./-]+)["']\)|\(["']([\w./-]+)["']\)\.(?:exists|is_file)\("""
)


@dataclass(frozen=True)
class PythonText:
    text: str

    def imports(self) -> Iterator[str]:
        """Yield the dotted names that it imports. What follows `from a import` may be a module too."""
        for package, listed in _IMPORT.findall(self.text):
            for item in re.sub(r"#.*|[()\\]", " ", listed).split(","):
                for name in item.split()[:1]:
                    yield f"{package}.{name}" if package.strip(".") else f"{package}{name}"

    def variables(self) -> set[str]:
        """Return the environment variables that it reads."""
        return set(_VARIABLE.findall(self.text))

    def file_names(self) -> list[str]:
        """Return the strings that look like the name of a file."""
        return _FILE_NAME.findall(self.text)

    def files_looked_for(self) -> set[str]:
        """Return the files of which it asks whether they exist."""
        return set(map("".join, _FILE_LOOKED_FOR.findall(self.text)))


@dataclass
class Vocabulary:
    """The names that Python code uses. Files are parsed for this, so that a comment never counts."""

    # The modules that it imports, by the first one and the first two parts of their names.
    modules: set[str] = field(default_factory=set)
    # Its names, attributes and strings.
    words: set[str] = field(default_factory=set)

    def add_file(self, path: Path) -> None:
        with suppress(OSError, SyntaxError, ValueError):
            for node in ast.walk(ast.parse(path.read_bytes())):
                match node:
                    case ast.Import(names=names):
                        self._add_modules([each.name for each in names])
                    case ast.ImportFrom(module=str(module), names=names, level=0):
                        self._add_modules([f"{module}.{each.name}" for each in names])
                        self.words |= {each.name for each in names}
                    case ast.Attribute(attr=word) | ast.Name(id=word) | ast.Constant(value=str(word)):
                        self.words.add(word)

    def add_inline_code(self, shell: str) -> None:
        """Add the imports and calls of Python code that stands in shell lines, and so cannot be parsed."""
        self._add_modules(re.findall(r"\b(?:import|from) ([\w.]+)", shell))
        self._add_modules(list(PythonText(shell).imports()))
        self.words |= set(re.findall(r"\.(\w+)\(", shell))

    def _add_modules(self, names: list[str]) -> None:
        self.modules |= {".".join(name.split(".")[:depth]) for name in names for depth in (1, 2)}
