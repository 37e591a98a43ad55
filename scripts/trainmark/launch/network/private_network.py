"""Moves a run that has servers, and needs nothing from outside, into a network of its own."""

from trainmark.launch.launchers import launcher_name
from trainmark.messages.errors import UserError
from trainmark.schema.spec import Spec
from trainmark.system import listening, network


def enter_private_network(spec: Spec) -> None:
    """Raises UserError if the run's servers, or the probes of a private Ray, cannot be held in any way.

    The user's own code may read its data from the network, and keeps it, except beside a private Ray.
    """
    if network.is_switched_off():
        return
    if launcher_name(spec) == "ray" and not spec.settings.strategy_args.ray_address:
        if not _enter():
            raise UserError(network.RAY_OBSTACLE)
    elif listening.has_open_servers(spec):
        is_private = listening.needs_no_network(spec) and _enter()
        if not is_private and (obstacle := listening.library_obstacle()):
            raise UserError(obstacle)


def _enter() -> bool:
    return network.can_be_private() and network.make_private()
