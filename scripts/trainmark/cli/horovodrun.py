"""`trainmark horovodrun`."""

import os
import subprocess
import sys

import typer

from trainmark import horovod
from trainmark.messages.errors import UserError
from trainmark.provenance.horovod_scripts import why_not_launched
from trainmark.schema.settings import Settings
from trainmark.system.gpus import usable_gpus
from trainmark.system.interpreter import OURS
from trainmark.system.terminal import exit_on_user_error

EXIT_STATUSES = {
    0: "Horovod's launcher succeeded. Any other status of the launcher is passed on too.",
    1: "Horovod could not be built.",
    2: "The launcher cannot be started here.",
}


def horovodrun(context: typer.Context) -> None:
    """Run Horovod's own launcher, with the Horovod that trainmark uses.

    All arguments go to that launcher. Horovod is built first if need be.
    """
    with exit_on_user_error():
        transport = horovod.planned_transport(Settings(device="gpu" if usable_gpus() else "cpu"))
        wanted, python = horovod.find(transport=transport), [sys.executable, "-P", "-m"]
        if wanted.needs_build and subprocess.call([*python, "trainmark.prepare", "horovod", transport]):
            raise SystemExit(1)
        arguments = context.args
        if reason := why_not_launched(arguments, OURS.versions() | {"horovod": wanted.version}):
            raise UserError(str(reason))
        if wanted.folder and not any(argument in ("--gloo", "--mpi") for argument in arguments):
            arguments = ["--gloo", *arguments]  # or it would depend on which of our builds is in the cache
        env = os.environ | wanted.search_paths(os.environ)
        os.execve(sys.executable, [*python, "trainmark.launch.horovodrun", *arguments], env)
