"""The handler table."""

from typing import Any

from ..kernels.monitor import Monitor
from .choices import ChoiceHandler
from .readings import HistoryHandler, SnapshotHandler
from .stream import Audience, StreamHandler

PREFIX = "/gpu-select/v1"


def routes(monitor: Monitor) -> list[tuple[str, type, dict[str, Any]]]:
    shared = {"monitor": monitor}
    return [
        (f"{PREFIX}/snapshot", SnapshotHandler, shared),
        (f"{PREFIX}/history", HistoryHandler, shared),
        (f"{PREFIX}/stream", StreamHandler, shared | {"audience": Audience(monitor)}),
        (f"{PREFIX}/choices/(?P<path>.*)", ChoiceHandler, shared),
    ]
