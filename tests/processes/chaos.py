"""Three real servers under load, while everything that they rely on fails in turn.

    python -m tests.processes.chaos --seed 1 --rounds 5 [--messages 20000]

The seed fixes the faults, their order and their length, and who says what when. Where in its work
a fault finds a process is up to the machine.
"""

import argparse
import asyncio
import json
import random
import re
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from channels.parts import REPEAT_MARK
from sessionstore.erasure.verification import verify
from sessionstore.rooms import days
from sessionstore.tables import TURNS
from tests.fakes.chat_service import TEAM, Person
from tests.fakes.claude import FakeClaude, echo
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.harness import eventually
from tests.processes import calls
from tests.processes.fleet import Fleet
from tests.processes.ledger import WORD, audit, crowd
from tests.processes.rooms import ROOM_WORD, Room
from tests.servers import PostgreSQL, Redis

PEOPLE = 12
BUSY_PEOPLE = 60
CALLERS = 4
LEASE = 4
_PATIENCE_SECONDS = 180
_COMMAND_ATTEMPTS = 30
_ANY_WORD = re.compile(f"{WORD.pattern}|{ROOM_WORD.pattern}")
_LONGEST_RUN = 30
_MESSAGES_TO_A_FILE = 250
# Telegram takes twenty posts a minute in a group.
_QUESTIONS_IN_A_ROUND = 2
# Of each member. A digest is cut at 2,000 bytes, and the audit looks for every word in it.
_WORDS_IN_A_DIGEST = 30


@dataclass(frozen=True)
class Outcome:
    violations: list[str]
    tally: dict[str, int]


class Chaos:
    def __init__(self, seed, fleet, claude, postgresql, redis, office, rounds, messages):
        self._seed = seed
        self._fleet = fleet
        self._claude = claude
        self._postgresql = postgresql
        self._redis = redis
        everyone = crowd(PEOPLE + rounds + BUSY_PEOPLE, *fleet.platforms)
        self._regulars, self._leavers = everyone[:PEOPLE], everyone[PEOPLE:-BUSY_PEOPLE]
        self._busy, self._busy_said = everyone[-BUSY_PEOPLE:], 0
        self._messages_in_a_round = -(-messages // rounds)
        self._rooms = [
            Room(platform, rounds, 2000 + 1000 * n) for n, platform in enumerate(fleet.platforms)
        ]
        self._members = [member for room in self._rooms for member in room.members]
        self._office = office
        self._callers = [
            calls.Caller(fleet.platforms[n % 2], Person(f"Caller {n}", 9000 + n))
            for n in range(CALLERS)
        ]
        self._rounds_begun = 0
        self._pauses = defaultdict(asyncio.Lock)
        self._last_post = {}
        self._silent = set()
        self._faults = self._said = 0
        self._round_is_on = asyncio.Event()

    async def run(self):
        everyone = [*self._regulars, *self._leavers]
        await asyncio.gather(*(room.open() for room in self._rooms))
        async with asyncio.TaskGroup() as load:
            for room in self._rooms:
                for member in room.members:
                    load.create_task(self._talk_in_a_room(room, member))
            for ledger in everyone:
                load.create_task(self._talk(ledger))
            for caller in self._callers:
                load.create_task(self._call(caller))
            slowness = load.create_task(self._slow_the_office())
            for number, leaver in enumerate(self._leavers):
                await self._round(number, leaver)
            self._silent.update(each.user for each in (*everyone, *self._members, *self._callers))
            slowness.cancel()
            self._round_is_on.set()
        return await self._judge()

    async def _round(self, number, leaver):
        admin = asyncio.create_task(self._administer(self._dice("admin", number), leaver))
        leaving = asyncio.gather(*(self._leave(room, number) for room in self._rooms))
        self._rounds_begun += 1
        busy = asyncio.gather(*(self._talk_fast(ledger, number) for ledger in self._busy))
        self._round_is_on.set()
        await self._claude.called(self._claude.calls + PEOPLE, timeout=_PATIENCE_SECONDS)
        await self._break_everything(self._dice("faults", number))
        self._round_is_on.clear()
        await asyncio.gather(admin, leaving)
        for server in self._fleet.servers:
            await self._recover(server)
        await busy
        print(f"round {number + 1} is over", file=sys.stderr)

    def _dice(self, *purpose):
        """One for each task, so that what it draws does not depend on how the tasks interleave."""
        return random.Random(repr((self._seed, *purpose)))

    async def _talk(self, ledger):
        dice = self._dice("talk", ledger.user)
        while True:
            await asyncio.sleep(dice.uniform(0.1, 3))
            await self._round_is_on.wait()
            async with self._pauses[ledger.user]:
                if ledger.user in self._silent:
                    return
                await self._say(ledger)

    async def _talk_fast(self, ledger, number):
        """The round's share of the messages, in runs. Each waits for the answer to the last."""
        dice, platform = self._dice("fast", ledger.user, number), ledger.platform

        def is_answered():
            latest = platform.sent_to(ledger.person)[-4:]
            return any(ledger.said[-1] in WORD.findall(post.text) for post in latest)

        while self._busy_said < self._messages_in_a_round * self._rounds_begun:
            for _ in range(dice.randint(1, _LONGEST_RUN)):
                self._busy_said += 1
                await self._say(ledger, with_a_file=self._busy_said % _MESSAGES_TO_A_FILE == 1)
            # The fakes would wake every waiter at every call.
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while not is_answered():
                    await asyncio.sleep(0.2)

    async def _say(self, ledger, *, with_a_file=False):
        self._said += 1
        self._last_post[ledger.user] = await ledger.speak(with_a_file=with_a_file)
        await _in_order(ledger.platform, ledger.person)

    async def _call(self, caller):
        """Some questions are left open, and some approved twice."""
        dice = self._dice("call", caller.user)
        while True:
            await asyncio.sleep(dice.uniform(0.1, 1))
            await self._round_is_on.wait()
            if caller.user in self._silent:
                return
            question = await caller.be_asked()
            for _ in range(dice.choice([0, 1, 1, 1, 2])):
                await caller.platform.redeliver(await caller.approve(*question))

    async def _slow_the_office(self):
        """So that faults find calls under way."""
        while True:
            self._office.gate.unlink()
            try:
                await asyncio.sleep(2)
            finally:
                self._office.gate.touch()
            await asyncio.sleep(0.1)

    async def _talk_in_a_room(self, room, member):
        dice, questions = self._dice("talk", member.user), Counter()
        while True:
            await asyncio.sleep(dice.uniform(0.1, 2))
            await self._round_is_on.wait()
            async with self._pauses[member.user]:
                number = self._rounds_begun - 1
                if member.user in self._silent:
                    return
                if not room.talks_in(number, member):
                    continue
                if dice.random() < 0.2 and questions[number] < _QUESTIONS_IN_A_ROUND:
                    questions[number] += 1
                    await member.ask()
                else:
                    late = dice.random() < 0.5 and len(member.yesterday) < _WORDS_IN_A_DIGEST
                    self._last_post[member.user] = await member.talk(yesterday=late)
                    if dice.random() < 0.2:
                        await member.platform.redeliver(self._last_post[member.user])

    async def _leave(self, room, number):
        """One member opts out and one is erased, each while a question of theirs is under way."""
        dice, platform = self._dice("leave", room.admin.user, number), room.platform
        quitter, leaver = room.quitters[number], room.leavers[number]
        for member in dice.sample([quitter, leaver], 2):
            await asyncio.sleep(dice.uniform(2, 6))
            async with self._pauses[member.user]:
                post = await member.talk(yesterday=True)
                await member.ask()
                await _in_order(platform, TEAM)
                if member is quitter:
                    await member.command("optout")
                    await _in_order(platform, TEAM)
                else:
                    await self._erase_by_command(member.user)
                    self._silent.add(member.user)
                member.note_withdrawal()
                await platform.redeliver(post)

    async def _break_everything(self, dice):
        victims = dice.sample(self._fleet.servers, 2)
        faults = [
            partial(self._kill, victims[0]),
            partial(self._freeze, victims[1]),
            self._lose_redis,
            self._restart_postgresql,
        ]
        for fault in dice.sample(faults, len(faults)):
            await asyncio.sleep(dice.uniform(0.5, 2))
            self._faults += 1
            await fault(dice)

    async def _kill(self, server, dice):
        await server.kill()
        await asyncio.sleep(dice.uniform(0, 1))
        await server.start()

    async def _freeze(self, server, dice):
        server.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(LEASE + dice.uniform(1, 3))
        server.process.send_signal(signal.SIGCONT)

    async def _lose_redis(self, dice):
        await asyncio.to_thread(self._redis.flush)
        await asyncio.sleep(dice.uniform(0, 1))
        await _take_away(self._redis, dice.uniform(0.5, 3))

    async def _restart_postgresql(self, dice):
        await _take_away(self._postgresql, dice.uniform(0, LEASE + 1))

    async def _recover(self, server):
        """One that starts while the database is away gives up, and a supervisor tries again."""

        async def is_ready():
            if server.process.returncode is not None:
                last_words = server.log.read_text().splitlines()[-1]
                assert "is unavailable" in last_words, last_words
                await server.start()
            return (await server.readiness() or {}).get("ready")

        await eventually(is_ready, _PATIENCE_SECONDS)

    async def _administer(self, dice, leaver):
        historian, returner = dice.sample(self._regulars, 2)
        await asyncio.gather(self._import(historian, dice), self._import(leaver, dice))
        compacting = asyncio.create_task(self._command("compact"))
        await self._erase(leaver, returns=False)
        await self._erase(returner, returns=True)
        await compacting

    async def _import(self, ledger, dice):
        noon = datetime.now(UTC).replace(hour=12)
        lines = []
        for days_ago in dice.sample(range(1, 8), 4):
            at, words = noon - timedelta(days=days_ago), [ledger.new_word(), ledger.new_word()]
            ledger.imported[at.date().isoformat()].append(words)
            lines += [{"id": w, "role": "user", "text": w, "time": at.isoformat()} for w in words]
        file = self._fleet.folder / f"history-{ledger.person.number}.jsonl"
        file.write_text("\n".join(map(json.dumps, lines)))
        await self._command("import", ledger.user, file)

    async def _erase(self, ledger, *, returns):
        async with self._pauses[ledger.user]:
            # Their reply, and any summary or extraction, stays in flight until they are erased.
            theirs = f"p{ledger.person.number}w"
            self._claude.hold(when=lambda request: theirs in request.last_user_text)
            await self._say(ledger, with_a_file=True)
            await self._erase_by_command(ledger.user)
            ledger.note_erasure()
            self._claude.release()
            await ledger.platform.redeliver(self._last_post[ledger.user])
            if returns:
                await self._say(ledger)
            else:
                self._silent.add(ledger.user)

    async def _erase_by_command(self, user):
        # Telegram dates by whole seconds, and a message of the erasure's own second is kept.
        await asyncio.sleep(1)
        await self._command("users", "erase", user, "--yes", done="nothing is kept")

    async def _command(self, *arguments, done=None):
        """Again while the database is away. `done` is how it says that a failed try did work."""
        for attempt in range(_COMMAND_ATTEMPTS):
            result = await self._fleet.command(*arguments)
            if result.code == 0 or (attempt and done and done in result.err):
                return
            if "unavailable" not in result.err or "Traceback" in result.err:
                break
        raise AssertionError(f"chatkeep {arguments[0]} failed: {result.err}")

    async def _judge(self):
        fleet = self._fleet
        await fleet.idle(_PATIENCE_SECONDS)

        def is_compacted(tx):
            due = TURNS.select.where(TURNS.c.summarise_at <= tx.now)
            return not tx.run(due).first()

        await eventually(partial(fleet.store.read, is_compacted), _PATIENCE_SECONDS)
        await eventually(self._is_digested, _PATIENCE_SECONDS)
        prompts = [" ".join(_ANY_WORD.findall(each.text)) for each in self._claude.requests]
        staying = [*self._regulars, *(ledger for ledger in self._busy if ledger.said)]
        violations = await audit(fleet, staying, prompts, faults=self._faults)
        for room in self._rooms:
            violations += await room.audit(fleet)
        for caller in self._callers:
            violations += await caller.audit(fleet, self._office.sent)
        # One is survived by trying again, but only after both sides have stood still for a second.
        violations += _deadlocks(self._postgresql)
        for leaver in [*self._leavers, *(each for room in self._rooms for each in room.leavers)]:
            if (found := await verify(fleet.store, leaver.user)).status != "erased":
                violations.append(f"{leaver.user}: erased, but left in {found.leftovers}")
        everyone = [*staying, *self._leavers]
        posts = [post for platform in fleet.platforms for post in platform.sent]
        tally = {
            "faults": self._faults,
            "messages sent": self._said
            + sum(each.words for each in (*self._members, *self._callers)),
            "messages kept": sum(len(ledger.said) for ledger in everyone),
            "files kept": sum(len(ledger.files) for ledger in everyone),
            "turns erased": sum(len(ledger.erased) for ledger in everyone),
            "days summarised": sum(len(ledger.imported) for ledger in everyone),
            "heard in rooms": sum(len(member.talked) for member in self._members),
            "asked in rooms": sum(len(member.owed) for member in self._members),
            "digested": sum(len(member.yesterday) for member in self._members),
            "unheard or withdrawn": sum(len(member.unheard) for member in self._members),
            "calls approved": sum(len(caller.approved) for caller in self._callers),
            "calls made": len(self._office.sent),
            "told as unsure": sum(calls.UNSURE in post.text for post in posts),
            "model calls": len(self._claude.chats),
            "posts": len(posts),
            "marked as repeats": sum(REPEAT_MARK in post.text for post in posts),
        }
        return Outcome(violations, tally)

    async def _is_digested(self):
        """A day that a killed server had claimed would wait ten minutes, but for the command."""
        if await self._fleet.store.read(days.due, eager=True):
            await self._command("compact")
        return not await self._fleet.store.read(days.due, eager=True)


async def _in_order(platform, chat):
    """Slack keeps no order between sockets, so there the order to keep is that of acceptance."""
    if isinstance(platform, FakeSlack):
        name = platform.chat_id(chat)
        sent = {key for key, envelope in platform.pending.items() if envelope.chat == name}
        await platform.until(lambda: sent.isdisjoint(platform.pending), _PATIENCE_SECONDS)


def _deadlocks(postgresql):
    log = (postgresql.folder / "server.log").read_text()
    return re.findall(r"deadlock detected\n.*\n(?:\t.*\n)*", log)


async def _take_away(server, seconds):
    await asyncio.to_thread(server.stop)
    await asyncio.sleep(seconds)
    await asyncio.to_thread(server.start)


def _respond(request):
    """A summary lists the words of its day. In a room, all that was shown is repeated."""
    in_rooms = " ".join(dict.fromkeys(ROOM_WORD.findall(request.text)))
    if request.shape == "RoomDigest":
        lists = dict.fromkeys(("decisions", "owners", "open_questions"), ())
        return {"narrative": in_rooms, **lists}
    if in_rooms and not request.structured:
        return f"I know of {in_rooms}"
    if request.shape == "DaySummary":
        narrative = " ".join(WORD.findall(request.last_user_text))
        return {"narrative": narrative, "topics": [], "highlights": []}
    return calls.respond(request) or echo(request)


async def run(seed, rounds, folder, messages=0):
    async with AsyncExitStack() as running:
        postgresql, redis = running.enter_context(PostgreSQL()), running.enter_context(Redis())
        fakes = [FakeTelegram(), FakeSlack(), FakeClaude(delay=0.4)]
        *_, claude = [await running.enter_async_context(fake) for fake in fakes]
        claude.responder = _respond
        office = await running.enter_async_context(calls.open_office(folder))
        fleet = Fleet(
            folder,
            *fakes,
            timing={"lease": LEASE, "tick": 2, "quiet": 2, "poll": 0.5, "retry": 0.2},
            database_url=postgresql.create_database(),
            keys_url=postgresql.create_database(),
            redis_url=redis.url,
            mcp_file=office.mcp_file,
            pace_sends=True,
            user_rate_per_minute=1000,
            user_daily_tokens=0,
            daily_tokens=0,
        )
        await running.enter_async_context(fleet)
        await fleet.start(3)
        chaos = Chaos(seed, fleet, claude, postgresql, redis, office, rounds, messages)
        return await chaos.run()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, nargs="+", default=[1], help="one run for each")
    parser.add_argument("--rounds", type=int, default=5, help="each has every fault once")
    parser.add_argument("--messages", type=int, default=0, help="at least so many, in all")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    for seed in arguments.seed:
        folder, started = Path(tempfile.mkdtemp(prefix="chatkeep-chaos-")), time.monotonic()
        print(f"seed {seed}: logs are in {folder}", file=sys.stderr)
        outcome = asyncio.run(run(seed, arguments.rounds, folder, arguments.messages))
        tally = ", ".join(f"{count} {what}" for what, count in outcome.tally.items())
        print(f"seed {seed}: {time.monotonic() - started:.0f} s, {tally}", flush=True)
        if outcome.violations:
            sys.exit("\n".join(outcome.violations))
        shutil.rmtree(folder)
    print("Every promise held.")


if __name__ == "__main__":
    main()
