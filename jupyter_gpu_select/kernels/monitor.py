"""Keeps the snapshot current, for as long as anyone needs it."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..config import Settings, names_devices, problems_on
from ..devices.history import History
from ..devices.model import Reading
from ..devices.sampler import Demand, Sampler
from ..placement.place import Message
from ..placement.store import Store
from .accounts import Accounts
from .activity import Patience
from .board import Board
from .bookkeeper import Bookkeeper
from .caretaker import Caretaker
from .changelog import ChangeLog
from .launcher import Launcher
from .notebooks import Notebooks
from .snapshot import Json, SnapshotBuilder

ANSWER_WITHIN = 2.5  # seconds that a request waits for the driver
# Seconds between rounds of housekeeping. The first comes late enough to stay out of a launch's way.
_ROUND = 2.0
_ELSEWHERE_TIMEOUT = 0.3
_SAVE_PEAKS_EVERY = 30.0


class Monitor:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        data_dir: str,
        root: str,
        kernel_manager: Any,
        inherited: Mapping[str, str],
        log: logging.Logger,
    ) -> None:
        self.settings = settings
        self.history = History()
        self.sampler = Sampler(settings.backend, settings.sample_interval, inherited, self._on_reading)
        self.notebooks = Notebooks(store, root, settings.policy, self._changed)
        self.board = Board(settings.claims_dir, self._changed)
        self.launcher = Launcher(settings, self.sampler, self.notebooks, self.board, inherited, self._changed)
        self.accounts = Accounts(self.launcher)
        self.data_dir = data_dir
        self.bookkeeper = Bookkeeper(settings, data_dir, root, self.launcher, self._changed, log)
        patience = Patience(settings.idle_after, settings.release_idle_after)
        self._caretaker = Caretaker(patience, self.launcher, kernel_manager, log)
        self._builder = SnapshotBuilder(settings.policy, self.launcher, self.accounts)
        self._peaks_saved_at = time.monotonic()
        self._closed = False
        self.hook_problem: str | None = None
        self._kernel_manager = kernel_manager
        self._log = ChangeLog(log)
        self._watcher: Callable[[Json], None] | None = None
        self._round: asyncio.TimerHandle | None = None
        self._publishing: asyncio.Handle | None = None
        self._settings_check: asyncio.Task[Reading] | None = None
        self._snapshot: Json | None = None

    def start(self) -> None:
        self._log.notices(self._notices())
        if names_devices(self.settings.policy):  # only a reading can tell whether the names are right
            self._settings_check = asyncio.create_task(self.sampler.fresh(60))

    def close(self) -> None:
        self._watcher, self._closed = None, True
        self._save_peaks()
        self.bookkeeper.close()
        self.sampler.close()
        self.board.close()
        self.notebooks.close()

    async def catch_up(self) -> None:
        """Wait for a fresh reading and the other servers' claims, but not for ever."""
        elsewhere = [self.board.refresh()]
        if not self._watcher:
            elsewhere.append(self.notebooks.reload_soon())  # type: ignore[arg-type]
        if self.settings.monthly_budget:
            elsewhere.append(self.bookkeeper.keep_up())  # type: ignore[arg-type]
        await self.sampler.fresh(ANSWER_WITHIN)
        await asyncio.wait(elsewhere, timeout=_ELSEWHERE_TIMEOUT)

    async def snapshot(self) -> Json:
        await self.catch_up()
        if self._snapshot is None or time.time() - self._snapshot["time"] > 1:
            return self._build()
        return self._snapshot

    def watch(self, watcher: Callable[[Json], None] | None) -> None:
        """Have each new snapshot passed to `watcher`, until that is None."""
        self._watcher = watcher
        self._keep_house()

    def _keep_house(self) -> None:
        if self._round:
            self._round.cancel()
            self._round = None
        if self._closed:
            return
        running = set(self._kernel_manager.list_kernel_ids())
        self.launcher.reconcile(running)
        if self._watcher or self.bookkeeper.is_billing or any(claim.key for claim in self.board.claims.all):
            self.board.refresh()  # which also puts our file back, if a cleaner took it
        if running:
            self._caretaker.do_round()
        if running or self._watcher:
            self.bookkeeper.keep_up()
        if time.monotonic() - self._peaks_saved_at > _SAVE_PEAKS_EVERY:
            self._save_peaks()
        self.sampler.set_demand(Demand.FAST if self._watcher else Demand.SLOW if running else Demand.NONE)
        if self._watcher:
            self.notebooks.reload_soon()
            if self._snapshot is None or time.time() - self._snapshot["time"] > _ROUND / 2:
                self._publish()  # there may be no readings to do it, and silence means a lost connection
        if self._watcher or running or self.launcher.launches:
            self._schedule_round()

    def _save_peaks(self) -> None:
        self._peaks_saved_at = time.monotonic()
        self.launcher.remember_peaks()

    def _schedule_round(self) -> None:
        self._round = self._round or asyncio.get_running_loop().call_later(_ROUND, self._keep_house)

    def _changed(self) -> None:
        self._snapshot = None
        self._publishing = self._publishing or asyncio.get_running_loop().call_soon(self._publish)
        self._schedule_round()

    def _on_reading(self) -> None:
        reading = self.sampler.reading
        self._log.reading(reading)
        if reading.status.state == "ok":
            self.history.record(time.time(), reading.devices)
        self._caretaker.observe(
            self.accounts.update(reading), {device.id: device for device in reading.devices}
        )
        self._snapshot = None
        self._publish()

    def _publish(self) -> None:
        self._publishing = None
        self.bookkeeper.observe(self.sampler.reading, self.accounts.update(self.sampler.reading))
        if self._watcher:
            self._watcher(self._build())
        else:
            self._log.notices(self._notices())

    def _build(self) -> Json:
        manager = self._kernel_manager
        names = {id_: str(manager.get_kernel(id_).kernel_name) for id_ in manager.list_kernel_ids()}
        notices = self._notices()
        self._log.notices(notices)
        self._snapshot = self._builder.build(self.sampler.reading, names, notices)
        self.bookkeeper.price(self._snapshot, self.sampler.reading)
        return self._snapshot

    def _notices(self) -> list[Message]:
        reading = self.sampler.reading
        texts: dict[str, Sequence[str | None]] = {
            "hook": [self.hook_problem],
            "setting": [
                *self.settings.problems,
                *problems_on(reading, self.settings.policy),
                self.settings.rates.problem_on(reading.devices),
            ],
            "store": self.notebooks.problems,
            "ledger": [self.bookkeeper.problem],
            "claims": [self.board.claims.problem],
            "machine": [reading.allocation.caveat if reading.allocation else None],
        }
        return [Message(code, text) for code, group in texts.items() for text in group if text]
