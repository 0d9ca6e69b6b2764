"""Which notebook or console each kernel belongs to."""

import posixpath
from dataclasses import dataclass, replace

from ..placement.store import is_within
from .paths import session_path


@dataclass(frozen=True)
class Session:
    id: str
    path: str | None
    name: str | None
    type: str | None
    kernel_id: str | None = None
    file_deleted: bool = False
    guest: bool = False  # it belongs to another server, and its path names no file here

    @classmethod
    def of(cls, id: str, path: object, name: object, type: object, kernel_id: str | None = None) -> "Session":
        """Jupyter takes any JSON for these fields."""
        texts = [value if isinstance(value, str) else None for value in (name, type)]
        return cls(id, session_path(path, name), texts[0], texts[1], kernel_id)

    @property
    def is_console(self) -> bool:
        """A console has no lasting path, unless it is a notebook's."""
        return self.type == "console" and not (self.path or "").endswith(".ipynb")

    @property
    def title(self) -> str | None:
        return self.name if self.is_console or not self.path else posixpath.basename(self.path)


class Sessions:
    def __init__(self) -> None:
        self._by_id: dict[str, Session] = {}
        self._oldest: dict[str | None, Session] | None = None  # by kernel; None when out of date

    def save(self, session: Session) -> None:
        self._by_id[session.id] = session
        self._oldest = None

    def update(self, session_id: str, changes: dict[str, object]) -> None:
        if known := self._by_id.get(session_id):
            fields = vars(known) | changes
            kernel_id = str(fields["kernel_id"])
            self.save(Session.of(session_id, fields["path"], fields["name"], fields["type"], kernel_id))

    def follow_rename(self, source: str, target: str) -> None:
        """Nobody tells the session of a closed notebook that its file has moved."""
        for session in self._by_id.values():
            if session.path and not session.guest and is_within(session.path, source):
                self.save(replace(session, path=target + session.path[len(source) :]))

    def follow_delete(self, path: str) -> None:
        for session in self._by_id.values():
            if session.path and is_within(session.path, path):
                self.save(replace(session, file_deleted=True))

    def drop_kernel(self, kernel_id: str) -> list[Session]:
        ended = [session for session in self._by_id.values() if session.kernel_id == kernel_id]
        for session in ended:
            del self._by_id[session.id]
        self._oldest = None
        return ended

    def console_at(self, path: str) -> Session | None:
        return next(
            (s for s in self._by_id.values() if s.is_console and s.path == path and not s.guest), None
        )

    def owner(self, kernel_id: str, starter: Session | None) -> Session | None:
        """The session that started a kernel, for as long as it keeps it; then the oldest that shares it."""
        current = self._by_id.get(starter.id) if starter else None
        if current and current.kernel_id == kernel_id:
            return current
        if self._oldest is None:
            self._oldest = {session.kernel_id: session for session in reversed(self._by_id.values())}
        # Jupyter saves a session only after its kernel has started.
        return self._oldest.get(kernel_id) or (None if current else starter)
