"""From a choice to the devices of one launch. Everything here is pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..devices.model import Device, Reading
from .choice import Choice, Source
from .errors import Forbidden, Invalid, Refusal, Unavailable
from .names import matching, resolve
from .policy import Policy, obstacles

_PICK_ANOTHER = "Pick another in the GPUs sidebar."


@dataclass(frozen=True)
class Message:
    code: str
    message: str


@dataclass(frozen=True)
class Placement:
    devices: tuple[Device, ...] | None  # in order; empty for no GPU, None for unpinned
    reason: str | None = None
    warning: Message | None = None

    @property
    def ids(self) -> list[str] | None:
        return None if self.devices is None else [device.id for device in self.devices]


@dataclass(frozen=True)
class Request:
    choice: Choice
    source: Source = "user"
    # The devices of the same kernel's last launch; None if the kernel is new.
    previous: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Occupancy:
    """What is placed already, whether or not it holds memory yet."""

    kernels: Mapping[str, int] = field(default_factory=dict)  # by device id


def needs_reading(choice: Choice, policy: Policy) -> bool:
    return choice.mode == "devices" or (choice.mode == "all" and policy.restricts)


def place(request: Request, reading: Reading, policy: Policy, occupancy: Occupancy) -> Placement:
    """Raises Refusal only for a new kernel whose user made the choice. Any other starts with no GPU."""
    try:
        return _place(request, reading, policy, occupancy)
    except Refusal as refusal:
        if request.source == "user" and request.previous is None:
            raise
        whose = "Its choice" if request.source == "user" else "The server's default"
        message = f"This kernel has no GPU. {whose} cannot be met: {refusal}"
        return Placement((), warning=Message("device_unavailable", message))


def accept(choice: Choice, reading: Reading, policy: Policy) -> Choice:
    """A new choice as it is to be stored, with UUIDs for names. Raises Refusal if it cannot be met."""
    if choice.mode == "devices":
        return Choice("devices", tuple(device.id for device in _named(choice.devices, reading, policy)))
    if choice.mode == "all":
        _all("user", reading, policy)
    return choice


def _place(request: Request, reading: Reading, policy: Policy, occupancy: Occupancy) -> Placement:
    choice = request.choice
    if request.source == "default" and policy.broken_default:
        raise Invalid("The setting default_device is wrong. Pick a device in the GPUs sidebar.")
    if choice.mode == "cpu":
        return Placement(())
    if choice.mode == "all":
        return _all(request.source, reading, policy)
    elsewhere = any(not matching(name, reading.devices) for name in choice.devices)
    if request.source == "user" and elsewhere and (reading.healthy or reading.status.state == "no_gpu"):
        return _moved(request, reading, policy, occupancy)
    return Placement(_named(choice.devices, reading, policy))


def _require_driver(reading: Reading) -> None:
    status = reading.status
    if status.state == "starting":
        raise Unavailable("The GPU driver has not answered yet. Try again, or pick CPU only.")
    if status.state != "ok":
        raise Unavailable(f"{status.message} Meanwhile, CPU only works.")


def _named(names: Sequence[str], reading: Reading, policy: Policy) -> tuple[Device, ...]:
    _require_driver(reading)
    blocked = obstacles(reading, policy)
    devices: list[Device] = []
    for name in names:
        device = _resolve(name, reading)
        if device in devices:
            raise Invalid(f"{device.title} is named twice. Name each device once.")
        if obstacle := blocked.get(device.id):
            raise obstacle.kind(f"{device.title} cannot be used. {obstacle.reason} {_PICK_ANOTHER}")
        if device.alone and len(names) > 1:
            raise Invalid(f"{device.title} cannot be combined with other devices. Pick it alone.")
        devices.append(device)
    if policy.max_devices is not None and len(devices) > policy.max_devices:
        raise _too_many(len(devices), policy.max_devices)
    return tuple(devices)


def _resolve(name: str, reading: Reading) -> Device:
    nameless = next((d for d in reading.devices if not d.identified and d.health != "ok"), None)
    if nameless and "-" in name and not matching(name, reading.devices):
        raise Unavailable(
            f"The chosen GPU was not found, and may be {nameless.title}. {nameless.reason} {_PICK_ANOTHER}"
        )
    return resolve(name, reading.devices)


def _too_many(count: int, limit: int) -> Forbidden:
    return Forbidden(
        f"{count} GPUs are too many: a kernel may have at most {limit} here (max_devices_per_kernel). "
        "Pick fewer."
    )


def _on_offer(reading: Reading, policy: Policy) -> list[Device]:
    blocked = obstacles(reading, policy)
    return [device for device in reading.devices if device.id not in blocked]


def _together(devices: Sequence[Device]) -> list[Device]:
    """The most of these that one kernel can have."""
    return [device for device in devices if not device.alone] or list(devices[:1])


def _all(source: Source, reading: Reading, policy: Policy) -> Placement:
    if not policy.restricts:
        return Placement(None)
    if reading.status.state == "no_gpu":
        return Placement(())
    _require_driver(reading)
    devices = _together(_on_offer(reading, policy))
    if not devices:
        raise Unavailable("No GPU is both allowed and usable. The GPUs sidebar gives the reason for each.")
    limit = policy.max_devices
    if limit is None or len(devices) <= limit:
        return Placement(tuple(devices), "Every GPU that this server allows.")
    if source == "user":
        raise _too_many(len(devices), limit)
    return Placement(tuple(devices[:limit]), f"A kernel may have at most {limit} here.")


def _moved(request: Request, reading: Reading, policy: Policy, occupancy: Occupancy) -> Placement:
    def rank(device: Device) -> tuple[bool, int, int]:
        free = (device.memory_total or 0) - (device.memory_used or 0)
        return device.id not in (request.previous or ()), occupancy.kernels.get(device.id, 0), -free

    count = min(len(request.choice.devices), policy.max_devices or len(request.choice.devices))
    offer = sorted(_on_offer(reading, policy), key=rank)
    devices = tuple((offer if count == 1 else _together(offer))[:count])
    instead = ", ".join(device.title for device in devices) or "no GPU"
    message = (
        f"The chosen GPU is not on this machine, so this kernel has {instead}. Pick again to keep a card."
    )
    return Placement(devices, warning=Message("moved", message))
