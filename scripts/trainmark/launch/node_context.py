"""What a launcher knows of a run and of its own node."""

import socket
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from trainmark.launch.placement import Slot
from trainmark.schema.settings import Settings
from trainmark.schema.spec import Spec
from trainmark.system.network import LOOPBACK, LOOPBACK_INTERFACE


@dataclass(frozen=True, eq=False, repr=False)
class NodeContext:
    spec: Spec
    repeat: int
    # For the workers on this node.
    slots: list[Slot]
    # All that the node offers, for helpers that have no slot.
    cores: list[int]
    node: int = 0
    nodes: int = 1
    # How the other nodes reach this one.
    address: str = LOOPBACK
    interface: str = LOOPBACK_INTERFACE
    # An all-gather: takes this node's value, and returns that of every node once all have given one.
    exchange: Callable[[Any], list[Any]] = lambda own: [own]
    first_node_has_ended: Callable[[], bool] = lambda: False

    @property
    def settings(self) -> Settings:
        return self.spec.settings

    @property
    def ranks(self) -> dict[int, Slot]:
        return dict(enumerate(self.slots, start=self.node * len(self.slots)))

    def free_ports(self, count: int) -> list[int]:
        """Return ports that the kernel has chosen, so that jobs on one node do not clash."""
        with ExitStack() as held:
            probes = [held.enter_context(socket.create_server((self.address, 0))) for _ in range(count)]
            return [probe.getsockname()[1] for probe in probes]
