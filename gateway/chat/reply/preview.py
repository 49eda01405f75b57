"""Showing that a reply is coming, and then the reply as it grows.

Both use only spare allowance, and a quick reply gets neither. The preview's handle is kept in the
inbox, so whichever process finishes the reply can put it in the preview's place.
"""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from channels.contract import ChannelError, RetryLater
from gateway.chat.delivery import Sender
from gateway.chat.job import Job
from gateway.chat.reply.progress import Progress
from gateway.runtime.tasks import wait_for
from gateway.settings import Settings
from sessionstore.errors import StoreError
from sessionstore.store import Store

# Telegram shows a typing action for five seconds.
_TYPING_EVERY_SECONDS = 4
# A finished reply waits for the call under way, and this one is not worth a long wait.
_TYPING_CALL_SECONDS = 2


class Preview:
    def __init__(
        self, store: Store, sender: Sender, job: Job, progress: Progress, settings: Settings
    ) -> None:
        self._store = store
        self._sender = sender
        self._job = job
        self._channel = sender.channels[job.address.platform]
        self._progress = progress
        self._settings = settings
        self._over = asyncio.Event()
        self.shown = ""
        """Of the reply itself."""
        self._on_screen = ""

    @asynccontextmanager
    async def showing(self) -> AsyncIterator[None]:
        if self._job.task:
            # Nobody is waiting, and it may turn out to have nothing to say.
            yield
            return
        started: list[asyncio.Task[None]] = []
        timer = asyncio.get_running_loop().call_later(
            self._settings.timing.typing_after,
            lambda: started.append(asyncio.create_task(self._run())),
        )
        try:
            yield
        finally:
            timer.cancel()
            self._over.set()
            # Cancelled, a call under way could leave a message that nobody knows of.
            for task in started:
                await task

    async def _run(self) -> None:
        now = asyncio.get_running_loop().time
        typing_due, only_types = now(), self._job.address.platform in self._sender.counting
        previews = self._settings.streaming and not only_types
        with suppress(StoreError):
            while not self._over.is_set():
                asked = 0.0
                if previews and (self._progress.text.strip() or self._progress.doing):
                    try:
                        await self._show()
                    except RetryLater as error:
                        asked = await self._obey(error)
                    except ChannelError:
                        return
                elif now() >= typing_due and await self._may_call(free=only_types):
                    typing_due = now() + await self._type()
                await wait_for(self._over, max(asked, self._pause()))

    async def _type(self) -> float:
        """Returns the seconds until the next time. A failure here never stops the preview."""
        try:
            async with asyncio.timeout(_TYPING_CALL_SECONDS):
                await self._channel.typing(self._job.reply_address)
        except RetryLater as error:
            return max(await self._obey(error), _TYPING_EVERY_SECONDS)
        except (ChannelError, TimeoutError):
            return math.inf
        return _TYPING_EVERY_SECONDS

    async def _obey(self, error: RetryLater) -> float:
        await self._sender.obey(self._job.address, error)
        return error.seconds or 0

    async def _show(self) -> None:
        if self._wanted == self._on_screen or not await self._may_call() or not self._wanted:
            return
        self.shown, self._on_screen = self._progress.text, self._wanted
        address, former = self._job.address, self._progress.preview
        handle = await self._channel.preview(address, self._on_screen, former)
        if handle != self._progress.preview:
            self._progress.preview = handle
            await self._store.write(self._job.note, preview=handle)

    @property
    def _wanted(self) -> str:
        text, doing = self._progress.text, self._progress.doing
        return f"{text.rstrip()}\n\n{doing}…".lstrip() if doing else text

    async def _may_call(self, *, free: bool = False) -> bool:
        if not (free or await self._sender.spare(self._job.address)):
            return False
        # An erased person sees no more of the reply.
        await self._store.read_inline(self._job.check)
        return not self._over.is_set()

    def _pause(self) -> float:
        every = self._settings.timing.preview_every
        if self._job.address.platform == "terminal" or not self.shown:
            return every / 7
        return every if self._job.address.private else 2 * every
