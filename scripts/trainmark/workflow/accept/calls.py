"""Tells a call of `trainmark accept` that measures anew from one that resumes an interrupted call."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from trainmark.schema.files import SCRATCH
from trainmark.store import Store
from trainmark.store.ownership import json_object
from trainmark.system.file_contents import write_atomically
from trainmark.workflow.pool.stopping import Stopped

# After a longer pause, the earlier runs say too little about the nodes as they are now.
RESUMES_WITHIN_SECONDS = 3600
_UNFINISHED = SCRATCH / "acceptance.json"


class Call:
    """One acceptance, which may take several starts of the command. Its name is the tag of its cells."""

    def __init__(self, store: Store, circumstances: str) -> None:
        """`circumstances` is a hash of the hosts and settings. A call resumes only under the same ones."""
        self._path, self._circumstances = store.root / _UNFINISHED, circumstances
        earlier = json_object(self._path)
        started = earlier.get("started")
        self.is_resumed = (
            earlier.get("circumstances") == circumstances
            and isinstance(started, float)
            and 0 <= time.time() - started < RESUMES_WITHIN_SECONDS
        )
        self._started = started if self.is_resumed and isinstance(started, float) else time.time()
        stamp = datetime.fromtimestamp(self._started, UTC).isoformat(timespec="milliseconds")
        self.name = f"accept-{stamp.removesuffix('+00:00')}"

    @contextmanager
    def resumable(self) -> Iterator[None]:
        """Let the next call resume this one, unless this comes to an end of its own, good or bad."""
        note = {"circumstances": self._circumstances, "started": self._started}
        write_atomically(self._path, json.dumps(note))
        try:
            yield
        except Stopped:
            raise
        except Exception:
            self._path.unlink(missing_ok=True)
            raise
        self._path.unlink(missing_ok=True)
