"""One reading from the probe, without the event loop that the sampler needs."""

import os
import time
from queue import Empty, SimpleQueue

from ..devices.model import Reading, Status
from ..devices.probe_process import Ending, ProbeProcess


def silence(timeout: float) -> Reading:
    message = (
        f"The GPU driver has not answered in {timeout:g} s. Check it with nvidia-smi or rocm-smi. "
        "If it is only slow to start, raise --driver-timeout."
    )
    return Reading(Status("unresponsive", message))


class Glance:
    """Starts at once on a guess at the backend, so that the probe need not wait for the settings."""

    def __init__(self, backend: str) -> None:
        self._events: SimpleQueue[tuple[ProbeProcess, Reading | Ending]] = SimpleQueue()
        self._backend, self._crashing = backend, set[int]()
        self._probe = self._start()

    def reading(self, backend: str, timeout: float) -> Reading:
        from ..devices.recall import Recall

        if backend != self._backend:
            self._probe.kill()
            self._backend = backend
            self._probe = self._start()
        try:
            return Recall(os.environ).complete(self._answer(timeout))
        finally:
            self._probe.kill()

    def _start(self) -> ProbeProcess:
        return ProbeProcess(self._backend, self._crashing, lambda *event: self._events.put(event))

    def _answer(self, timeout: float) -> Reading:
        while True:
            try:
                probe, event = self._events.get(
                    timeout=max(0, self._probe.asked_at + timeout - time.monotonic())
                )
            except Empty:
                return silence(timeout)
            if probe is not self._probe:
                continue
            if isinstance(event, Reading):
                return event
            if event.culprit is None or event.culprit in self._crashing:
                return Reading(
                    Status("driver_error", f"{event.message} Check it with nvidia-smi, or reboot.")
                )
            probe.kill()
            self._crashing.add(event.culprit)  # and read the other cards without it
            self._probe = self._start()


def read_once(backend: str, timeout: float) -> Reading:
    return Glance(backend).reading(backend, timeout)
