"""Asks the probe for readings as demand calls for them, gives it deadlines, and replaces it."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial

from .model import Reading, Status
from .probe_process import Ending, ProbeProcess
from .recall import Recall

# All in seconds.
FRESH_FOR = 1.0
SLOW_INTERVAL = 5.0
_LINGER = 3.0  # so that a script that polls does not start a probe each time
_OPEN_DEADLINE, _READ_DEADLINE = 5.0, 2.0
_GIVE_UP_AFTER = 60.0  # a large machine can take most of this to initialise
_RETRY_DELAYS = (0.25, 1.0, 2.0, 5.0)
_UNWATCHED_RETRY = 60.0
_NO_GPU_RETRY = 12.0
_SETTLED_AFTER = 30.0

# A process stuck inside the driver cannot be killed, so more of them would only pile up.
_MAX_UNKILLABLE = 4

_STARTING = Reading(Status("starting", "Asking the driver for its GPUs."))
_RETRYING = "It is being tried again; if this lasts, check nvidia-smi or reboot the machine."


class Demand(Enum):
    NONE = "none"
    SLOW = "slow"  # only kernels run
    FAST = "fast"  # someone watches


class Sampler:
    """While anything is wrong, a second probe is tried beside the active one, and takes over if it answers.

    Only a new process can get past a stuck call or find a card again, and this way healthy cards stay live.
    """

    def __init__(
        self, backend: str, interval: float, inherited: Mapping[str, str], on_reading: Callable[[], None]
    ) -> None:
        self.reading = _STARTING
        self._backend, self._interval, self._on_reading = backend, interval, on_reading
        self._recall = Recall(inherited)
        self._demand = Demand.NONE
        self._active: ProbeProcess | None = None
        self._trial: ProbeProcess | None = None
        self._killed: list[ProbeProcess] = []
        self._crashing: set[int] = set()
        self._waiters: set[asyncio.Future[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._failures = 0
        self._overdue = self._closed = False
        self._read_at = self._failed_at = self._wanted_at = -math.inf

    def set_demand(self, demand: Demand) -> None:
        if demand is not self._demand:
            self._demand, self._wanted_at = demand, time.monotonic()
            self._step()

    async def fresh(self, timeout: float, max_age: float = FRESH_FOR) -> Reading:
        """A reading at most `max_age` old, or after `timeout` one that says why there is none."""
        self._wanted_at = now = time.monotonic()
        restarting = self._active is not None and not self._active.has_answered
        if not self._overdue and (now - self._read_at > max_age or restarting):
            waiter = asyncio.get_running_loop().create_future()
            self._waiters.add(waiter)
            self._step()
            try:
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(waiter, timeout)
            finally:
                self._waiters.discard(waiter)
                self._wanted_at = time.monotonic()
        self._step()
        return self.reading

    def close(self) -> None:
        self._closed = True
        self._step()

    def _step(self) -> None:
        """Do what is due, and come back when the next thing is."""
        if self._timer:
            self._timer.cancel()
        now = time.monotonic()
        idle_at = self._wanted_at + _LINGER if self._demand is Demand.NONE and not self._waiters else math.inf
        if self._closed or now >= idle_at:
            self._go_idle()
            return
        due = min(idle_at, self._tend_active(now), self._tend_trial(now))
        if due < math.inf:
            self._timer = asyncio.get_running_loop().call_later(due - now, self._step)

    def _tend_active(self, now: float) -> float:
        probe = self._active
        if probe is None:
            if now < (retry_at := self._retry_at()):
                return retry_at
            self._active = self._start(self._crashing)
            return now
        if not probe.awaited:
            interval = self._interval if self._demand is Demand.FAST else max(self._interval, SLOW_INTERVAL)
            if not self._waiters and now < probe.asked_at + interval:
                return probe.asked_at + interval
            probe.ask()
        deadline = probe.asked_at + (_READ_DEADLINE if probe.has_answered else _OPEN_DEADLINE)
        if now < deadline:
            return deadline
        if not self._overdue:
            self._overdue = True
            self._publish(Reading(Status("unresponsive", f"The GPU driver is not responding. {_RETRYING}")))
        if now < probe.asked_at + _GIVE_UP_AFTER:
            return probe.asked_at + _GIVE_UP_AFTER
        self._active = self._kill(probe)
        return now

    def _tend_trial(self, now: float) -> float:
        if self._trial and now >= self._trial.asked_at + _OPEN_DEADLINE:
            self._trial = self._kill(self._trial)
            self._note_failure()
        if self._trial is None:
            settled = self._active and (self._active.has_answered or self._overdue)
            if not settled or self.reading.healthy:
                return math.inf
            if now < (retry_at := self._retry_at()):
                return retry_at
            self._trial = self._start(())
        return self._trial.asked_at + _OPEN_DEADLINE if self._trial else now

    def _retry_at(self) -> float:
        if not self._failures:
            return -math.inf
        delay = _RETRY_DELAYS[min(self._failures, len(_RETRY_DELAYS)) - 1]
        if self._waiters and self._active is None:
            delay = min(delay, FRESH_FOR)
        elif self.reading.status.state == "no_gpu":
            delay = _NO_GPU_RETRY if self._demand is Demand.FAST else math.inf
        elif self._demand is not Demand.FAST and time.monotonic() > self._wanted_at + _LINGER:
            delay = max(delay, _UNWATCHED_RETRY) if self._failures >= len(_RETRY_DELAYS) else delay
        return self._failed_at + delay

    def _start(self, crashing: set[int] | tuple[()]) -> ProbeProcess | None:
        self._killed = [probe for probe in self._killed if not probe.gone]
        if len(self._killed) < _MAX_UNKILLABLE:
            try:
                return ProbeProcess(self._backend, crashing, partial(self._post, asyncio.get_running_loop()))
            except OSError as error:
                status = Status("driver_error", f"The GPU probe could not be started: {error}. {_RETRYING}")
        else:
            status = Status(
                "unresponsive", "The GPU driver is stuck and lets no probe go. Reboot the machine."
            )
        self._note_failure()
        if self._active is None:
            self._publish(Reading(status))
        return None

    def _kill(self, probe: ProbeProcess | None) -> ProbeProcess | None:
        if probe:
            probe.kill()
            self._killed.append(probe)
        return None

    def _post(self, loop: asyncio.AbstractEventLoop, probe: ProbeProcess, event: Reading | Ending) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(self._on_event, probe, event)

    def _on_event(self, probe: ProbeProcess, event: Reading | Ending) -> None:
        if probe is not self._active and probe is not self._trial:
            return
        if isinstance(event, Reading):
            self._on_answer(probe, event)
        elif probe is self._trial:
            self._trial = self._kill(probe)
            self._note_failure()
        else:
            self._active, self._overdue = self._kill(probe), False
            if event.culprit is not None and event.culprit not in self._crashing:
                self._crashing.add(event.culprit)  # and start again at once, without it
            else:
                self._note_failure()
                self._publish(Reading(Status("driver_error", f"{event.message} {_RETRYING}")))
        self._step()

    def _on_answer(self, probe: ProbeProcess, reading: Reading) -> None:
        first = not probe.has_answered
        probe.awaited, probe.has_answered, self._overdue = False, True, False
        if probe is self._trial:
            self._kill(self._active)
            self._active, self._trial = probe, None
            self._crashing.clear()
        if reading.status.state != "ok":
            self._active = self._kill(probe)  # it has nothing more to say
        if reading.healthy:
            self._trial = self._kill(self._trial)
        elif first or self._active is None:
            self._note_failure()
        self._publish(reading)

    def _note_failure(self) -> None:
        now = time.monotonic()
        settled = self.reading.healthy and now - self._failed_at > _SETTLED_AFTER
        self._failures, self._failed_at = 1 if settled else self._failures + 1, now

    def _publish(self, reading: Reading) -> None:
        self.reading, self._read_at = self._recall.complete(reading), time.monotonic()
        self._release_waiters()
        self._on_reading()

    def _release_waiters(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)
        self._waiters.clear()

    def _go_idle(self) -> None:
        self._active, self._trial = self._kill(self._active), self._kill(self._trial)
        self._crashing.clear()
        self._failures, self._overdue = 0, False
        self.reading, self._read_at = _STARTING, -math.inf
        self._release_waiters()
