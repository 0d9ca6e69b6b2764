"""Asks the CUDA driver API what it shows to this process. It makes no context, so it takes no GPU memory."""

from __future__ import annotations

import ctypes
import sys
import uuid
from collections.abc import Callable
from typing import Any

NO_DEVICE = 100


def main(request: dict[str, Any], report: Callable[[dict[str, Any]], None]) -> None:
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        report({"absent": True})
        return

    def call(name: str, *args: object) -> None:
        code = getattr(cuda, name)(*args)
        if code:
            text = ctypes.c_char_p()
            if hasattr(cuda, "cuGetErrorName"):
                cuda.cuGetErrorName(code, ctypes.byref(text))
            raise RuntimeError(f"{name} gave {text.value.decode() if text.value else f'error {code}'}")

    version, count, uuids = ctypes.c_int(0), ctypes.c_int(0), []
    if hasattr(cuda, "cuDriverGetVersion") and cuda.cuDriverGetVersion(ctypes.byref(version)) == 0:
        report({"version": f"{version.value // 1000}.{version.value % 1000 // 10}"})
    if cuda.cuInit(0) != NO_DEVICE:
        call("cuInit", 0)
        call("cuDeviceGetCount", ctypes.byref(count))
    # The first version gives a MIG instance its GPU's UUID.
    get_uuid = "cuDeviceGetUuid_v2" if hasattr(cuda, "cuDeviceGetUuid_v2") else "cuDeviceGetUuid"
    for ordinal in range(count.value):
        device, raw = ctypes.c_int(), ctypes.create_string_buffer(16)
        call("cuDeviceGet", ctypes.byref(device), ordinal)
        call(get_uuid, raw, device)
        uuids.append(str(uuid.UUID(bytes=raw.raw)))
    report({"uuids": uuids})
