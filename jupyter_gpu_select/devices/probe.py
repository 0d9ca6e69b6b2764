"""The child process that calls the driver. It writes a reading at start, and one for each request."""

import ctypes
import faulthandler
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from queue import Empty, SimpleQueue
from types import FunctionType

from .backend import Backend, DriverFault, Gpu
from .backends import open_backend
from .identity import Identities
from .model import Device, Reading, Status
from .wire import CARD_FRAME, Encoder

# Seconds to wait for the next card to finish. Opening one is slower than reading it.
_FIRST_PATIENCE, _PATIENCE = 1.5, 0.5
_HUNG_AFTER = 3.0
_PR_SET_PDEATHSIG = 1

_HUNG = "It has stopped responding. If that lasts, reset it or reboot the machine."
_CRASHES = "The driver crashes when it is read. If that lasts, reset it or reboot the machine."


class _Card:
    """Reads one card on its own thread, so that a call that hangs stops no other card."""

    def __init__(self, gpu: Gpu, backend: Backend, done: "SimpleQueue[_Card]", crashes: bool) -> None:
        self._gpu, self._backend, self._done, self._crashes = gpu, backend, done, crashes
        self._asked: SimpleQueue[float] = SimpleQueue()
        self._busy_since: float | None = None
        self._result: list[Device] | Exception | None = None
        self._identities: dict[str, Identities] = {}
        code = _call.__code__.replace(co_name=f"{CARD_FRAME}{gpu.device.index}")
        threading.Thread(target=FunctionType(code, {}), args=(self._work,), daemon=True).start()

    def ask(self, now: float) -> bool:
        if self._crashes or self._busy_since is not None:
            return False
        self._busy_since = now
        self._asked.put(now)
        return True

    def devices(self, now: float) -> list[Device]:
        busy_since, result = self._busy_since, self._result
        if isinstance(result, Exception):
            raise result
        if result is None or (busy_since is not None and now - busy_since > _HUNG_AFTER):
            return [self._gpu.device.failed("unresponsive", _CRASHES if self._crashes else _HUNG)]
        return result

    def _work(self) -> None:
        while True:
            now = self._asked.get()
            try:
                self._result = self._identified(self._gpu.read(now))
            except DriverFault as fault:
                self._result = fault
            except Exception as error:
                reason = f"Reading it failed with {error!r}. Please report this."
                self._result = [self._gpu.device.failed("unresponsive", reason)]
            self._busy_since = None
            self._done.put(self)

    def _identified(self, devices: list[Device]) -> list[Device]:
        self._identities = {
            device.id: self._identities.get(device.id) or Identities(self._backend.client_file)
            for device in devices
            if device.processes
        }
        return [
            replace(d, processes=self._identities[d.id].fill_in(d.processes)) if d.processes else d
            for d in devices
        ]


def _call(function: Callable[[], None]) -> None:
    function()


def _read_cards(cards: list[_Card], done: SimpleQueue[_Card], patience: float) -> tuple[Device, ...]:
    while not done.empty():
        done.get()  # those that were late last time
    now = time.monotonic()
    waiting = {card for card in cards if card.ask(now)}
    try:
        while waiting:
            waiting.discard(done.get(timeout=patience))
    except Empty:
        pass
    now = time.monotonic()
    return tuple(device for card in cards for device in card.devices(now))


def _listen(requests: SimpleQueue[bytes]) -> None:
    while request := os.read(0, 64):
        requests.put(request)
    os._exit(0)  # the server has gone; shutting the driver down during a call would crash


def _detach() -> int:
    """Set the process up, and return the descriptor for readings."""
    out = os.dup(1)
    os.dup2(2, 1)  # driver libraries print
    faulthandler.enable(out, all_threads=False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which may carry on
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Ends us with the server even when we are stopped, or stuck holding the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    return out


def main(setting: str, crashing: list[int]) -> None:
    """Serve readings from a backend, leaving alone the cards at the `crashing` indexes."""
    out, encoder = os.fdopen(_detach(), "wb"), Encoder()
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()

    def send(reading: Reading) -> None:
        out.write(encoder.encode(reading))
        out.flush()

    try:
        backend, gpus = open_backend(setting)
        status = Status("ok", None, backend.name, backend.driver_version)
        done: SimpleQueue[_Card] = SimpleQueue()
        cards = [_Card(gpu, backend, done, gpu.device.index in crashing) for gpu in gpus]
        send(Reading(status, _read_cards(cards, done, _FIRST_PATIENCE)))
        while requests.get():
            send(Reading(status, _read_cards(cards, done, _PATIENCE)))
    except DriverFault as fault:
        send(Reading(Status(fault.state, str(fault))))
    except Exception as error:
        send(Reading(Status("driver_error", f"The GPU probe failed with {error!r}. Please report this.")))
    finally:
        os._exit(1)
