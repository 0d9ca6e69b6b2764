"""Which GPU process belongs to which kernel, and what each kernel uses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..devices.model import Device, Process, Reading
from .launcher import Launch

_HOST_PIDS = (
    "The driver lists processes by the host's PIDs, which mean nothing in this container. "
    "Sharing the host's PIDs with the container would show it, and so may a newer driver."
)
_NO_SIZE = (
    "The driver does not say how much each process holds, as on Windows, in WSL and in some containers."
)
_NO_LIST = "The processes on its GPU cannot be read just now."


@dataclass(frozen=True)
class Usage:
    memory_used: int | None = None
    utilization: int | None = None
    note: str | None = None  # why memory is unknown
    devices: tuple[Device, ...] = ()  # those that it has a process on


class Attribution:
    def __init__(self, reading: Reading, launches: Iterable[Launch]) -> None:
        self._reading = reading
        started = [launch for launch in launches if launch.pid]
        self._by_marker = {launch.marker: launch.kernel_id for launch in started}
        self._by_pid = {launch.pid: launch.kernel_id for launch in started}
        # A group is a kernel's only if the kernel leads it.
        self._by_group = {launch.group: launch.kernel_id for launch in started if launch.group == launch.pid}
        # One PID from the host shows that they all are, including any that match a local process.
        self.host_pids = any(
            process.foreign for device in reading.devices for process in device.processes or ()
        )
        self._unlisted = {
            d.id for d in reading.devices if d.processes is None and d.numbered and reading.allocated(d)
        }
        self._held: dict[str, list[tuple[Device, Process]]] = {}
        for device in reading.devices:
            for process in device.processes or ():
                if kernel_id := self.kernel_of(process):
                    self._held.setdefault(kernel_id, []).append((device, process))

    def kernel_of(self, process: Process) -> str | None:
        """`!python` leaves the group, a double fork the tree, and `env={}` the marker. Any one will do."""
        if self.host_pids:
            return None
        if process.marker and (kernel_id := self._by_marker.get(process.marker)):
            return kernel_id
        for pid in process.lineage:
            if pid in self._by_pid:
                return self._by_pid[pid]
        return self._by_group.get(process.group)

    def usage(self, launch: Launch) -> Usage:
        given, held = launch.placement.ids, self._held.get(launch.kernel_id, [])
        if given == [] and not held:
            return Usage(0, 0)
        if self._reading.status.state != "ok" or not launch.pid:
            return Usage(note=None if self._reading.status.state in ("ok", "no_gpu") else _NO_LIST)
        if self.host_pids:
            return Usage(note=_HOST_PIDS)
        if self._unlisted.intersection(given) if given else self._unlisted and not held:
            return Usage(note=_NO_LIST)
        devices = tuple({device.id: device for device, _ in held}.values())
        memory = _total([process.memory_used for _, process in held])
        busy = _total([process.utilization for _, process in held])
        mean = None if busy is None else min(100, round(busy / max(len(devices), 1)))
        return Usage(memory, mean, _NO_SIZE if memory is None else None, devices)


def _total(values: Sequence[int | None]) -> int | None:
    return None if None in values else sum(value or 0 for value in values)
