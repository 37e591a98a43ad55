"""Holds a run to the state that was planned, and records the rest of what it depends on."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trainmark.schema.errors import UserError
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.system.dependencies import HASH_LENGTH, find_dependencies, git_state
from trainmark.system.inputs import InputHasher
from trainmark.system.interpreter import Interpreter
from trainmark.system.reached_code import SETTINGS_SUFFIXES

# Each stands in every row of runs.csv.
_MOST_RECORDED_INPUTS = 50
_MOST_NAMED = 3


class Provenance:
    """Made just before a run starts. Raises UserError if the run would not be what its id says."""

    def __init__(self, spec: Spec) -> None:
        self._spec, hasher = spec, InputHasher()
        if changed := [name for name, planned in spec.inputs.items() if hasher.hash(name) != planned] or (
            _changed_versions(spec)
        ):
            raise UserError(
                f"{', '.join(changed)} changed after planning. Run again to measure the new state"
            )
        self._inputs = self._input_files(hasher)
        self._dependencies = find_dependencies(spec, hasher)
        self._git = git_state()
        self._stamps = _stamps([*self._inputs, *self._dependencies.code])

    def completed(self, run: Run) -> Run:
        """For when the run has ended."""
        stamps, found = _stamps(list(self._stamps)), self._dependencies
        written = {name for name in self._stamps if stamps.get(name) != self._stamps[name]}
        outputs = {name for name in written if Path(name).suffix in SETTINGS_SUFFIXES}
        few = self._inputs if len(self._inputs) <= _MOST_RECORDED_INPUTS else {}
        run = replace(
            run,
            variables=found.variables,
            packages=found.packages,
            code={name: text for name, text in found.code.items() if name not in outputs},
            git=self._git,
            inputs={name: text[:HASH_LENGTH] for name, text in few.items()},
        )
        now = self._input_files(InputHasher())
        if edited := {name for name in now | self._inputs if now.get(name) != self._inputs.get(name)}:
            reason = (
                f"the input {_some(edited)} changed during the run. Run again to measure the new state. "
                "If the program itself writes there, leave that out of inputs"
            )
            return run if run.status == "interrupted" else replace(run, status="interrupted", reason=reason)
        if restored := written & self._inputs.keys():
            run.warnings.append(
                f"The input {_some(restored)} was written to during a run, and was as planned only before "
                "and after it. If you edited it, measure again."
            )
        return run

    def _input_files(self, hasher: InputHasher) -> dict[str, str]:
        return {name: text for pattern in self._spec.inputs for name, text in hasher.files(pattern).items()}


def _changed_versions(spec: Spec) -> list[str]:
    installed = Interpreter.of(spec.settings).versions() if spec.software else {}
    return [n for n in installed if n != "horovod" and installed[n] != spec.software.get(n, installed[n])]


def _stamps(names: list[str]) -> dict[str, int]:
    found = {}
    for name in names:
        with suppress(OSError):
            found[name] = Path(name).stat().st_mtime_ns
    return found


def _some(names: set[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
