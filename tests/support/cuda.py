"""What CUDA would enumerate on a pretend machine. It shares no code with the product, which it checks."""

import re


def visible(driver, env):
    """The UUIDs of cuda:0, cuda:1, ... in a process started with `env`."""
    if isinstance(driver.effect_on("nvmlInit"), int):
        return []
    gpus = [gpu for gpu in driver.gpus if _numbered(driver, gpu)]
    if env.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        gpus.sort(key=lambda gpu: -gpu.model.cores * gpu.model.sm_clock)
    value = env.get("CUDA_VISIBLE_DEVICES")
    listed = gpus if value is None else _listed(value, gpus)
    # The rule before driver 570, and so the one to be safe under: the first MIG instance hides all else.
    for device in listed:
        if device.uuid.startswith("MIG-"):
            return [device.uuid]
        if device.is_split:
            return [device.instances[0].uuid]
    return [gpu.uuid for gpu in listed]


def _numbered(driver, gpu):
    """A GPU that cannot be opened, or that has MIG on and no instance, takes no number."""
    refused = isinstance(driver.effect_on("nvmlDeviceGetHandleByIndex", gpu), int)
    return not refused and (bool(gpu.instances) or not gpu.is_split)


def _listed(value, gpus):
    entries = [entry.strip() for entry in value.split(",")]
    # The first entry decides how the rest are read, so one of the other kind is invalid.
    find = _by_uuid if entries[0].startswith(("GPU-", "MIG-")) else _by_index
    devices = []
    for entry in entries:
        device = find(entry, gpus)
        if device is None:
            break
        if device in devices:
            return []
        devices.append(device)
    return devices


def _by_index(entry, gpus):
    # As strtoul does, CUDA stops at the first character that is not a digit.
    digits = re.match(r"\+?[0-9]+", entry)
    return gpus[int(digits[0])] if digits and int(digits[0]) < len(gpus) else None


def _by_uuid(entry, gpus):
    if old_form := re.fullmatch(r"MIG-(GPU-[^/]+)/([0-9]+)/0", entry):
        gpu = _by_uuid(old_form[1], gpus)
        matches = [i for i in (gpu.instances if gpu else []) if i.gpu_instance_id == int(old_form[2])]
    elif entry.startswith(("GPU-", "MIG-")):
        matches = [d for gpu in gpus for d in (gpu, *gpu.instances) if d.uuid.startswith(entry)]
    else:
        return None
    return matches[0] if len(matches) == 1 else None
