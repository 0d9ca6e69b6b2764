"""Waiting on a condition, so that a test is as quick as the machine and no quicker."""

import time


def until(fn, timeout=20):
    """Poll `fn` and return its first truthy value."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := fn()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still {value!r} after {timeout} s.")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
