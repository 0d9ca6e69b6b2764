"""Who a GPU process is. This runs in the probe, because reading /proc can hang with the driver."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from .machine import holds_file, in_container, start_stamp
from .model import MARKER_VARIABLE, Process

T = TypeVar("T")

_MAX_DEPTH = 64
# Past the kernel's 15 characters, psutil fills a name in from the command line, which is private.
_NAME_LENGTH = 15 if os.name == "posix" else 64


class Identities:
    """Looks each process of one device up once, for as long as the driver lists it."""

    def __init__(self, client_file: str | None) -> None:
        self._client_file = client_file
        self._contained = in_container()
        self._known: dict[int, Process] = {}
        self._listed: tuple[Process, ...] = ()
        self._result: tuple[Process, ...] = ()

    def fill_in(self, listed: tuple[Process, ...]) -> tuple[Process, ...]:
        if listed is not self._listed:
            self._listed = listed
            self._result = tuple(self._fill_in_one(process) for process in listed)
            self._known = {process.pid: process for process in self._result}
        return self._result

    def _fill_in_one(self, process: Process) -> Process:
        if process.name is not None or process.foreign:
            return process  # the backend knows it already
        known = self._known.get(process.pid) or self._look_up(process.pid)
        usage = process.memory_used, process.utilization, process.draws
        if usage == (known.memory_used, known.utilization, known.draws):
            return known
        return replace(known, memory_used=usage[0], utilization=usage[1], draws=usage[2])

    def _look_up(self, pid: int) -> Process:
        if self._contained and self._is_foreign(pid):
            return Process(pid, foreign=True)
        try:
            return _describe(pid)
        except ImportError:  # the hardware checks run without psutil
            return Process(pid, lineage=(pid,))

    def _is_foreign(self, pid: int) -> bool:
        """A host PID is either missing here, or matches a process that has no GPU open."""
        if pid <= 0:
            return True
        try:
            os.getpgid(pid)  # unlike /proc, this answers under hidepid
        except (ProcessLookupError, OverflowError):
            return True
        except PermissionError:
            return False
        return self._client_file is not None and holds_file(pid, self._client_file) is False


def _describe(pid: int) -> Process:
    import psutil  # late: it is slow to load, and an idle machine never needs it

    def attempt(read: Callable[[], T]) -> T | None:
        try:
            return read()
        except (psutil.Error, OSError, ValueError, OverflowError):
            return None

    process = attempt(lambda: psutil.Process(pid))
    if process is None:
        return Process(pid)
    lineage = [pid]
    # Process.parents() would list every PID on the machine.
    while len(lineage) < _MAX_DEPTH and (parent := attempt(lambda: psutil.Process(lineage[-1]).ppid())):
        lineage.append(parent)
    return Process(
        pid,
        user=attempt(process.username),
        name=attempt(lambda: process.name()[:_NAME_LENGTH]),
        lineage=tuple(lineage),
        group=attempt(lambda: os.getpgid(pid)) if hasattr(os, "getpgid") else None,
        marker=attempt(lambda: process.environ().get(MARKER_VARIABLE)),
        started=start_stamp(pid),
    )
