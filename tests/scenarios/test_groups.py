"""In a group it is clear whom the bot answers, and it answers only who talks with it."""

from datetime import UTC, datetime, timedelta

import pytest

from gateway.chat.reminders.firing import fire_due
from tests.fakes.chat_service import ADA, BOB, CAROL, TEAM
from tests.fakes.model_server import Call
from tests.harness import slash


@pytest.fixture
async def thread(bot, slack):
    """How to speak in a thread of Bob's, in which Ada has had an answer."""
    where = {"group": TEAM, "reply_to": await slack.say(BOB, "who has the keys?", group=TEAM)}
    await bot.ask(slack, ADA, "any idea?", mention=True, **where)
    return where


def quoted(claude):
    [block] = [text for text in claude.chats[-1].turns[-1].texts if text.startswith("<quoted>")]
    return block.removeprefix("<quoted>").removesuffix("</quoted>").strip()


async def test_each_telegram_answer_is_a_reply_to_its_question(bot, telegram):
    long = await telegram.say(ADA, "word " * 600 + "x" * 3000, group=TEAM, mention=True)
    short = await telegram.say(BOB, "tea?", group=TEAM, mention=True)
    await bot.ask(telegram, CAROL, "in private")
    answers = {post.text[:13]: post.answers for post in telegram.sent}
    assert answers == {
        "You said: wor": long.id,
        "x" * 13: None,
        "You said: tea": short.id,
        "You said: in ": None,
    }


async def test_an_answer_arrives_though_its_question_was_deleted(bot, telegram):
    sending = telegram.hold("sendMessage")
    question = await telegram.say(ADA, "tea?", group=TEAM, mention=True)
    await sending.reached()
    await telegram.delete(question)
    sending.release()
    await bot.idle()
    assert telegram.texts_to(TEAM) == ["You said: tea?"]


async def test_a_mentioned_person_is_stored_by_name(bot, slack):
    await bot.ask(slack, ADA, wire=f"<@{slack.user_id(BOB)}> owns the migration")
    assert (await bot.texts(slack.key(ADA)))[0] == "@Bob owns the migration"


async def test_a_follow_up_needs_no_mention_even_after_a_restart(bot, slack, thread):
    await bot.restart()
    assert await bot.ask(slack, ADA, "and the van?", **thread) == "You said: and the van?"
    await bot.ask(slack, ADA, "!incognito")
    assert await bot.ask(slack, ADA, "and the shed?", **thread) == "You said: and the shed?"
    await bot.ask(slack, ADA, "!new", **thread)
    await bot.ask(slack, ADA, "!incognito")
    await bot.ask(slack, ADA, "!new", **thread)
    assert await bot.ask(slack, ADA, "bye, all", **thread) == ""


async def test_a_follow_up_is_heard_while_the_first_answer_is_being_written(bot, slack, claude):
    claude.hold()
    first = await slack.say(ADA, "one", group=TEAM, mention=True)
    await claude.called()
    await slack.say(ADA, "two", group=TEAM, reply_to=first)
    await slack.acknowledged()
    claude.release()
    await bot.idle()
    assert "two" in slack.texts_to(TEAM)[-1]


@pytest.mark.settings(user_rate_per_minute=2)
async def test_other_talk_is_not_answered_stored_refused_or_counted(bot, slack, thread):
    before = await bot.rows()
    elsewhere = {"group": TEAM, "reply_to": await slack.say(BOB, "lunch?", group=TEAM)}
    await slack.say(ADA, wire=f"<@{slack.user_id(BOB)}> do you?", **thread)
    await slack.say(ADA, wire="<!here> anyone?", **thread)
    await slack.say(BOB, "not me", **thread)
    for text in ("yes", "at noon", "!help"):
        await slack.edit(await slack.say(ADA, text, **elsewhere), "changed")
    await slack.say(ADA, "in the channel", group=TEAM)
    await bot.idle()
    assert len(slack.sent) == 1 and await bot.rows() == before
    assert await bot.ask(slack, ADA, "well?", **thread) == "You said: well?"


async def test_who_is_not_let_in_is_refused_only_when_they_ask(bot, slack, thread):
    await bot.restart(access="approved")
    assert await bot.ask(slack, ADA, "and the van?", **thread) == ""
    assert await bot.ask(slack, CAROL, "I have them", **thread) == ""
    assert await bot.ask(slack, CAROL, "hello", mention=True, **thread)


async def test_edits_and_deletions_of_a_follow_up_reach_memory(bot, slack, thread):
    post = await slack.say(ADA, "the van is red", **thread)
    await bot.idle()
    await slack.edit(post, "the van is blue")
    await bot.idle()
    assert "the van is blue" in await bot.texts(slack.key(ADA))
    await slack.delete(post)
    await bot.idle()
    assert not any("van" in text for text in await bot.texts(slack.key(ADA)))


async def test_a_forgotten_follow_up_does_not_return_with_the_thread(bot, slack, claude, thread):
    # Bob speaks to the bot between Ada's message and its answer.
    sending = slack.hold("chat.postMessage")
    await slack.say(ADA, "the safe opens with zebra", **thread)
    await sending.reached()
    await slack.say(BOB, "hello", mention=True, **thread)
    await slack.shown(TEAM, "You said: hello")
    sending.release()
    await bot.idle()
    await bot.ask(slack, ADA, "!forget zebra")
    await slack.say(ADA, wire=f"<@{slack.user_id(BOB)}> thanks", **thread)
    await bot.ask(slack, ADA, "sum it up", **thread)
    assert claude.chats[-1].last_user_text == "sum it up" and "zebra" not in claude.chats[-1].text
    assert quoted(claude).split("\n") == [
        *("Bob: who has the keys?", "Bob: @keeper hello"),
        *("bot: You said: hello", "Ada: @Bob thanks"),
    ]


async def test_a_reminder_in_a_group_notifies_its_owner(bot, platform, claude):
    tomorrow = f"{datetime.now(UTC) + timedelta(days=1):%Y-%m-%dT%H:%M}"
    await bot.ask(platform, ADA, f"{slash(platform)}timezone UTC")
    claude.script(Call("set_reminder", {"text": "tea", "start": tomorrow}), "Done.")
    await bot.ask(platform, ADA, "remind me", group=TEAM, mention=True)
    bot.clock.advance(days=2)
    await fire_due(bot.store, bot.gateway.dispatcher.wake)
    reminder = await platform.shown(TEAM, "Reminder: tea")
    assert reminder.pings in (
        ["tg://user?id=101"],
        ["<@U101>"],
        [platform.key(ADA)[len("matrix:") :]],
    )
