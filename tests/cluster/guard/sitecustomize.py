"""Python imports this at start-up in every process of the cluster's tests, by PYTHONPATH.

Without an explicit host, Dask finds its own address by connecting a socket to a public one.
"""

import os
import sys
from pathlib import Path


def refuse_to_leave_loopback(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(address := arguments[1], tuple):
        if address[0] in ("127.0.0.1", "::1"):
            return
        with Path(os.environ["STRAY_SOCKETS"]).open("a") as strays:
            print(sys.argv, event, address, file=strays)
        raise PermissionError(f"{address} is not loopback")


sys.addaudithook(refuse_to_leave_loopback)
