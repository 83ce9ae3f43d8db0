"""How much memory this process may use, in a container or outside one."""

import os
import resource
from contextlib import suppress
from pathlib import Path, PurePosixPath


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes: the least of the machine's memory, the address space and the cgroups' limits."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # absent, or `max`
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(root: Path) -> list[Path]:
    """Those of this process's cgroup and of all above it. A container sees its own at the top."""
    membership, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    files = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        own = PurePosixPath(path.lstrip("/"))
        for group in [own, *own.parents]:
            if not controllers:  # version 2
                files.append(mount / group / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(mount / "memory" / group / "memory.limit_in_bytes")
    return files
