"""What turns a light, what must not, and that every server gives the same account."""

import pytest
from sqlalchemy import delete, text

from gateway.chat.reminders import firing
from sessionstore import schema
from sessionstore.queue import cursors
from sessionstore.rooms import days
from tests.fakes.chat_service import ADA, BOB, CAROL, Drop, Person, ServerError
from tests.fakes.model_server import HttpError
from tests.fakes.openai import FakeOpenAI
from tests.fakes.slack import FakeSlack
from tests.gateway.admin.states import set_aside
from tests.gateway.health.looking import (
    REVOKED,
    doctor,
    fail_sends,
    troubled,
    troubles,
    well,
)
from tests.harness import Bot, chatkeep, eventually


async def outcomes(api):
    return [reply["outcome"] for reply in await api.items("/api/traces")]


async def test_one_person_who_blocked_the_bot_is_no_outage_but_everybody_is(bot, api, telegram):
    await well(bot)
    for person in (ADA, BOB, CAROL):
        telegram.block(person)
    for _ in range(4):
        await bot.ask(telegram, ADA, "hello")
    assert await troubles(bot) == {}
    assert await outcomes(api) == ["not delivered"] * 4
    await bot.ask(telegram, BOB, "hello")
    assert (await troubles(bot))["telegram"].startswith("warning: for two people")
    await bot.ask(telegram, CAROL, "hello")
    assert (await troubles(bot))["telegram"].startswith("failing")
    await bot.ask(telegram, Person("Dan", 104), "hello")
    assert await troubles(bot) == {}


async def test_a_reply_that_waits_for_its_platform_says_so_until_it_arrives(bot, api, platform):
    fail_sends(platform, ServerError())
    await platform.say(ADA, "hello")
    assert "is failing" in await troubled(bot, platform.key(ADA).split(":")[0])
    assert await outcomes(api) == ["delayed"]
    platform.heal()
    await bot.idle()
    assert await outcomes(api) == ["answered"]
    assert await troubles(bot) == {}


async def test_a_send_whose_fate_stays_unknown_is_unconfirmed(bot, api, telegram):
    fail_sends(telegram, Drop())
    await bot.ask(telegram, ADA, "hello")
    assert await outcomes(api) == ["unconfirmed"]


async def test_a_refused_command_does_not_blame_the_reply_before_it(bot, api, telegram):
    await bot.ask(telegram, ADA, "hello")
    telegram.block(ADA)
    await bot.ask(telegram, ADA, "/help")
    assert await outcomes(api) == ["answered"]


async def test_one_persons_bad_requests_are_not_the_models_fault(bot, telegram, claude):
    claude.outage = HttpError(400)
    for _ in range(4):
        await bot.ask(telegram, ADA, "hello")
    assert await troubles(bot) == {}
    for person in (BOB, CAROL):
        await bot.ask(telegram, person, "hello")
    assert "could not take this request" in (await troubles(bot))["model"]
    claude.outage = None
    await bot.ask(telegram, ADA, "hello")
    assert await troubles(bot) == {}


@pytest.mark.settings(user_daily_tokens=1)
async def test_one_persons_spent_budget_is_no_trouble(bot, telegram):
    await bot.ask(telegram, ADA, "hello")
    assert "budget" in await bot.ask(telegram, ADA, "hello")
    assert (await bot.compact()).problems
    assert await troubles(bot) == {}


@pytest.mark.settings(timing={"tick": 0.1})
@pytest.mark.parametrize(
    ("error", "cause"),
    [(REVOKED, "not accepted"), (HttpError(404), "not found"), (HttpError(529), "overloaded")],
)
async def test_the_model_recovers_though_nobody_writes(bot, telegram, claude, error, cause):
    claude.outage = error
    await telegram.say(ADA, "hello")
    assert cause in await troubled(bot, "model")
    claude.outage = None
    await well(bot)


async def test_a_restart_neither_hides_a_fault_nor_keeps_one_that_is_mended(bot, telegram, claude):
    claude.outage = REVOKED
    fail_sends(telegram)
    await bot.ask(telegram, ADA, "hello")
    await bot.stop()
    found = await doctor(bot)
    assert "Servers: none running" in found and "warning Telegram: in `serve`" in found
    await bot.start()
    assert (await troubles(bot)).keys() == {"model", "telegram"}

    async def only_telegram():
        return (await troubles(bot)).keys() == {"telegram"}

    claude.outage = None
    await bot.restart()
    await eventually(only_telegram)


async def test_a_success_elsewhere_does_not_hide_one_servers_bad_key(bot, home, telegram, claude):
    async with FakeSlack() as slack:
        await bot.stop()
        async with (
            Bot(home, telegram, claude) as sound,
            Bot(home, slack, claude, ANTHROPIC_API_KEY="sk-ant-revoked") as broken,
        ):
            await broken.ask(slack, ADA, "hello")
            await troubled(broken, "model")
            assert await sound.ask(telegram, BOB, "hello") == "You said: hello"
            assert "not accepted" in (await troubles(sound))["model"]
            assert "fault Model: in `serve`" in await doctor(sound)
            await broken.stop()
            await well(sound)
    claude.rejections.clear()


async def test_what_is_wrong_within_a_server_ends_with_it(bot, home, telegram, claude):
    async with Bot(home, claude, embedding_model=str(home / "no-such-model")) as other:
        await troubled(other, "embeddings")
        assert "no-such-model" in (await troubles(bot))["embeddings"]
    assert await troubles(bot) == {}


async def test_failing_upkeep_is_a_warning_that_holds_no_content(bot, telegram, claude):
    await bot.ask(telegram, ADA, "my locker code is 4471")
    claude.outage = HttpError(400, "cannot read: my locker code is 4471")
    await bot.compact()
    (cause,) = (await troubles(bot)).values()
    assert cause.startswith("warning: facts and summaries are delayed for 1 person")
    assert "locker" not in cause + await bot.store.read(cursors.get, "health")
    claude.outage = None
    await bot.compact()
    assert await troubles(bot) == {}


async def test_a_digest_that_fails_is_a_warning(bot):
    now = bot.clock()
    day = days.RoomDay("a room", "2026-01-01", now, now + 600, due_at=now + 600)
    await bot.store.write(days.touch, day)
    assert await troubles(bot) == {}
    await bot.store.write(days.move, day, day.due_at, 1)
    assert await troubles(bot) == {"background": "warning: digests are delayed for 1 room"}


async def test_a_job_that_crashes_is_a_warning_until_it_runs(bot):
    async def broken(*_):
        raise KeyError("my locker code is 4471")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(firing, "fire_due", broken)
        cause = await troubled(bot, "background")
    assert cause == "warning: firing reminders failed with KeyError"
    await well(bot)


async def test_people_who_wait_for_long_turn_the_queue(bot, telegram, claude):
    claude.hold()
    for count, (person, state) in enumerate([(ADA, "warn"), (BOB, "warn"), (CAROL, "fail")], 1):
        await telegram.say(person, "hello")
        await claude.called(count)
        bot.clock.advance(301)
        assert (await troubles(bot))["queue"].startswith(state)
    claude.release()
    await bot.idle()
    assert await troubles(bot) == {}


async def test_a_message_that_was_set_aside_is_a_warning(bot, telegram):
    await bot.ask(telegram, ADA, "hello")
    await bot.store.write(set_aside, telegram.key(ADA), "boom")
    assert await troubles(bot) == {"queue": "warning: 1 message was set aside unanswered"}


async def test_a_missing_key_is_a_warning(bot, telegram):
    await bot.ask(telegram, ADA, "hello")
    bot.store.keys.database.write(lambda c: c.execute(delete(schema.session_keys)))
    await bot.restart()
    assert "key is missing" in await bot.ask(telegram, ADA, "hello")
    assert "key is missing" in (await troubles(bot))["store"]


async def test_a_model_that_is_no_longer_set_up_is_no_trouble(bot, telegram, claude):
    claude.outage = REVOKED
    await bot.ask(telegram, ADA, "hello")
    await bot.compact()
    assert (await troubles(bot)).keys() == {"model", "background"}
    await bot.restart(ANTHROPIC_API_KEY="")
    await bot.compact()
    assert await troubles(bot) == {}


async def test_vectors_that_cannot_be_made_are_a_warning(home, telegram, claude):
    async with (
        FakeOpenAI() as openai,
        Bot(home, telegram, claude, **openai.embedding_environment) as bot,
    ):
        openai.outage = HttpError(500)
        await bot.ask(telegram, ADA, "hello")
        await bot.core.embeddings.catch_up_everyone()
        assert "the vectors of 1 person wait" in (await troubles(bot))["embeddings"]
        openai.outage = None
        await bot.core.embeddings.catch_up_everyone()
        assert await troubles(bot) == {}


async def test_the_real_doctor_fails_while_replies_are_refused(bot, telegram):
    fail_sends(telegram)
    await bot.ask(telegram, ADA, "hello")
    await troubled(bot, "telegram")
    result = await chatkeep(bot.environment, "doctor", "--timeout", 60)
    assert result.code == 1
    assert "fault    Telegram: in `serve`, replies are not delivered" in result.out


async def test_a_damaged_board_is_replaced(bot, telegram, claude):
    await bot.store.write(cursors.put, "health", "{")
    claude.outage = REVOKED
    await bot.ask(telegram, ADA, "hello")
    assert (await troubles(bot)).keys() == {"model"}


@pytest.mark.parametrize("database_urls", ["postgresql"], indirect=True)
async def test_replies_cost_health_no_write_while_nothing_changes(database_urls, bot, telegram):
    def versions(tx):
        """PostgreSQL stamps each row with the transaction that last wrote it."""
        board = "SELECT xmin::text FROM cursors WHERE name = 'health'"
        rewritten = "SELECT count(*) FROM traces WHERE xmin NOT IN (SELECT xmin FROM turns)"
        return [tx.run(text(query)).scalar_one() for query in (board, rewritten)]

    await bot.ask(telegram, ADA, "hello")
    await troubles(bot)
    board, _ = await bot.store.read(versions)
    for _ in range(3):
        await bot.ask(telegram, ADA, "hello")
        await troubles(bot)
    assert await bot.store.read(versions) == [board, 0]
