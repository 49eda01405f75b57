"""What the whole gateway does on a real Synapse, beyond the scenarios that all platforms share."""

from datetime import UTC, datetime, timedelta

import pytest

from gateway.chat.reminders.firing import fire_due
from gateway.runtime.storage import open_store
from sessionstore.accounts import channel_state
from sessionstore.erasure.verification import verify
from tests.fakes.chat_service import ADA, BOB, CAROL, TEAM, Group, Person
from tests.fakes.model_server import Call
from tests.harness import Bot, chatkeep, eventually
from tests.matrix.service import Matrix


async def until_it_has(matrix, membership, person, chat=None):
    async def check():
        content = matrix.bot_is(person, chat)
        return content["membership"] == membership and content

    return await eventually(check)


def let_in(matrix, person, chat):
    matrix.act(ADA, chat, "POST", "invite", json={"user_id": matrix.login(person).user})


async def test_under_open_access_it_joins_anybody_and_answers_their_first_words(bot, matrix):
    matrix.invite_bot(CAROL)
    await matrix.say(CAROL, "anybody there?")
    await matrix.shown(CAROL, "You said: anybody there?")


@pytest.mark.settings(access="approved")
async def test_it_joins_only_for_somebody_who_is_approved(bot, matrix):
    matrix.invite_bot(CAROL)
    assert "This bot is private" in (await until_it_has(matrix, "leave", CAROL))["reason"]
    assert await bot.rows() == {}

    await bot.people.decide(matrix.key(CAROL), allowed=True)
    matrix.act(CAROL, CAROL, "POST", "invite", json={"user_id": matrix.bot.user})
    await until_it_has(matrix, "join", CAROL)
    assert await bot.ask(matrix, CAROL, "hello") == "You said: hello"


@pytest.mark.settings(access="approved")
@pytest.mark.parametrize("version", ["10", "12"])
async def test_a_room_is_approved_by_its_key_and_led_by_its_creator(bot, matrix, version):
    other = Group("other", 2)
    matrix.use_room(other, matrix.create(CAROL, preset="public_chat", room_version=version))
    allowed = await chatkeep(bot.environment, "users", "allow", matrix.group_key(other))
    assert allowed.code == 0, allowed.err
    matrix.act(CAROL, other, "POST", "invite", json={"user_id": matrix.bot.user})
    await matrix.shown(other, "!listen on")
    assert "remember what is said" not in await bot.ask(matrix, BOB, "!listen on", group=other)
    assert "remember what is said" in await bot.ask(matrix, CAROL, "!listen on", group=other)
    assert matrix.group_key(other) in (await chatkeep(bot.environment, "rooms", "list")).out


@pytest.mark.settings(access="approved")
async def test_an_invitation_is_used_in_a_group(bot, matrix):
    printed = (await chatkeep(bot.environment, "users", "invite")).out
    command = printed.partition("Matrix: mention the bot in a group, with: ")[2].strip()
    await bot.ask(matrix, BOB, command, group=TEAM, mention=True)
    matrix.invite_bot(BOB)
    await until_it_has(matrix, "join", BOB)


async def test_a_slow_join_holds_up_nobody_and_outlasts_a_restart(bot, matrix):
    joining = matrix.hold("join")
    matrix.invite_bot(CAROL)
    await joining.reached()
    assert await bot.ask(matrix, ADA, "hello") == "You said: hello"
    await bot.restart()
    await until_it_has(matrix, "join", CAROL)


async def test_when_a_third_person_comes_the_private_window_and_memory_stay_out(
    bot, matrix, claude
):
    await bot.ask(matrix, ADA, "!remember my locker code is 4471")
    await bot.ask(matrix, ADA, "my salary is 90k")
    let_in(matrix, BOB, ADA)
    await matrix.shown(ADA, "!listen on")
    assert await bot.ask(matrix, ADA, "just talking to Bob") == ""
    await bot.ask(matrix, ADA, "what are my locker code and my salary?", mention=True)
    assert "4471" not in claude.chats[-1].text and "90k" not in claude.chats[-1].text
    assert "4471" not in await bot.ask(matrix, ADA, "!memory")


async def test_a_reply_in_flight_and_a_reminder_go_to_a_new_private_chat(bot, matrix, claude):
    tomorrow = f"{datetime.now(UTC) + timedelta(days=1):%Y-%m-%dT%H:%M}"
    await bot.ask(matrix, ADA, "!timezone UTC")
    claude.script(Call("set_reminder", {"text": "see the doctor", "start": tomorrow}), "Done.")
    await bot.ask(matrix, ADA, "remind me")
    shared = matrix.chat_id(ADA)

    checking = matrix.hold("state", ADA)
    await matrix.say(ADA, "my secret")
    await checking.reached()
    let_in(matrix, BOB, ADA)
    checking.release()
    await bot.idle()
    bot.clock.advance(days=2)
    await fire_due(bot.store, bot.gateway.dispatcher.wake)
    await bot.idle()

    reply, reminder = [post for post in matrix.sent if post.chat != shared]
    assert reply.text == "You said: my secret" and "see the doctor" in reminder.text
    assert reply.chat == reminder.chat
    matrix.use_room(ADA, reply.chat)
    matrix.act(ADA, ADA, "POST", "join", json={})
    await bot.ask(matrix, ADA, "and now?")
    assert "my secret" in claude.chats[-1].text


async def test_a_private_message_is_forgotten_when_redacted_after_others_came(bot, matrix):
    post = await matrix.say(ADA, "my locker code is 4471")
    await bot.idle()
    let_in(matrix, BOB, ADA)
    await matrix.delete(post)
    await bot.idle()
    assert "4471" not in str(await bot.texts(matrix.key(ADA)))


@pytest.mark.settings(user_rate_per_minute=2)
async def test_a_backlog_of_last_week_is_no_flood(bot, matrix):
    def spread(synced):
        for room in synced.get("rooms", {}).get("join", {}).values():
            for event in room["timeline"]["events"]:
                if (body := event["content"].get("body", "")).isdigit():
                    event["origin_server_ts"] -= (7 * 24 - int(body)) * 3_600_000

    matrix.doctor = spread
    for number in "1234":
        assert await bot.ask(matrix, ADA, number) == f"You said: {number}"


async def test_a_replay_from_an_old_token_repeats_nothing(database_urls, bot, matrix):
    before = await bot.store.read(channel_state.cursor, "matrix")
    await bot.ask(matrix, ADA, "once")
    await bot.stop()
    async with open_store(bot.settings) as store:
        await store.write(channel_state.move_cursor, "matrix", before)
    await bot.start()
    await bot.idle()
    assert matrix.texts_to(ADA) == ["You said: once"]
    assert bot.core.telemetry.registry.get_sample_value(
        "chatkeep_events_total", {"platform": "matrix", "outcome": "duplicate"}
    )


async def test_erasure_says_goodbye_and_leaves_only_the_private_chat(database_urls, bot, matrix):
    await bot.ask(matrix, ADA, "hello", group=TEAM, mention=True)
    await bot.ask(matrix, BOB, "hello")
    await bot.ask(matrix, ADA, "!forgetme")
    await matrix.press(ADA, matrix.sent_to(ADA)[-1], "Yes")
    await matrix.shown(ADA, "is erased")
    assert (await verify(bot.store, matrix.key(ADA))).status == "erased"
    assert matrix.bot_is(ADA)["membership"] == "join"

    bot.clock.advance(60)
    await bot.restart()
    await until_it_has(matrix, "leave", ADA)
    await matrix.until(lambda: matrix.calls_to("forget"))
    assert await bot.store.read(channel_state.orphans, "matrix", 0) == []
    assert [matrix.bot_is(BOB, chat)["membership"] for chat in (BOB, TEAM)] == ["join", "join"]


async def test_it_leaves_a_room_in_which_it_is_left_alone(bot, matrix):
    await bot.ask(matrix, ADA, "hello")
    matrix.block(ADA)
    [call] = await matrix.until(lambda: matrix.calls_to("leave"))
    assert call.chat == matrix.chat_id(ADA)


@pytest.mark.settings(timing={"typing_after": 0})
async def test_it_types_instead_of_showing_a_preview(bot, matrix, claude):
    claude.hold()
    await matrix.say(ADA, "hello")
    await matrix.until(lambda: matrix.calls_to("typing"))
    claude.release()
    await bot.idle()
    assert [call.params["typing"] for call in matrix.calls_to("typing")][-2:] == [True, False]
    assert len(matrix.calls_to("send")) == 1


async def test_it_keeps_within_the_default_rate_limit_of_synapse(synapse, home, claude):
    """Unpaced, these twelve events would be two too many. Each `!forgetme` has two buttons."""
    people = [Person("P", number) for number in range(200, 204)]
    async with Matrix(synapse, limited=True) as matrix:
        for person in people:
            await matrix.say(person, "!forgetme")
        async with Bot(home, matrix, claude, pace_sends=True, timing={"typing_after": 0}):
            await matrix.until(lambda: len(matrix.calls_to("react")) >= 8, timeout=120)
        assert matrix.refusals == []
