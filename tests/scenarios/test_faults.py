"""Nothing accepted is lost or answered twice, whatever the model, the platform or the store do."""

import asyncio
import math

import aiohttp
import pytest

from gateway.chat.job import Postponed
from gateway.chat.reply.incoming import Reader
from gateway.people import export
from sessionstore.errors import StoreUnavailable
from sessionstore.queue import inbox, leases
from tests.fakes.chat_service import (
    ADA,
    BOB,
    TEAM,
    BadGateway,
    Drop,
    Flood,
    Person,
    Refusal,
    ServerError,
)
from tests.fakes.model_server import Cut, HttpError
from tests.fakes.telegram import FakeTelegram
from tests.harness import Bot, eventually

OVERLOADED = HttpError(529)


async def readiness(bot):
    async with aiohttp.request("GET", f"{bot.url}/readyz") as response:
        return response.status, await response.json()


async def becomes(bot, status, cause=""):
    async def check():
        code, body = await readiness(bot)
        return code == status and cause in str(body["problems"])

    await eventually(check)


async def test_a_redelivery_after_a_restart_changes_nothing(bot, platform, claude):
    post = await platform.say(ADA, "hello")
    await bot.idle()
    await bot.restart()
    await platform.redeliver(post)
    await platform.redeliver(post, new_id=True)
    await bot.idle()
    assert platform.texts_to(ADA) == ["You said: hello"]
    assert len(await bot.texts(platform.key(ADA))) == 2


async def test_events_are_acknowledged_while_the_model_still_thinks(bot, slack, claude):
    claude.hold()
    post = await slack.say(ADA, "hello")
    await claude.called()
    await slack.redeliver(post)
    await slack.redeliver(post, new_id=True)
    await slack.acknowledged()
    claude.release()
    await bot.idle()
    assert (len(claude.chats), slack.texts_to(ADA)) == (1, ["You said: hello"])


@pytest.mark.parametrize("mention_first", [False, True])
async def test_a_post_that_comes_as_message_and_mention_gets_one_reply(bot, slack, mention_first):
    answer = await bot.ask(slack, ADA, "hi", group=TEAM, mention=True, mention_first=mention_first)
    assert answer == "You said: hi"


async def test_a_failed_inbox_write_is_not_acknowledged(bot, platform, monkeypatch):
    put, failures = inbox.put, [StoreUnavailable("disk is full")]

    def fail_once(*arguments, **options):
        if failures:
            raise failures.pop()
        return put(*arguments, **options)

    monkeypatch.setattr(inbox, "put", fail_once)
    answer = await bot.ask(platform, ADA, "hello")
    assert answer.count("You said: hello") == answer.count("can't save") == 1


@pytest.mark.settings(timing={"tell_after": 0.2})
async def test_a_model_outage_delays_the_reply_and_is_told_once(bot, telegram, claude):
    claude.outage = OVERLOADED
    await telegram.say(ADA, "hello")
    await telegram.shown(ADA, "keep trying")
    await telegram.say(ADA, "anyone?")
    await claude.called(len(claude.requests) + 5)
    claude.outage = None
    await bot.idle()
    assert telegram.texts_to(ADA)[1:] == ["You said: hello\n\nanyone?"]


@pytest.mark.settings(timing={"tell_after": 0.2})
async def test_a_model_that_hangs_is_told_of_too(bot, telegram, claude):
    claude.hold()
    await telegram.say(ADA, "hello")
    await telegram.shown(ADA, "keep trying")
    claude.release()
    await telegram.shown(ADA, "You said: hello")


@pytest.mark.settings(timing={"retry": 1})
async def test_an_outage_is_retried_briskly_at_first_and_for_fifteen_minutes(
    bot, telegram, claude, monkeypatch
):
    pauses = []

    def skip_the_pause(self, until):
        pauses.append(until - bot.clock())
        bot.clock.advance(pauses[-1])
        self.until = until

    monkeypatch.setattr(Postponed, "__init__", skip_the_pause)
    claude.outage = OVERLOADED
    answer = await bot.ask(telegram, ADA, "hello")

    first_minute = [pause for n, pause in enumerate(pauses) if sum(pauses[:n]) < 60]
    assert max(first_minute) <= 10
    assert 850 < sum(pauses) < 940
    assert answer.count("keep trying") == answer.count("stopped trying") == 1
    assert (await bot.texts(telegram.key(ADA)))[0] == "hello"


async def test_erasure_need_not_wait_for_an_outage_to_end(bot, telegram, claude):
    claude.outage = OVERLOADED
    await telegram.say(ADA, "hello")
    await claude.called(2)
    await telegram.say(ADA, "/forgetme")
    await telegram.press(ADA, await telegram.shown(ADA, "cannot be undone"), "Yes")
    await telegram.shown(ADA, "is erased")
    assert await bot.rows() == {}


@pytest.mark.parametrize("how", ["close", "reset", "error"])
async def test_a_stream_that_is_cut_once_is_asked_again(bot, telegram, claude, how):
    claude.script(Cut("Half an ans", how), "A whole answer.")
    assert await bot.ask(telegram, ADA, "go") == "A whole answer."


async def test_a_stream_that_is_always_cut_gets_a_clear_message(bot, telegram, claude):
    claude.script(*[Cut("Half an ans")] * 3)
    assert "cut off" in await bot.ask(telegram, ADA, "go")
    await bot.ask(telegram, ADA, "again")
    assert "Half an ans" not in claude.chats[-1].text


async def test_a_bad_api_key_gets_a_clear_message_and_loses_nothing(bot, telegram, claude):
    await bot.restart(ANTHROPIC_API_KEY="sk-wrong")
    answer = await bot.ask(telegram, ADA, "my kettle is green")
    assert "API key" in answer
    assert "sk-wrong" not in answer
    claude.rejections.clear()

    await bot.restart(ANTHROPIC_API_KEY=claude.api_key)
    await bot.ask(telegram, ADA, "and now?")
    assert claude.chats[-1].turns[0].texts == ["my kettle is green"]
    assert "API key" not in claude.chats[-1].text


@pytest.mark.parametrize("fault", [ServerError(), BadGateway()])
async def test_a_platforms_errors_delay_a_reply(bot, platform, telegram, claude, fault):
    platform.fail(platform.post_method, fault, times=6)
    assert await bot.ask(platform, ADA, "hello") == "You said: hello"
    assert len(claude.chats) == 1


async def test_a_flood_wait_holds_one_chat_in_order_and_no_other(bot, platform, telegram):
    method = platform.post_method
    platform.fail(method, Flood(1), chat=ADA)
    await platform.say(ADA, "one")
    await platform.until(lambda: platform.calls_to(method))
    await platform.say(ADA, "two")
    await platform.say(BOB, "hi")
    await bot.idle()
    assert platform.texts_to(ADA) == ["You said: one", "You said: two"]
    assert [call.error is None for call in platform.calls_to(method)] == [False, True, True, True]


async def test_a_dropped_answer_is_resent_as_a_possible_repeat_on_telegram(bot, telegram):
    telegram.fail("sendMessage", Drop(), times=math.inf)
    await bot.ask(telegram, ADA, "hello")
    first, *repeats = telegram.texts_to(ADA)
    assert first == "You said: hello"
    assert len(repeats) == 3
    assert all("repeat" in text for text in repeats)


async def test_a_dropped_answer_is_looked_for_on_slack(bot, slack):
    slack.fail("chat.postMessage", Drop())
    assert await bot.ask(slack, ADA, "hello") == "You said: hello"


async def test_somebody_who_blocked_the_bot_does_not_clog_the_outbox(bot, telegram):
    telegram.block(ADA)
    await bot.ask(telegram, ADA, "hello")
    assert (await bot.rows())["outbox"] == 0


async def test_sends_keep_the_platforms_pace(home, claude):
    async with (
        FakeTelegram(enforce_rate_limits=True, privacy_mode=False) as telegram,
        Bot(home, telegram, claude, pace_sends=True) as bot,
    ):
        claude.script("word " * 2000)
        await bot.ask(telegram, ADA, "go")
    assert [call.error for call in telegram.calls_to("sendMessage")] == [None] * 3


async def test_only_the_message_that_crashes_its_worker_is_set_aside(bot, telegram, monkeypatch):
    read = Reader.read

    async def choke(reader, job, progress):
        if any(item.event.text == "poison" for item in job.items):
            raise RuntimeError("poison")
        return await read(reader, job, progress)

    await bot.stop()
    monkeypatch.setattr(Reader, "read", choke)
    for text in ("before", "poison", "after"):
        await telegram.say(ADA, text)
    await bot.start()
    await bot.idle()
    before, apology, after = telegram.texts_to(ADA)
    assert (before, after) == ("You said: before", "You said: after")
    assert "set it aside" in apology

    monkeypatch.undo()
    (aside,) = await bot.store.read(inbox.set_aside)
    await bot.store.write(inbox.retry, aside.ref)
    await telegram.shown(ADA, "You said: poison")


async def test_stopping_hands_back_a_reply_in_flight(bot, telegram, claude):
    claude.hold()
    await telegram.say(ADA, "hello")
    await claude.called()
    await bot.stop()
    claude.release()
    await bot.start()
    await bot.idle()
    assert telegram.texts_to(ADA) == ["You said: hello"]


async def test_stopping_first_finishes_a_reply_that_is_nearly_done(bot, telegram, claude):
    await bot.restart(timing={"shutdown": 30})
    claude.hold()
    await telegram.say(ADA, "hello")
    await claude.called()
    stopping = asyncio.create_task(bot.stop())
    await eventually(lambda: asyncio.sleep(0, bot.gateway.stopping))
    claude.release()
    await stopping
    assert telegram.texts_to(ADA) == ["You said: hello"]


@pytest.mark.settings(max_model_calls=3)
async def test_model_calls_stay_under_their_cap(bot, telegram, claude):
    people = [Person(f"Person {number}", 1000 + number) for number in range(60)]
    claude.hold()
    for person in people:
        await telegram.say(person, "hi")
    await claude.called(3)
    await telegram.acknowledged()
    claude.release()
    await bot.idle()
    assert all(telegram.texts_to(person) == ["You said: hi"] for person in people)
    assert claude.peak == 3


async def test_readiness_names_a_poll_that_conflicts_and_then_recovers(bot, telegram):
    await becomes(bot, 200)
    telegram.fail("getUpdates", Refusal("Conflict: terminated by other getUpdates", 409), math.inf)
    await telegram.say(ADA, "hello")
    await becomes(bot, 503, "409")
    telegram.heal()
    await becomes(bot, 200)
    await telegram.shown(ADA, "You said: hello")


async def test_readiness_names_a_store_that_is_down_and_nothing_is_lost(
    bot, telegram, claude, postgresql, new_postgresql_url
):
    await bot.restart(database_url=new_postgresql_url())
    claude.hold()
    await telegram.say(ADA, "before")
    await claude.called()
    await asyncio.to_thread(postgresql.stop)
    claude.release()
    await becomes(bot, 503, "unavailable")
    await telegram.say(BOB, "during")
    await asyncio.to_thread(postgresql.start)
    await telegram.shown(ADA, "You said: before")
    await telegram.shown(BOB, "You said: during")
    await becomes(bot, 200)
    assert len(claude.chats) == 2


async def test_metrics_count_without_naming_anybody(bot, telegram):
    await bot.ask(telegram, ADA, "hello")
    async with aiohttp.request("GET", f"{bot.url}/metrics") as response:
        text = await response.text()
    assert 'chatkeep_sends_total{outcome="sent",platform="telegram"} 1.0' in text
    assert "chatkeep_inbox_depth 0.0" in text
    assert telegram.key(ADA) not in text


async def test_in_an_outage_commands_go_ahead_in_their_own_order(bot, telegram, claude):
    await bot.ask(telegram, ADA, "/remember I keep bees")
    await bot.ask(telegram, ADA, "/forgetme")
    claude.outage = OVERLOADED
    await telegram.say(ADA, "hello")
    await claude.called(2)
    for text in ("/memory clear", "/yes"):
        await telegram.say(ADA, text)
    await telegram.shown(ADA, "Your memory is cleared")
    await telegram.say(ADA, "/forget hello")
    await telegram.say(ADA, "/usage")
    await telegram.shown(ADA, "Budgets reset")
    claude.outage = None
    await bot.idle()
    assert await bot.texts(telegram.key(ADA)) == []


async def test_a_command_that_crashes_in_an_outage_holds_up_nothing(
    bot, telegram, claude, monkeypatch
):
    monkeypatch.setattr(export, "of", None)
    claude.outage = OVERLOADED
    await telegram.say(ADA, "hello")
    await claude.called(2)
    await telegram.say(ADA, "/export")
    await claude.called(claude.calls + 3)
    claude.outage = None
    await bot.idle()
    reply, apology = telegram.texts_to(ADA)
    assert (reply, "set it aside" in apology) == ("You said: hello", True)


@pytest.mark.parametrize("then", ["/incognito off", "/memory clear"])
async def test_a_message_set_aside_is_kept_no_longer_than_a_turn(bot, telegram, monkeypatch, then):
    if then == "/incognito off":
        await bot.ask(telegram, ADA, "/incognito")
    monkeypatch.setattr(Reader, "read", None)
    await bot.ask(telegram, ADA, "zebra 4111 1111 " + "1111 1111")
    assert "4111 1111" not in str(await bot.texts(telegram.key(ADA), "inbox"))
    await bot.ask(telegram, ADA, then)
    await bot.ask(telegram, ADA, "/yes")
    assert await bot.rows() == {"sessions": 1}


async def test_the_dispatcher_outlives_an_unexpected_fault(bot, telegram, monkeypatch):
    claim, faults = leases.claim, [RuntimeError()] * 3

    def faulty(*arguments, **options):
        if faults:
            raise faults.pop()
        return claim(*arguments, **options)

    monkeypatch.setattr(leases, "claim", faulty)
    await telegram.say(ADA, "hello")
    await telegram.shown(ADA, "You said: hello")
    assert faults == []
