"""How a run's processes reach each other: over the cluster's network, or on one node off any network.

system/listening.py keeps the servers that would listen on every interface to the one that the run uses.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import psutil

from trainmark.messages.errors import UserError
from trainmark.schema.hosts import own_name

LOOPBACK = "127.0.0.1"
LOOPBACK_INTERFACE = "lo" if sys.platform == "linux" else "lo0"
INTERFACE = "TRAINMARK_INTERFACE"
_NCCL_INTERFACE = "NCCL_SOCKET_IFNAME"
SWITCH = "TRAINMARK_PRIVATE_NETWORK"

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def route_to(host: str, env: Mapping[str, str]) -> tuple[str, str]:
    """Return this node's address and interface towards another. Its own name may resolve to loopback."""
    own = _interfaces(socket.AF_INET)
    if chosen := {**os.environ, **env}.get(INTERFACE):
        if chosen not in own.values():
            raise UserError(f"{INTERFACE} is {chosen}, and {own_name()} has {', '.join(own.values())}")
        return next(pair for pair in own.items() if pair[1] == chosen)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))  # sends nothing
        address = probe.getsockname()[0]
    return address, own[address]


def address_of_login(ssh_connection: str) -> str:
    """Return the IPv4 address of the interface through which a login came, unless that is loopback."""
    called = "".join(ssh_connection.split()[2:3]).removeprefix("::ffff:")
    own = _interfaces(socket.AF_INET)
    if (interface := _interfaces(socket.AF_INET, socket.AF_INET6).get(called)) == LOOPBACK_INTERFACE:
        return ""
    return called if called in own else next((each for each in own if own[each] == interface), "")


def first_address() -> str:
    """Return the address of this machine's first interface that is not loopback, if it has one."""
    own = _interfaces(socket.AF_INET)
    return next((address for address in own if own[address] != LOOPBACK_INTERFACE), LOOPBACK)


def nccl_variables(env: Mapping[str, str], nodes: int, is_local: bool = False) -> dict[str, str]:
    """Return the variable that tells NCCL its interface, where it should not choose one itself.

    NCCL fails if the one that it is given is not there. `is_local` says that all ranks are on this machine.
    """
    if set(_interfaces(socket.AF_INET, socket.AF_INET6).values()) == {LOOPBACK_INTERFACE}:
        return {_NCCL_INTERFACE: LOOPBACK_INTERFACE}
    if is_local and _NCCL_INTERFACE not in env:
        return {_NCCL_INTERFACE: LOOPBACK_INTERFACE}
    chosen = {**os.environ, **env}.get(INTERFACE)
    # Without the equals sign it would be a prefix, and ib1 would match ib10.
    return {_NCCL_INTERFACE: f"={chosen}"} if chosen and nodes > 1 and _NCCL_INTERFACE not in env else {}


def is_switched_off() -> bool:
    return os.environ.get(SWITCH, "").lower() in ("off", "0", "false", "no")


def make_private() -> bool:
    """Move this process, which must have one thread, into a namespace with nothing but loopback."""
    if sys.platform != "linux":
        return False
    libc, user, group = ctypes.CDLL(None), os.geteuid(), os.getegid()
    try:
        if libc.unshare(_CLONE_NEWNET) != 0:
            if libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNET) != 0:
                return False
            maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
            for name, text in maps.items():
                Path("/proc/self", name).write_text(text)
        with socket.socket() as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    except OSError:
        return False
    return True


@cache
def can_be_private() -> bool:
    """Tell whether `make_private` works, by trying it in a child: some systems grant it only in part."""
    if (child := os.fork()) == 0:
        os._exit(0 if make_private() else 1)
    return os.waitpid(child, 0)[1] == 0


def _interfaces(*families: socket.AddressFamily) -> dict[str, str]:
    """Map each address of this machine to the name of its interface."""
    found = psutil.net_if_addrs().items()
    return {each.address: name for name, addresses in found for each in addresses if each.family in families}
