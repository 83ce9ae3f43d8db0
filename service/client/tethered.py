"""`fitserve ...` for as long as standard input stays open. However the process that holds the
other end dies, this one then stops as it would on SIGTERM."""

import os
import signal
import threading
from importlib.metadata import distribution


def _stop_at_end_of_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    distribution("fitserve").entry_points["fitserve"].load()()
