"""Who is heard, from when, and how the group learns of it."""

import pytest

from tests.fakes.chat_service import ADA, BOB, CAROL, TEAM, Group, Person, Refusal
from tests.harness import without_matrix
from tests.rooms import Room

DAN = Person("Dan", 104)


async def test_a_group_is_not_heard_until_its_admin_says_so(bot, platform):
    room = Room(bot, platform)
    await platform.hear_everything(TEAM)
    await platform.make_admin(ADA, TEAM)
    await room.say(BOB, "the vault code is mulberry")
    assert "Only an admin" in await room.command(BOB, "listen on")
    assert "not listening" in await room.command(BOB, "optin")
    assert "not listening" in await room.command(BOB, "listen")
    await room.say(BOB, "still mulberry")
    assert set(await bot.rows()) == {"sessions"}


@pytest.mark.settings(turn_ttl_days=7)
async def test_the_group_is_told_what_is_kept_and_can_agree_by_button(bot, telegram):
    room = await Room(bot, telegram).open()
    (terms,) = telegram.sent_to(TEAM)
    for part in ("for 7 days", "for 365 days", "private chat", "/optout", "Only members who agree"):
        assert part in terms.text
    await room.say(BOB, "before")
    for person in (BOB, CAROL):
        await telegram.press(person, terms, "Count me in")
    await room.say(BOB, "during")
    await room.say(CAROL, "me too")
    await room.say(ADA, "the admin has not agreed")
    assert await room.heard() == ["during", "me too"]
    await telegram.press(BOB, terms, "Leave me out")
    await room.say(BOB, "after")
    assert await room.heard() == ["me too"]


async def test_hearing_is_silent_and_calls_no_model(room, platform, claude):
    said = len(platform.sent_to(TEAM))
    await room.say(BOB, "I live in Lyon and I am allergic to nuts")
    await room.say(CAROL, "I am not heard")
    assert await room.heard() == ["I live in Lyon and I am allergic to nuts"]
    assert (len(platform.sent_to(TEAM)), claude.calls) == (said, 0)
    room.bot.clock.advance(days=2)
    await room.bot.compact()
    assert [request.shape for request in claude.requests] == ["RoomDigest"]
    assert not {"facts", "summaries"} & set(await room.bot.rows())


async def test_consent_takes_effect_in_the_order_in_which_things_were_said(bot, telegram):
    room = await Room(bot, telegram).open()
    await bot.stop()
    for text in ("one", "/optin", "two", "/optout", "three", "/optin", "four"):
        await telegram.say(BOB, text, group=TEAM)
    await bot.start()
    await bot.idle()
    assert await room.heard() == ["four"]


async def test_a_workspaces_own_members_are_heard_unless_they_opt_out(bot, slack):
    room = await Room(bot, slack).open()
    assert "unless they opt out" in slack.texts_to(TEAM)[0]
    assert "keep none" in await room.command(CAROL, "optout")
    await room.say(BOB, "heard")
    await room.say(CAROL, "not heard")
    assert await room.heard() == ["heard"]


@pytest.mark.settings(slack_consent="opt-in")
async def test_the_operator_can_ask_slack_for_an_opt_in_too(bot, slack):
    room = await Room(bot, slack).open(ADA)
    await room.say(BOB, "not heard")
    await room.say(ADA, "heard")
    assert await room.heard() == ["heard"]


async def test_an_erasure_is_an_opt_out_that_outlives_it(room, platform):
    await room.bot.people.erase(platform.key(BOB))
    room.bot.clock.advance(2)
    await room.say(BOB, "back again")
    assert await room.bot.session(platform.key(BOB)) is None


async def test_nobody_is_heard_while_incognito(room, claude):
    await room.in_private(BOB, "/incognito")
    await room.say(BOB, "quince")
    await room.ask(BOB, "and medlar?")
    await room.ask(ADA, "what about quince and medlar?")
    assert await room.heard() == ["what about quince and medlar?"]
    assert "and medlar?" not in claude.chats[-1].text.replace("quince and medlar?", "")


@pytest.mark.settings(access="approved", allow="telegram:700101")
async def test_an_approved_group_lets_its_members_in_there_and_nowhere_else(bot, telegram):
    await bot.people.decide(telegram.key(ADA), allowed=True)
    room = await Room(bot, telegram).open(ADA)
    assert "This bot is private" in await room.command(BOB, "optin")
    await bot.people.decide(telegram.group_key(TEAM), allowed=True)
    await bot.people.decide(telegram.key(DAN), allowed=False)
    for person in (CAROL, DAN):
        await room.command(person, "optin")
        await room.say(person, f"I am {person.name}")
    assert await room.heard() == ["I am Carol"]
    assert "This bot is private" in await bot.ask(telegram, CAROL, "hello")


async def test_somebody_who_is_blocked_is_no_longer_heard_and_can_still_opt_out(room, platform):
    await room.say(BOB, "before")
    await room.bot.people.decide(platform.key(BOB), allowed=False)
    await room.say(BOB, "after")
    assert await room.heard() == ["before"]
    assert "keep none" in await room.command(BOB, "optout")
    assert await room.heard() == []


async def test_listening_off_stops_it_at_once_and_the_group_works_as_before(room, claude):
    await room.say(BOB, "the offsite is in Ghent")
    assert "Only an admin" in await room.command(BOB, "listen off")
    assert "stopped listening" in await room.command(ADA, "listen off")
    await room.say(BOB, "no, in Bruges")
    await room.ask(ADA, "where is the offsite?")
    await room.in_private(ADA, "where is the offsite?")
    assert not any("Ghent" in request.text for request in claude.chats)
    await room.command(ADA, "listen on")
    await room.ask(ADA, "where is the offsite now?")
    assert "Ghent" in claude.chats[-1].text
    assert "Bruges" not in claude.chats[-1].text


async def test_what_is_said_while_the_off_command_waits_is_not_kept(bot, telegram):
    room = await Room(bot, telegram).open(BOB)
    checking = telegram.hold("getChatMember")
    await telegram.say(ADA, "/listen off", group=TEAM)
    await checking.reached()
    await telegram.say(BOB, "now we can talk", group=TEAM)
    await telegram.acknowledged()
    assert await room.heard() == ["now we can talk"]
    checking.release()
    await bot.idle()
    assert await room.heard() == []


async def test_removing_the_bot_ends_listening(room, platform):
    await platform.remove_bot(TEAM, ADA)
    await room.bot.idle()
    await platform.add_bot(TEAM, ADA)
    await platform.hear_everything(TEAM)
    await room.say(BOB, "is it back?")
    assert await room.heard() == []
    assert not (await room.row()).listening


@without_matrix
async def test_it_introduces_itself_once(bot, platform):
    other = Group("other", 2)
    for _ in range(2):
        await platform.add_bot(other, ADA)
        await bot.idle()
    (hello,) = platform.texts_to(other)
    assert "listen on" in hello


@pytest.mark.settings(access="approved")
async def test_a_stranger_who_adds_it_leaves_nothing_behind(bot, telegram):
    await telegram.add_bot(TEAM, ADA)
    await bot.idle()
    assert telegram.sent == []


async def test_newcomers_are_told_and_a_crowd_shares_one_welcome(room, platform):
    def welcomes():
        return sum(text.startswith("Welcome") for text in platform.texts_to(TEAM))

    for number in range(3):
        await platform.join(Person(f"New{number}", 200 + number), TEAM)
        await room.bot.idle()
    assert welcomes() == 1
    room.bot.clock.advance(601)
    await room.bot.idle()
    assert welcomes() == 2
    assert "What I keep" in await room.command(DAN, "listen")


async def test_an_admin_who_cannot_be_confirmed_is_refused(bot, telegram):
    await telegram.make_admin(ADA, TEAM)
    telegram.fail("getChatMember", Refusal("Internal Server Error", 500), times=9)
    assert "couldn't check" in await Room(bot, telegram).command(ADA, "listen on")


@pytest.mark.settings(user_rate_per_minute=1)
async def test_talk_has_a_rate_limit_of_its_own(bot, telegram):
    room = await Room(bot, telegram).open(BOB)
    said = len(telegram.sent)
    for number in range(8):
        await room.say(BOB, f"message {number}")
    assert (len(await room.heard()), len(telegram.sent)) == (6, said)
    assert await room.ask(BOB, "hello") == "You said: hello"


async def test_a_secret_is_redacted_in_silence(room, platform):
    said = len(platform.sent)
    await room.say(BOB, "use sk-ant-api03-" + "a1B2" * 20)
    (kept,) = await room.heard()
    assert "a1B2" not in kept
    assert len(platform.sent) == said


async def test_a_rooms_commands_are_not_for_a_private_chat(bot, platform):
    assert "is for a group" in await Room(bot, platform).in_private(ADA, "/catchup")
