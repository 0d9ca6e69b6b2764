"""Facts about the machine that the probe runs on. Where there is no /proc, each is unknown."""

import os
from contextlib import suppress

# Linux gives the first PID namespace this fixed number.
_HOST_PID_NAMESPACE = "pid:[4026531836]"


def in_container() -> bool:
    """Whether PIDs here differ from the host's."""
    try:
        return os.readlink("/proc/self/ns/pid") != _HOST_PID_NAMESPACE
    except OSError:
        return False


def holds_file(pid: int, base_name: str) -> bool | None:
    """Whether a process has a file of this name open, or None if we may not look."""
    try:
        descriptors = os.listdir(f"/proc/{pid}/fd")
    except OSError:
        return None
    for descriptor in descriptors:
        try:
            if os.path.basename(os.readlink(f"/proc/{pid}/fd/{descriptor}")) == base_name:
                return True
        except FileNotFoundError:
            continue
        except OSError:
            return None
    return False


def system_memory() -> tuple[int | None, int | None]:
    """Total and used bytes. The page cache counts as free, since it gives way."""
    with suppress(OSError, KeyError, ValueError), open("/proc/meminfo", encoding="ascii") as lines:
        sizes = {name: int(size) * 1024 for name, size, *_ in map(str.split, lines)}
        return sizes["MemTotal:"], sizes["MemTotal:"] - sizes["MemAvailable:"]
    return None, None
