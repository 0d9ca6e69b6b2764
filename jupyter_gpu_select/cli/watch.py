"""The first reading of a command that goes on sampling."""

import asyncio
import time

from ..devices.model import Reading
from ..devices.sampler import Sampler
from .glance import silence


async def first_reading(sampler: Sampler, timeout: float) -> Reading:
    """Waits for `timeout`, which may be shorter or longer than the sampler's own deadline."""
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        reading = await sampler.fresh(left)
        if reading.devices or reading.status.state not in ("starting", "unresponsive"):
            return reading
        await asyncio.sleep(min(0.05, left))
    return silence(timeout)
