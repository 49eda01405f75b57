"""Replies that appear as they are written, can be stopped, and wait for the rest of a burst."""

import pytest
from sqlalchemy import update

from sessionstore import schema
from tests.fakes.chat_service import ADA, BOB, FOREVER, TEAM, Flood, Hang, Refusal, Upload
from tests.fakes.model_server import Call, Cut
from tests.fakes.telegram import FakeTelegram
from tests.gateway.files import samples
from tests.harness import Bot, slash, without_matrix

LIVE = {"typing_after": 0, "preview_every": 0.05}
live = pytest.mark.settings(timing=LIVE)
patient = pytest.mark.settings(timing={"hold": 30})


def photo(name):
    return Upload(name, "image/jpeg", samples.jpeg())


@live
async def test_typing_shows_and_then_a_draft_grows_into_one_reply(bot, telegram, claude):
    claude.script("First half, and then the **second** half.")
    claude.hold()
    await telegram.say(ADA, "go")
    await telegram.until(lambda: telegram.calls_to("sendChatAction"))
    claude.release()
    await bot.idle()

    claude.script("First half, and then the **second** half.")
    claude.hold(after="First half,")
    await telegram.say(ADA, "again")
    await telegram.until(lambda: "First half," in str(telegram.drafts_to(ADA)[-1:]))
    claude.release()
    await bot.idle()
    assert telegram.texts_to(ADA) == ["First half, and then the second half."] * 2


async def test_a_quick_reply_costs_no_typing_action_or_preview(bot, telegram):
    await bot.ask(telegram, ADA, "hi")
    assert [call.method for call in telegram.calls if call.chat] == ["sendMessage"]


@live
@pytest.mark.parametrize("where", [{}, {"group": TEAM, "mention": True}])
@without_matrix
async def test_a_long_stream_ends_whole_with_no_placeholder_left(bot, platform, claude, where):
    chat = where.get("group", ADA)
    words = [f"w{number}" for number in range(1300)]
    claude.script(" ".join(words))
    claude.hold(after="w1100 ")
    await platform.say(ADA, "go", **where)
    await platform.until(lambda: platform.sent_to(chat) or platform.calls_to("sendMessageDraft"))
    claude.release()
    await bot.idle()
    assert " ".join(platform.texts_to(chat)).split() == words
    assert not any(post.streaming for post in platform.sent_to(chat))


@live
@without_matrix
async def test_a_stream_that_starts_again_ends_in_one_reply(bot, platform, claude):
    claude.script(Cut("A wrong start that is cut"), "The right answer.")
    claude.hold(after="A wrong start that")
    await platform.say(ADA, "go", group=TEAM, mention=True)
    await platform.until(lambda: "A wrong" in str(platform.texts_to(TEAM)))
    claude.release()
    await bot.idle()
    assert platform.texts_to(TEAM) == ["The right answer."]


@live
@without_matrix
async def test_a_restart_in_mid_stream_ends_in_one_reply(bot, platform, claude):
    claude.script("An early start of sorts.", "The whole answer.")
    claude.hold(after="An early start of")
    await platform.say(ADA, "go", group=TEAM, mention=True)
    await platform.until(lambda: "An early" in str(platform.texts_to(TEAM)))
    await bot.stop()
    claude.release()
    await bot.start()
    await bot.idle()
    assert platform.texts_to(TEAM) == ["The whole answer."]


@live
async def test_a_flood_wait_on_the_last_edit_holds_that_chat_only(bot, telegram, claude):
    claude.script("First half, and the **second** half.")
    claude.hold(after="First half, ")
    await telegram.say(ADA, "go", group=TEAM, mention=True)
    await telegram.shown(TEAM, "First half")
    telegram.fail("editMessageText", Flood(2))
    claude.release()
    await telegram.until(lambda: any(call.error for call in telegram.calls))
    refused_at = len(telegram.calls)
    await telegram.say(BOB, "hi")
    await bot.idle()

    to_group = [c for c in telegram.calls[refused_at:] if c.chat == telegram.chat_id(TEAM)]
    assert [call.method for call in to_group] == ["editMessageText"]
    assert telegram.calls.index(telegram.calls_to("sendMessage")[-1]) < telegram.calls.index(
        *to_group
    )
    assert telegram.texts_to(TEAM) == ["First half, and the second half."]


@live
@pytest.mark.parametrize("method", ["chat.startStream", "chat.stopStream"])
async def test_slacks_limit_on_streams_holds_no_reply(bot, slack, claude, method):
    slack.fail(method, Flood(3600), FOREVER)
    claude.script("One two three four five.")
    claude.hold(after="One two ")
    await slack.say(ADA, "go", group=TEAM, mention=True)
    await slack.until(lambda: "One" in str(slack.texts_to(TEAM)))
    claude.release()
    await slack.shown(TEAM, "One two three four five.")
    # A preview that Slack will not let stop may stand beside the reply for a while.
    said = await bot.ask(slack, BOB, "hi", group=TEAM, mention=True)
    assert said.splitlines()[-1] == "You said: hi"


@live
@pytest.mark.parametrize("fault", [Refusal("method_deprecated"), Flood(3600), Hang()])
async def test_a_reply_streams_though_its_status_fails(bot, slack, claude, fault):
    slack.fail("assistant.threads.setStatus", fault, FOREVER)
    claude.script(Call("list_facts"), "One two three.")
    claude.hold()
    await slack.say(ADA, "go", group=TEAM, mention=True)
    await slack.until(lambda: slack.calls_to("assistant.threads.setStatus"))
    await claude.called()
    claude.release()
    claude.hold(after="One two ")
    await slack.until(lambda: any(post.streaming for post in slack.sent))
    claude.release()
    await slack.shown(TEAM, "One two three.")


async def test_typing_previews_and_reminders_share_one_allowance(home, claude):
    async with (
        FakeTelegram(enforce_rate_limits=True, privacy_mode=False) as telegram,
        Bot(home, telegram, claude, pace_sends=True, timing=LIVE) as bot,
    ):
        claude.script(
            Call("set_reminder", {"text": "stretch", "start": "2100-01-01T09:00"}), "Set."
        )
        await bot.ask(telegram, BOB, "remind me", group=TEAM, mention=True)
        await bot.store.write(lambda tx: tx.run(update(schema.reminders).values(due_at=0)))
        claude.script("One two three.")
        claude.hold(after="One two ")
        await telegram.say(ADA, "go", group=TEAM, mention=True)
        await telegram.shown(TEAM, "One")
        claude.release()
        await telegram.shown(TEAM, "Reminder: stretch")
        await bot.idle()
    assert "One two three." in telegram.texts_to(TEAM)
    assert [call for call in telegram.calls if "Too Many" in (call.error or "")] == []


async def test_stop_and_new_skip_the_queue_and_facts_remain(bot, platform, claude):
    await bot.ask(platform, ADA, f"{slash(platform)}remember I keep bees")
    claude.hold()
    for number, (command, answer) in enumerate([("stop", "Stopped."), ("new", "Started")], 1):
        await platform.say(ADA, f"slow question {number}")
        await claude.called(number)
        assert (await bot.ask(platform, ADA, slash(platform) + command)).startswith(answer)
    claude.release()
    await bot.ask(platform, ADA, "hello")
    assert len(claude.chats[-1].turns) == 1
    assert "I keep bees" in claude.chats[-1].system
    assert "slow question 1" in await bot.texts(platform.key(ADA))


@live
async def test_a_stopped_reply_keeps_what_was_shown(bot, telegram, claude):
    claude.script("One two three four.")
    claude.hold(after="One two")
    await telegram.say(ADA, "count")
    await telegram.until(lambda: "One two" in str(telegram.drafts_to(ADA)))
    await telegram.stop_generation(ADA)
    await bot.idle()
    assert telegram.texts_to(ADA) == ["One two…", "Stopped."]


async def test_stop_does_not_move_a_message_out_of_incognito(bot, telegram):
    await bot.stop()
    for text in ("/incognito", "a secret", "/stop", "/incognito off"):
        await telegram.say(ADA, text)
    await bot.start()
    await bot.idle()
    assert await bot.rows() == {"sessions": 1}


@patient
async def test_a_split_paste_is_one_turn(bot, telegram, claude):
    await telegram.say(ADA, "a" * 4090)
    await telegram.acknowledged()
    await bot.ask(telegram, ADA, "b" * 900)
    assert len(claude.chats) == 1
    assert (await bot.texts(telegram.key(ADA)))[0] == "a" * 4090 + "\n" + "b" * 900


@patient
async def test_a_bare_photo_and_its_question_are_one_turn(bot, telegram, claude):
    await telegram.say(ADA, attachments=[photo("fern.jpg")])
    await telegram.acknowledged()
    await bot.ask(telegram, ADA, "which plant?")
    (request,) = claude.chats
    assert (request.media_types, request.last_user_text) == (["image/jpeg"], "which plant?")
    assert len(await bot.texts(telegram.key(ADA))) == 2


@patient
async def test_an_ordinary_message_waits_for_nothing(bot, telegram):
    await telegram.say(ADA, "hello")
    (reply,) = await telegram.replies(ADA, timeout=20)
    assert reply.text == "You said: hello"


async def test_an_album_is_grouped_before_its_slow_downloads(bot, telegram, claude):
    slow = telegram.hold("getFile")
    await telegram.say(ADA, "look", attachments=[photo(f"{n}.jpg") for n in range(3)])
    await slow.reached()
    await telegram.until(lambda: len(telegram.calls_to("getFile")) == 3)
    slow.release()
    await bot.idle()
    assert [len(request.media_types) for request in claude.chats] == [3]
    assert len(telegram.sent_to(ADA)) == 1


async def test_a_burst_gets_one_reply_but_starts_again_at_most_twice(bot, platform, claude):
    claude.hold()
    for number, text in enumerate(["hi", "about Friday", "can we move it?"], start=1):
        await platform.say(ADA, text)
        await claude.called(number)
    await platform.say(ADA, "one more")
    await platform.acknowledged()
    claude.release()
    await bot.idle()
    assert platform.texts_to(ADA) == [
        "You said: hi\n\nabout Friday\n\ncan we move it?",
        "You said: one more",
    ]


async def test_once_a_tool_has_run_the_reply_is_not_started_again(bot, telegram, claude):
    claude.script(Call("list_facts"), "First.", "Second.")
    claude.hold(when=lambda request: bool(request.tool_results))
    await telegram.say(ADA, "one")
    await claude.called(2)
    await telegram.say(ADA, "two")
    await telegram.acknowledged()
    claude.release()
    await bot.idle()
    assert telegram.texts_to(ADA) == ["First.", "Second."]
