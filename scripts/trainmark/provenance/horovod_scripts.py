"""Tells whether a user's script trains its ranks apart, as on Horovod's own release under Keras 3.

There `hvd.DistributedOptimizer` runs without an error and exchanges no gradients, so the script looks fast.
The record tells which files and frameworks a run loaded, and only their text tells which calls they make.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from trainmark.horovod import is_ours
from trainmark.messages.provenance import RecordMessage
from trainmark.provenance.reader.cell import cell_command
from trainmark.provenance.reader.python_text import Vocabulary
from trainmark.provenance.reader.shell_text import STARTS_SEVERAL_RANKS, ShellText
from trainmark.provenance.recorder import imported_packages
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.launchers import launcher_of
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec

_WRAPPERS = {"DistributedOptimizer", "PartialDistributedOptimizer"}
_TAPES = {"DistributedGradientTape", "PartialDistributedGradientTape"}
_COLLECTIVE = re.compile(r"(grouped_)?(allreduce|allgather|reducescatter)\w*|alltoall")
_LEGACY_KERAS = "TF_USE_LEGACY_KERAS"


class _Program:
    """Some shell lines, and the scripts that they run."""

    def __init__(self, lines: list[str], files: Iterable[str]) -> None:
        paths, code = list(map(Path, files)), Vocabulary()
        self.shell = ShellText("\n".join(lines)).with_scripts(paths).text
        code.add_inline_code(self.shell)
        for path in (each for each in paths if each.suffix == ".py"):
            code.add_file(path)
        self.modules, self.words = code.modules, code.words

    def is_safe(self, env: Mapping[str, str]) -> bool:
        return self._is_for_another_framework() or self._exchanges_gradients() or self._is_on_keras_2(env)

    def _is_for_another_framework(self) -> bool:
        others, own = {"horovod.torch", "horovod.mxnet"}, {"horovod.tensorflow", "horovod.keras"}
        return bool(self.modules & others and not self.modules & own)

    def _exchanges_gradients(self) -> bool:
        """Tell whether it uses Horovod's tape, its collectives or its wrapper of TensorFlow 1 optimizers."""
        if self.words & _TAPES:
            return True
        if self.words & _WRAPPERS:
            return "v1" in self.words and "keras" not in self.words | self.modules
        return any(_COLLECTIVE.fullmatch(word) for word in self.words)

    def _is_on_keras_2(self, env: Mapping[str, str]) -> bool:
        is_set = (
            env.get(_LEGACY_KERAS, "").lower() in ("1", "true")
            or re.search(rf"(?i){_LEGACY_KERAS}=['\"]?(1|true)\b", self.shell)
            or _LEGACY_KERAS in self.words
        )
        # The variable changes what `tf.keras` is, and leaves `import keras` on Keras 3.
        return bool(is_set) and "keras" not in self.modules


def keras_3_obstacle(versions: Mapping[str, str]) -> Diagnostic | None:
    """Return why scripts cannot use DistributedOptimizer with these packages, or None if they can."""
    if "horovod" not in versions or versions.get("keras", "2.").startswith("2."):
        return None
    version = versions["horovod"]
    return None if is_ours(version) else RecordMessage.HOROVOD_UNSYNCHRONISED(version=version)


def why_not_launched(arguments: list[str], versions: Mapping[str, str]) -> Diagnostic | None:
    """Return why `trainmark horovodrun` refuses to start. It sees only the scripts among its arguments."""
    program = _Program([" ".join(["horovodrun", *arguments])], arguments)
    is_at_risk = program.words & _WRAPPERS and STARTS_SEVERAL_RANKS.search(program.shell)
    return keras_3_obstacle(versions) if is_at_risk and not program.is_safe(os.environ) else None


def why_unsynchronised(spec: Spec, run: Run, opened: Collection[str] = ()) -> Diagnostic | None:
    """Return why the ranks of a command's run trained apart, or None if they did not.

    The runner judges that while the scripts are at hand, and stores its verdict. `opened` are the files that
    a fully watched run has read.
    """
    settings, versions = spec.settings, run.packages | (spec.software if spec.uses_horovod else {})
    if run.unsynchronised is not None:
        version = versions.get("horovod", "")
        return RecordMessage.HOROVOD_UNSYNCHRONISED(version=version) if run.unsynchronised else None
    if not settings.shell_command or not (obstacle := keras_3_obstacle(versions)):
        return None
    files = {*run.code, *(opened or run.inputs)}
    horovods_own = set(filter(_is_part_of_horovod, files))
    program = _Program([*settings.setup, cell_command(settings, repeat=1)], files - horovods_own)
    if opened:
        packages = imported_packages(run)
        has_other_framework = "keras" not in packages and packages & {"torch", "mxnet"}
        uses_horovod = bool("horovod" in packages or horovods_own) and not has_other_framework
    else:
        is_unreadable = launcher_of(settings).uses_horovod and not program.modules
        uses_horovod = "horovod" in program.modules or is_unreadable
    seen_ranks = run.loaded.ranks if run.loaded else 0
    has_ranks = max(settings.workers, seen_ranks) > 1 or STARTS_SEVERAL_RANKS.search(program.shell)
    is_at_risk = uses_horovod and has_ranks
    return obstacle if is_at_risk and not program.is_safe(run.inherited_env | settings.env) else None


def _is_part_of_horovod(name: str) -> bool:
    return any(
        folder.name == "horovod" and (folder / "__init__.py").exists() for folder in Path(name).parents
    )
