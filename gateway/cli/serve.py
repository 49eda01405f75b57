"""`chatkeep serve`."""

import asyncio
import signal
from typing import TYPE_CHECKING

from gateway import tuning
from gateway.cli.running import run

if TYPE_CHECKING:
    from gateway.settings import Settings


def serve() -> None:
    """Run the configured channels, the workers, the jobs and the admin listener."""
    run(_serve, as_server=True)


async def _serve(settings: "Settings") -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))

    tuning.before_start()
    from gateway.serving import serving

    async with serving(settings) as server:
        loading = asyncio.create_task(server.gateway.core.embeddings.load())
        loading.add_done_callback(lambda _: tuning.after_start())
        await stop.wait()
