"""How fast chatkeep is, as ratios within one run. It reads /proc, so it needs Linux.

python -m tests.benchmarks.speed [chat] [store] [crowd] [flood] [daily] [restart]
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

from gateway.storage import open_store
from sessionstore import statistics
from tests.benchmarks.speed import rig
from tests.benchmarks.speed.seeding import seed
from tests.fakes.claude import FakeClaude
from tests.fakes.telegram import FakeTelegram
from tests.harness import ServerProcess, settings_from
from tests.processes.fleet import held_at_the_model

ROUNDS = 3


def compare(title, names, rows):
    print(f"\n| {title} | {names[0]} | {names[1]} | Ratio |\n|---|---|---|---|")
    for label, base, ours in rows:
        print(f"| {label} | {base:,.1f} | {ours:,.1f} | {ours / base:.2f} |", flush=True)


async def side_by_side(title, names, bots):
    """The two take turns, so that a busy spell on the machine falls on both."""
    many, one = ([], []), ([], [])
    for bot in bots:
        # Twenty exchanges fill each window.
        await bot.closed_loop(100, 20)
    for _ in range(ROUNDS):
        for side, bot in enumerate(bots):
            many[side].append(await bot.closed_loop(100, 20))
            one[side].append(await bot.closed_loop(1, 200))

    def row(label, loads, figure):
        return label, *(median(map(figure, side)) for side in loads)

    rows = [
        row("Messages a second, 100 people", many, lambda load: load.per_second),
        row("Median time to reply, one person, ms", one, lambda load: load.median_seconds * 1000),
        row("CPU for each message, ms", many, lambda load: load.cpu_seconds * 1000),
        ("Peak memory, MB", *(bot.peak_megabytes() for bot in bots)),
    ]
    compare(title, names, rows)


async def chat(folder):
    async with rig.bare_bot(folder / "bare") as bare, rig.chatkeep(folder / "home") as ours:
        await side_by_side("Beside a bare bot", ("Bare bot", "chatkeep"), (bare, ours))


async def store(folder):
    """The hundred who talk have the same history in both stores."""
    await seed(folder / "small", 100, 100, due=False)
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


async def flood(folder):
    """One sender sends 200 messages a second, with the rate limit on and with it off."""

    async def with_flood(bot):
        async def flooding():
            for _ in range(20_000):
                await bot.telegram.say(rig.person(99), "spam")
                await asyncio.sleep(0.005)

        task = asyncio.create_task(flooding())
        try:
            return await others(bot)
        finally:
            task.cancel()

    async def others(bot):
        waits = [await bot.telegram.ask(rig.person(n % 50)) for n in range(200)]
        return median(waits) * 1000

    rows = []
    for label, limit in (("Rate limit on", 20), ("Rate limit off", 0)):
        async with rig.chatkeep(folder / str(limit), user_rate_per_minute=limit) as bot:
            await others(bot)
            rows.append((label, await others(bot), await with_flood(bot)))
    compare("Others' median time to reply, ms", ("Quiet", "During a flood"), rows)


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


PARTS = {part.__name__: part for part in (chat, store, crowd, flood, daily, restart)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    chosen = parser.parse_args().parts or PARTS
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part named {', '.join(unknown)}")
    asyncio.run(main([PARTS[name] for name in chosen]))
