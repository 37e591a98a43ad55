"""The store through which PyTorch's ranks find each other."""

import os
import socket
from datetime import timedelta

import torch.distributed as dist


def rendezvous_store(rank: int, size: int, timeout: timedelta) -> dist.Store:
    """Return the ranks' store, on a socket of ours. PyTorch's own would listen on every interface."""
    address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    listener = socket.create_server(address, backlog=socket.SOMAXCONN).detach() if rank == 0 else None
    return dist.TCPStore(*address, size, is_master=rank == 0, timeout=timeout, master_listen_fd=listener)
