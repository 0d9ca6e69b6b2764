"""The backends by name, and which one `auto` means."""

from .amd import AmdBackend
from .backend import Backend, DriverFault, Gpu
from .nvml import NvmlBackend
from .simulated import SimulatedBackend

# In order of preference.
_REAL: tuple[type[Backend], ...] = (NvmlBackend, AmdBackend)

BACKENDS = {backend.name: backend for backend in _REAL} | {SimulatedBackend.name: SimulatedBackend}


def candidates(setting: str) -> tuple[type[Backend], ...]:
    return _REAL if setting == "auto" else (BACKENDS[setting],)


def open_backend(setting: str) -> tuple[Backend, list[Gpu]]:
    """The first backend with cards. A broken driver is reported, not passed over for a lesser GPU."""
    faults: list[DriverFault] = []
    for kind in candidates(setting):
        backend = kind()
        try:
            gpus = backend.open()
        except DriverFault as fault:
            if fault.state != "no_gpu" and not fault.maybe_absent:
                raise
            faults.append(fault)
            continue
        if not any(fault.maybe_absent for fault in faults) or not all(gpu.integrated for gpu in gpus):
            return backend, gpus
    for earlier in faults:
        if earlier.maybe_absent:
            raise earlier
    raise DriverFault("no_gpu", " ".join(str(fault) for fault in faults))
