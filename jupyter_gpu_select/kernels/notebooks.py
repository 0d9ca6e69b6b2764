"""Each notebook's and console's choice, for the event loop: the disk is touched on a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ..placement.choice import Choice, parse_choice
from ..placement.errors import Invalid
from ..placement.place import Request
from ..placement.store import Records, Store, StoreError, moved, with_field, without
from .sessions import Session

_READ_TIMEOUT, _WRITE_TIMEOUT = 5.0, 20.0

_Task = Literal["read", "write", "parse"]

# A notebook's path under the root, or a console's session.
Subject = str | Session


def subject_of(session: Session | None) -> Subject | None:
    return session and (session if session.is_console else session.path)


class Notebooks:
    def __init__(self, store: Store, root: str, default: Choice, on_change: Callable[[], None]) -> None:
        self.revision = 0
        self._store, self._default, self._on_change = store, default, on_change
        self._root = Path(root).resolve().as_posix().rstrip("/")
        self._records: Records = {}
        self._parsed: dict[str, Choice | None] = {}
        self._consoles: dict[str, Choice] = {}
        self._troubles: dict[_Task, str] = {}
        self._loading: asyncio.Future[Records] | None = None
        # One thread, so that a read comes after the writes that were asked for before it.
        self._disk = ThreadPoolExecutor(1, "gpu-select-store")

    @property
    def problems(self) -> list[str]:
        aside = self._store.set_aside
        damage = aside and f"The file of choices was damaged, and is kept as {aside}. Pick your GPUs again."
        return [problem for problem in (*self._troubles.values(), damage) if problem]

    def request(self, subject: Subject | None) -> Request:
        """What applies, as of the last look at the disk."""
        if isinstance(subject, Session):
            choice = self._consoles.get(subject.id)
        else:
            choice = self._stored_choice(self._key(subject)) if subject else None
        return Request(choice, "user") if choice else Request(self._default, "default")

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

    def follow_rename(self, source: str, target: str) -> None:
        keys = self._key(source), self._key(target)
        self._update(
            lambda records: moved(records, *keys), f"The choice did not follow {source} to {target}."
        )

    def forget(self, path: str) -> None:
        self._update(lambda records: without(records, self._key(path)), f"The choice for {path} remains.")

    def close(self) -> None:
        self._disk.shutdown(wait=False)

    def _key(self, path: str) -> str:
        return f"{self._root}/{path}"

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
                self._report("parse", None)
                self._changed()

        future = asyncio.get_running_loop().run_in_executor(self._disk, work)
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
