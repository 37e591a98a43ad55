"""The frameworks of an interpreter, found without importing them."""

import json
import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from trainmark.schema.settings import Settings
from trainmark.system import probe
from trainmark.system.images import IMAGE, Image, apptainer, sharing

_PROBE_SECONDS = 300
# Folders that come before a cell's own PYTHONPATH: under `trainmark ab`, those of its side.
FIRST_IMPORTS = "TRAINMARK_FIRST_IMPORTS"


@dataclass(frozen=True)
class Interpreter:
    """The Python that trainmark runs under, or that of an `environment`."""

    python: str = ""
    prefix: str = ""
    image: Image | None = None

    @classmethod
    def of(cls, settings: Settings) -> "Interpreter":
        given = settings.interpreter
        if given.image:
            return cls(given.python or "python3", given.prefix, Image(given.image))
        return cls(given.python, given.prefix)

    @property
    def may_have_other_files(self) -> bool:
        """Whether a path may mean another file to it than to us. A prefix may lead into a container."""
        return bool(self.prefix or self.image)

    @property
    def executable(self) -> str:
        # Not resolved: the link is what makes it a virtual environment's.
        return (
            str(Path(self.python).expanduser().absolute())
            if os.sep in self.python
            else self.python or sys.executable
        )

    def prefixed(self, arguments: list[str]) -> list[str]:
        return [*shlex.split(os.path.expandvars(self.prefix)), *arguments]

    def wrapped(self, arguments: list[str]) -> list[str]:
        """Return the command line by which planning runs these, behind the prefix and in the image."""
        if not self.image:
            return self.prefixed(arguments)
        return [*apptainer.command(self.image), *sharing.with_variables(self.prefixed(arguments), {})[0]]

    @property
    def probing(self) -> list[str]:
        """The arguments that make it print its facts."""
        return [self.executable, "-c", Path(probe.__file__).read_text()]

    @property
    def obstacle(self) -> str:
        """Why it does not start; empty if it does."""
        return str(_facts(self).get("error", ""))

    @property
    def platform(self) -> str:
        return str(_facts(self).get("platform"))

    def distribution(self, framework: str) -> tuple[str, str] | None:
        """Return the name and version of the package that provides a framework."""
        facts = _facts(self)
        found = (facts.get("distributions", {}) | facts.get("libraries", {})).get(framework)
        return (found[0], found[1]) if found else None

    def versions(self, *frameworks: str) -> dict[str, str]:
        """Return the versions of its image, of Python, and of the named frameworks or all known ones."""
        image = {IMAGE: self.image.contents} if self.image and self.image.contents else {}
        if self.obstacle:
            return image
        found = {name: self.distribution(name) for name in frameworks or _facts(self)["distributions"]}
        versions = {name: each[1] for name, each in found.items() if each}
        return {"python": _facts(self)["python"]} | versions | image

    def is_cpu_build(self, framework: str) -> bool:
        name, version = self.distribution(framework) or ("", "")
        if framework == "torch" and (build := _facts(self).get("torch_build")):
            # Some builds for CPUs have a plain version.
            return bool(re.search(r"^cuda\b.*= None", build, re.MULTILINE))
        if framework == "tensorflow" and is_arm():  # NVIDIA's builds have versions like 2.17.0+nv25.2
            return bool(version) and "+" not in version
        return name.endswith("-cpu") or version.endswith("+cpu")

    @property
    def packages(self) -> dict[str, str]:
        return dict(_facts(self).get("packages", {}))

    @property
    def library_folders(self) -> list[Path]:
        return [Path(folder) for folder in _facts(self).get("sites", [])]

    @property
    def editable_folders(self) -> list[Path]:
        return [Path(folder) for folder in _facts(self).get("editable", [])]

    def activation(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return what activating it would change in `env`, so that a plain `python` is this one too."""
        if os.sep not in self.python or self.prefix:
            return {}
        rest = env.get("PATH", "" if self.image else os.defpath)
        return {"PATH": os.pathsep.join(filter(None, [str(Path(self.executable).parent), rest]))}

    def package_folder(self, name: str) -> Path | None:
        folder = _facts(self).get("folders", {}).get(name)
        return Path(folder) if folder else None


OURS = Interpreter()


def first_imports(env: Mapping[str, str]) -> dict[str, str]:
    """Return the PYTHONPATH that has the folders of FIRST_IMPORTS before those of `env`."""
    folders = [env.get(FIRST_IMPORTS, ""), env.get("PYTHONPATH", "")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders))} if folders[0] else {}


def is_arm() -> bool:
    return platform.machine() in ("aarch64", "arm64")


@cache
def _facts(interpreter: Interpreter) -> dict[str, Any]:
    if not interpreter.python:
        return probe.facts()
    if image := interpreter.image:
        if image.is_for_pyxis:
            return {"error": "only a Slurm job can start its image"}
        if reason := image.obstacle or apptainer.obstacle(image):
            return {"error": reason.cause}
    command = interpreter.wrapped(interpreter.probing)
    # Without a configuration, an srun inside a script that is the prefix cannot submit a job.
    env = os.environ | {"SLURM_CONF": os.devnull}
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, timeout=_PROBE_SECONDS, stdin=subprocess.DEVNULL, env=env
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return {"error": f"{command[0]}: {getattr(error, 'strerror', 'no answer')}"}
    error_lines = [f"exit status {answer.returncode}", *answer.stderr.strip().splitlines()]
    return facts_in(answer.stdout) or {"error": error_lines[-1]}


def facts_in(output: str) -> dict[str, Any] | None:
    return next((json.loads(line) for line in output.splitlines() if line.startswith('{"python"')), None)


@cache
def keras_applications() -> list[str]:
    folder = OURS.package_folder("keras")
    index = folder / "applications" / "__init__.py" if folder else None
    return re.findall(r" as ([A-Z]\w+)", index.read_text()) if index and index.exists() else []
