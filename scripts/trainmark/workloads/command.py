"""Commands: the user's own program runs in a shell, and patterns read its log."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from trainmark import horovod
from trainmark.schema import catalog
from trainmark.schema.settings import CommandSettings
from trainmark.store.cell_label import scripts_in
from trainmark.system import placeholders
from trainmark.system.interpreter import Interpreter
from trainmark.system.shell import drops_an_argument
from trainmark.workloads.interface import SHORT_SECONDS, SHORT_WARMUP_STEPS, Workload
from trainmark.workloads.software import horovod_versions, loop_revision

# These commands bring our training loop, or our Horovod, into a benchmark of the user's own.
_SYNTHETIC = re.compile(r"\btrainmark\s+synthetic\b")
_HOROVODRUN = re.compile(r"\bhorovodrun\b")


class Command(Workload[CommandSettings]):
    key = "command"
    runs_users_program = True

    def without_idle_settings(self) -> CommandSettings:
        if self.settings.on_gpu and self.settings.starts_ranks:
            return self.settings
        return replace(self.settings, gpu_visibility="own")

    def software(self) -> dict[str, str]:
        settings, interpreter = self.settings, Interpreter.of(self.settings)
        uses_our_python = "python" in placeholders.used_by(settings) or settings.launcher == "torchrun"
        versions = interpreter.versions() if interpreter.python or uses_our_python else {}
        # A command that brings its own interpreter brings its own Horovod, too.
        if settings.launcher == "horovod" and "tensorflow" in versions:
            return versions | horovod_versions(settings)
        if self._calls(_HOROVODRUN) and "horovod" not in versions and (found := horovod.find()).folder:
            return versions | {"horovod": found.version}
        return versions

    def revision(self) -> int | None:
        revision = loop_revision(catalog.TENSORFLOW) if self._calls(_SYNTHETIC) else None
        if drops_an_argument(self.settings.command, self.settings.params):
            return (revision or 0) + 1  # earlier releases passed an empty argument there
        return revision

    @property
    def takes_batch_size(self) -> bool:
        return "batch_size" in placeholders.used_by(self.settings)

    def shortened(self) -> CommandSettings:
        """A command that does not call `trainmark.timed` decides for itself how long it runs."""
        if self.settings.seconds > SHORT_SECONDS:
            return replace(self.settings, seconds=SHORT_SECONDS, warmup=SHORT_WARMUP_STEPS)
        return self.settings

    def _calls(self, program: re.Pattern[str]) -> bool:
        return any(map(program.search, self._shell_texts))

    @cached_property
    def _shell_texts(self) -> list[str]:
        """The command, and the text of the shell scripts that it names."""
        texts = [command := placeholders.fill_text(self.settings.command, self.settings.params)]
        for script in scripts_in(command):
            if script.endswith((".sh", ".bash")):
                with suppress(OSError):
                    texts.append(Path(script).read_text(errors="replace"))
        return texts
