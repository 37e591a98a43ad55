"""Watches on which addresses the processes that a test has started listen, in whichever network they are."""

import ipaddress
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_LISTENING = "0A"


def listening_addresses(pid):
    """The address and port of each TCP socket on which one process listens."""
    folder, sockets = Path(f"/proc/{pid}"), set()
    for link in (folder / "fd").iterdir():
        with suppress(OSError):
            sockets.add(str(link.readlink()))
    tables = [folder / "net/tcp", folder / "net/tcp6"] if any("socket:" in name for name in sockets) else []
    rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()[1:]]
    return {_address(row[1]) for row in rows if row[3] == _LISTENING and f"socket:[{row[9]}]" in sockets}


def _address(text):
    address, port = text.split(":")
    words = [bytes.fromhex(address[at : at + 8])[::-1] for at in range(0, len(address), 8)]
    parsed = ipaddress.ip_address(b"".join(words))
    return str(getattr(parsed, "ipv4_mapped", None) or parsed), int(port, 16)


def _started_by(top):
    """Daemons leave the tree of processes, but stay in the private network that it has made."""
    found = {top, *top.children(recursive=True)}
    if (network := _network_of(top)) not in (None, _network_of(psutil.Process())):
        found |= {each for each in psutil.process_iter() if _network_of(each) == network}
    return found


def _network_of(process):
    with suppress(OSError):
        return Path(f"/proc/{process.pid}/ns/net").readlink()


@contextmanager
def watching(process):
    """Yields a dict that fills with the addresses, and for each the command lines that listened on it."""
    seen, is_over = {}, threading.Event()

    def watch():
        while not is_over.wait(0.25):
            with suppress(psutil.Error):
                for each in _started_by(psutil.Process(process.pid)):
                    with suppress(psutil.Error, OSError):
                        for address, _ in listening_addresses(each.pid):
                            seen.setdefault(address, set()).add(" ".join(each.cmdline()))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        is_over.set()
        watcher.join()
