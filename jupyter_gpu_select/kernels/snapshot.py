"""The snapshot, in the JSON form that openapi.yaml states. A snapshot is never altered once made."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..devices.backends import BACKENDS
from ..devices.model import Device, Process, Reading
from ..placement.choice import ALL
from ..placement.errors import Refusal
from ..placement.place import Message, Occupancy, Request, accept, place
from ..placement.policy import Obstacle, Policy, obstacles
from .attribution import Attribution
from .launcher import Launch, Launcher
from .sessions import Session

Json = dict[str, Any]

_DEVICE_FIELDS = (
    *("id", "index", "label", "name", "short_name", "parent", "health", "alone"),
    *("memory_total", "memory_used", "memory_shared", "utilization", "temperature", "power", "power_limit"),
    *("compute_capability", "cores", "memory_bandwidth", "fp32_flops"),
)


def build_snapshot(
    reading: Reading,
    policy: Policy,
    launcher: Launcher,
    attribution: Attribution,
    kernel_names: Mapping[str, str],
    notices: Sequence[Message],
) -> Json:
    """`kernel_names` has every running kernel's id, with the name of its kernelspec."""
    by_kernel = launcher.sessions.by_kernel()
    kernels = []
    for kernel_id, spec_name in kernel_names.items():
        launch = launcher.launches.get(kernel_id)
        owner = launcher.sessions.owner(kernel_id, launch.starter if launch else None, by_kernel)
        kernels.append(_kernel(kernel_id, spec_name, owner, launch, launcher, attribution))
    names = {kernel["id"]: kernel["name"] for kernel in kernels}
    blocked = obstacles(reading, policy)
    backend = BACKENDS.get(reading.status.backend or "")
    return {
        "time": round(time.time(), 1),
        "status": vars(reading.status) | {"simulated": bool(backend and backend.simulated)},
        "notices": [vars(notice) for notice in notices],
        "policy": _policy(reading, policy),
        "choices_revision": launcher.notebooks.revision,
        "devices": [_device(d, reading, blocked.get(d.id), attribution, names) for d in reading.devices],
        "kernels": kernels,
    }


def _policy(reading: Reading, policy: Policy) -> Json:
    try:
        accept(ALL, reading, policy)
        all_reason = None
    except Refusal as refusal:
        all_reason = str(refusal)
    return {
        "default_devices": place(Request(policy.default, "default"), reading, policy, Occupancy()).ids,
        "max_devices_per_kernel": policy.max_devices,
        "all_reason": all_reason,
    }


def _device(
    device: Device,
    reading: Reading,
    obstacle: Obstacle | None,
    attribution: Attribution,
    names: Mapping[str, str],
) -> Json:
    processes = [_process(process, attribution) for process in device.processes or ()]
    note = device.note
    if device.exclusive and processes:
        holder = names.get(processes[0]["kernel_id"]) or _stranger(processes[0])
        note = f"It serves one process at a time, and is taken by {holder}."
    fields = vars(device)
    return {name: fields[name] for name in _DEVICE_FIELDS} | {
        "allocated": reading.allocated(device),
        "selectable": obstacle is None,
        "reason": obstacle and obstacle.reason,
        "note": note,
        "processes": processes,
    }


def _process(process: Process, attribution: Attribution) -> Json:
    known = not attribution.host_pids
    return {
        "pid": process.pid,
        "kernel_id": attribution.kernel_of(process),
        "user": process.user if known else None,
        "name": process.name if known else None,
        "memory_used": process.memory_used,
    }


def _stranger(process: Json) -> str:
    return f"{process['user']} (PID {process['pid']})" if process["user"] else f"PID {process['pid']}"


def _kernel(
    kernel_id: str,
    spec_name: str,
    owner: Session | None,
    launch: Launch | None,
    launcher: Launcher,
    attribution: Attribution,
) -> Json:
    row: Json = {
        "id": kernel_id,
        "path": owner and owner.path,
        "name": (owner and owner.title) or spec_name,
        "type": owner and owner.type,
        "devices": None,
        "reason": None,
        "restart_needed": False,
        "next_devices": None,
        "memory_used": None,
        "memory_peak": None,
        "utilization": None,
        "usage_note": "It was not launched by this server.",
        "warnings": [],
    }
    if launch is None:
        return row
    usage, placement, pending = attribution.usage(launch), launch.placement, launcher.pending(launch, owner)
    return row | {
        "devices": placement.ids,
        "reason": placement.reason,
        "restart_needed": pending is not None,
        "next_devices": (pending or placement).ids,
        "memory_used": usage.memory_used,
        "memory_peak": launch.memory_peak,
        "utilization": usage.utilization,
        "usage_note": usage.note,
        "warnings": [vars(placement.warning)] if placement.warning else [],
    }
