"""Notes which files this process loads, reads and writes. provenance/notes.py reads the notes.

Each note is appended at once, since a process may be killed or leave through os._exit.
"""

import atexit
import os
import sys
import time

# Names the file for the notes.
VARIABLE = "TRAINMARK_LOADED"
# A note is its kind, a time in nanoseconds and a name, with spaces between them and a NUL at its end.
PYTHON, READ, WRITTEN, LIBRARY, ABSENT = "python", "read", "written", "library", "absent"
RANK = "rank"  # the rank that a launcher gave this process
FRAMEWORK = "framework"  # the id of a process that imports a framework itself, as those of mp.spawn do
SOURCE_PACKAGE = "source-package"  # a top-level package that it imported from outside the library folders
LISTED = "listed"  # a folder that it listed
PASSED = "passed"  # a word that it passed to another program
UNWATCHED = "unwatched"  # a Python that it started without this hook
LIBRARY_FOLDERS = ("/site-packages/", "/dist-packages/")
# This limit holds for each process. A loader that opens a million images must not pay for a note on each.
MOST_DATA_FILES = 1000

_RANK_VARIABLES = ("RANK", "LOCAL_RANK", "HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK")
_FRAMEWORKS = ("torch", "tensorflow", "jax")
_CODE_SUFFIXES = (".py", ".so")
_EVENTS = frozenset(["open", "os.rename", "sqlite3.connect", "subprocess.Popen", "os.listdir", "os.scandir"])
_STARTUP = "hooks/startup"
_WRITING = os.O_WRONLY | os.O_RDWR
# The standard library, the launchers that packages install, and the kernel's files.
_NOT_THE_USERS = (os.path.dirname(os.__file__) + "/", os.path.join(sys.prefix, "bin", ""), "/proc/", "/sys/")


class _Notes:
    def __init__(self) -> None:
        self._path = os.environ.get(VARIABLE, "")
        self._seen: set[tuple[str, str]] = set()
        self._room = dict.fromkeys((READ, WRITTEN, LISTED, PASSED), MOST_DATA_FILES)
        self.add(PYTHON, f"{sys.version_info.major}.{sys.version_info.minor}")

    def add(self, kind: str, name: str) -> None:
        if self._path and (kind, name) not in self._seen and "\0" not in name:
            self._seen.add((kind, name))
            try:
                # Not kept open: the program may close our descriptor, and reuse its number.
                descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
                os.write(descriptor, os.fsencode(f"{kind} {time.time_ns()} {name}\0"))
                os.close(descriptor)
            except (OSError, ValueError):
                pass

    def add_file(self, kind: str, name: object) -> None:
        if not isinstance(name, (str, bytes, os.PathLike)) or name == self._path:
            return
        try:
            path = os.path.abspath(os.fsdecode(name))
        except OSError:  # the working directory is gone
            return
        if ".pyc." in path or (kind == WRITTEN and path.endswith(".pyc")):  # Python caches its bytecode
            return
        path = _source_of(path)
        package = _top_level_package(path) if kind == READ else ""
        if package in _FRAMEWORKS:
            self.add(FRAMEWORK, str(os.getpid()))
        for marker in LIBRARY_FOLDERS:
            if marker in path:
                self._add_from_library(kind, *path.rpartition(marker))
                return
        if not path.startswith(_NOT_THE_USERS):
            self._add_users_file(kind, path, package)

    def _add_users_file(self, kind: str, path: str, package: str) -> None:
        if package:
            self.add(SOURCE_PACKAGE, package)
        if path.endswith(_CODE_SUFFIXES):
            self.add(kind, path)
        elif self._room[kind] and (kind, path) not in self._seen:
            self._room[kind] -= 1
            self.add(kind, path)

    def _add_from_library(self, kind: str, folder: str, marker: str, inside: str) -> None:
        # Two levels tell the packages of a namespace such as `google` apart. Shared libraries need their
        # whole paths, since NVIDIA's packages put them all into one folder.
        if kind == READ:
            entry = inside if ".so" in os.path.basename(inside) else "/".join(inside.split("/")[:2])
            self.add(LIBRARY, folder + marker + entry)

    def add_listing(self, folder: object, caller: str) -> None:
        """Note a folder that was listed, unless Python looks for modules in it."""
        if not caller.startswith("<frozen importlib") and folder not in sys.path:
            self.add_file(LISTED, folder)

    def add_program(self, words: "list[object]", folder: object, env: object) -> None:
        """Note the arguments of another program, since what it reads cannot be seen."""
        texts = [os.fsdecode(word) for word in words if isinstance(word, (str, bytes, os.PathLike))]
        start = os.fsdecode(folder) if isinstance(folder, (str, bytes, os.PathLike)) else ""
        for text in texts:
            self.add_file(PASSED, os.path.join(start, text))
        has_hook = not isinstance(env, dict) or _STARTUP in str(env.get("PYTHONPATH"))
        if texts and os.path.basename(texts[0]).startswith("python") and not has_hook:
            self.add(UNWATCHED, texts[0])

    def add_shared_libraries(self) -> None:
        """Note the shared libraries of this process, also those that compiled code loaded, such as cuDNN."""
        try:
            with open("/proc/self/maps", "rb") as maps:
                names = {line.split(maxsplit=5)[-1].rstrip() for line in maps if b".so" in line}
        except OSError:
            return
        for name in names:
            self.add_file(READ, name)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Note a module that is not installed. As the last finder, this is asked only about those."""
        if path is None:
            self.add(ABSENT, name)


def watch() -> None:
    """Note each file that this process opens, from now until it ends."""
    notes = _Notes()

    def on_event(event: str, arguments: "tuple[object, ...]") -> None:
        if event not in _EVENTS:  # nearly always, and so all that a training step pays
            return
        if event == "open":
            flags = arguments[2]
            notes.add_file(WRITTEN if isinstance(flags, int) and flags & _WRITING else READ, arguments[0])
        elif event == "os.rename":
            notes.add_file(WRITTEN, arguments[1])
        elif event == "sqlite3.connect":
            notes.add_file(PASSED, arguments[0])
        elif event == "subprocess.Popen":
            notes.add_program(arguments[1] if isinstance(arguments[1], list) else [], *arguments[2:4])
        else:
            caller = sys._getframe().f_back
            notes.add_listing(arguments[0], caller.f_code.co_filename if caller else "")

    if ranks := [os.environ[name] for name in _RANK_VARIABLES if name in os.environ]:
        notes.add(RANK, ranks[0])
    sys.meta_path.append(notes)
    sys.addaudithook(on_event)
    atexit.register(notes.add_shared_libraries)


def note_modules() -> None:
    """Note the modules that are loaded by now. Unlike `watch`, this costs a training step nothing."""
    notes = _Notes()
    for name, module in list(sys.modules.items()):
        # Unrelated packages start helpers with such names through their .pth files.
        if not name.startswith("_"):
            notes.add_file(READ, _file_of(module))
    notes.add_shared_libraries()


def note_shared_libraries() -> None:
    """Note what `watch` would note at the exit, in a process that is about to be killed."""
    _Notes().add_shared_libraries()


def _file_of(module: object) -> object:
    # getattr would make a lazy module import itself.
    is_module = issubclass(type(module), type(sys))
    return object.__getattribute__(module, "__dict__").get("__file__") if is_module else None


def _top_level_package(path: str) -> str:
    """Return the name of the top-level package that has this `__init__.py`, or nothing for any other file.

    Python enters a module into `sys.modules` before it reads its code.
    """
    if not path.endswith("/__init__.py"):
        return ""
    name = os.path.basename(os.path.dirname(path))
    file = _file_of(sys.modules.get(name))
    return name if isinstance(file, str) and os.path.abspath(file) == path else ""


def _source_of(path: str) -> str:
    """Return the source of a bytecode file. Python opens only that for a module that it has compiled."""
    if not path.endswith(".pyc"):
        return path
    folder, name = os.path.split(path)
    prefix = sys.pycache_prefix
    if prefix and folder.startswith(prefix):
        folder = folder[len(prefix.rstrip("/")) :]
    elif os.path.basename(folder) == "__pycache__":
        folder = os.path.dirname(folder)
    else:
        return path
    return os.path.join(folder, name.partition(".")[0] + ".py")
