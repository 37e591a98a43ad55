"""A process to start, and the processes that make up a run on one node."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from trainmark.launch.placement import Slot
from trainmark.schema.settings import Settings
from trainmark.system.listening import PRELOAD_AGAIN

# Snakemake sets these from the rule's threads, which say nothing about the cell.
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "GOTO_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS",
)  # fmt: skip


@dataclass(frozen=True)
class Process:
    arguments: list[str]
    env: dict[str, str]
    cores: list[int]
    # Such as `rank1`; it stands before each of its lines in the log.
    name: str = ""
    # A server has no end of its own, and is ended with the others.
    is_server: bool = False
    # It passes on the output of ranks that it starts, as torchrun does.
    relays_ranks: bool = False

    def with_env(self, env: Mapping[str, str]) -> "Process":
        return replace(self, env=self.env | dict(env))


@dataclass(frozen=True, eq=False, repr=False)
class Launch:
    processes: list[Process]
    # The user's own command, as run.json shows it. Empty for built-in training.
    command: str = ""
    # Threads start only after the processes do, because forking beside a thread is unsafe.
    after_start: Callable[[], None] = lambda: None
    # Ends the run on a node that has nothing but servers, none of which would exit.
    is_over: Callable[[], bool] = lambda: False
    # Tells whether a rank's clock wants the program ended before any more of its code runs.
    asks_to_be_killed: Callable[[], bool] = lambda: False
    # The ranks that run.json lists, where a driver among the processes starts them.
    ranks: list[Process] = field(default_factory=list)


def resource_environment(settings: Settings, slot: Slot) -> dict[str, str]:
    unbuffered = {"PYTHONUNBUFFERED": "1"}
    if settings.shell_folder:
        return unbuffered
    threads = dict.fromkeys(_THREAD_VARIABLES, str(settings.threads))
    return threads | {"CUDA_VISIBLE_DEVICES": ",".join(slot.gpus)} | unbuffered


def with_setup_lines(settings: Settings, arguments: list[str]) -> list[str]:
    """Return a command line that runs the cell's setup lines, and then `arguments`."""
    if not settings.setup:
        return arguments
    lines = [*settings.setup, PRELOAD_AGAIN, 'exec "$@"']
    return ["bash", "-e", "-c", "\n".join(lines), "setup", *arguments]
