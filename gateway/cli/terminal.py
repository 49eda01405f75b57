"""The keyboard's side of the terminal channel."""

import asyncio
import secrets
import signal
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from filelock import AsyncFileLock

from channels.contract import Address, Message
from channels.terminal import TerminalChannel
from gateway.app import Gateway
from gateway.cli.memory import load_embeddings
from gateway.cli.running import note
from gateway.core import open_core
from gateway.jobs import Jobs
from gateway.settings import Settings
from gateway.tasks import Tasks
from sessionstore import leases, sessions


class _Terminal:
    def __init__(self, gateway: Gateway, user: str) -> None:
        self._gateway = gateway
        self._core = gateway.core
        self._address = Address("terminal", user, user)
        self._one_at_a_time = asyncio.Lock()

    async def say(self, text: str) -> None:
        """Returns once the reply is printed."""
        async with self._alone():
            await self.send(text)
            await self._settle()

    async def send(self, text: str) -> None:
        message = Message(f"terminal:{secrets.token_hex(12)}", self._address, text, time.time())
        await self._gateway.intake.accept([message])

    async def has_news(self) -> bool:
        """A reminder, say, or a reply that an earlier run did not live to print."""
        session_id = await self.session_id()
        return bool(session_id) and await self._core.store.read(leases.has_work, session_id)

    async def print_news(self) -> None:
        async with self._alone():
            await self._settle()

    async def session_id(self) -> str | None:
        session = await self._core.store.read(sessions.find, self._address.user)
        return session.id if session else None

    async def _settle(self) -> None:
        # Where the message was refused, there may be only a notice to wait for.
        await self._gateway.settle(await self.session_id() or "nobody")

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Two terminals of one person take turns, or one would print the other's reply."""
        # Names are shared among people, so that erasure leaves no file that is one person's.
        slot = int(self._core.store.keys.hash("terminal", self._address.user), 16) % 256
        path = self._core.settings.home / "locks" / f"{slot:02x}"
        async with self._one_at_a_time, AsyncFileLock(path, mode=0o600):
            yield


async def converse(settings: Settings, user: str, text: str | None) -> bool:
    """False if a script's message failed."""
    channel = TerminalChannel()
    async with open_core(settings) as core:
        gateway = Gateway(core, {channel.platform: channel})
        terminal = _Terminal(gateway, user)
        await load_embeddings(core)
        async with gateway.working():
            if text is None and sys.stdin.isatty() and sys.stdout.isatty():
                await _interact(gateway, terminal, user)
                return True
            async for line in _script(text):
                await terminal.say(line)
                if session_id := await terminal.session_id():
                    await core.embeddings.catch_up(session_id)
    return not channel.failed


async def _script(text: str | None) -> AsyncIterator[str]:
    if text is not None:
        yield text
        return
    while line := await asyncio.to_thread(sys.stdin.readline):
        if line := line.lstrip("\ufeff").strip():
            yield line


async def _interact(gateway: Gateway, terminal: _Terminal, user: str) -> None:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.application import in_terminal
    from prompt_toolkit.completion import WordCompleter

    from gateway.chat.commands.catalogue import MENU

    core = gateway.core
    verbs = {f"/{verb}": purpose for verb, purpose in MENU}
    completer = WordCompleter(list(verbs), meta_dict=verbs, sentence=True)
    keyboard = PromptSession[str]("> ", completer=completer, complete_while_typing=False)

    async def watch_for_news() -> None:
        while True:
            if keyboard.app.is_running and await terminal.has_news():
                async with in_terminal():
                    await terminal.print_news()
            await asyncio.sleep(core.settings.timing.poll)

    model = core.settings.model if core.models else "no model, so answers only quote memory"
    note(f"chatkeep, as {user}, with {model}. /help lists commands; Ctrl-D leaves.")
    background, jobs = Tasks(), Jobs(core, gateway.dispatcher.wake)
    background.start(core.embeddings.keep_up())
    background.start(watch_for_news())
    jobs.start()
    loop = asyncio.get_running_loop()
    try:
        with suppress(EOFError, KeyboardInterrupt):
            while (line := (await keyboard.prompt_async()).strip()) not in ("/quit", "/exit"):
                # While a reply is being written, Ctrl-C stops the reply and not the program.
                signal.signal(
                    signal.SIGINT,
                    lambda *_: loop.call_soon_threadsafe(background.start, terminal.send("/stop")),
                )
                if line:
                    await terminal.say(line)
    finally:
        await jobs.stop()
        await background.stop()
