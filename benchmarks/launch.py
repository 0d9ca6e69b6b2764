"""From asking for a kernel to the result of its first cell."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from .report import BARE, NVDASHBOARD, OURS, Row, against, shown
from .rig import Rig, interleaved, pick, until
from .viewers import viewers

_ROUNDS = 12
_ASLEEP = "ours, asleep"


def measure(rig: Rig) -> Iterator[Row]:
    total: dict[str, list[float]] = defaultdict(list)
    request: dict[str, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        entrants = {BARE: BARE, NVDASHBOARD: NVDASHBOARD, OURS: OURS, _ASLEEP: OURS}
        servers = {name: stack.enter_context(rig.server(kind)) for name, kind in entrants.items()}
        for name, server in servers.items():
            if entrants[name] == OURS:
                pick(server, "train.ipynb", 1)
            for gpu in server.driver.gpus:
                gpu.hold(servers[BARE].pid, 2**30, 10)
            warm_up = server.open("train.ipynb")
            warm_up.run("1")
            warm_up.shutdown()
        stack.enter_context(viewers(servers[OURS], OURS, 1))
        for name in interleaved(list(servers), _ROUNDS):
            if name == _ASLEEP:
                until(lambda: not servers[_ASLEEP].probes(), 30)
            began = time.perf_counter()
            kernel = servers[name].open("train.ipynb")
            request[name].append(1000 * (time.perf_counter() - began))
            devices = kernel.run("import os; print(os.environ.get('CUDA_VISIBLE_DEVICES'))").strip()
            total[name].append(1000 * (time.perf_counter() - began))
            assert devices == ("1" if entrants[name] == OURS else "None"), devices
            kernel.shutdown()

    def medians(times: dict[str, list[float]], ours: str) -> dict[str, float]:
        return {BARE: median(times[BARE]), NVDASHBOARD: median(times[NVDASHBOARD]), OURS: median(times[ours])}

    for ours, state, limit in ((OURS, "probe awake", 1.05), (_ASLEEP, "probe must wake", 1.15)):
        measure = f"a pinned kernel's time to first result, {state}"
        yield against(measure, medians(total, ours), "{:.0f} ms", BARE, limit)
        yield Row("of that, creating the session", shown(medians(request, ours), "{:.0f} ms"))
