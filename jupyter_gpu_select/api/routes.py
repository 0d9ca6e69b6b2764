"""The handler table."""

from typing import Any

from ..kernels.bench import Bencher
from ..kernels.check import Checker
from ..kernels.monitor import Monitor
from ..remote.host_routes import GuestChoiceHandler, GuestHandler
from .advice import AdviceHandler, ExplainHandler
from .bench import BenchHandler
from .check import CheckHandler
from .choices import ChoiceHandler
from .cleanup import LeftoverHandler, ReleasedHandler
from .readings import HistoryHandler, SnapshotHandler
from .stream import Audience, StreamHandler
from .usage import UsageCsvHandler, UsageHandler

PREFIX = "/gpu-select/v1"


def routes(monitor: Monitor) -> list[tuple[str, type, dict[str, Any]]]:
    shared = {"monitor": monitor}
    return [
        (f"{PREFIX}/snapshot", SnapshotHandler, shared),
        (f"{PREFIX}/history", HistoryHandler, shared),
        (f"{PREFIX}/stream", StreamHandler, shared | {"audience": Audience(monitor)}),
        (f"{PREFIX}/choices/(?P<path>.*)", ChoiceHandler, shared),
        (f"{PREFIX}/advice", AdviceHandler, shared),
        (f"{PREFIX}/usage", UsageHandler, shared),
        (f"{PREFIX}/usage/csv", UsageCsvHandler, shared),
        (f"{PREFIX}/bench", BenchHandler, shared | {"bencher": Bencher(monitor)}),
        (f"{PREFIX}/guests/(?P<kernel_id>[^/]+)", GuestHandler, shared),
        (f"{PREFIX}/guest-choice", GuestChoiceHandler, shared),
        (f"{PREFIX}/leftovers/(?P<pid>[^/]+)", LeftoverHandler, shared),
        (f"{PREFIX}/released/(?P<path>.*)", ReleasedHandler, shared),
        (f"{PREFIX}/kernels/(?P<kernel_id>[^/]+)/explain", ExplainHandler, shared),
        (
            f"{PREFIX}/kernels/(?P<kernel_id>[^/]+)/check",
            CheckHandler,
            shared | {"checker": Checker(monitor)},
        ),
    ]
