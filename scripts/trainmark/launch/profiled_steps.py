"""Orders the profiled steps that follow a run's timed part, and stores what the ranks found in them."""

import math
from pathlib import Path
from typing import Any

from trainmark.schema.profile import PROFILE_FILE, as_file, time_spent_waiting
from trainmark.store.privacy import in_private_cell
from trainmark.system.file_contents import write_atomically

# Each block is a turn. With four, paired runs go in the order AB BA AB BA, which cancels a steady drift.
_BLOCKS, _BLOCK_SECONDS = 4, 0.1
# Reading a profile takes longer the more steps it has.
_MOST_STEPS_OF_A_BLOCK = 10
# So a longer cycle, such as an epoch of many short steps, is not profiled whole.
_MOST_STEPS_OF_A_CYCLE = 100
# Where one cycle takes longer than this, two blocks have to do.
_LONG_CYCLE_SECONDS = 1.0


class ProfiledSteps:
    def __init__(self, run_dir: Path) -> None:
        self._path = run_dir / PROFILE_FILE
        self._blocks, self._blocks_done = _BLOCKS, 0

    @property
    def progress(self) -> float:
        """The share of the blocks that is done, from 0 to 1."""
        return min(1.0, self._blocks_done / self._blocks)

    def next_order(self, step_seconds: float, cycle: int = 1) -> dict[str, Any]:
        """Return the next block, or nothing at the end. It is one step to lead in, and then whole cycles."""
        cycle = cycle if cycle <= _MOST_STEPS_OF_A_CYCLE else 1
        cycle_seconds = cycle * step_seconds
        if not self._blocks_done and cycle_seconds > _LONG_CYCLE_SECONDS:
            self._blocks = _BLOCKS // 2
        if self.progress == 1:
            return {}
        cycles = math.ceil(min(_BLOCK_SECONDS / cycle_seconds, _MOST_STEPS_OF_A_BLOCK / cycle))
        is_last = self._blocks_done + 1 == self._blocks
        return {"steps": 1 + max(1, cycles) * cycle, "profile": "last" if is_last else "more"}

    def add(self, profiles: list[dict[str, Any] | None]) -> None:
        """Count a block, given what each rank returned for it. One that has no profile ends the blocks."""
        self._blocks_done += 1
        if found := [profile for profile in profiles if profile]:
            self._blocks_done = self._blocks
            text = as_file(min(found, key=time_spent_waiting))
            write_atomically(self._path, text, private=in_private_cell(self._path))
