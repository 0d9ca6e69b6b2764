"""The snapshot, in the JSON form that openapi.yaml states. A snapshot is never altered once made."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..devices.model import Device, Process, Reading
from ..placement.occupancy import Occupancy
from ..placement.place import Message
from ..placement.policy import Policy, obstacles
from .accounts import Accounts
from .attribution import Attribution
from .launcher import Launcher
from .rows import claim_rows, device_row, launch_fields, policy_row, process_row, status_row
from .warnings import warnings_for

Json = dict[str, Any]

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
        return {
            "time": round(time.time(), 1),
            "status": status_row(reading),
            "notices": [vars(notice) for notice in notices],
            "policy": policy_row(reading, self._policy, occupancy),
            "choices_revision": launcher.notebooks.revision,
            "devices": [
                device_row(device, reading, blocked.get(device.id), self._process_rows[device.id], kernels)
                | {"claims": claim_rows(device, occupancy, claimants)}
                for device in reading.devices
            ],
            "kernels": list(kernels.values()),
            "released": launcher.notebooks.released,
        }

    def _process(self, process: Process, attribution: Attribution) -> Json:
        leftover = self._accounts.leftovers.by_pid.get(process.pid)
        return process_row(process, attribution, leftover.origin if leftover else None)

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
        usage = attribution.usage(launch)
        pending = self._launcher.pending(launch, owner, usage.pids)
        warnings = warnings_for(launch, usage, devices, self._accounts.full, occupancy)
        return row | launch_fields(launch, usage, pending, warnings)
