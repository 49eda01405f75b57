"""Facts and summaries: made in the background, from the person's own words, and once."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from gateway.memory.upkeep.runner import FAILURES_BEFORE_FALLBACK
from sessionstore.accounts import statistics
from sessionstore.memory import facts
from sessionstore.memory.visibility import Scope
from tests.fakes.chat_service import ADA, BOB, Person
from tests.fakes.model_server import Call, HttpError
from tests.harness import eventually

KEY = "telegram:101"
NO_MODEL = pytest.mark.settings(ANTHROPIC_API_KEY="")


def extracted(text, **fields):
    fact = {"text": text, "category": "detail", "importance": 5, "sources": [1]}
    return {"facts": [fact | fields]}


def summary(narrative, topics=(), highlights=()):
    return {"narrative": narrative, "topics": list(topics), "highlights": list(highlights)}


def asked_for(claude, shape):
    return [request for request in claude.requests if request.shape == shape]


def move_to(bot, hour, minute=0):
    """To that time tomorrow, in UTC."""
    now = datetime.fromtimestamp(bot.clock(), UTC)
    then = (now + timedelta(days=1)).replace(hour=hour, minute=minute, second=0)
    bot.clock.advance((then - now).total_seconds())
    return then


async def current_facts(bot):
    return [f["text"] for f in (await bot.people.export(KEY))["facts"] if not f["superseded"]]


async def test_facts_are_read_once_the_conversation_is_quiet_and_only_once(bot, telegram, claude):
    claude.script("You might enjoy climbing.")
    claude.script_for("Extraction", extracted("My brother is vegan"))
    await bot.ask(telegram, ADA, "my brother is vegan")
    await bot.core.upkeep.run_due()
    assert asked_for(claude, "Extraction") == []

    bot.clock.advance(301)
    await bot.core.upkeep.run_due()
    await bot.core.upkeep.run_due()
    (request,) = asked_for(claude, "Extraction")
    assert request.model == "claude-haiku-5-5"
    assert "climbing" not in request.text
    exported = await bot.people.export(KEY)
    assert [f["sources"] for f in exported["facts"]] == [[exported["turns"][0]["id"]]]


@pytest.mark.settings(timing={"tick": 0.05, "quiet": 0}, turn_ttl_days=7)
async def test_the_scheduler_does_it_all_unasked(bot, telegram, claude):
    claude.script_for("Extraction", extracted("I keep bees"))
    claude.script_for("DaySummary", summary("Bees."))
    await bot.ask(telegram, ADA, "I keep bees")
    bot.clock.advance(days=9)

    async def condensed():
        rows = await bot.rows()
        return (rows["turns"], rows["facts"], rows["summaries"]) == (0, 1, 1)

    assert await eventually(condensed)


async def test_a_fact_that_no_message_states_is_not_kept(bot, telegram, claude):
    claude.script_for("Extraction", extracted("I am a climber", sources=[7]))
    await bot.ask(telegram, ADA, "hello")
    await bot.compact()
    assert await current_facts(bot) == []


@NO_MODEL
async def test_patterns_take_neither_a_mood_for_a_name_nor_a_brother_for_the_user(bot, telegram):
    for text in ("I'm tired", "my brother is vegan", "My name is Ada"):
        await bot.ask(telegram, ADA, text)
    await bot.compact()
    assert await current_facts(bot) == ["my brother is vegan", "My name is Ada"]


async def test_a_fact_that_is_recalled_often_stays_one_fact(bot, telegram, claude):
    await bot.ask(telegram, ADA, "/remember I keep bees")
    claude.responder = lambda request: extracted("I keep bees") if request.structured else "Bees!"
    for number in range(30):
        await bot.ask(telegram, ADA, f"small talk {number}")
        await bot.compact()
    assert await current_facts(bot) == ["I keep bees"]
    assert not any("Bees!" in request.text for request in asked_for(claude, "Extraction"))


async def test_a_change_supersedes_and_the_old_stays_as_the_past(bot, telegram, claude):
    claude.script_for(
        "Extraction", extracted("I work at Alder"), extracted("I work at Birch", replaces=[1])
    )
    claude.script_for("DaySummary", summary("A day."), summary("Another day."))
    for text in ("I work at Alder", "I'm now at Birch"):
        await bot.ask(telegram, ADA, text)
        bot.clock.advance(days=90)
        await bot.compact()
    await bot.ask(telegram, ADA, "where did I work before?")
    request = claude.chats[-1]
    assert "- I work at Birch" in request.system
    assert "Alder" not in request.system
    assert request.text.count("Alder") == request.text.count("No longer true: I work at Alder") == 1


@NO_MODEL
async def test_a_changed_taste_leaves_one_current_fact(bot, telegram):
    for text in ("I love olives", "I can't stand olives now"):
        await bot.ask(telegram, ADA, text)
    await bot.compact()
    (fact,) = await current_facts(bot)
    assert "can't stand olives" in fact


async def test_a_preference_said_five_ways_is_in_the_prompt_once(bot, telegram, claude):
    ways = [
        "I like oolong",
        "oolong is my tea",
        "I prefer oolong",
        "Oolong for me",
        "I love oolong",
    ]
    claude.responder = lambda request: summary("Tea.") if request.structured else "Noted."
    for number, way in enumerate(ways):
        claude.script_for("Extraction", extracted(way, repeats=1 if number else None))
        await bot.ask(telegram, ADA, way)
        bot.clock.advance(days=1)
        await bot.compact()
    await bot.ask(telegram, ADA, "/new")
    await bot.ask(telegram, ADA, "which tea do I like and prefer?")
    assert claude.chats[-1].text.lower().count("oolong") == 1


@pytest.mark.parametrize("with_model", [True, False])
async def test_yesterday_is_counted_in_the_persons_time_zone(bot, telegram, claude, with_model):
    await bot.restart(**({} if with_model else {"ANTHROPIC_API_KEY": ""}))
    await bot.ask(telegram, ADA, "/timezone UTC+9")
    utc_day = move_to(bot, 15, 30).date()
    await bot.ask(telegram, ADA, "I ran a race yesterday", date=0)
    await bot.compact()
    if with_model:
        assert f"{utc_day + timedelta(days=1)}] I ran" in asked_for(claude, "Extraction")[0].text
    else:
        (fact,) = (await bot.people.export(KEY))["facts"]
        assert fact["happened_on"] == utc_day.isoformat()


async def test_slack_supplies_the_time_zone(bot, slack, claude):
    await bot.ask(slack, Person("Kei", 104, "Asia/Tokyo"), "hello")
    assert "(Asia/Tokyo)" in claude.chats[-1].text


@NO_MODEL
@pytest.mark.parametrize(
    ("statement", "question"),
    [
        ("Me gustan las aceitunas", "aceituna"),
        ("我周五要去看牙医", "牙医"),
        ("Я живу в Казани", "Казань"),
        ("Ich wohne in Köln", "wohnen"),
        ("私は寿司が好きです", "寿司"),
    ],
)
async def test_memory_keeps_its_language(bot, telegram, statement, question):
    await bot.ask(telegram, ADA, statement)
    await bot.ask(telegram, ADA, "something else entirely")
    await bot.compact()
    assert statement in (await bot.ask(telegram, ADA, f"/recall {question}")).splitlines()[0]


async def test_recall_follows_a_link_one_step(bot, telegram, claude):
    for fact in ("My sister is called Maren", "The cabin belongs to Maren", "The cabin is damp"):
        await bot.ask(telegram, ADA, f"/remember {fact}")
    answer = await bot.ask(telegram, ADA, "/recall sister")
    assert "The cabin belongs to Maren" in answer
    assert "damp" not in answer


async def test_importance_fades_and_use_refreshes_it(bot, telegram):
    for fact in ("The shed key is under the pot", "The attic hatch sticks"):
        await bot.ask(telegram, ADA, f"/remember {fact}")
    scope = Scope((await bot.session(KEY)).id)
    fresh = sorted((await bot.store.read(facts.weights, scope)).items())
    bot.clock.advance(days=200)
    await bot.ask(telegram, ADA, "where is the shed key?")
    (_, used), (_, unused) = sorted((await bot.store.read(facts.weights, scope)).items())
    assert unused < used == pytest.approx(fresh[0][1], rel=0.01)
    assert len(await current_facts(bot)) == 2


async def test_the_profile_is_bounded_and_keeps_standing_instructions(bot, telegram, claude):
    await bot.ask(telegram, ADA, "/remember Always answer briefly")
    bot.clock.advance(days=300)
    for number in range(40):
        await bot.ask(telegram, ADA, f"/remember Parcel {number} " + f"item{number} " * 20)
    await bot.ask(telegram, ADA, "hello")
    profile = claude.chats[-1].system.rpartition("<profile>")[2]
    assert "Always answer briefly" in profile
    assert len(profile) < 2800


async def test_prose_from_the_extractor_is_retried_later_and_shown(bot, telegram, claude):
    claude.script_for("Extraction", "Here are some facts, in prose.", extracted("I keep bees"))
    move_to(bot, 12)  # Or the wait could end the day, and make its summary due.
    await bot.ask(telegram, ADA, "I keep bees", date=0)
    bot.clock.advance(301)
    await bot.core.upkeep.run_due()
    await bot.core.upkeep.run_due()
    assert len(asked_for(claude, "Extraction")) == 1
    (problem,) = (await bot.store.read(statistics.backlog)).upkeep_problems
    assert problem.startswith("extraction failed")
    assert await bot.ask(telegram, ADA, "still there?", date=0) == "You said: still there?"

    bot.clock.advance(bot.settings.timing.tick + 1)
    await bot.core.upkeep.run_due()
    assert await current_facts(bot) == ["I keep bees"]
    assert (await bot.store.read(statistics.backlog)).upkeep_problems == {}


async def test_turns_stay_until_a_good_summary_commits(bot, telegram, claude, database_urls):
    claude.script_for("DaySummary", HttpError(529), summary(""), summary("They chose slate."))
    await bot.ask(telegram, ADA, "slate for the roof")
    bot.clock.advance(days=40)
    for _ in range(2):
        assert (await bot.compact()).problems
        assert (await bot.rows())["turns"] == 2
    await bot.compact()
    await bot.compact()
    assert await bot.texts(KEY, "summaries") == ["They chose slate."]
    assert (await bot.rows())["turns"] == 0


async def test_a_model_that_keeps_failing_gives_way_to_extraction(bot, telegram, claude):
    await bot.ask(telegram, ADA, "I live in Lyon")
    claude.outage = HttpError(529)
    bot.clock.advance(days=1)
    for _ in range(FAILURES_BEFORE_FALLBACK + 1):
        await bot.compact()
    assert "I live in Lyon" in (await bot.texts(KEY, "summaries"))[0]
    assert await current_facts(bot) == ["I live in Lyon"]


async def test_compaction_leaves_a_live_window_as_it_is(bot, telegram, claude):
    claude.script_for("DaySummary", summary("Options."))
    move_to(bot, 23, 58)
    await bot.ask(telegram, ADA, "red or blue?", date=0)
    bot.clock.advance(180)
    assert (await bot.compact()).summaries == 1
    await bot.ask(telegram, ADA, "take the second")
    said = [turn.texts[-1] for turn in claude.chats[-1].turns]
    assert said == ["red or blue?", "You said: red or blue?", "take the second"]


async def test_missed_days_catch_up_with_one_summary_each(bot, telegram, claude, database_urls):
    claude.responder = lambda r: {"facts": []} if r.shape == "Extraction" else summary("A day.")
    for _ in range(3):
        claude.script("Hello.", "Hello.")
        for person in (ADA, BOB):
            await bot.ask(telegram, person, "good morning", date=0)
        bot.clock.advance(days=1)
    await asyncio.gather(bot.compact(), bot.compact())
    # On some days of the week or month, those days also end a period.
    daily = (await bot.rows())["summaries"] - len(asked_for(claude, "PeriodSummary"))
    assert daily == len(asked_for(claude, "DaySummary")) == 6


async def test_chat_goes_on_while_a_summary_is_being_written(bot, telegram, claude):
    await bot.ask(telegram, ADA, "hello")
    bot.clock.advance(days=1)
    claude.hold(when=lambda request: request.structured)
    compacting = asyncio.create_task(bot.compact())
    await claude.called(2)
    assert await bot.ask(telegram, ADA, "busy?") == "You said: busy?"
    claude.release()
    await compacting


async def test_summaries_expire_and_are_invisible_before_they_are_pruned(bot, telegram, claude):
    claude.script_for("DaySummary", summary("They chose slate."))
    await bot.restart(idle_ttl_days=0)
    await bot.ask(telegram, ADA, "slate for the roof")
    bot.clock.advance(days=31)
    assert "slate" not in await bot.ask(telegram, ADA, "/recall slate")
    await bot.compact()
    assert "They chose slate." in await bot.ask(telegram, ADA, "/recall slate")
    bot.clock.advance(days=335)
    assert "slate" not in await bot.ask(telegram, ADA, "/recall slate")
    await bot.compact()
    assert await bot.rows() == {"sessions": 1}


async def test_a_summary_reads_as_markdown_and_as_json(bot, telegram, claude):
    claude.script_for("Extraction", extracted("My roof is slate"))
    claude.script_for("DaySummary", summary("They chose slate.", ["roof"], ["Budget is 9,000"]))
    await bot.ask(telegram, ADA, "slate for the roof")
    page = await bot.ask(telegram, ADA, "/memory summarize")
    for part in ("They chose slate.", "Topics: roof", "- Budget is 9,000", "- My roof is slate"):
        assert part in page
    (day,) = json.loads(await bot.ask(telegram, ADA, "/memory view today json"))
    assert (day["facts"], day["user_turns"], day["assistant_turns"]) == (["My roof is slate"], 1, 1)
    assert f"{day['day']}: roof" in await bot.ask(telegram, ADA, "/memory summaries")

    claude.script(Call("read_day", {"day": day["day"]}))
    await bot.ask(telegram, ADA, "and the gutters")
    assert "They chose slate." in claude.chats[-1].tool_results[0]
    claude.script_for("DaySummary", summary("Slate and gutters."))
    bot.clock.advance(days=1)
    await bot.compact()
    assert await bot.texts(KEY, "summaries") == ["Slate and gutters."]


async def test_the_rest_of_a_message_is_recalled_beside_its_fact(bot, telegram, claude):
    claude.script("Noted.")
    claude.script_for("Extraction", extracted("I live in Lyon"))
    await bot.ask(telegram, ADA, "I live in Lyon. The boiler is a Vaillant.")
    await bot.compact()
    await bot.ask(telegram, ADA, "/new")
    await bot.ask(telegram, ADA, "which boiler?")
    assert "Vaillant" in claude.chats[-1].text


async def test_looking_at_memory_in_an_outage_uses_up_no_attempts(bot, telegram, claude):
    await bot.ask(telegram, ADA, "I live in Lyon")
    claude.outage = HttpError(529)
    for _ in range(FAILURES_BEFORE_FALLBACK + 2):
        assert "no facts yet" in await bot.ask(telegram, ADA, "/memory")
    assert len(asked_for(claude, "Extraction")) == 1
