"""A process's folder in the system's temporary directory, for the little that cannot be under the
home: a socket's path may have only about 100 bytes, and a mapped file is fatal on a full disk."""

import fcntl
import os
import shutil
from contextlib import suppress
from functools import cache
from multiprocessing.util import get_temp_dir
from pathlib import Path

_MARKER = "fitserve"  # other programs have such folders too


@cache
def own_temporary_folder() -> Path:
    """multiprocessing removes it at exit. Those that killed processes left are removed here."""
    folder = Path(get_temp_dir())
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)  # for the life of the process
    for other in folder.parent.glob("pymp-*"):
        with suppress(OSError):  # in use, another user's, or just removed
            if (other / _MARKER).exists():
                _remove_unless_locked(other)
    (folder / _MARKER).touch()
    return folder


def _remove_unless_locked(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
    finally:
        os.close(descriptor)
