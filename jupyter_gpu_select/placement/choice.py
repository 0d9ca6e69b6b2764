"""What a user asked for, and its JSON form."""

from dataclasses import dataclass
from typing import Any, Literal

from .errors import Invalid, quoted
from .names import parse_names

Mode = Literal["devices", "cpu", "all"]
Source = Literal["user", "default"]

_MODES: tuple[Mode, ...] = ("devices", "cpu", "all")
_EXAMPLE = '{"mode": "devices", "devices": [0]}'


@dataclass(frozen=True)
class Choice:
    mode: Mode
    devices: tuple[str, ...] = ()  # names, in order; UUIDs once stored

    def to_json(self) -> dict[str, Any]:
        return {"mode": self.mode} | ({"devices": list(self.devices)} if self.mode == "devices" else {})


ALL, CPU = Choice("all"), Choice("cpu")


def parse_choice(body: object) -> Choice:
    if not isinstance(body, dict):
        raise Invalid(f"A choice is a JSON object, such as {_EXAMPLE}.")
    # `source` is let through so that what GET returned can be PUT back.
    if unknown := body.keys() - {"mode", "devices", "source"}:
        raise Invalid(f"A choice has no field {quoted(min(unknown))}. Its fields are mode and devices.")
    given = body.get("mode")
    mode = next((mode for mode in _MODES if isinstance(given, str) and given.strip().lower() == mode), None)
    if mode is None:
        raise Invalid(f"A choice's mode is one of {', '.join(_MODES)}, not {quoted(given)}.")
    names = () if body.get("devices") is None else parse_names(body["devices"])
    if mode == "devices" and not names:
        raise Invalid(
            f'Mode "devices" needs at least one device, as in {_EXAMPLE}. For none, use mode "cpu".'
        )
    if mode != "devices" and names:
        raise Invalid(f'Mode "{mode}" takes no devices. Leave them out, or use mode "devices".')
    return Choice(mode, names)
