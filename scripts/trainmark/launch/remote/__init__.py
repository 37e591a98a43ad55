"""The ways to run a command on a host of a pool. Each is a module that gives a command line for it."""

from trainmark.launch.remote import srun, ssh
from trainmark.schema.pool import Reach


def command_on(reach: str, host: str, arguments: list[str], gres_gpus: int = 0) -> list[str]:
    """Return a command line that runs `arguments` on a host, in the folder and with the variables it gets.

    It reads no input, and SIGINT ends it with all that it has started.
    """
    if reach == Reach.SRUN:
        return srun.command(host, arguments, gres_gpus)
    return ssh.command(host, arguments)
