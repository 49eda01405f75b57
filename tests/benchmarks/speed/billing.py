"""What the prompt of a typical reply holds, and how much of it the provider's cache serves."""

import random
from statistics import fmean

from gateway.settings.prices import BUILT_IN
from tests.benchmarks.speed import rig, talk
from tests.fakes.model_server import tokens
from tests.fakes.telegram import FakeTelegram
from tests.harness import Bot

_EARLIER, _MEASURED = 40, 24
_KINDS = {"cache_read": "Read from the cache", "cache_write": "Written to it", "input": "Neither"}


async def prompt(folder):
    """One person with a history talks on, with no pause that the cache would not outlast."""
    chance, who = random.Random(5), rig.person(0)
    async with (
        FakeTelegram() as telegram,
        rig.model(record=True) as claude,
        Bot(folder, telegram, claude, embedding_model="", log_level="error") as bot,
    ):
        for _ in range(_EARLIER + _MEASURED):
            await bot.ask(telegram, who, talk.question(chance))
        traces = (await bot.people.export(telegram.key(who)))["traces"][-_MEASURED:]
        rates = BUILT_IN[bot.settings.model].by_kind()
    bodies = [request.body for request in claude.chats[-_MEASURED:]]
    parts = {
        "Tools": lambda body: body["tools"],
        "System prompt": lambda body: body["system"],
        "Window": lambda body: body["messages"][:-1],
        "Time, excerpts and message": lambda body: body["messages"][-1],
    }
    used = {kind: fmean(trace["tokens"][kind] for trace in traces) for kind in _KINDS}
    total, cost = sum(used.values()), sum(rates[kind] * used[kind] for kind in used)
    print("\n| Input of a reply | Tokens | Share |\n|---|---|---|")
    sizes = {name: fmean(tokens(part(body)) for body in bodies) for name, part in parts.items()}
    for name, size in sizes.items():
        share = size / sum(sizes.values())
        print(f"| {name} | {share * total:,.0f} | {share:.0%} |")
    for kind, name in _KINDS.items():
        print(f"| {name} | {used[kind]:,.0f} | {used[kind] / total:.0%} |")
    print(f"| All | {total:,.0f} | ${cost / 1000:.2f} for 1,000 replies |")
