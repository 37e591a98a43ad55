"""Tells whether a user's script trains its ranks apart, as on Horovod's own release under Keras 3.

There `hvd.DistributedOptimizer` runs without an error and exchanges no gradients, so the script looks fast.
"""

import ast
import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from trainmark.horovod import is_ours
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.system import placeholders

_WRAPPERS = {"DistributedOptimizer", "PartialDistributedOptimizer"}
_TAPES = {"DistributedGradientTape", "PartialDistributedGradientTape"}
_COLLECTIVE = re.compile(r"(grouped_)?(allreduce|allgather|reducescatter)\w*|alltoall")
_LEGACY_KERAS = "TF_USE_LEGACY_KERAS"
_SETS_LEGACY_KERAS = re.compile(rf"{_LEGACY_KERAS}=['\"]?(1|true)\b", re.IGNORECASE)
_STARTS_RANKS = re.compile(r"\b(horovodrun|mpirun|mpiexec|srun)\b(?![^\n;|&]*? (-np|-n|--num-proc)[ =]1\b)")


@dataclass
class Program:
    """What a command and its files say, without running them."""

    shell: str = ""
    # The modules that its Python code imports, each also by its top-level name.
    modules: set[str] = field(default_factory=set)
    # The names and strings in that code.
    words: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, shell: str, files: Iterable[str]) -> "Program":
        program = cls(shell)
        for path in map(Path, sorted(files)):
            with suppress(OSError, SyntaxError, ValueError):
                if path.suffix in (".sh", ".bash"):
                    program.shell += "\n" + path.read_text(errors="replace")
                elif path.suffix == ".py":
                    program._add_python(ast.parse(path.read_bytes()))
        # Python code may also stand in the command, after -c.
        program.modules |= set(re.findall(r"\b(?:import|from) (\w+)", program.shell))
        program.modules |= set(re.findall(r"\bhorovod\.\w+", program.shell))
        program.words |= set(re.findall(r"\.(\w+)\(", program.shell))
        return program

    @property
    def wraps_keras_optimizer(self) -> bool:
        return bool(self.words & _WRAPPERS) and not self.is_for_another_framework

    @property
    def is_for_another_framework(self) -> bool:
        others, own = {"horovod.torch", "horovod.mxnet"}, {"horovod.tensorflow", "horovod.keras"}
        return bool(self.modules & others and not self.modules & own)

    @property
    def synchronises(self) -> bool:
        """Horovod's tape, its collectives and its wrapper of TensorFlow 1's optimizers all still work."""
        if self.is_for_another_framework or self.words & _TAPES:
            return True
        if self.words & _WRAPPERS:
            return "v1" in self.words and "keras" not in self.words | self.modules
        return any(map(_COLLECTIVE.fullmatch, self.words))

    def is_on_keras_2(self, env: Mapping[str, str]) -> bool:
        """The variable changes what `tf.keras` is, and leaves `import keras` on Keras 3."""
        is_set = env.get(_LEGACY_KERAS, "").lower() in ("1", "true") or _SETS_LEGACY_KERAS.search(self.shell)
        return bool(is_set or _LEGACY_KERAS in self.words) and "keras" not in self.modules

    def _add_python(self, tree: ast.AST) -> None:
        for node in ast.walk(tree):
            match node:
                case ast.Import(names=names):
                    self._add_modules(each.name for each in names)
                case ast.ImportFrom(module=str(module), names=names, level=0):
                    self._add_modules(f"{module}.{each.name}" for each in names)
                    self.words |= {each.name for each in names}
                case ast.Attribute(attr=word) | ast.Name(id=word) | ast.Constant(value=str(word)):
                    self.words.add(word)

    def _add_modules(self, names: Iterable[str]) -> None:
        self.modules |= {".".join(name.split(".")[:depth]) for name in names for depth in (1, 2)}


def keras_3_obstacle(versions: Mapping[str, str]) -> str:
    """Why scripts cannot use DistributedOptimizer with these packages, with the remedy; empty if they can."""
    if (
        "horovod" not in versions
        or is_ours(versions["horovod"])
        or versions.get("keras", "2.").startswith("2.")
    ):
        return ""
    return (
        f"Horovod {versions['horovod']} is not trainmark's build, and under Keras 3 its DistributedOptimizer "
        "does not synchronise the ranks. To get ours, run: pip uninstall horovod. Or install tf-keras, set "
        "TF_USE_LEGACY_KERAS=1, and reach Keras through tf.keras"
    )


def why_not_launched(arguments: list[str], versions: Mapping[str, str]) -> str:
    """For `trainmark horovodrun`, which sees only the scripts among its arguments."""
    program = Program.read(" ".join(["horovodrun", *arguments]), arguments)
    is_safe = (
        program.synchronises or program.is_on_keras_2(os.environ) or not _STARTS_RANKS.search(program.shell)
    )
    return keras_3_obstacle(versions) if program.wraps_keras_optimizer and not is_safe else ""


def why_unsynchronised(spec: Spec, run: Run, opened: Collection[str] = ()) -> str:
    """Why a command's run gives no number; empty if it does. `opened` are the files it was seen to read."""
    versions = run.packages | (spec.software if spec.uses_horovod else {})
    if not spec.command or not (obstacle := keras_3_obstacle(versions)):
        return ""
    settings, files = spec.command, {*run.code, *(opened or run.inputs)}
    horovods_own = set(filter(_is_part_of_horovod, files))
    command = placeholders.fill_text(settings.command, placeholders.setting_values(settings, repeat=1))
    program = Program.read("\n".join([*settings.setup, command]), files - horovods_own)
    if opened:
        has_horovod = "horovod" in run.imports or bool(horovods_own)
        has_other_framework = "keras" not in run.imports and bool(run.imports.keys() & {"torch", "mxnet"})
    else:
        has_horovod = "horovod" in program.modules or (settings.launcher == "horovod" and not program.modules)
        has_other_framework = False
    has_ranks = settings.workers > 1 or _STARTS_RANKS.search(program.shell)
    is_safe = (
        has_other_framework or program.synchronises or program.is_on_keras_2(run.inherited_env | settings.env)
    )
    return obstacle if has_horovod and has_ranks and not is_safe else ""


def _is_part_of_horovod(name: str) -> bool:
    return any(
        folder.name == "horovod" and (folder / "__init__.py").exists() for folder in Path(name).parents
    )
