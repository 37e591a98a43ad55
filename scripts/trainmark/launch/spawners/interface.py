"""What the supervisor needs of a spawner."""

from typing import BinaryIO, Protocol

from trainmark.launch.events import Events
from trainmark.launch.process import Process


class Spawner(Protocol):
    # As run.json records it.
    name: str
    # What ended processes have used, as far as the kernel does not count them as our children.
    cpu_seconds: float = 0.0
    peak_bytes: int = 0
    # The libraries that a parent's import has read into memory. A cold process would hold them itself.
    imported_bytes: int = 0
    import_seconds: float | None = None

    def start(self, process: Process, output: BinaryIO, events: Events) -> None: ...

    def exits(self) -> list[tuple[Process, int]]:
        """Return the processes that ended since the last call, with exit codes; negative for a signal."""
