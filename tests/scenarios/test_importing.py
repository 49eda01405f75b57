"""Imported history, and the vectors that follow it."""

import json
import shutil
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from gateway.memory.history import HistoryTurn, read_history
from gateway.memory.importing import Import, Survey
from gateway.memory.search.embedding import DEFAULT_MODEL
from gateway.memory.search.model_files import locate
from sessionstore import memories, usage
from tests.fakes.chat_service import ADA, BOB
from tests.harness import eventually

KEY = "telegram:101"
no_model = pytest.mark.settings(ANTHROPIC_API_KEY="")


async def bring(bot, items, user=KEY, speaker=None):
    job = Import(bot.store, bot.settings, user, Survey.of(iter(items)), speaker)
    return (await job.run(iter(items)))[1]


def said(bot, text, days_ago=2, **fields):
    return HistoryTurn("user", text, round(bot.clock() - days_ago * 86_400), **fields)


@no_model
async def test_an_export_comes_back_whole_and_only_once(bot, telegram, tmp_path, database_urls):
    for text in ("I live in Lyon", "I live in Nantes"):
        await bot.ask(telegram, ADA, text, date=0)
        bot.clock.advance(days=20)
        await bot.compact()
    before = await bot.people.export(KEY)
    (tmp_path / "export.json").write_text(json.dumps(before))
    items = list(read_history(tmp_path / "export.json", zone=ZoneInfo("UTC")))

    again = await bring(bot, items)
    assert (again.turns, again.facts, again.summaries) == (0, 0, 0)
    await bring(bot, items, telegram.key(BOB))
    await bot.compact()
    after = await bot.people.export(telegram.key(BOB))
    for section in ("turns", "facts", "summaries"):
        essence = [
            [(i["text"], i["time"], i.get("superseded"), i.get("facts")) for i in e[section]]
            for e in (before, after)
        ]
        assert essence[0] == essence[1] != []
    assert after["facts"][1]["sources"] == [after["turns"][0]["id"]]


async def test_its_upkeep_is_as_announced_and_not_the_persons_expense(bot, claude):
    claude.responder = lambda r: {
        "facts": [],
        "narrative": "A day.",
        "topics": [],
        "highlights": [],
    }
    turns = [said(bot, f"turn {number} " * 30, 2 + number // 100) for number in range(250)]
    report = await bring(bot, turns)
    await bot.compact()
    assert len(claude.requests) == report.model_calls
    spent = await bot.store.read(usage.spent, (await bot.session(KEY)).id)
    assert spent.person == 0 < spent.everyone


@no_model
@pytest.mark.parametrize(("speaker", "facts"), [(None, []), ("ada", ["I live in Lyon"])])
async def test_other_speakers_give_no_facts(bot, speaker, facts):
    turns = [said(bot, "I live in Lyon", speaker="Ada"), said(bot, "I am vegan", speaker="Bob")]
    await bring(bot, turns, speaker=speaker)
    await bot.compact()
    assert await bot.texts(KEY, "facts") == facts


@no_model
async def test_old_history_does_not_supersede_what_is_newer(bot, telegram):
    await bot.ask(telegram, ADA, "I live in Nantes")
    await bot.compact()
    await bring(bot, [said(bot, "I live in Lyon", 200)])
    await bot.compact()
    facts = (await bot.people.export(KEY))["facts"]
    assert [fact["text"] for fact in facts if not fact["superseded"]] == ["I live in Nantes"]


async def test_an_import_that_fails_halfway_is_taken_back(bot):
    def failing():
        yield from (said(bot, f"turn {number}") for number in range(1200))
        raise OSError("the disk went away")

    with pytest.raises(OSError, match="went away"):
        await Import(bot.store, bot.settings, KEY, Survey(), None).run(failing())
    assert await bot.rows() == {"sessions": 1}


async def test_an_import_counts_as_activity(bot, telegram):
    await bot.ask(telegram, ADA, "/remember I keep bees")
    bot.clock.advance(days=364)
    await bring(bot, [said(bot, "hello")])
    bot.clock.advance(days=2)
    await bot.compact()
    assert await bot.texts(KEY, "facts") == ["I keep bees"]


async def test_vectors_catch_up_once_there_is_a_model_and_when_it_changes(bot, telegram, tmp_path):
    await bring(bot, [said(bot, "I'm allergic to shellfish"), said(bot, "The report is late")])
    assert "shellfish" not in await bot.ask(telegram, ADA, "/recall can I eat prawns?")

    files = locate(DEFAULT_MODEL)
    (tmp_path / "own").mkdir()
    shutil.copy(files.graph, tmp_path / "own" / "model.onnx")
    shutil.copy(files.tokenizer, tmp_path / "own" / Path(files.tokenizer).name)
    for name in (DEFAULT_MODEL, str(tmp_path / "own")):
        await bot.restart(embedding_model=name)

        async def caught_up(name=name):
            return not await bot.store.read(memories.sessions_lacking_vectors, name)

        await eventually(caught_up)
        answer = await bot.ask(telegram, ADA, "/recall can I eat prawns?")
        assert "shellfish" in answer.splitlines()[0]


async def test_readiness_waits_for_the_model_but_not_for_one_that_failed(bot, tmp_path):
    bot.core.embeddings.state = "loading"
    assert "embeddings" in (await bot.server.health.status()).problems
    (tmp_path / "empty").mkdir()
    await bot.restart(embedding_model=tmp_path / "empty")
    status = await bot.server.health.status()
    assert "embeddings" not in status.problems
    assert "keywords" in status.warnings["embeddings"]


async def test_an_export_with_a_very_long_reply_comes_back(bot, telegram, claude, tmp_path):
    claude.script("x" * 70_000)
    await bot.ask(telegram, ADA, "go")
    (tmp_path / "export.json").write_text(json.dumps(await bot.people.export(KEY)))
    items = list(read_history(tmp_path / "export.json", zone=ZoneInfo("UTC")))
    await bring(bot, items, "api:copy")
    assert await bot.texts("api:copy") == ["go", "x" * 70_000]
