"""What is known of each notebook and console, for the event loop: the disk is touched on a thread."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from ..placement.choice import Choice, parse_choice
from ..placement.errors import Invalid
from ..placement.metadata import Declared, declared_by
from ..placement.place import Request, request_for
from ..placement.policy import Policy
from ..placement.store import Records, Store, StoreError, is_within, moved, with_field, without
from .sessions import Session
from .threads import Worker, in_background

_READ_TIMEOUT, _WRITE_TIMEOUT = 5.0, 20.0
_GATHER_PEAKS = 1.0
_MONTH = 30 * 86400  # after which a peak gives way to a lower one, and a note of a release goes

_NOTHING = Declared()
_SHAPES: dict[str, dict[str, type]] = {
    "peak": {"time": int, "bytes": int},
    "released": {"time": int, "message": str},
}

_Task = Literal["read", "write", "parse"]

# A notebook's path under the root, or the session of a console or a guest.
Subject = str | Session


def subject_of(session: Session | None) -> Subject | None:
    return session and (session if session.is_console or session.guest else session.path)


class Notebooks:
    def __init__(self, store: Store, root: str, policy: Policy, on_change: Callable[[], None]) -> None:
        self.revision = 0
        self.released: list[dict[str, Any]] = []  # notes on kernels that were shut down for idling
        self._store, self._policy, self._on_change = store, policy, on_change
        self._root = Path(root).resolve().as_posix().rstrip("/")
        self._records: Records = {}
        self._parsed: dict[str, Choice | None] = {}
        self._consoles: dict[str, Choice] = {}
        self._declared: dict[str, Declared] = {}
        self._new_peaks: dict[str, dict[str, int]] = {}
        self._guest_needs: dict[str, Declared] = {}
        self._troubles: dict[_Task, str] = {}
        self._loading: asyncio.Future[Records] | None = None
        # One thread, so that a read comes after the writes that were asked for before it.
        self._disk = Worker("gpu-select-store")

    @property
    def problems(self) -> list[str]:
        aside = self._store.set_aside
        damage = aside and f"The file of choices was damaged, and is kept as {aside}. Pick your GPUs again."
        return [problem for problem in (*self._troubles.values(), damage) if problem]

    def chosen(self, subject: Subject | None) -> Choice | None:
        if isinstance(subject, Session):
            return self._consoles.get(subject.id)
        return self._stored_choice(self._key(subject)) if subject else None

    def request(self, subject: Subject | None, choice: Choice | None = None) -> Request:
        """What applies as of the last look at the disk, or would under `choice`."""
        return request_for(choice or self.chosen(subject), self.declared(subject), self._policy)

    def declared(self, subject: Subject | None) -> Declared:
        if isinstance(subject, Session):
            return self._guest_needs.get(subject.id, _NOTHING)
        return self._declared.get(subject, _NOTHING) if subject else _NOTHING

    def declare(self, guest: Session, declared: Declared) -> None:
        self._guest_needs[guest.id] = declared
        self._changed()

    async def look_up(self, subject: Subject | None) -> None:
        if isinstance(subject, str):
            await asyncio.gather(self.reload(), self.read_needs(subject))

    async def read_needs(self, path: str) -> None:
        if not path.lower().endswith(".ipynb"):
            return
        with suppress(asyncio.TimeoutError):
            declared = await asyncio.wait_for(
                in_background(lambda: declared_by(self._key(path))), _READ_TIMEOUT
            )
            if declared != self.declared(path):
                self._declared[path] = declared
                self._changed()

    def peak(self, subject: Subject | None) -> int:
        """The most that the notebook has held on one device, in bytes, or 0."""
        if not isinstance(subject, str):
            return 0
        peak = self._new_peaks.get(self._key(subject)) or self._stamped(subject, "peak")
        return int(peak.get("bytes", 0))

    def remember_peak(self, subject: Subject | None, size: int) -> None:
        if not isinstance(subject, str) or not size:
            return
        age = time.time() - self._stamped(subject, "peak").get("time", 0)
        if size > self.peak(subject) * 1.01 or age > _MONTH:
            if (
                not self._new_peaks
            ):  # each write is of the whole file, so those that come together go together
                asyncio.get_running_loop().call_later(_GATHER_PEAKS, self._save_peaks)
            self._new_peaks[self._key(subject)] = {"bytes": size, "time": round(time.time())}

    def note_release(self, path: str, message: str) -> None:
        key, note = self._key(path), {"message": message, "time": round(time.time())}
        self._update(lambda records: with_field(records, key, "released", note), message)

    async def dismiss_release(self, path: str) -> None:
        await self._update(lambda records: with_field(records, self._key(path), "released", None), None)

    async def reload(self) -> None:
        """Look at the disk, where another server may have written. Trouble goes into `problems`."""
        with suppress(asyncio.TimeoutError, StoreError):
            await asyncio.wait_for(asyncio.shield(self.reload_soon()), _READ_TIMEOUT)
            return
        if self._loading:
            self._report("read", f"{self._store.file} is slow to answer, so the last known choices apply.")

    def reload_soon(self) -> "asyncio.Future[Records]":
        if self._loading is None:
            self._loading = self._on_disk("read", self._store.load, "Stored choices do not apply.")
        return self._loading

    async def choose(self, subject: Subject, choice: Choice | None) -> None:
        if isinstance(subject, Session):
            self._consoles.pop(subject.id, None)
            self._consoles |= {subject.id: choice} if choice else {}
            self._changed()
            return
        key, value = self._key(subject), choice and choice.to_json()
        saving = self._update(lambda records: with_field(records, key, "choice", value), None)
        try:
            await asyncio.wait_for(asyncio.shield(saving), _WRITE_TIMEOUT)
        except asyncio.TimeoutError:
            raise StoreError(f"The choice is not saved yet: {self._store.file} is slow to answer.") from None
        except StoreError as error:
            raise StoreError(f"The choice was not saved. {error}") from error

    def end_session(self, session: Session) -> None:
        self._consoles.pop(session.id, None)
        self._guest_needs.pop(session.id, None)

    def follow_rename(self, source: str, target: str) -> None:
        self._save_peaks()
        keys = self._key(source), self._key(target)
        for path in [path for path in self._declared if is_within(path, source)]:
            self._declared[target + path[len(source) :]] = self._declared.pop(path)
        self._update(
            lambda records: moved(records, *keys), f"The choice did not follow {source} to {target}."
        )

    def forget(self, path: str) -> None:
        self._save_peaks()
        self._declared = {kept: needs for kept, needs in self._declared.items() if not is_within(kept, path)}
        self._update(lambda records: without(records, self._key(path)), f"The choice for {path} remains.")

    def close(self) -> None:
        self._save_peaks()
        self._disk.close()

    def _key(self, path: str) -> str:
        return f"{self._root}/{path}"

    def _save_peaks(self) -> None:
        peaks, self._new_peaks = self._new_peaks, {}
        if peaks:
            self._update(
                lambda old: old | {key: old.get(key, {}) | {"peak": peaks[key]} for key in peaks}, None
            )

    def _stamped(self, path: str, field: str) -> dict[str, Any]:
        """A field of a record that has a time and one value, or nothing if it is not well formed."""
        stored = self._records.get(self._key(path), {}).get(field)
        shape = {name: type(value) for name, value in stored.items()} if isinstance(stored, dict) else {}
        return stored if isinstance(stored, dict) and _SHAPES[field].items() <= shape.items() else {}

    def _list_released(self) -> list[dict[str, Any]]:
        keys = [key for key, record in self._records.items() if "released" in record]
        paths = [key[len(self._root) + 1 :] for key in keys if is_within(key, self._root)]
        notes = [(path, self._stamped(path, "released")) for path in paths]
        recent = [(path, note) for path, note in notes if note and time.time() - note["time"] < _MONTH]
        return [{"path": path, "time": note["time"], "message": note["message"]} for path, note in recent]

    def _stored_choice(self, key: str) -> Choice | None:
        stored = self._records.get(key, {}).get("choice")
        if stored is not None and key not in self._parsed:
            try:
                self._parsed[key] = parse_choice(stored)
            except Invalid as error:
                self._parsed[key] = None
                self._report(
                    "parse", f"The stored choice for {key} is ignored. {error} Pick again to replace it."
                )
        return self._parsed.get(key)

    def _update(self, change: Callable[[Records], Records], failure: str | None) -> "asyncio.Future[Records]":
        self._loading = None  # one that is under way would miss this change
        return self._on_disk("write", lambda: self._store.update(change), failure)

    def _on_disk(
        self, task: _Task, work: Callable[[], Records], failure: str | None
    ) -> "asyncio.Future[Records]":
        def finish(future: "asyncio.Future[Records]") -> None:
            if future is self._loading:
                self._loading = None
            error = future.exception()
            self._report(task, f"{failure} {error}" if error and failure else None)
            if not error and (records := future.result()) is not self._records:
                self._records, self._parsed = records, {}
                self.released = self._list_released()
                self._report("parse", None)
                self._changed()

        future = self._disk.submit(work)
        future.add_done_callback(finish)
        return future

    def _report(self, task: _Task, trouble: str | None) -> None:
        if trouble != self._troubles.get(task):
            self._troubles.pop(task, None)
            self._troubles |= {task: trouble} if trouble else {}
            self._on_change()

    def _changed(self) -> None:
        self.revision += 1
        self._on_change()
