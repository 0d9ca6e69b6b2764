"""Recognises a GPU failure in a cell's exception. Pure."""

import math
import re
from dataclasses import dataclass
from typing import Literal

# The cause comes first, or last after a relayed traceback. With bounded patterns, this bounds the time.
_END = 16_384


@dataclass(frozen=True)
class Failure:
    kind: Literal["out_of_memory", "invalid_ordinal"]
    ordinal: int | None = None  # as the framework numbers devices: N of cuda:N
    requested: int | None = None  # bytes


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.ASCII)


_HOST = _any_of(
    r"DefaultCPUAllocator",
    r"by allocator (?:cpu|mklcpu|gpu_host_bfc|cuda_host_bfc)",
    r"Call to cuMem(?:HostAlloc|AllocHost|HostRegister) ",
    r"MPS backend out of memory",
    r"memory space (?:hbm|vmem|smem)",  # a TPU
)
_OUT_OF_MEMORY = _any_of(
    r"(?:CUDA|HIP) (?:out of memory|(?:driver )?error(?: \(2\))?: out of memory)",
    r"cuda runtime error \(2\)",
    r"cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|hipErrorOutOfMemory|hipErrorMemoryAllocation",
    r"(?:CU|HIP)(?:BLAS|DNN|SOLVER|SPARSE)_STATUS_ALLOC_FAILED|(?:CU|HIP)FFT_ALLOC_FAILED",
    r"CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED|miopenStatusAllocFailed",
    r"Cuda failure (?:2 )?'out of memory'",  # NCCL
    r"OOM when allocating tensor",
    r"Failed copying input tensor from \S{1,80} to \S{1,80}GPU:\d{1,4} .{0,120}Dst tensor is not initialized",
)
# Other programs use these words too, so they count only beside XLA's or TensorFlow's status.
_EXHAUSTED = _any_of(r"RESOURCE_EXHAUSTED|Resource exhausted|ResourceExhaustedError")
_XLA = _any_of(
    r"Out of memory while trying to allocate",
    r"Failed to allocate request for",
    r"device:GPU:\d{1,4}\}\} failed to allocate memory",
)
# CuPy's. XLA says the same of the host, under another exception.
_CUPY = re.compile(r"Out of memory allocating [\d,]{1,30} bytes|out of memory to allocate \d{1,20} bytes")
_INVALID_ORDINAL = _any_of(
    r"[Ii]nvalid device ordinal",
    r"\b(?:cudaErrorInvalidDevice|hipErrorInvalidDevice|CUDA_ERROR_INVALID_DEVICE)\b",
    r"^Invalid device id",
    r"Attempting to deserialize object on (?:CUDA|cuda) device \d{1,4} but torch\.cuda\.device_count",
    r"explicitly assigned to \S{0,80}GPU:\d{1,4} but available devices are",
    r"Could not satisfy device specification '\S{0,80}GPU:\d",
    r"device:GPU:\d{1,4} unknown device",
)

_FULL_CARD = _any_of(
    r"\(GPU (\d{1,4});",
    r"GPU (\d{1,4}) has a total",
    r"on device ordinal (\d{1,4})\b",
    r"GPU[:_](\d{1,4})(?!\d)",
)
_MISSING_CARD = _any_of(
    r"(?:CUDA|cuda) device (\d{1,4}) but", r"ordinal value \((\d{1,4})\)", r"GPU:(\d{1,4})\b"
)
_SIZE = re.compile(
    r"(?:[Tt]ried to allocate|to allocate|allocating|request for) (?:more than )?"
    r"(\d[\d,]{0,26}(?:\.\d{1,6})?) ?(bytes|B|[KMGTPE]i?B)\b(?: \((\d{1,20})B\))?",
    re.ASCII,
)
_TENSOR = re.compile(r"tensor with shape ?\[([\d,]{1,100})\] and type (\w{1,12})", re.ASCII)
_ITEM_SIZES = {"bool": 1, "half": 2, "float": 4, "double": 8}


def recognise(ename: str, evalue: str) -> Failure | None:
    """None for anything else, and that includes running out of the host's memory."""
    name = ename[-200:].rpartition(".")[2]
    text = evalue if len(evalue) <= 2 * _END else f"{evalue[:_END]}\n{evalue[-_END:]}"
    if _is_out_of_memory(name, text):
        return Failure("out_of_memory", _ordinal(_FULL_CARD, text), _requested(text))
    if _INVALID_ORDINAL.search(text):
        return Failure("invalid_ordinal", _ordinal(_MISSING_CARD, text))
    return None


def _is_out_of_memory(name: str, text: str) -> bool:
    if _HOST.search(text):
        return False
    return bool(
        _OUT_OF_MEMORY.search(text)
        or (_XLA.search(text) and _EXHAUSTED.search(f"{name} {text}"))
        or (name == "OutOfMemoryError" and (_CUPY.search(text) or text.startswith("Allocation on device")))
    )


def _ordinal(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(next(filter(None, found.groups()))) if found else None


def _requested(text: str) -> int | None:
    if size := _SIZE.search(text):
        number, unit, exact = size.groups()
        whole, _, decimals = number.replace(",", "").partition(".")
        scale = 1 << 10 * ("KMGTPE".find(unit[0]) + 1)
        return int(exact or int(whole + decimals) * scale // 10 ** len(decimals))
    if tensor := _TENSOR.search(text):
        bits = re.search(r"\d+$", tensor[2])
        if item := int(bits[0]) // 8 if bits else _ITEM_SIZES.get(tensor[2]):
            return item * math.prod(int(length) for length in tensor[1].split(",") if length)
    return None
