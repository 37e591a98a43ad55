"""The JSON files that the workflow and the job that writes the report leave for each other."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from trainmark.plan.stored import plan_file
from trainmark.schema.files import STORED_PLAN
from trainmark.schema.plan import Plan
from trainmark.store import Store
from trainmark.system.file_contents import write_atomically


class Conclusion(NamedTuple):
    """What the terminal shows at the end, and the workflow's exit status."""

    text: str
    exit_status: int


@dataclass(frozen=True)
class Scratch:
    """A folder that lives as long as one start of the workflow."""

    folder: Path

    @property
    def plan_path(self) -> Path:
        return self.folder / STORED_PLAN

    @property
    def _conclusion_path(self) -> Path:
        return self.folder / "conclusion.json"

    def create(self) -> None:
        """Make the folder, with an empty file in the place of the plan, which the rules need as an input."""
        # Private, since a plan holds the commands and params as they were typed.
        self.plan_path.parent.mkdir(mode=0o700, parents=True)
        self.plan_path.touch()

    def write_plan(self, plan: Plan) -> None:
        plan_file.write_plan(Store(self.folder), plan)

    def read_plan(self) -> Plan:
        plan = plan_file.read_plan(Store(self.folder))
        assert plan
        return plan

    def write_conclusion(self, conclusion: Conclusion) -> None:
        write_atomically(self._conclusion_path, json.dumps(conclusion._asdict(), indent=2))

    def read_conclusion(self) -> Conclusion | None:
        """Return None if the report has not been written."""
        path = self._conclusion_path
        return Conclusion(**json.loads(path.read_bytes())) if path.exists() else None
