"""Saves a small store in today's format, beside what it holds: python -m tests.formats.make

Everything in it is made up, and its master key protects nothing.
"""

import asyncio
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from channels.contract import Address, Attachment
from gateway.chat.confirmations import ImportFile
from gateway.memory.importing import HistoryTurn
from gateway.memory.importing.importer import Import
from gateway.memory.importing.survey import Survey
from gateway.people import export
from gateway.people.tokens import Tokens
from sessionstore import migrations, sessions
from sessionstore.accounts import channel_state, requests, sign_ins
from sessionstore.backup.create import back_up
from sessionstore.queue import import_requests
from tests.fakes.chat_service import ADA, BOB, CAROL, TEAM, Group, Person, ServerError, Upload
from tests.fakes.claude import FakeClaude
from tests.fakes.model_server import Call
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.gateway.files import samples
from tests.harness import Bot
from tests.rooms import Room
from tests.scenarios.test_linking import link

MASTER_KEY = "this-key-protects-only-made-up-people"
DAN = Person("Dan", 104)


async def live_a_little(bot, telegram, slack, claude):
    """Puts a row in every table of a person's data."""
    await bot.ask(telegram, ADA, "/timezone Europe/Berlin")
    await bot.ask(telegram, ADA, "We picked slate for the roof.")
    await bot.ask(telegram, ADA, "The offsite is in Ghent.", group=TEAM, mention=True)
    quote = Upload("quote.pdf", "application/pdf", samples.pdf(["Slate roof: 9,400 euros"]))
    await bot.ask(telegram, ADA, "The roofer's quote.", attachments=[quote])
    await link(bot, telegram, slack)
    for fact in ("I live in Lyon", "I live in Nantes", "我周五要去看牙医"):
        await bot.ask(slack, ADA, f"!remember {fact}")
    weekly = {"text": "water the fern", "start": "2100-01-04T09:00", "repeat": "FREQ=WEEKLY"}
    claude.script(Call("set_reminder", weekly), "Will do.")
    await bot.ask(telegram, ADA, "Remind me of the fern.")
    summary = {"narrative": "Slate and ferns.", "topics": ["roof"], "highlights": ["Slate"]}
    claude.script_for("DaySummary", summary, summary)
    await bot.ask(telegram, ADA, "/memory summarize")
    old = [HistoryTurn("user", "I'm allergic to shellfish.", bot.clock() - 86_400, source_id="m1")]
    await Import(bot.store, bot.settings, telegram.key(ADA), Survey(), None).run(iter(old))
    await Tokens(bot.store, "a test").create(telegram.key(ADA), "laptop")
    slot = sign_ins.Slot((await bot.session(telegram.key(ADA))).id, "wiki", "tokens", "made up")
    await bot.store.write(sign_ins.put, slot, "{}")
    await bot.store.write(channel_state.put, "matrix", "a key", "made up", owner=slot.session_id)
    room = await Room(bot, telegram, Group("kitchen", 2)).open(ADA, DAN)
    await room.say(DAN, "The plumber comes on Friday.")
    await room.command(ADA, "notes add shopping: oat milk")
    await room.ask(ADA, "When is the plumber due?")
    await bot.store.write(requests.add, "telegram:105", "Eve", {"platform": "telegram"})
    await bot.ask(telegram, ADA, "/link")
    await bot.ask(telegram, ADA, "/forgetme")

    await bot.ask(telegram, CAROL, "Soon to be erased.")
    await bot.people.decide(telegram.key(CAROL), allowed=False)
    await bot.people.erase(telegram.key(CAROL))
    await bot.core.embeddings.catch_up_everyone()

    telegram.fail("sendMessage", ServerError(), times=float("inf"))
    await telegram.say(BOB, "Answered, but not yet sent.")
    await telegram.until(lambda: telegram.calls_to("sendMessage")[-1].error)
    await telegram.say(BOB, "Still waiting.")
    await telegram.acknowledged()
    address, file = Address("slack", ADA.name, slack.key(ADA)), Attachment("file", "export.zip")
    order = ImportFile(address=address, file=file).model_dump(mode="json")

    def claimed(tx):
        import_requests.add(tx, sessions.find(tx, address.user).id, order)
        import_requests.claim(tx, *import_requests.due(tx, ["slack"]), 600)

    await bot.store.write(claimed)


async def main():
    folder = Path(__file__).with_name(migrations.DATA.revisions()[-1])
    folder.mkdir()
    with tempfile.TemporaryDirectory() as home:
        async with (
            FakeTelegram(privacy_mode=False) as telegram,
            FakeSlack() as slack,
            FakeClaude() as claude,
            Bot(home, telegram, slack, claude, master_key=MASTER_KEY, embedding_model="") as bot,
        ):
            await live_a_little(bot, telegram, slack, claude)
            await back_up(bot.store, Path(home) / "backup")
            users = telegram.key(ADA), slack.key(ADA), telegram.key(BOB)
            exports = await bot.store.read(
                lambda tx: {user: export.of(tx, sessions.find(tx, user)) for user in users}
            )
            expected = {"now": bot.clock(), "rows": await bot.rows(), "exports": exports}
        saved = Path(home) / "saved"
        saved.mkdir()
        for name in ("data.db", "keys.db"):
            with closing(sqlite3.connect(Path(home) / name)) as database:
                database.execute("VACUUM INTO ?", [str(saved / name)])
        shutil.move(Path(home) / "backup", saved / "backup")
        shutil.make_archive(str(folder / "store"), "zip", saved)
    text = json.dumps(expected, ensure_ascii=False, indent=1)
    (folder / "expected.json").write_text(f"{text}\n", encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main())
