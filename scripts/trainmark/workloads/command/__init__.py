"""Commands: the user's own program runs in a shell, and patterns read its log."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from trainmark import horovod
from trainmark.config.source import Place
from trainmark.messages.plan import SkipMessage
from trainmark.provenance.reader.shell_text import ShellText
from trainmark.schema import catalog
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.launchers import launcher_of
from trainmark.schema.log_lines import OWN_LOOP_METRICS
from trainmark.schema.settings import CommandSettings
from trainmark.store.cell_label import scripts_in
from trainmark.system import placeholders
from trainmark.system.interpreter import Interpreter
from trainmark.system.shell import drops_an_argument
from trainmark.workloads.command.checks import TIMING, check_commands
from trainmark.workloads.interface import PARAM, SHORT_SECONDS, SHORT_WARMUP_STEPS, Level, Workload
from trainmark.workloads.software import horovod_versions, loop_revision, torch_obstacle

if TYPE_CHECKING:  # it imports pydantic
    from trainmark.config.keys import Benchmark

# These commands bring our training loop, or our Horovod, into a benchmark of the user's own.
_SYNTHETIC = re.compile(r"\btrainmark\s+synthetic\b")
_HOROVODRUN = re.compile(r"\bhorovodrun\b")
# These settings reach a command only through a placeholder.
_PLACEHOLDERS = {"batch_size": "batch_size", "global_batch_size": "batch_size", "seed": "seed"}
_NOT_INSIDE_A_COMMAND = ("profile", "faults", "tuning", "target")


class Command(Workload[CommandSettings]):
    marker = "command"
    settings_kind = CommandSettings.kind
    runs_users_program = True
    other_metrics = tuple(OWN_LOOP_METRICS)

    @classmethod
    def refusal(cls, key: str, is_shared: bool) -> str:
        remedy = f"To pass it to a command, move it under params, and write {{{key}}} in the command"
        if key in _NOT_INSIDE_A_COMMAND:
            remedy = "trainmark cannot do that inside a command. Leave it out"
        if is_shared:
            remedy += "; or give it only to the built-in cases"
        return f"'{key}' is a setting of built-in training. {remedy}"

    @classmethod
    def inherited(cls, defaults: Level, own: list[Level]) -> Level:
        """Leave out what cannot reach the program, and a timing whose name it uses for a param."""
        levels = [defaults, *own]
        commands: list[str] = next(
            (level[cls.marker] for level in reversed(levels) if cls.marker in level), []
        )
        variables = [text for level in levels for env in level.get("env", []) for text in env.values()]
        used = placeholders.names_in(*commands, *variables)
        needs = _PLACEHOLDERS | {key: key.removeprefix(PARAM) for key in defaults if key.startswith(PARAM)}
        idle = {key for key, placeholder in needs.items() if placeholder not in used}
        idle |= {name for name in TIMING if name in used or any(PARAM + name in level for level in own)}
        timed = [level["timed"][0] for level in levels if "timed" in level]
        if not (timed and timed[-1]) or "timed" in idle:
            idle.add("samples")
        return {key: values for key, values in defaults.items() if key not in idle}

    def without_idle_settings(self) -> CommandSettings:
        settings = self.settings
        if settings.gpu_visibility == "own" or (settings.on_gpu and launcher_of(settings).starts_ranks):
            return settings
        return replace(settings, gpu_visibility="own")

    @classmethod
    def check_grid(cls, grid: list[CommandSettings], benchmark: "Benchmark", place: Place) -> None:
        check_commands(grid, place)
        super().check_grid(grid, benchmark, place)

    def software(self) -> dict[str, str]:
        settings, launcher = self.settings, launcher_of(self.settings)
        interpreter = Interpreter.of(settings)
        uses_our_python = "python" in placeholders.used_by(settings) or launcher.runs_script
        versions = interpreter.versions() if interpreter.python or uses_our_python else {}
        # A command that brings its own interpreter brings its own Horovod, too.
        if launcher.uses_horovod and "tensorflow" in versions:
            return versions | horovod_versions(settings)
        if (
            _HOROVODRUN.search(self._shell_text)
            and "horovod" not in versions
            and (found := horovod.find()).folder
        ):
            return versions | {"horovod": found.version}
        return versions

    def revision(self) -> int | None:
        revision = loop_revision(catalog.TENSORFLOW) if _SYNTHETIC.search(self._shell_text) else None
        if drops_an_argument(self.settings.command, self.settings.params):
            return (revision or 0) + 1  # earlier releases passed an empty argument there
        return revision

    def missing_software(self) -> Diagnostic | None:
        interpreter, package = Interpreter.of(self.settings), launcher_of(self.settings).package
        if package == "torch":
            is_there = interpreter.distribution(package)
            return None if is_there else torch_obstacle(interpreter, self.settings.on_gpu)
        if package and package not in interpreter.packages:
            return SkipMessage.LAUNCHER_PACKAGE_MISSING(package=package, python=interpreter.executable)
        return None

    @property
    def takes_batch_size(self) -> bool:
        return "batch_size" in placeholders.used_by(self.settings)

    def shortened(self) -> CommandSettings:
        """A command that is not timed decides for itself how long it runs."""
        settings = self.settings
        has_default_length = settings.timed and not (settings.seconds or settings.steps)
        if settings.seconds > SHORT_SECONDS or has_default_length:
            return replace(settings, seconds=SHORT_SECONDS, warmup=SHORT_WARMUP_STEPS)
        return settings

    @cached_property
    def _shell_text(self) -> str:
        """The command, and the text of the shell scripts that it names."""
        command = placeholders.fill_text(self.settings.command, self.settings.params)
        return ShellText(command).with_scripts(map(Path, scripts_in(command))).text
