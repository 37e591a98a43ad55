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
# The rank that a launcher gave it; and its id, if it imports a framework itself, as those of mp.spawn do.
RANK, FRAMEWORK = "rank", "framework"
# A folder that it listed; a word that it passed to another program; a Python that it started without us.
LISTED, PASSED, UNWATCHED = "listed", "passed", "unwatched"
LIBRARY_FOLDERS = ("/site-packages/", "/dist-packages/")
# For each process. A loader that opens a million images must not pay for a note on each.
MOST_DATA_FILES = 1000

_RANK_VARIABLES = ("RANK", "LOCAL_RANK", "HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK")
_FRAMEWORKS = ("torch/__init__.py", "tensorflow/__init__.py", "jax/__init__.py")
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
        for marker in LIBRARY_FOLDERS:
            if marker in path:
                self._add_from_library(kind, *path.rpartition(marker))
                return
        if path.startswith(_NOT_THE_USERS) or (kind, path) in self._seen:
            return
        if path.endswith(_CODE_SUFFIXES):
            self.add(kind, path)
        elif self._room[kind]:
            self._room[kind] -= 1
            self.add(kind, path)

    def _add_from_library(self, kind: str, folder: str, marker: str, inside: str) -> None:
        if kind == READ:  # two levels tell the packages of a namespace such as `google` apart
            self.add(LIBRARY, folder + marker + "/".join(inside.split("/")[:2]))
            if inside in _FRAMEWORKS:
                self.add(FRAMEWORK, str(os.getpid()))

    def add_listing(self, folder: object, caller: str) -> None:
        """Not those in which Python looks for modules."""
        if not caller.startswith("<frozen importlib") and folder not in sys.path:
            self.add_file(LISTED, folder)

    def add_program(self, words: "list[object]", folder: object, env: object) -> None:
        """What it reads cannot be seen, so the files among its arguments stand for that."""
        texts = [os.fsdecode(word) for word in words if isinstance(word, (str, bytes, os.PathLike))]
        start = os.fsdecode(folder) if isinstance(folder, (str, bytes, os.PathLike)) else ""
        for text in texts:
            self.add_file(PASSED, os.path.join(start, text))
        has_hook = not isinstance(env, dict) or _STARTUP in str(env.get("PYTHONPATH"))
        if texts and os.path.basename(texts[0]).startswith("python") and not has_hook:
            self.add(UNWATCHED, texts[0])

    def add_shared_libraries(self) -> None:
        """Those that compiled code has loaded too, such as cuDNN."""
        try:
            with open("/proc/self/maps", "rb") as maps:
                names = {line.split(maxsplit=5)[-1].rstrip() for line in maps if b".so" in line}
        except OSError:
            return
        for name in names:
            self.add_file(READ, name)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """As the last finder, this hears of the modules that are looked for and not installed."""
        if path is None:
            self.add(ABSENT, name)


def watch() -> None:
    """From now until the process ends."""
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
    """Those that are loaded by now. Unlike `watch`, this costs a training step nothing."""
    notes = _Notes()
    for name, module in list(sys.modules.items()):
        # Unrelated packages start helpers with such names through their .pth files.
        if not name.startswith("_") and issubclass(type(module), type(sys)):
            # Not getattr, which would make a lazy module import itself.
            notes.add_file(READ, object.__getattribute__(module, "__dict__").get("__file__"))
    notes.add_shared_libraries()


def _source_of(path: str) -> str:
    """Python opens only the bytecode of a module that it has compiled before."""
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
