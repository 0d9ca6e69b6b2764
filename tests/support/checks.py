"""Short ways to say what tests ask most."""

from . import cuda
from .waiting import until


def pick(server, path, *devices):
    response = server.choose(path, {"mode": "devices", "devices": list(devices)})
    assert response.status_code == 200, response.text
    return response.json()


def sees(kernel):
    """What CUDA would give a kernel, in order: cards by index, and MIG instances by UUID."""
    driver = kernel.server.driver
    indexes = {gpu.uuid: gpu.index for gpu in driver.gpus}
    return [indexes.get(uuid, uuid) for uuid in cuda.visible(driver, kernel.env())]


def warnings(kernel):
    return {warning["code"]: warning["message"] for warning in kernel.entry()["warnings"]}


def notices(server, code):
    return " ".join(notice["message"] for notice in server.snapshot()["notices"] if notice["code"] == code)


def column(snapshot, field):
    return [device[field] for device in snapshot["devices"]]


def becomes(read, expected, timeout=20):
    """Wait until `read()` gives `expected`, and fail with the difference if it never does."""
    __tracebackhide__ = True
    try:
        until(lambda: read() == expected, timeout)
    except AssertionError:
        assert read() == expected
