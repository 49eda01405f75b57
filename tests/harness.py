"""Ways to run chatkeep in a test: in this process, as a real server, and as a command."""

import asyncio
import json
import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import aiohttp
import pytest
from sqlalchemy import func, select

from gateway.people.access import People
from gateway.runtime import pruning
from gateway.serve import serving
from gateway.settings import Settings
from sessionstore import schema, sessions
from sessionstore.erasure import lifetimes
from tests import forking
from tests.fakes.slack import FakeSlack
from tests.matrix.service import Matrix
from tests.servers import free_port

PROGRAM = forking.PROGRAM
ADMIN_TOKEN = "admin-token-for-tests"

# Short waits, and no background work or preview unless a test asks for it.
TIMING = {"retry": 0.02, "poll": 0.1, "tick": 3600, "typing_after": 60, "shutdown": 1, "hold": 0.2}
DEFAULTS = {
    "CHATKEEP_ACCESS": "open",
    "CHATKEEP_ADMIN_TOKEN": ADMIN_TOKEN,
    "CHATKEEP_EMBEDDING_MODEL": "off",
    "CHATKEEP_PACE_SENDS": "false",
    "CHATKEEP_PORT": "0",
    "CHATKEEP_USER_RATE_PER_MINUTE": "0",
    "CHATKEEP_WEBHOOK_HOST": "127.0.0.1",
}

without_matrix = pytest.mark.parametrize("platform", ["telegram", "slack"], indirect=True)
"""For a test of what Matrix lacks: previews, webhooks, a person's language, or a second `added`."""


def environment_for(home, *fakes, timing=None, **settings):
    """Lower-case names are chatkeep's own settings. The machine's real tokens are left out."""
    ours = ("CHATKEEP_", "ANTHROPIC_", "OPENAI_", "TELEGRAM_", "SLACK_", "MATRIX_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    environment |= DEFAULTS | {"CHATKEEP_HOME": str(home)}
    environment["CHATKEEP_TIMING"] = json.dumps(TIMING | (timing or {}))
    for fake in fakes:
        environment |= fake.environment
    for name, value in settings.items():
        environment[name if name.isupper() else f"CHATKEEP_{name.upper()}"] = str(value)
    return environment


def settings_from(environment):
    with patch.dict(os.environ, environment, clear=True):
        return Settings()


def slash(platform):
    """What a command starts with on this fake."""
    return "!" if isinstance(platform, FakeSlack | Matrix) else "/"


async def eventually(check, timeout=60):
    """For state that announces no change: polls until `check` gives something, and returns it."""
    async with asyncio.timeout(timeout):
        while not (result := await check()):
            await asyncio.sleep(0.02)
    return result


class RunningClock:
    """The real time, which a test can move on."""

    ahead = 0.0

    def __call__(self):
        return time.time() + self.ahead

    def advance(self, seconds=0, *, days=0):
        self.ahead += seconds + days * 86_400


class Bot:
    """All of `chatkeep serve`, in this process, talking to the fakes through the real SDKs."""

    def __init__(self, home, *fakes, **settings):
        self.home = Path(home)
        self.fakes = fakes
        self.platforms = [fake for fake in fakes if hasattr(fake, "say")]
        self.options = settings
        self.clock = RunningClock()
        self._running = AsyncExitStack()

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()

    @property
    def environment(self):
        return environment_for(self.home, *self.fakes, **self.options)

    async def start(self, **changes):
        self.options |= changes
        self.settings = settings_from(self.environment)
        self.server = await self._running.enter_async_context(serving(self.settings, self.clock))
        self.gateway = self.server.gateway
        self.core = self.gateway.core
        self.store = self.core.store
        self.people = People(self.store, self.settings, "a test")
        self.url = f"http://127.0.0.1:{self.server.admin_port}"
        await self.core.embeddings.load()

    async def stop(self):
        await self._running.aclose()

    async def restart(self, **changes):
        await self.stop()
        await self.start(**changes)

    async def idle(self):
        """Until all that the platforms were given is accepted, answered and sent."""
        async with asyncio.timeout(60):
            for platform in self.platforms:
                await platform.acknowledged()
            await self.gateway.settle()

    async def ask(self, platform, person, text="", **how):
        """Say something, and return all that the bot then said in that chat."""
        chat = how.get("group") or person
        before = {post.id for post in platform.sent_to(chat)}
        await platform.say(person, text, **how)
        await self.idle()
        return "\n".join(post.text for post in platform.sent_to(chat) if post.id not in before)

    async def compact(self):
        """One round of what `chatkeep compact --confirm` does, so a test may skip a year."""
        report = await self.core.upkeep.run_due(eager=True)
        await self.store.write(lifetimes.confirm)
        await pruning.run(self.store)
        await self.core.embeddings.catch_up_everyone()
        return report

    async def texts(self, user, section="turns"):
        return [item["text"] for item in (await self.people.export(user))[section]]

    async def session(self, user):
        return await self.store.read(sessions.find, user)

    async def rows(self):
        """How many rows each table of people's data has."""

        def count(tx):
            return +Counter(
                {
                    table.name: tx.run(select(func.count()).select_from(table)).scalar()
                    for table in (schema.sessions, *schema.OWNED)
                }
            )

        return await self.store.read(count)


class ServerProcess:
    """A real `chatkeep serve`. Its log is in `log`, a file."""

    def __init__(self, environment, log):
        self.environment = environment | {"CHATKEEP_PORT": str(free_port())}
        self.url = f"http://127.0.0.1:{self.environment['CHATKEEP_PORT']}"
        self.log = Path(log)
        self.process = None

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.kill()

    async def start(self):
        with Path(os.devnull).open() as nothing, self.log.open("ab") as log:
            streams = nothing.fileno(), log.fileno(), log.fileno()
            self.process = await forking.start(
                ["serve"], self.environment, self.log.parent, streams
            )

    async def readiness(self):
        """The body of /readyz, or None while nothing listens."""
        assert self.process.returncode is None, self.log.read_text()
        try:
            async with aiohttp.request("GET", f"{self.url}/readyz") as response:
                return await response.json()
        except aiohttp.ClientError:
            return None

    async def ready(self):
        async def check():
            return (await self.readiness() or {}).get("ready")

        await eventually(check, 150)

    async def kill(self, with_signal=signal.SIGKILL):
        if self.process.returncode is None:
            self.process.send_signal(with_signal)
        return await self.process.wait()


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


async def chatkeep(environment, *arguments, stdin="", cwd=None):
    """Run the real program, with no terminal."""
    cwd = cwd or Path(environment["CHATKEEP_HOME"]).parent
    (its_in, to_in), (from_out, its_out), (from_err, its_err) = os.pipe(), os.pipe(), os.pipe()
    with ExitStack() as closing:
        threads = ThreadPoolExecutor(3)
        closing.callback(threads.shutdown, wait=False)
        threads.submit(_feed, to_in, stdin)
        reading = [asyncio.wrap_future(threads.submit(_drain, end)) for end in (from_out, from_err)]
        for end in (streams := (its_in, its_out, its_err)):
            closing.callback(os.close, end)
        process = await forking.start(arguments, environment, cwd, streams)
    try:
        return Result(await process.wait(), *await asyncio.gather(*reading))
    finally:
        if process.returncode is None:
            process.kill()


def _feed(descriptor, text):
    with suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
        pipe.write(text.encode())


def _drain(descriptor):
    with os.fdopen(descriptor, "rb") as pipe:
        return pipe.read().decode()
