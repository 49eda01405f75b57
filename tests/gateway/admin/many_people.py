"""Times the list of people and its search, and how long either holds up the event loop.

python -m tests.gateway.admin.many_people
"""

import asyncio
import gc
import statistics
import tempfile
import time

from sessionstore import sessions
from tests.gateway.admin.client import Client
from tests.harness import Bot

PEOPLE = 10_000
RUNS = 7
QUERIES = ["", "?offset=9950", "?search=telegram:4242", "?search=person", "?access=blocked"]


def add_people(tx, numbers):
    for number in numbers:
        sessions.ensure(tx, f"telegram:{number}", f"Person Müller {number}")


async def note_pauses(pauses):
    while True:
        due = time.perf_counter() + 0.005
        await asyncio.sleep(0.005)
        pauses.append(time.perf_counter() - due)


async def main(home):
    async with Bot(home) as bot:
        for first in range(0, PEOPLE, 100):
            await bot.store.write(add_people, range(first, first + 100))
        await bot.restart()
        # As `chatkeep serve` does once it has started.
        gc.collect()
        gc.freeze()
        api = Client(bot)
        await api.get("/api/overview")
        for query in QUERIES:
            times, pauses, cpu = [], [], time.process_time()
            watching = asyncio.create_task(note_pauses(pauses))
            for _ in range(RUNS):
                started = time.perf_counter()
                await api.get(f"/api/users{query}")
                times.append(time.perf_counter() - started)
            watching.cancel()
            print(
                f"/api/users{query:24} median {statistics.median(times) * 1000:4.0f} ms, "
                f"first {times[0] * 1000:4.0f} ms, "
                f"CPU {(time.process_time() - cpu) / RUNS * 1000:4.0f} ms, "
                f"longest pause of the loop {max(pauses) * 1000:3.0f} ms"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(main(home))
