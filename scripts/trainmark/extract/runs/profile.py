"""Reads the profile that a run has stored beside its log."""

import math
from functools import cache
from pathlib import Path
from typing import Any

from trainmark.schema.profile import PROFILE_FILE, StepProfile
from trainmark.store import Located
from trainmark.store.records import DAMAGED, read_json


def read_profile(log: Located) -> StepProfile | None:
    """Return None if the run has no profile. A damaged one counts as none, and leaves the run its numbers."""
    try:
        data = read_json(Path(log).with_name(PROFILE_FILE))
        profile: StepProfile = _adapter().validate_python(data)
    except (OSError, *DAMAGED):
        return None
    times = [
        *profile.phases.values(),
        *(number for each in profile.operators for number in (each.ms, each.calls)),
    ]
    is_sound = sum(profile.phases.values()) > 0 and all(map(math.isfinite, times))
    return profile if profile.obstacle or is_sound else None


@cache
def _adapter() -> Any:
    from pydantic import TypeAdapter  # slow to import

    return TypeAdapter(StepProfile)
