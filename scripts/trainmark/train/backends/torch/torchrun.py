"""torchrun, with its store on the address of --master-addr alone. PyTorch would listen on every interface.

The launcher hands this file's text to `python -c`, so that it also runs where our package cannot be seen.
"""

import socket

from torch.distributed import TCPStore
from torch.distributed.run import main, parse_args

options = parse_args(None)
if options.node_rank == 0:
    address = options.master_addr, options.master_port
    listener = socket.create_server(address, backlog=socket.SOMAXCONN).detach()
    # torchrun asks for a shared store on the same port, and so gets this one.
    store = TCPStore(
        *address, is_master=True, wait_for_workers=False, multi_tenant=True, master_listen_fd=listener
    )
main()
