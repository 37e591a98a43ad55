"""Moves a run whose servers would listen on every interface into a network of its own."""

from trainmark.launch import multi_node
from trainmark.launch.launchers import launcher_name
from trainmark.schema.errors import UserError
from trainmark.schema.spec import Spec
from trainmark.system import network


def enter_private_network(spec: Spec) -> None:
    """The user's own code may read its data from the network, and keeps it, except beside a private Ray."""
    settings, launcher = spec.settings, launcher_name(spec)
    if launcher == "ray":
        wanted = not settings.strategy_args.ray_address
    else:
        has_servers = (
            launcher in ("multi_worker", "parameter_server", "elastic") or multi_node.parts(spec) > 1
        )
        is_ours = spec.training is not None and not spec.training.user_files
        wanted = has_servers and is_ours and not (settings.cluster or settings.setup or settings.interpreter)
    if wanted and not network.is_switched_off():
        is_private = network.can_be_private() and network.make_private()
        if launcher == "ray" and not is_private:
            raise UserError(network.RAY_OBSTACLE)
