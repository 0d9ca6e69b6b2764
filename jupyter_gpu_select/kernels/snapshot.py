"""The snapshot, in the JSON form that openapi.yaml states. A snapshot is never altered once made."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..devices.backends import BACKENDS
from ..devices.model import Device, Process, Reading
from ..placement.choice import ALL
from ..placement.errors import Refusal
from ..placement.occupancy import Occupancy
from ..placement.place import Message, Request, accept, place
from ..placement.policy import Obstacle, Policy, obstacles
from .accounts import Accounts
from .attribution import Attribution
from .launcher import Launcher
from .warnings import warnings_for

Json = dict[str, Any]

_DEVICE_FIELDS = (
    *("id", "index", "label", "name", "short_name", "parent", "health", "alone"),
    *("memory_total", "memory_used", "memory_shared", "utilization", "temperature", "power", "power_limit"),
    *("compute_capability", "cores", "memory_bandwidth", "fp32_flops", "tensor_cores"),
)
_NOT_OURS = "It was not launched by this server."


class SnapshotBuilder:
    def __init__(self, policy: Policy, launcher: Launcher, accounts: Accounts) -> None:
        self._policy, self._launcher, self._accounts = policy, launcher, accounts
        # Processes are read less often than the rest, so their rows are kept while they hold.
        self._rows_from: Attribution | None = None
        self._process_rows: dict[str, list[Json]] = {}

    def build(self, reading: Reading, kernel_names: Mapping[str, str], notices: Sequence[Message]) -> Json:
        """`kernel_names` has every running kernel's id, with the name of its kernelspec."""
        launcher, attribution = self._launcher, self._accounts.update(reading)
        if attribution is not self._rows_from:
            self._rows_from = attribution
            self._process_rows = {
                device.id: [self._process(process, attribution) for process in device.processes or ()]
                for device in reading.devices
            }
        occupancy = Occupancy(launcher.board.claims.all)
        devices = {device.id: device for device in reading.devices}
        kernels = {
            kernel_id: self._kernel(kernel_id, spec_name, devices, attribution, occupancy)
            for kernel_id, spec_name in kernel_names.items()
        }
        claimants = {launch.key: launch.kernel_id for launch in launcher.launches.values()}
        blocked = obstacles(reading, self._policy, occupancy)
        backend = BACKENDS.get(reading.status.backend or "")
        return {
            "time": round(time.time(), 1),
            "status": vars(reading.status) | {"simulated": bool(backend and backend.simulated)},
            "notices": [vars(notice) for notice in notices],
            "policy": self._policy_row(reading, occupancy),
            "choices_revision": launcher.notebooks.revision,
            "devices": [
                self._device(device, reading, blocked.get(device.id), kernels)
                | {"claims": _claims(device, occupancy, claimants)}
                for device in reading.devices
            ],
            "kernels": list(kernels.values()),
            "released": launcher.notebooks.released,
        }

    def _policy_row(self, reading: Reading, occupancy: Occupancy) -> Json:
        policy = self._policy
        try:
            accept(Request(ALL), reading, policy, occupancy)
            all_reason = None
        except Refusal as refusal:
            all_reason = str(refusal)
        return {
            "default_mode": policy.default.mode,
            "default_devices": place(Request(policy.default, "default"), reading, policy, occupancy).ids,
            "max_devices_per_kernel": policy.max_devices,
            "all_reason": all_reason,
        }

    def _device(
        self, device: Device, reading: Reading, obstacle: Obstacle | None, kernels: Mapping[str, Json]
    ) -> Json:
        processes, note = self._process_rows[device.id], device.note
        if device.exclusive and (computing := [p for p in device.processes or () if not p.draws]):
            holder = next(row for row in processes if row["pid"] == computing[0].pid)
            note = f"It serves one process at a time, and is taken by {holder_name(holder, kernels)}."
        fields = vars(device)
        return {name: fields[name] for name in _DEVICE_FIELDS} | {
            "precisions": device.precisions and list(device.precisions),
            "allocated": reading.allocated(device),
            "selectable": obstacle is None,
            "reason": obstacle and obstacle.reason,
            "note": note,
            "processes": processes,
        }

    def _process(self, process: Process, attribution: Attribution) -> Json:
        known, leftover = not attribution.host_pids, self._accounts.leftovers.by_pid.get(process.pid)
        return {
            "pid": process.pid,
            "kernel_id": attribution.kernel_of(process),
            "user": process.user if known else None,
            "name": process.name if known else None,
            "memory_used": process.memory_used,
            "leftover_of": leftover and leftover.origin,
        }

    def _kernel(
        self,
        kernel_id: str,
        spec_name: str,
        devices: Mapping[str, Device],
        attribution: Attribution,
        occupancy: Occupancy,
    ) -> Json:
        launch, owner = self._launcher.launches.get(kernel_id), self._launcher.owner(kernel_id)
        row: Json = {
            "id": kernel_id,
            "path": owner and owner.path,
            "name": (owner and owner.title) or spec_name,
            "type": owner and owner.type,
        }
        if launch is None:
            blank = ("devices", "reason", "next_devices", "memory_used", "memory_peak", "utilization")
            flags = {"restart_needed": False, "reserved": False, "remote": False}
            return row | dict.fromkeys(blank) | flags | {"usage_note": _NOT_OURS, "warnings": []}
        usage, placement = attribution.usage(launch), launch.placement
        pending = self._launcher.pending(launch, owner, usage.pids)
        warnings = warnings_for(launch, usage, devices, self._accounts.full, occupancy)
        return row | {
            "devices": placement.ids,
            "reason": placement.reason,
            "reserved": placement.reserved,
            "remote": launch.remote,
            "restart_needed": pending is not None,
            "next_devices": (pending or placement).ids,
            "memory_used": usage.memory_used,
            "memory_peak": launch.memory_peak,
            "utilization": usage.utilization,
            "usage_note": usage.note,
            "warnings": [vars(warning) for warning in warnings],
        }


def _claims(device: Device, occupancy: Occupancy, claimants: Mapping[str, str]) -> list[Json]:
    return [
        {
            "user": claim.user,
            "since": round(claim.since),
            "reserved": claim.reserved,
            "kernel_id": claimants.get(claim.key or ""),
        }
        for claim in sorted(occupancy.claims(device), key=lambda claim: claim.since)
    ]


def holder_name(process: Json, kernels: Mapping[str, Json]) -> str:
    """Who a row of a device's processes is, in words."""
    if kernel := kernels.get(process["kernel_id"]):
        return str(kernel["name"])
    if process["leftover_of"]:
        return f"a leftover of {process['leftover_of']} (PID {process['pid']})"
    return f"{process['user']} (PID {process['pid']})" if process["user"] else f"PID {process['pid']}"
