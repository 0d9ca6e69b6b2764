"""NVIDIA: reading cards through NVML, and naming them to CUDA."""

import ctypes
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .allocation import read_visible
from .backend import Backend, DriverFault, Gpu, Naming, Variables
from .machine import holds_file, in_container, system_memory
from .model import Allocation, Device, Process, evolve

_VISIBLE, _ORDER = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"

# Seconds between readings of what changes slowly. Just under whole ticks, so that jitter skips none.
_DETAILS_EVERY, _MODES_EVERY, _SLOW_TICK = 0.95, 1.95, 0.4

# nvmlReturn_t and nvmlComputeMode_t, from nvml.h.
_SUCCESS, _UNINITIALIZED, _NO_PERMISSION, _NOT_FOUND, _INSUFFICIENT_SIZE, _NOT_LOADED = 0, 1, 4, 6, 7, 9
_NO_LIBRARY, _NO_FUNCTION, _LOST, _RESET_REQUIRED, _MISMATCH, _UNKNOWN = 12, 13, 15, 16, 18, 999
_NOT_SUPPORTED = 3
_PROHIBITED, _EXCLUSIVE_PROCESS = 2, 3
_NOT_AVAILABLE = 2**64 - 1
_LINKS_PER_BRIDGE = 4  # a PCIe card has up to three bridges, and any may be missing

# Parts that share the system's memory: Jetson modules and GB10.
_UNIFIED_NAME = re.compile(r"GB10\b|Tegra|Jetson|Xavier|Orin|Thor|nvgpu", re.IGNORECASE)
_UNIFIED_CAPABILITIES = {"5.3", "6.2", "7.2", "8.7", "11.0", "12.1"}


class NvmlBackend(Backend):
    name = "nvml"
    visibility_variables = (_VISIBLE,)

    def open(self) -> list[Gpu]:
        import pynvml  # here, so that the server never loads it

        try:
            pynvml.nvmlInit()
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            raise _driver_fault(error) from error
        if count == 0:
            raise DriverFault("no_gpu", "The NVIDIA driver lists no GPU. In a job or container, ask for one.")
        self.driver_version = _Calls(pynvml).get("nvmlSystemGetDriverVersion")
        # If we got by without it, as on WSL and Jetson, so may other clients.
        self.client_file = "nvidiactl" if holds_file(os.getpid(), "nvidiactl") else None
        return [_NvmlGpu(index, _Calls(pynvml)) for index in range(count)]

    @classmethod
    def allocation(cls, devices: Sequence[Device], inherited: Mapping[str, str]) -> Allocation | None:
        value = inherited.get(_VISIBLE)
        if value is None:
            return None
        cards = [device for device in devices if device.parent is None and device.numbered]
        visible = read_visible(value, cards, devices)
        named = {device.id for device in visible}
        ids = named | {d.id for d in devices if d.parent in named} | {d.parent for d in visible if d.parent}
        caveat = None
        partial = visible and not _holds_ids(value) and len(visible) < len(cards)
        models = {card.name for card in cards if card.identified}
        if partial and len(models) > 1 and inherited.get(_ORDER) != "PCI_BUS_ID":
            caveat = (
                f"{_VISIBLE}={value} is read in nvidia-smi's order, as schedulers write it. "
                "These GPUs differ, so an unpinned kernel may get another card. "
                f"Pick one, or start Jupyter with {_ORDER}=PCI_BUS_ID."
            )
        return Allocation(frozenset(ids), f"{_VISIBLE}={value or '(empty)'}", caveat)

    @classmethod
    def pin(
        cls, chosen: Sequence[Device], devices: Sequence[Device], naming: Naming, inherited: Mapping[str, str]
    ) -> Variables:
        could_shift = (
            any(device.shifts_indexes or device.health != "ok" for device in devices)
            or _holds_ids(inherited.get(_VISIBLE, ""))
            or "CUDA_MPS_PIPE_DIRECTORY" in inherited
            or os.path.exists("/tmp/nvidia-mps/control")
        )
        if naming == "uuid" or (naming == "auto" and could_shift) or any(device.parent for device in chosen):
            names = [device.id for device in chosen]
        else:
            cards = [d.id for d in devices if d.parent is None and d.numbered and d.health != "lost"]
            names = [str(cards.index(device.id)) for device in chosen]
        return {_VISIBLE: ",".join(names), _ORDER: "PCI_BUS_ID"}

    @classmethod
    def hide(cls) -> Variables:
        # Windows drops an empty variable, and Ray counts -1 as one device.
        return {_VISIBLE: "-1" if sys.platform == "win32" else ""}


def _holds_ids(value: str) -> bool:
    return re.search("GPU-|MIG-", value, re.IGNORECASE) is not None


def _driver_fault(error: Any) -> DriverFault:
    if error.value == _NO_LIBRARY:
        advice = "If this machine has an NVIDIA GPU, install its driver, or start the container with --gpus."
        return DriverFault("no_gpu", f"No NVIDIA driver was found. {advice}")
    if error.value == _NOT_LOADED:
        message = (
            "The NVIDIA library is installed, but its driver is not loaded. Load it, or reboot the machine."
        )
        return DriverFault("driver_error", message, maybe_absent=True)
    if error.value == _MISMATCH:
        message = "The NVIDIA driver and library versions differ, as after an upgrade. Reboot the machine."
    elif error.value == _NO_PERMISSION:
        message = "This user may not open the NVIDIA driver. Ask an administrator for access to /dev/nvidia*."
    else:
        message = f"The NVIDIA driver fails with “{error}”. {_way_out()}"
    return DriverFault("driver_error", message)


def _way_out() -> str:
    if in_container():
        return "Restart the container, which may have lost its GPUs."
    return "In a container, restart the container; otherwise reset the GPU or reboot."


class _CardFailed(Exception):
    """One card cannot be read at all."""


class _OldProcessInfo(ctypes.Structure):
    _fields_ = (("pid", ctypes.c_uint), ("usedGpuMemory", ctypes.c_ulonglong))


class _Calls:
    """The one guarded path to NVML: a failed call gives None, and leaves its code in `code`."""

    def __init__(self, nvml: Any) -> None:
        self.nvml = nvml
        self.code = _SUCCESS

    def get(self, function: str, *args: object) -> Any:
        return self._guarded(getattr(self.nvml, function, None), *args)

    def _guarded(self, function: Callable[..., Any] | None, *args: object) -> Any:
        self.code = _SUCCESS if function else _NO_FUNCTION
        try:
            return function(*args) if function else None
        except UnicodeDecodeError:
            return None
        except self.nvml.NVMLError as error:
            self.code = error.value
            if self.code in (_UNINITIALIZED, _NOT_LOADED, _MISMATCH):
                raise _driver_fault(error) from error
            if self.code == _LOST:
                raise _CardFailed("It has fallen off the bus. Reset it, or reboot the machine.") from error
            if self.code == _RESET_REQUIRED:
                raise _CardFailed("The driver says that it needs a reset. Reset it, or reboot.") from error
            return None

    def memory(self, handle: object) -> Any:
        # The first version counts the driver's reserve as used.
        memory = self.get("nvmlDeviceGetMemoryInfo", handle, self.nvml.nvmlMemory_v2)
        return memory or self.get("nvmlDeviceGetMemoryInfo", handle)

    def processes(self, kind: str, handle: object) -> dict[int, int | None] | None:
        function = f"nvmlDeviceGet{kind}RunningProcesses"
        listed = self.get(f"{function}_v3", handle)
        if self.code == _NO_FUNCTION:
            listed = self.get(f"{function}_v2", handle)
        if self.code == _NO_FUNCTION:
            listed = self._guarded(self._old_processes, function, handle)
        if listed is None:
            return None
        # Some drivers say 0 in a container, though no process on a GPU holds nothing.
        return {p.pid: None if p.usedGpuMemory in (0, _NOT_AVAILABLE) else p.usedGpuMemory for p in listed}

    def _old_processes(self, function: str, handle: object) -> list[_OldProcessInfo]:
        """pynvml no longer wraps the first version."""
        call, count = self.nvml._nvmlGetFunctionPointer(function), ctypes.c_uint(0)
        code = call(handle, ctypes.byref(count), None)
        if code == _INSUFFICIENT_SIZE:
            count.value += 16
            rows = (_OldProcessInfo * count.value)()
            code = call(handle, ctypes.byref(count), rows)
            if code == _SUCCESS:
                return list(rows[: count.value])
        if code != _SUCCESS:
            raise self.nvml.NVMLError(code)
        return []


class _NvmlGpu(Gpu):
    def __init__(self, index: int, calls: _Calls) -> None:
        super().__init__(index)
        self._calls = calls
        self._handle: object = None
        self._instances: list[tuple[object, Device]] | None = None  # None unless in MIG mode
        self._has_mps_clients = False
        self._last_sample = 0  # the driver's time stamp
        self._tick_at = self._details_at = self._modes_at = float("-inf")

    def read(self, now: float) -> list[Device]:
        try:
            if self._handle is None and not self._identify():
                reason = "This user or job may not open it. Ask an administrator for access."
                return [replace(self.device, reason=reason, numbered=False, shifts_indexes=True)]
            if now - self._modes_at >= _MODES_EVERY:
                self._read_modes()
                self._modes_at = now
            return self._read_figures(now)
        except _CardFailed as failure:
            self._modes_at = self._details_at = float("-inf")
            return [self.device.failed("lost", str(failure))]

    def _identify(self) -> bool:
        """Read the facts that never change. False if we may not open the card."""
        get, nvml = self._calls.get, self._calls.nvml
        handle = get("nvmlDeviceGetHandleByIndex", self.device.index)
        if self._calls.code == _NO_PERMISSION:
            return False
        uuid = handle is not None and get("nvmlDeviceGetUUID", handle)
        if not uuid:
            raise self._unreadable(self._calls.code)
        name = get("nvmlDeviceGetName", handle) or "NVIDIA GPU"
        self.device = replace(self.device, id=uuid, name=name, short_name=short_name(name))
        capability = get("nvmlDeviceGetCudaComputeCapability", handle)
        cores = get("nvmlDeviceGetNumGpuCores", handle)
        bus_bits = get("nvmlDeviceGetMemoryBusWidth", handle)
        memory_mhz = get("nvmlDeviceGetMaxClockInfo", handle, nvml.NVML_CLOCK_MEM)
        core_mhz = get("nvmlDeviceGetMaxClockInfo", handle, nvml.NVML_CLOCK_SM)
        self.device = replace(
            self.device,
            compute_capability="{}.{}".format(*capability) if capability else None,
            cores=cores or None,
            memory_bandwidth=bus_bits // 8 * memory_mhz * 2 * 10**6 if bus_bits and memory_mhz else None,
            fp32_flops=2e6 * cores * core_mhz if cores and core_mhz else None,
            power_limit=_watts(get("nvmlDeviceGetEnforcedPowerLimit", handle)),
            links=self._links(handle),
            **(features(name, tuple(capability)) if capability else {}),
        )
        self._handle = handle
        return True

    def _links(self, handle: object) -> tuple[str, ...]:
        """Asked of this card alone, since a call about a pair would hang with the other card."""
        get, ends = self._calls.get, set()
        for link in range(self._calls.nvml.NVML_NVLINK_MAX_LINKS):
            if far := get("nvmlDeviceGetNvLinkRemotePciInfo", handle, link):
                ends.add(f"{far.domain}:{far.bus}:{far.device}")
            elif self._calls.code != _NOT_SUPPORTED or (link >= _LINKS_PER_BRIDGE * 2 and not ends):
                break
        if ends and (own := get("nvmlDeviceGetPciInfo", handle)):
            ends.add(f"{own.domain}:{own.bus}:{own.device}")  # the far end is a switch, or the other card
        return tuple(sorted(ends))

    def _unreadable(self, code: int) -> _CardFailed:
        return _CardFailed(f"The driver answers “{self._calls.nvml.NVMLError(code)}”. {_way_out()}")

    def _read_modes(self) -> None:
        mode = self._calls.get("nvmlDeviceGetComputeMode", self._handle)
        mig = self._calls.get("nvmlDeviceGetMigMode", self._handle)
        self._instances = self._list_instances() if mig and mig[0] else None
        reason = None
        if self._instances:
            reason = "It is split into MIG instances. Pick one of those."
        elif self._instances is not None:
            reason = "It is in MIG mode, with no instances. Ask an administrator to create some."
        elif mode == _PROHIBITED:
            reason = "Its compute mode is Prohibited. An administrator can change that with nvidia-smi -c."
        self.device = replace(self.device, reason=reason, exclusive=mode == _EXCLUSIVE_PROCESS)

    def _list_instances(self) -> list[tuple[object, Device]]:
        get, card = self._calls.get, self.device
        known = {device.id: device for _, device in self._instances or ()}
        instances = []
        for slot in range(get("nvmlDeviceGetMaxMigDeviceCount", self._handle) or 0):
            handle = get("nvmlDeviceGetMigDeviceHandleByIndex", self._handle, slot)
            if handle is None or not (uuid := get("nvmlDeviceGetUUID", handle)):
                continue
            label = f"{card.index}:{slot}"
            device = (
                replace(known[uuid], label=label) if uuid in known else self._instance(handle, uuid, label)
            )
            instances.append((handle, device))
        return instances

    def _instance(self, handle: object, uuid: str, label: str) -> Device:
        get, card = self._calls.get, self.device
        name = get("nvmlDeviceGetName", handle) or f"{card.name} MIG"
        ids = get("nvmlDeviceGetGpuInstanceId", handle), get("nvmlDeviceGetComputeInstanceId", handle)
        return Device(
            uuid,
            card.index,
            label,
            name,
            f"MIG{name.partition('MIG')[2]}",
            aliases=(f"MIG-{card.id}/{ids[0]}/{ids[1]}",),  # the form before driver 470
            parent=card.id,
            alone=True,
            compute_capability=card.compute_capability,
            tensor_cores=card.tensor_cores,
            precisions=card.precisions,
        )

    def _read_figures(self, now: float) -> list[Device]:
        get, card = self._calls.get, self.device
        memory = self._calls.memory(self._handle)
        memory_code = self._calls.code
        rates = get("nvmlDeviceGetUtilizationRates", self._handle)
        if memory is None and rates is None and _UNKNOWN in (memory_code, self._calls.code):
            raise self._unreadable(_UNKNOWN)
        figures = self._memory_figures(memory)
        figures["utilization"] = min(rates.gpu, 100) if rates else None
        # A change in memory brings the processes forward, unless ticks are so fast that it would be dear.
        moved = figures["memory_used"] != card.memory_used and now - self._tick_at >= _SLOW_TICK
        details = moved or now - self._details_at >= _DETAILS_EVERY
        self._tick_at = now
        if details:
            self._details_at = now
            figures["power"] = _watts(get("nvmlDeviceGetPowerUsage", self._handle))
            figures["temperature"] = self._temperature()
            figures["processes"] = self._processes(self._handle) if self._instances is None else ()
        figures["shifts_indexes"] = self._instances is not None or self._has_mps_clients
        if self._instances:
            self._instances = [(h, self._read_instance(h, device, details)) for h, device in self._instances]
        instances = [device for _, device in self._instances or ()]
        if instances:
            figures["note"] = None  # the parent's memory takes privileges to read, and nobody can pick it
        self.device = evolve(card, **figures)
        return [self.device, *instances]

    def _memory_figures(self, memory: Any) -> dict[str, Any]:
        card = self.device
        total, used = (memory.total, memory.used) if memory and memory.total else (None, None)
        shared = total is None and bool(
            card.compute_capability in _UNIFIED_CAPABILITIES or _UNIFIED_NAME.search(card.name)
        )
        if shared:
            total, used = system_memory()
        note = None if total else "The driver does not report its memory. It can still be picked."
        return {"memory_total": total, "memory_used": used, "memory_shared": shared, "note": note}

    def _read_instance(self, handle: object, device: Device, details: bool) -> Device:
        figures = self._memory_figures(self._calls.memory(handle))
        if details or device.processes is None:
            figures["processes"] = self._processes(handle)
        return evolve(device, **figures)

    def _temperature(self) -> int | None:
        sensor = self._calls.nvml.NVML_TEMPERATURE_GPU
        degrees: int | None = self._calls.get("nvmlDeviceGetTemperatureV", self._handle, sensor)
        if self._calls.code == _NO_FUNCTION:
            degrees = self._calls.get("nvmlDeviceGetTemperature", self._handle, sensor)
        return degrees

    def _processes(self, handle: object) -> tuple[Process, ...] | None:
        compute = self._calls.processes("Compute", handle)
        if compute is None:
            return None
        clients = self._calls.processes("MPSCompute", handle) or {}
        self._has_mps_clients = bool(clients)
        # A process that both draws and computes is listed twice, with the same memory.
        memory = (self._calls.processes("Graphics", handle) or {}) | clients | compute
        busy = self._process_utilization(memory) if memory and self._instances is None else None
        return tuple(
            Process(
                pid,
                used,
                # The driver books MPS clients' work to the MPS server.
                None if busy is None else busy.get(pid, None if pid in clients else 0),
                draws=pid not in compute and pid not in clients,
            )
            for pid, used in sorted(memory.items())
        )

    def _process_utilization(self, listed: Mapping[int, object]) -> dict[int, int] | None:
        samples = self._calls.get("nvmlDeviceGetProcessUtilization", self._handle, self._last_sample)
        if samples is None:
            return {} if self._calls.code in (_NOT_FOUND, _SUCCESS) else None  # both mean "all idle"
        samples = sorted((sample for sample in samples if sample.pid), key=lambda sample: sample.timeStamp)
        if samples:
            self._last_sample = samples[-1].timeStamp
        busy = {sample.pid: min(sample.smUtil, 100) for sample in samples}
        # Some drivers list a container's own PIDs, but sample by the host's.
        return None if not busy.keys() <= listed.keys() and in_container() else busy


def features(name: str, capability: tuple[int, ...]) -> dict[str, Any]:
    """The Device fields that follow from a compute capability."""
    has = {
        "fp16": capability >= (5, 3) and capability != (6, 1),  # 6.1 has it at 1/64 of the speed
        "tf32": capability >= (8, 0),
        "bf16": capability >= (8, 0),
        "fp8": capability >= (8, 9),
    }
    cut_down = re.search(r"GTX 16|\bMX ?[45]50|\bT(400|500|550|600|1000|1200|2000)\b", name)
    return {
        "tensor_cores": capability >= (7, 0) and not cut_down,
        "precisions": tuple(precision for precision, present in has.items() if present),
    }


def short_name(name: str) -> str:
    """'NVIDIA A100-SXM4-40GB' is 'A100 40GB'."""
    words = re.split(r"[\s-]+", name.strip())
    plain = [word for word in words if not re.fullmatch(r"NVIDIA|GeForce|Tesla|SXM\d?|PCI[Ee]|HBM\de?", word)]
    return " ".join(plain) or name


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None else round(milliwatts / 1000, 1)
