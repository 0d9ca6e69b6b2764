"""Our probe and our environment, held against the machine's own driver. Nothing here imports Jupyter."""

import asyncio
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from jupyter_gpu_select.devices.machine import in_container
from jupyter_gpu_select.devices.nvml import NvmlBackend
from jupyter_gpu_select.devices.sampler import Sampler
from jupyter_gpu_select.frameworks.driver import visible_uuids
from tests.support.waiting import until

from . import smi

MIB = 2**20
ALLOCATION = 256 * MIB
# Enough for rounding and for page tables, and well under the driver's reserve, which must not count as used.
SLACK = 32 * MIB


def read():
    """One reading, from a probe of its own."""

    async def ask():
        sampler = Sampler("nvml", 0.5, os.environ, lambda: None)
        try:
            # A large machine is called unresponsive until its driver has opened every card.
            for _ in range(120):
                reading = await sampler.fresh(timeout=10)
                waiting = [reading.status.state, *(device.health for device in reading.devices)]
                if "starting" not in waiting and "unresponsive" not in waiting:
                    break
                await asyncio.sleep(0.5)
            return reading
        finally:
            sampler.close()

    reading = asyncio.run(ask())
    assert reading.status.state == "ok", reading.status.message
    return reading


@pytest.fixture(scope="module")
def reading():
    return read()


@pytest.fixture(scope="module")
def offered(reading):
    devices = [d for d in reading.devices if d.health == "ok" and not d.reason and reading.allocated(d)]
    assert devices, f"No device can be picked: {[(d.title, d.reason) for d in reading.devices]}"
    return devices


def environment(variables):
    return {name: value for name, value in {**os.environ, **variables}.items() if value is not None}


def cuda_client(variables):
    command = [sys.executable, str(Path(__file__).with_name("cuda_client.py"))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=environment(variables), text=True, **pipes)


def allocate(client, size):
    print(size, file=client.stdin, flush=True)
    assert client.stdout.readline(), "The CUDA program failed. Its message is under 'Captured stderr'."


def mib(size):
    return "unknown" if size is None else round(size / MIB)


def test_devices_agree_with_nvidia_smi(reading, note):
    note(f"driver {reading.status.driver_version}, {'in' if in_container() else 'not in'} a container")
    for device in reading.devices:
        remarks = [device.id[:12], device.health, device.reason, device.memory_shared and "shared memory"]
        note(f"{device.title}: {', '.join(filter(None, remarks))}")
    listed = [device for device in reading.devices if device.identified]
    # Before driver 470, nvidia-smi named an instance by its GPU and position.
    theirs = smi.uuids()
    assert [next((alias for alias in d.aliases if alias in theirs), d.id) for d in listed] == theirs
    ours = {device.id: (device.index, device.name) for device in listed if device.parent is None}
    assert ours == {uuid: (gpu["index"], gpu["name"]) for uuid, gpu in smi.gpus().items()}


def test_memory_agrees_with_nvidia_smi(note):
    # Others may be using the GPUs, so ours is held between two of its readings, and has three tries.
    for _ in range(3):
        before, devices, after = smi.gpus(), read().devices, smi.gpus()
        cards = [(d, before[d.id], after[d.id]) for d in devices if d.id in before]
        wrong = [device.title for device, *theirs in cards if not memory_agrees(device, *theirs)]
        if not wrong:
            break
    for device, gpu, _ in cards:
        ours = f"{mib(device.memory_used)} of {mib(device.memory_total)} MiB"
        theirs = "no figure" if gpu["total"] is None else f"{gpu['used']} of {gpu['total']}"
        note(f"{device.title}: {ours}; nvidia-smi has {theirs}")
    assert cards
    assert not wrong


def memory_agrees(device, before, after):
    if not before["total"] or before["used"] is None:
        return True  # unified memory, or a MIG parent, where there is no second opinion
    if device.memory_total is None or device.memory_used is None:
        return False
    low, high = sorted([before["used"] * MIB, after["used"] * MIB])
    return abs(device.memory_total - before["total"] * MIB) <= MIB and (
        low - SLACK <= device.memory_used <= high + SLACK
    )


@pytest.mark.parametrize("naming", ["auto", "uuid"])
def test_cuda_sees_exactly_the_pinned_devices(reading, offered, naming, note):
    choices = [[device] for device in offered]
    if len(whole := [device for device in offered if not device.alone]) > 1:
        choices.append(whole[::-1])
    wrong = []
    for chosen in choices:
        variables = NvmlBackend.pin(chosen, reading.devices, naming, os.environ)
        seen = visible_uuids(environment(variables))
        if seen != [device.id[len("GPU-") :] for device in chosen]:
            wrong.append(f"{variables} gave {seen}, not {[device.id for device in chosen]}")
    note(f"{len(choices) - len(wrong)} of {len(choices)} choices gave the right devices in the right order")
    for line in wrong:
        note(line)
    assert not wrong


def test_cuda_sees_nothing_under_cpu_only():
    assert visible_uuids(environment(NvmlBackend.hide())) == []


def test_an_allocation_is_credited_to_its_process(reading, offered, note):
    device = min(offered, key=lambda d: (d.exclusive and bool(d.processes), d.memory_used or 0))
    strangers = {process.pid for process in device.processes or ()}

    def listed():
        return next(d.processes for d in read().devices if d.id == device.id)

    with cuda_client(NvmlBackend.pin([device], reading.devices, "uuid", os.environ)) as client:

        def credited():
            return next(
                (p.memory_used for p in listed() or () if p.pid == client.pid and not p.foreign), None
            )

        allocate(client, MIB)  # the context comes with the first allocation, and its size varies
        processes, before = listed(), credited()
        if before is None:
            why = why_unknown(processes, client.pid, strangers)
            note(f"{device.title}: per-process memory is unknown, {why or 'for no known reason'}")
            assert why, f"Process {client.pid} holds memory, and is not among {processes}."
            return
        allocate(client, ALLOCATION)
        grown = until(lambda: (credited() or before) - before)
        note(f"{device.title}: took {mib(ALLOCATION)} MiB, and was credited with {mib(grown)} MiB")
        assert abs(grown - ALLOCATION) <= SLACK


def why_unknown(processes, pid, strangers):
    if processes is None or "microsoft" in platform.release().lower():
        return "as this driver does not report it"
    if any(process.pid == pid and not process.foreign for process in processes):
        return "as the driver lists the process without its memory"
    if any(process.foreign and process.pid not in strangers for process in processes):
        return "as the driver gives this container the host's PIDs"
    return None
