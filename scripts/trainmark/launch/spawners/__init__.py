"""A spawner makes the processes of a run on one node: by exec, or by a fork of a warm parent."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from trainmark.launch.process import Launch
from trainmark.launch.spawners.exec import ExecSpawner
from trainmark.launch.spawners.interface import Spawner
from trainmark.schema.launchers import launcher_of
from trainmark.schema.spec import Spec
from trainmark.system.machine import CAN_PIN

# Names the socket of launch/spawners/parents.py.
PARENTS = "TRAINMARK_PARENTS"


def can_fork(spec: Spec) -> bool:
    """Tell whether a cell's ranks can be forked. Setup lines, a prefix, an image and MPI need an exec."""
    settings = spec.training
    return bool(
        settings
        and CAN_PIN
        and settings.is_tuned("warm_start")
        and launcher_of(settings).can_fork
        and not (settings.setup or settings.nodes > 1 or spec.needs_mpirun)
        and not (settings.interpreter.prefix or settings.interpreter.image)
    )


@contextmanager
def spawner_for(spec: Spec, launch: Launch, gives_up: Callable[[], bool]) -> Iterator[Spawner]:
    """Provide a spawner that forks where that is possible. `gives_up` ends the wait for a parent's import."""
    if can_fork(spec) and (address := os.environ.get(PARENTS)):
        from trainmark.launch.spawners.fork import ForkSpawner  # a command's run need not import it

        with closing(ForkSpawner(address, spec)) as spawner:
            if spawner.prepare(launch.processes, gives_up):
                yield spawner
                return
    yield ExecSpawner(spec.settings.shell_folder)
