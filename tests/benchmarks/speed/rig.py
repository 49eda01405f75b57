"""A bot in a process of its own, the fakes in this one, and people who talk to it."""

import asyncio
import os
import random
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from sqlalchemy import or_, select

from gateway.runtime.storage import open_store
from sessionstore.schema import turns
from tests import forking
from tests.benchmarks.speed import talk
from tests.fakes.chat_service import Person
from tests.fakes.claude import FakeClaude
from tests.fakes.model_server import echo
from tests.fakes.telegram import FakeTelegram
from tests.harness import ServerProcess, environment_for, settings_from

PATIENCE_SECONDS = 120

_OPENINGS = ("I was thinking about", "Can you help me with", "We finally sorted", "Any ideas on")
_MATTERS = (
    "the roof, my bicycle, our budget, that recipe, the garden, a holiday, the boiler, my talk"
)
_DETAILS = "Sam, the council, my sister, the landlord, our neighbours, the new supplier, the bank"
_ENDINGS = ("before Friday", "since last spring", "without spending much", "if the weather holds")
_SUMMARY = {"narrative": "They talked about the roof.", "topics": ["roof"], "highlights": []}


def sentence(chance):
    """About 80 characters. Hardly two are the same, so nothing is saved by a cache."""
    matter, detail = (chance.choice(listed.split(", ")) for listed in (_MATTERS, _DETAILS))
    opening, ending = chance.choice(_OPENINGS), chance.choice(_ENDINGS)
    return f"{opening} {matter} with {detail} {ending}, item {chance.randrange(10_000)}"


def person(number):
    return Person(f"Person {number}", 10_000 + number)


class Audience(FakeTelegram):
    """Wakes only the person who was answered, so that waiting costs the fakes next to nothing."""

    def __init__(self):
        super().__init__()
        self._waiting = {}
        self._chance = random.Random(1)

    def _publish(self, post):
        if (waiter := self._waiting.pop(post.chat, None)) and not waiter.cancelled():
            waiter.set_result(post.text)

    async def ask(self, who):
        """Seconds until the reply."""
        text, started = talk.question(self._chance), time.perf_counter()
        _, answer = await self._exchange(who, text)
        assert answer.endswith(text[-10:]), answer
        return time.perf_counter() - started

    async def tell(self, who, text, **more):
        """Wait for any answer, and return what was posted."""
        return (await self._exchange(who, text, **more))[0]

    async def _exchange(self, who, text, **more):
        chat = self.chat_id(more.get("group") or who)
        answer = self._waiting[chat] = asyncio.get_running_loop().create_future()
        post = await self.say(who, text, **more)
        async with asyncio.timeout(PATIENCE_SECONDS):
            return post, await answer


@dataclass(frozen=True)
class Load:
    per_second: float
    median_seconds: float
    cpu_seconds: float
    """The bot's, for each message, with all that it put off."""


@dataclass
class Rig:
    telegram: Audience
    claude: FakeClaude
    pids: list[int]
    environment: dict
    store: Any = None
    """Where given, a load ends only once the store shows that nothing is left to do."""

    async def closed_loop(self, people, messages_each):
        """Each person sends their next message as soon as the last is answered."""

        async def chat(who):
            return [await self.telegram.ask(who) for _ in range(messages_each)]

        started, cpu = time.perf_counter(), self.cpu_seconds()
        talks = await asyncio.gather(*(chat(person(number)) for number in range(people)))
        elapsed, waits = time.perf_counter() - started, [wait for each in talks for wait in each]
        await self.quiet()
        return Load(len(waits) / elapsed, median(waits), (self.cpu_seconds() - cpu) / len(waits))

    async def quiet(self):
        """Until the bot has done what it put off, so that this is counted and disturbs nobody."""
        async with asyncio.timeout(5 * PATIENCE_SECONDS):
            while self.store and await self.store.read(_has_work_put_off):
                await asyncio.sleep(0.25)
            while True:
                before = self.cpu_seconds()
                await asyncio.sleep(0.5 if self.store else 2.5)
                if self.cpu_seconds() - before < 0.1:
                    return

    def cpu_seconds(self):
        stats = [
            Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in self.pids
        ]
        return sum(int(each[11]) + int(each[12]) for each in stats) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self):
        statuses = [Path(f"/proc/{pid}/status").read_text() for pid in self.pids]
        return sum(int(each.partition("VmHWM:")[2].split()[0]) for each in statuses) / 1024


def _has_work_put_off(tx):
    undone = or_(turns.c.vector_model == "", turns.c.extract_at.is_not(None))
    return tx.run(select(turns.c.seq).where(undone).limit(1)).first()


def _answer(request):
    if request.schema is None:
        return talk.reply_to(request.last_user_text)
    return _SUMMARY if request.shape == "DaySummary" else echo(request)


def model(**options):
    claude = FakeClaude(**{"record": False} | options)
    claude.responder, claude.piece_characters = _answer, talk.PIECE_CHARACTERS
    return claude


def default_environment(home, *fakes, **settings):
    """Pacing, the rate limit and budgets are off. Everything else is as a user gets it."""
    off = {"embedding_model": "", "user_daily_tokens": 0, "daily_tokens": 0}
    environment = environment_for(home, *fakes, **off | settings)
    del environment["CHATKEEP_TIMING"]
    return environment


@asynccontextmanager
async def chatkeep(home, *, model_delay=0, processes=1, prompt_upkeep=False, **settings):
    """With `prompt_upkeep`, talk is read for facts after 3 s of silence, and not five minutes."""
    home.mkdir(exist_ok=True)
    async with (
        Audience() as telegram,
        model(delay=model_delay) as claude,
        AsyncExitStack() as stack,
    ):
        environment = default_environment(home, telegram, claude, **settings)
        if prompt_upkeep:
            environment["CHATKEEP_TIMING"] = '{"quiet": 3, "tick": 2}'
        # A fork would count the test runner's modules as its memory.
        forking.enabled = False
        servers = [ServerProcess(environment, home / f"log-{n}") for n in range(processes)]
        for server in servers:
            await stack.enter_async_context(server)
            await server.ready()
        rig = Rig(telegram, claude, [server.process.pid for server in servers], environment)
        if prompt_upkeep:
            rig.store = await stack.enter_async_context(open_store(settings_from(environment)))
        yield rig


@asynccontextmanager
async def bare_bot(home):
    async with Audience() as telegram, model() as claude:
        environment = default_environment(home, telegram, claude)
        script = Path(__file__).with_name("bare_bot.py")
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", script, env=environment
        )
        try:
            await telegram.until(lambda: telegram.calls_to("getUpdates"), PATIENCE_SECONDS)
            yield Rig(telegram, claude, [process.pid], environment)
        finally:
            process.kill()
            await process.wait()
