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
from .attribution import Attribution
from .launcher import Launcher
from .notebooks import Notebooks
from .snapshot import Json, build_snapshot

ANSWER_WITHIN = 2.5  # seconds that a request waits for the driver
# Seconds between rounds of housekeeping. The first comes late enough to stay out of a launch's way.
_ROUND = 2.0


class Monitor:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        root: str,
        kernel_manager: Any,
        inherited: Mapping[str, str],
        log: logging.Logger,
    ) -> None:
        self.settings = settings
        self.history = History()
        self.sampler = Sampler(settings.backend, settings.sample_interval, inherited, self._on_reading)
        self.notebooks = Notebooks(store, root, settings.policy.default, self._changed)
        self.launcher = Launcher(settings, self.sampler, self.notebooks, inherited, self._changed)
        self.hook_problem: str | None = None
        self._kernel_manager = kernel_manager
        self._log = _ChangeLog(log)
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
        self._watcher = None
        self.sampler.close()
        self.notebooks.close()

    async def snapshot(self) -> Json:
        await self.sampler.fresh(ANSWER_WITHIN)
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
        running = self._kernel_manager.list_kernel_ids()
        self.sampler.set_demand(Demand.FAST if self._watcher else Demand.SLOW if running else Demand.NONE)
        if self._watcher:
            self.notebooks.reload_soon()
            if self._snapshot is None or time.time() - self._snapshot["time"] > _ROUND / 2:
                self._publish()  # there may be no readings to do it, and silence means a lost connection
        if self._watcher or running:
            self._schedule_round()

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
        self._snapshot = None
        if self._watcher:
            self._publish()
        else:
            self._log.notices(self._notices())
            self._account()

    def _publish(self) -> None:
        self._publishing = None
        if self._watcher:
            self._watcher(self._build())
        else:
            self._log.notices(self._notices())

    def _account(self) -> Attribution:
        launches = self.launcher.launches.values()
        attribution = Attribution(self.sampler.reading, launches)
        for launch in launches:
            if (used := attribution.usage(launch).memory_used) is not None:
                launch.memory_peak = max(used, launch.memory_peak or 0)
        return attribution

    def _build(self) -> Json:
        manager = self._kernel_manager
        names = {id_: str(manager.get_kernel(id_).kernel_name) for id_ in manager.list_kernel_ids()}
        notices = self._notices()
        self._log.notices(notices)
        self._snapshot = build_snapshot(
            self.sampler.reading, self.settings.policy, self.launcher, self._account(), names, notices
        )
        return self._snapshot

    def _notices(self) -> list[Message]:
        reading = self.sampler.reading
        texts: dict[str, Sequence[str | None]] = {
            "hook": [self.hook_problem],
            "setting": [*self.settings.problems, *problems_on(reading, self.settings.policy)],
            "store": self.notebooks.problems,
            "machine": [reading.allocation.caveat if reading.allocation else None],
        }
        return [Message(code, text) for code, group in texts.items() for text in group if text]


class _ChangeLog:
    """One line for each change of state, however many samples it lasts."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._troubles: list[str] = []
        self._notices: set[Message] = set()

    def reading(self, reading: Reading) -> None:
        status = reading.status
        ill = [
            f"{device.title} is {device.health}. {device.reason}"
            for device in reading.devices
            if device.health != "ok"
        ]
        troubles = [status.message] if status.message else ill
        for trouble in troubles:
            if trouble not in self._troubles:
                self._log.log(logging.INFO if status.state == "no_gpu" else logging.WARNING, "%s", trouble)
        if self._troubles and not troubles:
            self._log.info("Every GPU can be read again.")
        self._troubles = troubles

    def notices(self, notices: list[Message]) -> None:
        for notice in notices:
            if notice not in self._notices:
                self._log.warning("%s", notice.message)
        # Whether a setting is wrong cannot be told without a reading, and that is no change.
        self._notices = {*notices, *(old for old in self._notices if old.code != "store")}
