"""Moves a run that has servers, and needs nothing from outside, into a network of its own."""

from trainmark.messages.errors import UserError
from trainmark.messages.launch import MachineMessage
from trainmark.schema.launchers import launcher_of
from trainmark.schema.spec import Spec
from trainmark.system import listening, network


def enter_private_network(spec: Spec) -> None:
    """Move this process into a network of its own, if the run needs that and can do with it.

    Raises UserError if the run's servers, or the probes of a private Ray, cannot be confined in any way.
    The user's own code may read its data from the network, and keeps it, except beside a private Ray.
    """
    if network.is_switched_off():
        return
    if launcher_of(spec.settings).needs_private_network and not spec.settings.strategy_args.ray_address:
        if not _try_private_network():
            raise UserError(str(MachineMessage.NO_NETWORK_FOR_RAY()))
    elif listening.has_open_servers(spec):
        is_private = listening.needs_no_network(spec) and _try_private_network()
        if not is_private and (obstacle := listening.library_obstacle()):
            raise UserError(str(obstacle))


def _try_private_network() -> bool:
    return network.can_be_private() and network.make_private()
