"""Who gets in, and how much of what they send."""

import time

import pytest

from tests.fakes.chat_service import ADA, BOB, TEAM


@pytest.mark.settings(access="approved")
async def test_a_stranger_learns_their_key_and_leaves_nothing_behind(bot, platform, claude):
    answer = await bot.ask(platform, ADA, "my secret")
    assert f"chatkeep users allow {platform.key(ADA)}" in answer
    assert await bot.ask(platform, ADA, "again") == ""
    assert await bot.rows() == {}
    assert bot.store.keys.session_of(bot.store.keys.hash("sender", platform.key(ADA))) is None

    await bot.people.decide(platform.key(ADA), allowed=True)
    assert await bot.ask(platform, ADA, "hello") == "You said: hello"
    assert "my secret" not in claude.chats[-1].text


async def test_a_workspace_is_allowed_whole_but_a_block_beats_it(bot, slack, telegram):
    await bot.restart(access="approved", allow=slack.key(ADA).rpartition(":")[0] + ":*")
    await bot.people.decide(slack.key(BOB), allowed=False)
    assert await bot.ask(slack, ADA, "hi") == "You said: hi"
    assert "blocked" in await bot.ask(slack, BOB, "hi")
    assert "private" in await bot.ask(telegram, ADA, "hi")


async def test_somebody_blocked_can_still_erase_themselves_and_stays_blocked(bot, telegram):
    await bot.ask(telegram, ADA, "hello")
    await bot.people.decide(telegram.key(ADA), allowed=False)
    await bot.ask(telegram, ADA, "/forgetme")
    assert "erased" in await bot.ask(telegram, ADA, "/yes")
    assert "blocked" in await bot.ask(telegram, ADA, "hello again")
    assert await bot.rows() == {}


async def test_an_oversize_text_gets_one_notice(bot, slack, claude):
    post = await slack.say(ADA, "é" * (32 * 1024 + 1))
    await slack.redeliver(post)
    await bot.idle()
    (notice,) = slack.texts_to(ADA)
    assert "64 KiB" in notice
    assert (claude.chats, await bot.rows()) == ([], {})


@pytest.mark.settings(user_rate_per_minute=3)
async def test_a_flood_gets_one_notice_and_holds_up_nobody_else(bot, telegram):
    answers = [await bot.ask(telegram, ADA, f"number {number}") for number in range(6)]
    assert answers[:3] == [f"You said: number {number}" for number in range(3)]
    assert "too fast" in answers[3]
    assert answers[4:] == ["", ""]
    assert await bot.ask(telegram, BOB, "hi") == "You said: hi"
    assert "erases" in await bot.ask(telegram, ADA, "/forgetme")

    bot.clock.advance(61)
    assert await bot.ask(telegram, ADA, "calm now", date=int(bot.clock())) == "You said: calm now"


@pytest.mark.settings(user_rate_per_minute=3)
async def test_a_backlog_from_downtime_is_not_a_flood(bot, telegram):
    await bot.stop()
    for minutes_ago in range(20, 10, -1):
        await telegram.say(ADA, f"m{minutes_ago}", date=int(time.time()) - 60 * minutes_ago)
    await bot.start()
    await bot.idle()
    assert (await bot.texts(telegram.key(ADA)))[:10] == [f"m{n}" for n in range(20, 10, -1)]


@pytest.mark.settings(user_rate_per_minute=2)
async def test_a_mention_that_slack_sends_twice_counts_once(bot, slack):
    for text in ("one", "two"):
        assert await bot.ask(slack, ADA, text, group=TEAM, mention=True) == f"You said: {text}"


async def test_an_anonymous_admin_gets_no_memory(bot, telegram):
    chat = {"id": int(telegram.chat_id(TEAM)), "type": "supergroup"}
    answer = await bot.ask(telegram, ADA, "hi", group=TEAM, mention=True, sender_chat=chat)
    assert "own name" in answer
    assert await bot.rows() == {}


@pytest.mark.settings(user_daily_tokens=500)
async def test_a_used_budget_stops_one_person_until_the_next_day(bot, telegram, claude):
    await bot.ask(telegram, ADA, "hello")
    await bot.restart()
    assert "budget" in await bot.ask(telegram, ADA, "more")
    assert len(claude.chats) == 1
    assert "of 500 tokens" in await bot.ask(telegram, ADA, "/usage")
    assert await bot.ask(telegram, BOB, "hi") == "You said: hi"

    await bot.ask(telegram, ADA, "/forgetme")
    assert "erased" in await bot.ask(telegram, ADA, "/yes")
    assert "budget" in await bot.ask(telegram, ADA, "a fresh start?")

    bot.clock.advance(days=1)
    assert await bot.ask(telegram, ADA, "morning") == "You said: morning"


@pytest.mark.settings(daily_tokens=500)
async def test_the_bots_budget_stops_everybody_and_background_work(bot, telegram, claude):
    await bot.ask(telegram, ADA, "hello")
    assert "This bot" in await bot.ask(telegram, BOB, "hi")
    assert "budget" in (await bot.compact()).problems[0]
    assert len(claude.requests) == 1


@pytest.mark.settings(user_daily_tokens=500)
async def test_an_admin_can_lift_one_budget_and_upkeep_is_counted(bot, telegram):
    await bot.ask(telegram, ADA, "hello")
    await bot.people.set_budget(telegram.key(ADA), 0)
    assert await bot.ask(telegram, ADA, "more") == "You said: more"
    assert ", 0 of them" in await bot.ask(telegram, ADA, "/usage")
    await bot.compact()
    assert ", 0 of them" not in await bot.ask(telegram, ADA, "/usage")
