"""The JSON files through which the workflow and the job that writes the report talk to each other."""

import json
from pathlib import Path
from typing import NamedTuple

from trainmark.system.file_contents import write_atomically

_CONCLUSION = "conclusion.json"


class Conclusion(NamedTuple):
    """What the terminal shows at the end, and the workflow's exit status."""

    text: str
    exit_status: int


def write_conclusion(folder: Path, conclusion: Conclusion) -> None:
    write_atomically(folder / _CONCLUSION, json.dumps(conclusion._asdict(), indent=2), private=True)


def read_conclusion(folder: Path) -> Conclusion | None:
    """Return None if the report has not been written."""
    path = folder / _CONCLUSION
    return Conclusion(**json.loads(path.read_bytes())) if path.exists() else None
