"""A stand-in for the plugin pyxis: an `srun` that takes its options, and has the real srun start Apptainer.

As under pyxis, the task hangs below Slurm's daemon, in a user and a mount namespace of its own. Every
reference means the folder that STAND_IN_IMAGE names.
"""

import os
import shlex
import shutil
import sys

_OPTIONS = {
    "--container-image": "",
    "--container-mounts": "--bind",
    "--container-workdir": "--pwd",
    "--no-container-mount-home": "--no-home",
    "--no-container-remap-root": "",
}


def install(folder, image):
    """Put the stand-in into a folder, and return the variables that bring it into effect."""
    words = shlex.join([sys.executable, "-S", __file__, shutil.which("srun")])
    (folder / "srun").write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    (folder / "srun").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}", "STAND_IN_IMAGE": str(image)}


def _translated(arguments):
    first = next((i for i, word in enumerate(arguments) if not word.startswith("-")), len(arguments))
    own = [word.partition("=") for word in arguments[:first] if word.partition("=")[0] in _OPTIONS]
    if not own:
        return arguments
    options = [_OPTIONS[name] + sign + value for name, sign, value in own if _OPTIONS[name]]
    container = [shutil.which("apptainer"), "-s", "exec", "--userns", *options, os.environ["STAND_IN_IMAGE"]]
    others = [word for word in arguments[:first] if word.partition("=")[0] not in _OPTIONS]
    return [*others, *container, *arguments[first:]]


if __name__ == "__main__":
    os.execv(sys.argv[1], [sys.argv[1], *_translated(sys.argv[2:])])
