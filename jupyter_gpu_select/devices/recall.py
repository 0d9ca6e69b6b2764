"""Completes a probe's reading with what earlier ones said, and with the server's allocation."""

from collections.abc import Mapping
from dataclasses import replace

from .backends import BACKENDS
from .model import Allocation, Device, Health, Reading, Status


class Recall:
    def __init__(self, inherited: Mapping[str, str]) -> None:
        self._inherited = inherited
        self._last_good: Reading | None = None
        self._inventory: object = None
        self._allocation: Allocation | None = None

    def complete(self, reading: Reading) -> Reading:
        if reading.status.state != "ok":
            return self._stale(reading.status, {})
        if not reading.healthy:
            reading = replace(reading, devices=tuple(self._named(device) for device in reading.devices))
        reading = Reading(reading.status, reading.devices, self._allocation_of(reading))
        if any(device.health == "ok" for device in reading.devices):
            self._last_good = reading
            return reading
        first = reading.devices[0]
        status = replace(
            reading.status,
            state="driver_error" if first.health == "lost" else "unresponsive",
            message=f"No GPU can be read. {first.title}: {first.reason}",
        )
        stale = self._stale(status, {device.index: device for device in reading.devices})
        return stale if stale.devices else replace(reading, status=status)

    def _named(self, device: Device) -> Device:
        """A new probe cannot ask a lost card who it is."""
        if device.health != "ok" and not device.identified and self._last_good:
            for known in self._last_good.devices:
                if known.label == device.label:
                    return known.failed(device.health, device.reason or "")
        return device

    def _stale(self, status: Status, failed: Mapping[int, Device]) -> Reading:
        """The last figures that were read, marked as such."""
        last = self._last_good
        if last is None or status.state == "no_gpu":
            return Reading(status)
        devices = []
        for device in last.devices:
            now = failed.get(device.index)
            health: Health = now.health if now else "unresponsive"
            reason = now.reason if now else "The driver cannot be read just now."
            devices.append(replace(device, health=health, reason=reason))
        status = replace(last.status, state=status.state, message=status.message, stale=True)
        return Reading(status, tuple(devices), last.allocation)

    def _allocation_of(self, reading: Reading) -> Allocation | None:
        inventory = [(device.id, device.numbered) for device in reading.devices]
        if inventory != self._inventory:
            self._inventory = inventory
            backend = BACKENDS[reading.status.backend or ""]
            self._allocation = backend.allocation(reading.devices, self._inherited)
        return self._allocation
