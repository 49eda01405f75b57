"""How fast chatkeep is, as ratios within one run. It reads /proc, so it needs Linux.

python -m tests.benchmarks.speed [PART ...]
python -m tests.benchmarks.speed --against ANOTHER_CHECKOUT
"""

import argparse
import asyncio
import random
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median, quantiles

from gateway.runtime.storage import open_store
from sessionstore import sessions
from sessionstore.accounts import statistics
from sessionstore.memory.files import readable as kept_files
from sessionstore.memory.visibility import Scope
from tests.benchmarks.speed import rig
from tests.benchmarks.speed.billing import prompt
from tests.benchmarks.speed.seeding import liking, seed
from tests.fakes.chat_service import Upload
from tests.fakes.claude import FakeClaude
from tests.fakes.telegram import FakeTelegram
from tests.gateway.files import samples
from tests.harness import ServerProcess, settings_from
from tests.processes.fleet import MASTER_KEY, held_at_the_model
from tests.servers import PostgreSQL, Redis

ROUNDS = 3
PEOPLE = 50


def compare(title, names, rows):
    print(f"\n| {title} | {names[0]} | {names[1]} | Ratio |\n|---|---|---|---|")
    for label, base, ours in rows:
        print(f"| {label} | {base:,.1f} | {ours:,.1f} | {ours / base:.2f} |", flush=True)


async def side_by_side(title, names, bots):
    """The two take turns, so that a busy spell on the machine falls on both."""
    many, one = ([], []), ([], [])
    for bot in bots:
        # This fills each window, and leaves something to recall.
        await bot.closed_loop(PEOPLE, 20)
    for _ in range(ROUNDS):
        for side, bot in enumerate(bots):
            many[side].append(await bot.closed_loop(PEOPLE, 20))
            one[side].append(await bot.closed_loop(1, 100))

    def row(label, loads, figure):
        return label, *(median(map(figure, side)) for side in loads)

    rows = [
        row(f"Messages a second, {PEOPLE} people", many, lambda load: load.per_second),
        row("Median time to reply, one person, ms", one, lambda load: load.median_seconds * 1000),
        row("CPU for each message, ms", many, lambda load: load.cpu_seconds * 1000),
        ("Peak memory, MB", *(bot.peak_megabytes() for bot in bots)),
    ]
    compare(title, names, rows)


async def chat(folder):
    async with (
        rig.bare_bot(folder / "bare") as bare,
        rig.chatkeep(folder / "home", prompt_upkeep=True) as ours,
    ):
        await side_by_side("Beside a bare bot", ("Bare bot", "chatkeep"), (bare, ours))


async def shared(folder):
    """PostgreSQL and Redis share the cores too, but their CPU and memory are not counted."""
    with PostgreSQL(durable=True) as postgresql, Redis() as redis:

        def started(processes):
            urls = {"database_url": postgresql.create_database(), "redis_url": redis.url}
            home, options = folder / str(processes), {"master_key": MASTER_KEY, **urls}
            return rig.chatkeep(home, processes=processes, prompt_upkeep=True, **options)

        async with started(1) as one, started(2) as two:
            await side_by_side("On PostgreSQL", ("One process", "Two"), (one, two))


async def store(folder):
    """Those who talk have the same history in both stores."""
    await seed(folder / "small", PEOPLE, 100, due=False)
    await seed(folder / "large", 10_000, 100, due=False)
    async with rig.chatkeep(folder / "small") as small, rig.chatkeep(folder / "large") as large:
        names = ("Nobody else", "10,000 sessions, a million turns")
        await side_by_side("With a full store", names, (small, large))


async def crowd(folder):
    rows = []
    for people in (100, 1000):
        async with rig.chatkeep(folder / str(people), model_delay=2) as bot:
            load = await bot.closed_loop(people, 1)
            rows.append((people / load.per_second, bot.claude.peak, bot.peak_megabytes()))
    labels = ("All answered within, s", "Most model calls at once", "Peak memory, MB")
    compare(
        "A model that takes 2 s", ("100 people", "1,000 people"), zip(labels, *rows, strict=True)
    )


async def beside(bot, load, label, count):
    """Rows of other people's time to reply: when it is quiet, and while `load` runs."""

    async def others(count):
        waits = [await bot.telegram.ask(rig.person(100 + n % 50)) for n in range(count)]
        return median(waits) * 1000, quantiles(waits, n=20)[-1] * 1000

    await others(200)
    quiet = await others(count)
    loading = asyncio.create_task(load(bot))
    loaded = await others(count)
    assert not loading.done(), loading.result()
    loading.cancel()
    return zip((f"{label}: median", f"{label}: 95th percentile"), quiet, loaded, strict=True)


async def flood(folder):
    """One sender sends 200 messages a second. Another has ten times the usual of everything."""

    async def flooding(bot):
        for _ in range(20_000):
            await bot.telegram.say(rig.person(99), "spam")
            await asyncio.sleep(0.005)

    async def heavy(bot):
        """Without a pause, and far above the rate limit."""
        who, chance = rig.person(0), random.Random(3)
        for number in range(1000):
            paste = " ".join(f"{rig.sentence(chance)}. {liking(chance)}." for _ in range(35))
            post = await bot.telegram.tell(who, paste)
            await bot.telegram.edit(post, f"Sorry, again: {paste}")
            fact = f"/remember {liking(chance)}"
            for text in (
                "/memory",
                fact,
                "/forget roof",
                "/no",
                f"/forget {number + 1}",
                "/export",
            ):
                await bot.telegram.tell(who, text)

    await seed(folder / "heavy", 1, 6000, due=False, facts_each=1000)
    rows = []
    for label, home, limit, load, count in (
        ("A flood, rate limit on", "limited", 20, flooding, 200),
        ("A flood, rate limit off", "unlimited", 0, flooding, 200),
        ("One heavy person, rate limit off", "heavy", 0, heavy, 1000),
    ):
        async with rig.chatkeep(folder / home, user_rate_per_minute=limit) as bot:
            rows += await beside(bot, load, label, count)
    compare("Others' time to reply, ms", ("Quiet", "Under load"), rows)


async def files(folder):
    """One person sends a large file, asks about it three times, and sends it again at once."""

    async def sending(bot, upload):
        for _ in range(1000):
            await bot.telegram.tell(rig.person(0), "read this", attachments=[upload])
            for _ in range(3):
                await bot.telegram.ask(rig.person(0))

    chance, rows = random.Random(4), []
    pages = ["\n".join(rig.sentence(chance) for _ in range(40)) for _ in range(300)]
    for label, upload in {
        "A PDF of 300 pages": Upload("report.pdf", "application/pdf", samples.pdf(pages)),
        "A workbook of 100,000 cells": Upload("orders.xlsx", "", samples.xlsx(100_000)),
    }.items():
        async with rig.chatkeep(folder / upload.name) as bot:
            rows += await beside(bot, partial(sending, upload=upload), label, 1000)
            async with open_store(settings_from(bot.environment)) as opened:
                person = await opened.read(sessions.find, bot.telegram.key(rig.person(0)))
                kept = await opened.read(kept_files, Scope(person.id))
            assert kept, "the file was refused, so this measured nothing"
    compare("Others' time to reply, ms", ("Quiet", "Under load"), rows)


async def against(folder, checkout):
    """What a change costs: the same messages, answered by another checkout's code and by this."""
    async with (
        rig.chatkeep(folder / "other", PYTHONPATH=str(checkout.resolve())) as other,
        rig.chatkeep(folder / "this") as this,
    ):
        await side_by_side("Beside another checkout", ("That one", "This one"), (other, this))


async def forget(folder):
    """`/forget` of a word that is in an eighth of the turns, and then the yes."""
    rows = []
    for turns in (1800, 18_000):
        await seed(folder / str(turns), 1, turns, due=False, facts_each=turns // 18)
        async with rig.chatkeep(folder / str(turns)) as bot:
            await bot.quiet()
            times = [time.perf_counter()]
            for text in ("/forget roof", "/yes"):
                await bot.telegram.tell(rig.person(0), text)
                times.append(time.perf_counter())
            rows.append([(end - start) * 1000 for start, end in pairwise(times)])
    labels = ("Until the question, ms", "From the yes until done, ms")
    compare("Forgetting", ("1,800 turns", "18,000 turns"), zip(labels, *rows, strict=True))


async def daily(folder):
    """The server finds a day's work due as it starts, and one person chats meanwhile."""
    rows = []
    for people in (1000, 10_000):
        home = folder / str(people)
        await seed(home, people, 10, due=True)
        # Calls to an instant model would never overlap.
        async with rig.chatkeep(home, model_delay=0.1) as bot:
            started, waits = time.perf_counter(), []
            async with open_store(settings_from(bot.environment)) as opened, asyncio.timeout(1800):
                while (await opened.read(statistics.backlog)).compaction_lag_seconds:
                    waits += [await bot.telegram.ask(rig.person(people + n)) for n in range(3)]
                    await asyncio.sleep(1)
            elapsed = time.perf_counter() - started
            await bot.quiet()
            idle = (await bot.closed_loop(1, 50)).median_seconds
            rows.append((elapsed, bot.claude.peak, median(waits) * 1000, idle * 1000))
    labels = (
        "Time, s",
        "Most model calls at once, chat's included",
        "Median time to reply meanwhile, ms",
        "Median time to reply afterwards, ms",
    )
    compare("The daily job", ("1,000 sessions", "10,000 sessions"), zip(labels, *rows, strict=True))


async def restart(folder):
    """The server is killed while a message is at the model, and started again at once."""
    async with FakeTelegram() as telegram, FakeClaude() as claude:
        environment = rig.default_environment(folder / "home", telegram, claude)
        await telegram.say(rig.person(1), "waiting")
        started = time.perf_counter()
        async with ServerProcess(environment, folder / "log") as server:
            await telegram.replies(rig.person(1), timeout=rig.PATIENCE_SECONDS)
            clean = time.perf_counter() - started
            await held_at_the_model(claude, telegram, rig.person(2), "interrupted")
            await server.kill()
            claude.release()
            started = time.perf_counter()
            await server.start()
            await telegram.replies(rig.person(2), timeout=rig.PATIENCE_SECONDS)
            rows = [("From the start to the reply, s", clean, time.perf_counter() - started)]
    compare("Starting", ("A first start", "After kill -9"), rows)


async def main(parts):
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            await part(Path(folder))


PARTS = {
    part.__name__: part
    for part in (chat, prompt, shared, store, crowd, flood, files, forget, daily, restart)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--against", type=Path, help="compare with the code in this checkout")
    arguments = parser.parse_args()
    chosen = arguments.parts or (() if arguments.against else PARTS)
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part named {', '.join(unknown)}")
    other = [partial(against, checkout=arguments.against)] if arguments.against else []
    asyncio.run(main([*(PARTS[name] for name in chosen), *other]))
