"""The value that marks every process of one launch, and tells where it came from after the launch is gone."""

import json
import os
import secrets
from dataclasses import dataclass
from functools import lru_cache

from .machine import pid_namespace, start_stamp


@dataclass(frozen=True)
class Marker:
    token: str
    name: str  # the notebook's path, or whatever else was launched
    owner_pid: int  # the server or command that launched it
    owner_stamp: float | None
    namespace: str | None  # of that PID

    @classmethod
    def new(cls, name: str) -> "Marker":
        return cls(secrets.token_hex(12), name[:1024], os.getpid(), start_stamp(os.getpid()), pid_namespace())

    @property
    def text(self) -> str:
        return json.dumps([self.token, self.name, self.owner_pid, self.owner_stamp, self.namespace])

    def is_disowned(self) -> bool:
        """Whether no other running server or command can be answerable for it."""
        if self.namespace != pid_namespace():
            return False
        return self.owner_pid == os.getpid() or start_stamp(self.owner_pid) != self.owner_stamp


@lru_cache(maxsize=4096)
def parse_marker(text: str | None) -> Marker | None:
    try:
        fields = json.loads(text or "")
    except (ValueError, RecursionError):
        return None
    match fields:
        case [str(token), str(name), int(pid), int() | float() | None as stamp, str() | None as space]:
            return Marker(token, name, pid, stamp, space) if 0 < pid < 2**31 else None
    return None
