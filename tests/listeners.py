"""Watches on which addresses the processes that a test has started listen, in whichever network they are."""

import ipaddress
import os
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_LISTENING = "0A"


def listening_addresses(pid):
    """The address and port of each TCP socket on which one process listens."""
    return _addresses_of([pid], {})[pid]


def _addresses_of(pids, known):
    """The tables are slow to read, so `known` keeps each socket's address, or None for a connection."""
    sockets, read = {pid: _tcp_sockets(pid) for pid in pids}, set()
    for pid in pids:
        if sockets[pid] - known.keys() and (network := _network_of(pid)) not in read:
            with suppress(OSError):
                known |= _socket_table(pid)
                read.add(network)
    return {pid: {known[name] for name in names if known.get(name)} for pid, names in sockets.items()}


def _tcp_sockets(pid):
    found = set()
    with suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                name = str(link.readlink())
                if name.startswith("socket:") and b"TCP" in os.getxattr(link, "system.sockprotoname"):
                    found.add(name)
    return found


def _socket_table(pid):
    """A socket that neither listens nor is connected yet has no row."""
    tables = [Path(f"/proc/{pid}/net/tcp"), *Path(f"/proc/{pid}/net").glob("tcp6")]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {f"socket:[{row[9]}]": _address(row[1]) if row[3] == _LISTENING else None for row in rows}


def _address(text):
    address, port = text.split(":")
    words = [bytes.fromhex(address[at : at + 8])[::-1] for at in range(0, len(address), 8)]
    parsed = ipaddress.ip_address(b"".join(words))
    return str(getattr(parsed, "ipv4_mapped", None) or parsed), int(port, 16)


def _started_by(top):
    """Daemons leave the tree of processes, but stay in the private network that it has made."""
    found = {top, *top.children(recursive=True)}
    if (network := _network_of(top.pid)) not in (None, _network_of(os.getpid())):
        found |= {each for each in psutil.process_iter() if _network_of(each.pid) == network}
    return found


def _network_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").readlink()


@contextmanager
def watching(process):
    """Yields a dict that fills with the addresses, and for each the command lines that listened on it."""
    seen, known, is_over = {}, {}, threading.Event()

    def watch():
        while not is_over.wait(0.25):
            with suppress(psutil.Error):
                started = {each.pid: each for each in _started_by(psutil.Process(process.pid))}
                for pid, addresses in _addresses_of(started, known).items():
                    with suppress(psutil.Error, OSError):
                        for address, _ in addresses:
                            seen.setdefault(address, set()).add(" ".join(started[pid].cmdline()))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        is_over.set()
        watcher.join()
