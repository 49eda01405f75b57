"""`chatkeep serve`."""

import asyncio
import gc
import signal
from typing import TYPE_CHECKING

from gateway.cli.running import run

if TYPE_CHECKING:
    from gateway.settings import Settings


def serve() -> None:
    """Run the configured channels, the workers, the jobs and the admin listener."""
    run(_serve, log_level=None)


async def _serve(settings: "Settings") -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))

    from gateway.serving import serving

    async with serving(settings):
        # A full collection would otherwise walk every SDK's classes, and stall all replies.
        gc.collect()
        gc.freeze()
        await stop.wait()
