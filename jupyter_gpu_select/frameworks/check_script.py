"""Imports one framework and lists its devices. It computes nothing, as the card may be full or busy.

Facts are reported as they are found, so those that come before a crash survive it.
"""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
import re
from collections.abc import Callable
from typing import Any


def attempt(read: Callable[[], Any]) -> Any:
    try:
        return read()
    except Exception:
        return None


def cuda_version(number: int | None) -> str | None:
    return f"{number // 1000}.{number % 1000 // 10}" if number else None


def cudnn_version(number: int | None) -> str | None:
    if not number:
        return None
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)  # cuDNN 9 made room for a digit
    return f"{major}.{rest // 100}.{rest % 100}"


def card(name: object, ordinal: int, architecture: object, uuid: object = None) -> dict[str, Any]:
    digits = uuid[:16].hex() if isinstance(uuid, bytes) else str(uuid).replace("GPU-", "").replace("-", "")
    if isinstance(architecture, tuple):
        architecture = f"{architecture[0]}.{architecture[1]}"
    return {
        "name": text(name),
        "ordinal": ordinal,
        "uuid": digits if re.fullmatch("[0-9a-f]{32}", digits) else None,
        # ROCm appends features: gfx90a:sramecc+:xnack-
        "architecture": text(architecture).split(":")[0] if architecture else None,
    }


def text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def read_torch(torch: Any, tell: Callable[..., None]) -> None:
    cuda, hip = torch.version.cuda, getattr(torch.version, "hip", None)
    tell(build="rocm" if hip else "cuda" if cuda else "cpu", cuda_version=cuda, rocm_version=hip)
    if not cuda and not hip:
        return
    if not hip:
        tell(cudnn_version=cudnn_version(attempt(torch.backends.cudnn.version)))
    torch.cuda.init()  # raises the reason that is_available() only warns of
    cards = []
    for ordinal in range(torch.cuda.device_count()):
        its = torch.cuda.get_device_properties(ordinal)
        architecture = getattr(its, "gcnArchName", None) if hip else (its.major, its.minor)
        cards.append(card(its.name, ordinal, architecture, getattr(its, "uuid", None)))
    tell(cards=cards, architectures=attempt(lambda: torch.cuda.get_arch_list()))


def read_tensorflow(tf: Any, tell: Callable[..., None]) -> None:
    if tf.test.is_built_with_cuda():
        info = attempt(lambda: tf.sysconfig.get_build_info()) or {}
        cuda, cudnn = str(info.get("cuda_version", "")), str(info.get("cudnn_version", ""))
        # Windows builds give the ends of their DLLs' names: 64_112 and 64_8.
        cuda, cudnn = re.sub(r"^64_(\d+)(\d)$", r"\1.\2", cuda), re.sub("^64_", "", cudnn)
        tell(build="cuda", cuda_version=cuda or None, cudnn_version=cudnn or None)
        tell(architectures=list(info.get("cuda_compute_capabilities", ())))
        rocm = False
    else:
        rocm = bool(attempt(lambda: tf.test.is_built_with_rocm()))
        tell(build="rocm" if rocm else "cpu")
        if not rocm:
            return
    cards = []
    for ordinal, device in enumerate(tf.config.list_physical_devices("GPU")):
        details = tf.config.experimental.get_device_details(device)
        capability = None if rocm else details.get("compute_capability")
        cards.append(card(details.get("device_name", device.name), ordinal, capability))
    tell(cards=cards)


def read_jax(jax: Any, tell: Callable[..., None]) -> None:
    # GPU support is a plugin, or in older releases a part of jaxlib.
    folders = attempt(lambda: list(importlib.import_module("jax_plugins").__path__)) or []
    names = [module.name for module in pkgutil.iter_modules(folders)]
    names.append(attempt(lambda: importlib.import_module("jaxlib").__version__) or "")
    versions = attempt(lambda: importlib.import_module("jax._src.lib").cuda_versions)
    build = "cuda" if versions else next((b for b in ("cuda", "rocm") if b in " ".join(names)), "cpu")
    tell(build=build)
    if build == "cpu":
        return
    tell(cuda_version=cuda_version(attempt(lambda: versions.cuda_runtime_build_version())))
    tell(cudnn_version=cudnn_version(attempt(lambda: versions.cudnn_build_version())))
    tell(
        cards=[
            card(d.device_kind, getattr(d, "local_hardware_id", d.id), getattr(d, "compute_capability", None))
            for d in jax.devices(build)
        ]
    )


def read_cupy(cupy: Any, tell: Callable[..., None]) -> None:
    runtime = cupy.cuda.runtime
    hip = getattr(runtime, "is_hip", False)
    tell(build="rocm" if hip else "cuda")
    if not hip:
        number = attempt(runtime.runtimeGetVersion) or attempt(lambda: cupy.cuda.driver.get_build_version())
        cudnn = attempt(lambda: importlib.import_module("cupy.cuda.cudnn").getVersion())
        tell(cuda_version=cuda_version(number), cudnn_version=cudnn_version(cudnn))
    cards = []
    for ordinal in range(runtime.getDeviceCount()):
        its = runtime.getDeviceProperties(ordinal)
        architecture = its.get("gcnArchName") if hip else (its["major"], its["minor"])
        cards.append(card(its["name"], ordinal, architecture, its.get("uuid")))
    tell(cards=cards)


def read_numba(numba: Any, tell: Callable[..., None]) -> None:
    tell(build="cuda")
    if getattr(numba.config, "ENABLE_CUDASIM", False):
        raise RuntimeError("NUMBA_ENABLE_CUDASIM is set, so CUDA code runs on the CPU")
    cuda = importlib.import_module("numba.cuda")
    tell(cuda_version=attempt(lambda: "{}.{}".format(*cuda.runtime.get_version())))
    tell(
        cards=[
            card(gpu.name, ordinal, tuple(gpu.compute_capability), getattr(gpu, "uuid", None))
            for ordinal, gpu in enumerate(cuda.gpus)
        ]
    )
    if not cuda.is_available():
        raise RuntimeError("the CUDA toolkit's compiler, NVVM, is not available")


READERS = {
    "torch": read_torch,
    "tensorflow": read_tensorflow,
    "jax": read_jax,
    "cupy": read_cupy,
    "numba": read_numba,
}


def main(request: dict[str, Any], report: Callable[[dict[str, Any]], None]) -> None:
    def tell(**facts: object) -> None:
        report(facts)

    name = request["module"]
    spec = importlib.util.find_spec(name)
    if spec is None or not spec.has_location:  # a plain folder of that name is no framework
        tell(missing=True)
        return
    tell(location=spec.origin)
    module = importlib.import_module(name)
    tell(version=str(module.__version__))
    try:
        READERS[name](module, tell)
    except Exception as error:
        tell(complaint=str(error)[:2000] or type(error).__name__)
