"""`python -m trainmark.launch.horovodrun ARGUMENTS` is Horovod's launcher, with its servers made safe.

Horovod's own rendezvous takes anyone's writes on every interface, and it passes the whole environment to the
ranks on their command lines, which every user of a machine can read.
"""

import os
import shlex
from typing import Any

from horovod.runner import gloo_run, launch

from trainmark.launch.network.horovod_server import GuardedServer
from trainmark.launch.network.rendezvous import ADDRESS_VARIABLE
from trainmark.system import listening
from trainmark.system.network import LOOPBACK, LOOPBACK_INTERFACE
from trainmark.system.secrets import secret_env

# Holds the shell lines that export the secrets on another host.
_EXPORTS = "TRAINMARK_REMOTE_EXPORTS"
_original_variables = gloo_run.create_run_env_vars
_original_command_maker = gloo_run._slot_info_to_command_fn
_original_remote_command = gloo_run.get_remote_command
_original_mpi_run = launch.mpi_run


class _GlooLaunch:
    """Each method takes the place of one function in Horovod's gloo_run."""

    def __init__(self) -> None:
        self._server, self._for_ranks = GuardedServer(), dict[str, str]()

    def server(self, _verbose: int = 0) -> GuardedServer:
        return self._server

    def variables(self, server_ip: str, nics: Any, port: int, elastic: bool = False) -> dict[str, str]:
        self._for_ranks = self._server.listen_on(server_ip)
        if elastic and server_ip == LOOPBACK:  # each elastic rank has a server of its own
            self._for_ranks |= listening.only_on(LOOPBACK, (), os.environ)
        plain = _original_variables(server_ip, nics, port, elastic)
        return {name: value for name, value in plain.items() if name not in self._for_ranks}

    def command_maker(self, run_command: str, env: dict[str, str]) -> Any:
        """Keep secrets off the command lines: local ranks inherit them, and others read ssh's input."""
        env = env | self._for_ranks
        hidden = {name: value for name, value in env.items() if _is_secret(name, value)}
        exports = [f"export {name}={shlex.quote(value)}" for name, value in hidden.items()]
        os.environ.update(hidden | {_EXPORTS: "\n".join(exports)})
        return _original_command_maker(run_command, {name: env[name] for name in env if name not in hidden})


def _is_secret(name: str, value: str) -> bool:
    is_ours = name == ADDRESS_VARIABLE or name.startswith("TRAINMARK_")
    return name.isidentifier() and (is_ours or secret_env.is_secret(name, value))


def _remote_command(quoted_command: str, **how: Any) -> str:
    after_exports = shlex.quote('eval "$(cat)"; ') + quoted_command
    return f"printenv {_EXPORTS} | {_original_remote_command(after_exports, **how)}"


def _mpi_run(settings: Any, nics: Any, env: dict[str, str], command: list[str]) -> None:
    is_one_host = set(nics or ()) == {LOOPBACK_INTERFACE}
    _original_mpi_run(settings, nics, env | (listening.mpi_on_loopback(env) if is_one_host else {}), command)


def main() -> None:
    gloo = _GlooLaunch()
    gloo_run.RendezvousServer = gloo.server
    gloo_run.create_run_env_vars = gloo.variables
    gloo_run._slot_info_to_command_fn = gloo.command_maker
    gloo_run.get_remote_command = _remote_command
    launch.mpi_run = _mpi_run
    launch.run_commandline()


if __name__ == "__main__":
    main()
