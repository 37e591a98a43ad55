"""Finds the address and the interface by which the nodes of a run reach each other."""

import os
import socket
from collections.abc import Callable, Mapping
from typing import Any

from trainmark.messages.errors import UserError
from trainmark.messages.hosts import HostMessage
from trainmark.system import network

_CONNECT_SECONDS = 20


def agree_on_address(
    hosts: list[str], node: int, exchange: Callable[[Any], list[Any]], env: Mapping[str, str], by_ssh: bool
) -> tuple[str, str]:
    """Return this node's address and interface, once it has reached a neighbour. All tasks call this."""
    if by_ssh:  # their names may be aliases that only the head knows
        known = exchange(network.address_of_login(os.environ.get("SSH_CONNECTION", "")))
        # A host that the head reached through loopback, as itself or by a tunnel, has none.
        towards = next(filter(None, [*reversed(known[:node]), *reversed(known[node:])]), "")
        towards = towards or exchange(network.first_address())[node - 1]
    else:
        towards = exchange(socket.gethostname())[node - 1]
    try:
        address, interface = network.route_to(towards, env)
    except OSError as error:
        raise _apart(hosts[node], hosts[node - 1], towards, error) from None
    # A framework would wait for up to half an hour, and then not say for whom.
    with socket.create_server((address, 0)) as own:
        neighbour, port = exchange(own.getsockname())[node - 1]
        try:
            socket.create_connection((neighbour, port), _CONNECT_SECONDS).close()
        except OSError as error:
            raise _apart(hosts[node], hosts[node - 1], neighbour, error) from None
        exchange(None)
    return address, interface


def _apart(host: str, other: str, address: str, error: OSError) -> UserError:
    detail = error.strerror or str(error)
    return UserError(str(HostMessage.HOSTS_APART(host=host, other=other, address=address, detail=detail)))
