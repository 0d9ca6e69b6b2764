"""The stand-in must behave as nvml.h says, or the tests that lean on it prove nothing."""

import ast
import signal
import subprocess
import sys

import pynvml
import pytest

from . import cuda
from .driver import A100, GB10, GIB, MIB, Driver

PRELUDE = """
from pynvml import *

def error(call, *args):
    try:
        call(*args)
    except NVMLError as error:
        return error.value

gpu = nvmlDeviceGetHandleByIndex
nvmlInit()
"""


@pytest.fixture
def driver(tmp_path):
    return Driver(tmp_path)


def run(driver, code, timeout=30):
    command = [sys.executable, "-c", PRELUDE + code]
    return subprocess.run(command, env=driver.env, capture_output=True, timeout=timeout)


def read(driver, expression):
    result = run(driver, f"print(repr(({expression})))")
    assert result.returncode == 0, result.stderr.decode()
    return ast.literal_eval(result.stdout.decode())


def test_only_the_first_version_counts_the_reserve_as_used(driver):
    driver.gpus[1].hold(10, 2 * GIB)
    driver.gpus[1].unexplained = GIB
    used = read(driver, "[nvmlDeviceGetMemoryInfo(gpu(1), v).used for v in (None, nvmlMemory_v2)]")
    assert used == [3 * GIB + 308 * MIB, 3 * GIB]
    mismatch = read(driver, "error(nvmlDeviceGetMemoryInfo, gpu(1), 7)")
    assert mismatch == pynvml.NVML_ERROR_ARGUMENT_VERSION_MISMATCH


def test_each_kind_of_process_has_its_own_list_and_only_busy_ones_are_sampled(driver):
    gpu = driver.gpus[0]
    gpu.hold(9, GIB)
    gpu.hold(10, GIB)
    gpu.hold(10, None, utilization=40, sample_pid=77)
    gpu.hold(11, GIB, kind="mps")
    gpu.release(9)
    assert read(
        driver,
        """[(p.pid, p.usedGpuMemory) for p in nvmlDeviceGetComputeRunningProcesses(gpu(0))],
        [p.pid for p in nvmlDeviceGetMPSComputeRunningProcesses(gpu(0))],
        [(s.pid, s.smUtil) for s in nvmlDeviceGetProcessUtilization(gpu(0), 0)],
        error(nvmlDeviceGetProcessUtilization, gpu(1), 0)""",
    ) == ([(10, None)], [11], [(77, 40)], pynvml.NVML_ERROR_NOT_FOUND)


def test_under_mig_the_instances_answer_and_the_parent_does_not(driver):
    _, instance = driver.gpus[1].split([("1g.5gb", 5 * GIB), ("3g.20gb", 20 * GIB)])
    instance.hold(10, GIB)
    assert read(
        driver,
        """nvmlDeviceGetUUID(mig := nvmlDeviceGetMigDeviceHandleByIndex(gpu(1), 1)),
        nvmlDeviceGetMemoryInfo(mig).used,
        error(nvmlDeviceGetMigDeviceHandleByIndex, gpu(1), 2),
        error(nvmlDeviceGetMemoryInfo, gpu(1))""",
    ) == (instance.uuid, GIB, pynvml.NVML_ERROR_NOT_FOUND, pynvml.NVML_ERROR_NO_PERMISSION)


def test_a_kept_card_takes_its_identity_and_processes_to_its_new_index(driver):
    kept = driver.gpus[2]
    kept.hold(10, GIB)
    driver.set_gpus([kept, GB10])
    assert read(
        driver,
        """nvmlDeviceGetCount(), nvmlDeviceGetUUID(gpu(0)),
        nvmlDeviceGetComputeRunningProcesses(gpu(0))[0].pid, error(nvmlDeviceGetMemoryInfo, gpu(1))""",
    ) == (2, kept.uuid, 10, pynvml.NVML_ERROR_NOT_SUPPORTED)


def test_an_older_library_lacks_symbols(tmp_path):
    driver = Driver(tmp_path, [A100], without=["nvmlDeviceGetComputeRunningProcesses_v3"])
    missing = read(driver, "error(nvmlDeviceGetComputeRunningProcesses_v3, gpu(0))")
    assert missing == pynvml.NVML_ERROR_FUNCTION_NOT_FOUND


def test_a_fault_hits_one_gpu_until_it_is_cleared(driver):
    driver.fault("*", pynvml.NVML_ERROR_GPU_IS_LOST, gpu=1)
    assert read(driver, "error(gpu, 0), error(gpu, 1)") == (None, pynvml.NVML_ERROR_GPU_IS_LOST)
    driver.clear_faults()
    assert read(driver, "error(gpu, 1)") is None
    assert driver.calls == 5


def test_a_call_can_crash_babble_or_hang(driver):
    driver.fault("nvmlInit", "segfault")
    assert run(driver, "").returncode == -signal.SIGSEGV
    driver.fault("nvmlInit", "garbage")
    assert b"\xff" in run(driver, "").stdout
    driver.fault("nvmlInit", "hang")
    with pytest.raises(subprocess.TimeoutExpired):
        run(driver, "", timeout=1)


@pytest.mark.parametrize(
    ("value", "order", "indexes"),
    [
        (None, None, [2, 1, 3, 0]),
        ("0", None, [2]),
        ("3,0", "PCI_BUS_ID", [3, 0]),
        ("0,2,-1,1", "PCI_BUS_ID", [0, 2]),
        ("1,1", "PCI_BUS_ID", []),
        ("", None, []),
        ("{3},{0:.12},1", None, [3, 0]),
    ],
)
def test_the_model_of_cuda_reads_the_variables_as_documented(driver, value, order, indexes):
    uuids = [gpu.uuid for gpu in driver.gpus]
    env = {"CUDA_VISIBLE_DEVICES": value and value.format(*uuids), "CUDA_DEVICE_ORDER": order}
    assert cuda.visible(driver, env) == [uuids[index] for index in indexes]
