"""The channel contract, as tests that any channel can run.

    class TestSlack(ServiceContract):
        adapter = SlackRig

The adapter is a small subclass of `Rig`; adapters.py has four. Tests of an optional protocol are
skipped where the channel does not implement it.
"""

import re
import socket
import traceback
from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest
from structlog.testing import capture_logs

from channels.contract import (
    Button,
    ChannelError,
    Downloads,
    File,
    KnowsContext,
    KnowsGroups,
    MaybeSent,
    Overheard,
    Presence,
    Rejected,
    Reply,
    RetryLater,
    TooLarge,
    Webhooks,
)
from channels.parts import REPEAT_MARK
from tests.channels.rig import Rig
from tests.fakes.chat_service import (
    ADA,
    BOB,
    FOREVER,
    TEAM,
    BadGateway,
    Drop,
    Group,
    Hang,
    ServerError,
    Upload,
)

CONFIRM = Reply("Erase everything?", buttons=(Button("Yes", "erase:1"), Button("No", "keep")))
NOTES = Upload("notes.txt", "text/plain", b"n" * 1000)


def require(rig, ability):
    if not isinstance(rig.channel, ability):
        pytest.skip(f"the channel does not implement {ability.__name__}")


class ChannelContract:
    """What every channel promises of replies, with or without a service behind it."""

    adapter: type[Rig]

    @pytest.fixture
    async def rig(self):
        async with self.adapter.opened() as rig:
            yield rig

    async def test_nul_bytes_and_lone_surrogates_are_replaced_on_the_way_out(self, rig):
        await rig.send("x\x00y\udc00")
        assert rig.service.texts_to(ADA) == ["x\ufffdy\ufffd"]

    async def test_a_long_answer_with_emoji_and_code_arrives_whole(self, rig):
        code = "\n".join(f"line_{n} = List<String>() # 👩‍👩‍👧" for n in range(500))
        await rig.send(f"{'Intro 😀 ' * 400}\n\n```python\n{code}\n```\n\nThe end.")
        texts = rig.service.texts_to(ADA)
        assert (len(texts) > 1) == rig.splits and texts[-1].endswith("The end.")
        assert re.findall(r"line_.*", "\n".join(texts)) == code.split("\n")
        assert "".join(texts).count("😀") == 400

    @pytest.mark.parametrize(
        "text",
        [
            "List<String> and file_name_v2, a < b, a || b || c",
            "an **unclosed marker and a kiss :-*",
            "an **unclosed marker, then one* more",
            "src/*.py and lib/*.js",
            "2*3*4 in __init__ and &amp; stays",
            "word " * 699 + "ends.",
        ],
    )
    async def test_text_that_only_looks_like_markup_is_intact(self, rig, text):
        await rig.send(text)
        assert rig.service.texts_to(ADA) == [text]

    async def test_literal_text_is_shown_exactly(self, rig):
        text = "**not bold** `x` <b> &lt; # [a](https://example.com) @everyone <!channel>"
        await rig.send(Reply(text, markdown=False))
        [post] = rig.service.sent_to(ADA)
        assert (post.text, post.pings, post.unfurls) == (text, [], False)

    @pytest.mark.parametrize("text", ["", " \n", "#", "```\n```"])
    async def test_an_empty_reply_can_still_be_sent(self, rig, text):
        await rig.send(text)
        assert len(rig.service.sent_to(ADA)) == 1

    @pytest.fixture(params=["private", "group"])
    async def place(self, request, rig):
        """A platform may show previews differently in each: as drafts, edits or native streams."""
        if request.param == "private":
            return ADA, rig.address(ADA)
        if not rig.has_groups:
            pytest.skip("the platform has no groups")
        question = await rig.service.say(ADA, "well?", group=TEAM)
        return TEAM, rig.address(ADA, TEAM, question.id if rig.answers_in_threads else None)

    @pytest.mark.parametrize("crash", [False, True])
    @pytest.mark.parametrize(
        "streamed",
        [
            ("One ", "One two ", "One two "),
            ("First try at ", "One ", "One two "),
            ("Other words ",),
        ],
        ids=["growing", "restarted", "different"],
    )
    async def test_a_preview_ends_in_one_complete_reply(self, rig, place, streamed, crash):
        chat, address = place
        handle = await rig.stream(address, *streamed)
        assert handle or not rig.edit_method
        if crash:
            rig.replace_channel()
        await rig.send("One two three.", address, handle)
        assert [(p.text, p.streaming) for p in rig.service.sent_to(chat)] == [
            ("One two three.", False)
        ]

    @pytest.mark.parametrize("words", [1200, 3000])
    async def test_a_preview_that_outgrows_a_message_still_ends_whole(self, rig, place, words):
        chat, address = place
        answer = "word " * words
        await rig.send(answer, address, await rig.stream(address, "word ", answer))
        assert " ".join(rig.service.texts_to(chat)).split() == answer.split()
        assert not any(post.streaming for post in rig.service.sent_to(chat))

    async def test_a_profile_names_a_real_time_zone_or_none(self, rig):
        require(rig, KnowsContext)
        profile = await rig.channel.profile(rig.service.key(ADA))
        assert profile.timezone is None or ZoneInfo(profile.timezone)


class ServiceContract(ChannelContract):
    """What a channel to a chat service promises besides."""

    async def test_a_new_channel_has_called_nothing(self, rig):
        assert rig.channel.problem() == "starting"
        assert rig.channel.exclusive == rig.exclusive
        assert rig.service.calls == []

    async def test_a_private_message_arrives_as_it_was_typed(self, rig):
        await rig.service.say(ADA, "is a < b && c > d? see https://example.com/?a=1&b=2")
        [message] = await rig.heard()
        assert message.text == "is a < b && c > d? see https://example.com/?a=1&b=2"
        assert message.address == rig.address(ADA)
        assert not message.expects_more

    async def test_a_group_is_heard_only_when_it_speaks_to_the_bot(self, rig):
        await rig.send("Shall I?", rig.address(ADA, TEAM))
        await rig.service.say(BOB, "lunch?", group=TEAM)
        await rig.service.say(ADA, "which day?", group=TEAM, mention=True)
        await rig.service.say(BOB, "done", group=TEAM, reply_to=rig.service.sent[0])
        asked, replied = await rig.heard()
        assert (asked.text, asked.address.user) == ("which day?", rig.service.key(ADA))
        assert (replied.text, replied.address.user) == ("done", rig.service.key(BOB))
        assert not asked.address.private and asked.address.chat == replied.address.chat

    async def test_a_bare_mention_asks_for_help(self, rig):
        await rig.service.say(ADA, group=TEAM, mention=True)
        assert await rig.texts_heard() == ["/help"]

    @pytest.mark.parametrize("new_id", [False, True])
    async def test_a_redelivery_has_the_same_id_after_a_restart(self, rig, new_id):
        post = await rig.service.say(ADA, "hello")
        [first] = await rig.heard()
        await rig.stop()
        rig.replace_channel()
        await rig.service.redeliver(post, new_id=new_id)
        assert await rig.heard() == [first]

    async def test_what_could_not_be_stored_comes_again_in_order(self, rig):
        rig.inbox.failures = 1
        for text in ("one", "two", "three"):
            await rig.service.say(ADA, text)
        with capture_logs() as logs:
            assert await rig.texts_heard() == ["one", "two", "three"]
        assert "secret" not in str(logs)

    async def test_cancelling_acknowledges_nothing_that_was_not_stored(self, rig):
        rig.inbox.stuck_chat = rig.service.chat_id(ADA)
        await rig.service.say(ADA, "keep me")
        rig.start()
        await rig.inbox.stuck.wait()
        await rig.stop()
        assert len(rig.service.pending) == 1 and rig.channel.problem() == "stopped"
        assert await rig.texts_heard() == ["keep me"]

    async def test_nul_bytes_and_lone_surrogates_are_replaced_on_the_way_in(self, rig):
        await rig.service.say(ADA, "a\x00b\ud800c😀")
        assert await rig.texts_heard() == ["a\ufffdb\ufffdc😀"]

    async def test_an_edit_names_the_message_it_corrects(self, rig):
        post = await rig.service.say(ADA, "meet at 3")
        await rig.service.edit(post, "meet at 4")
        await rig.service.edit(post, "meet at 5")
        await rig.service.edit(await rig.service.say(BOB, "aside", group=TEAM), "still aside")
        message, *edits = await rig.heard()
        assert [(e.message_id, e.text) for e in edits] == [
            (message.id, "meet at 4"),
            (message.id, "meet at 5"),
        ]

    async def test_a_bad_token_is_named_but_never_shown(self, rig):
        rig.replace_channel("123:wrong-token")
        with capture_logs() as logs:
            await rig.problem(rig.token_variable)
        assert "wrong-token" not in f"{rig.channel.problem()} {logs}"
        with pytest.raises(RetryLater):
            await rig.send("this waits for a new token")

    async def test_set_up_outlasts_an_outage(self, rig):
        rig.service.fail("*", BadGateway(), times=3)
        await rig.problem("failing")
        await rig.problem(None)

    @pytest.mark.parametrize(
        ("fault", "error"),
        [(ServerError(), RetryLater), (BadGateway(), RetryLater), (Drop(), MaybeSent)],
    )
    async def test_a_failed_send_is_classified_and_not_repeated(self, rig, fault, error):
        rig.service.fail(rig.post_method, fault)
        with pytest.raises(error):
            await rig.send("hello")
        assert len(rig.service.calls_to(rig.post_method)) == 1

    async def test_a_send_that_times_out_may_have_been_sent(self, rig):
        rig.replace_channel(timeout=0.25)
        rig.service.fail(rig.post_method, Hang())
        with pytest.raises(MaybeSent):
            await rig.send("hello")

    async def test_a_part_that_may_have_been_sent_is_found_or_marked_as_a_repeat(self, rig):
        [delivery] = rig.deliveries("hello")
        await rig.channel.send(delivery)
        await rig.channel.send(replace(delivery, maybe_sent=True))
        marked = [REPEAT_MARK in text for text in rig.service.texts_to(ADA)]
        assert marked == ([False] if rig.channel.finds_own_messages else [False, True])

    async def test_a_refused_connection_sent_nothing_and_shows_no_token(self, rig):
        with socket.socket() as not_listening:
            not_listening.bind(("127.0.0.1", 0))
            rig.replace_channel(api_url=f"http://127.0.0.1:{not_listening.getsockname()[1]}/")
            with pytest.raises(RetryLater) as caught:
                await rig.send("hello")
        assert "fake-" not in "".join(traceback.format_exception(caught.value))

    async def test_a_chat_that_shut_the_bot_out_is_rejected(self, rig):
        rig.service.block(ADA)
        with pytest.raises(Rejected):
            await rig.send("hello")

    async def test_model_text_pings_nobody_and_unfurls_nothing(self, rig):
        await rig.send("@here @ada_l <!channel> <@U102> [hi](tg://user?id=102) https://example.com")
        [post] = rig.service.sent_to(ADA)
        assert post.pings == [] and not post.unfurls

    async def test_a_file_follows_its_text(self, rig):
        await rig.send(Reply("Your export", file=File("export.json", '{"é": 1}')))
        text, file = rig.service.sent_to(ADA)
        assert text.text == "Your export"
        assert (file.file.name, file.file.data) == ("export.json", '{"é": 1}'.encode())

    async def test_buttons_go_on_the_last_part(self, rig):
        await rig.send(replace(CONFIRM, text="word " * 3000, file=File("a.txt", "a")))
        *others, last = rig.service.sent_to(ADA)
        assert last.buttons == {"Yes": "erase:1", "No": "keep"}
        assert len(others) > 1 and not any(post.buttons for post in others)

    async def test_only_the_person_asked_takes_the_buttons_away(self, rig):
        await rig.send(CONFIRM, rig.address(ADA, TEAM))
        [post] = rig.service.sent_to(TEAM)
        await rig.service.press(BOB, post, "Yes")
        [press] = await rig.heard()
        assert (press.address.user, press.value) == (rig.service.key(BOB), "erase:1")
        await rig.service.press(ADA, post, "No")
        [press] = await rig.heard()
        assert (press.address, press.value) == (rig.address(ADA, TEAM), "keep")
        if rig.unbutton_method:
            await rig.service.until(lambda: not post.buttons)
            assert post.text == CONFIRM.text
            assert len(rig.service.calls_to(rig.unbutton_method)) == 1

    async def test_media_is_sorted_by_what_can_be_done_with_it(self, rig):
        require(rig, Downloads)
        for media_type in (
            "image/jpeg",
            "application/pdf",
            "text/csv",
            "audio/ogg",
            "video/mp4",
            "x/y",
        ):
            await rig.service.say(ADA, attachments=[Upload("a", media_type, b"data")])
        messages = await rig.heard()
        kinds = [message.attachments[0].kind for message in messages]
        assert kinds == ["image", "file", "file", "voice", "unsupported", "file"]
        assert [message.expects_more for message in messages] == [True] + [False] * 5
        assert await rig.channel.download(messages[0].attachments[0], 4) == b"data"

    async def test_a_file_over_the_limit_is_never_fetched(self, rig):
        require(rig, Downloads)
        with pytest.raises(TooLarge):
            await rig.channel.download(await rig.attachment_of(NOTES), 999)
        assert rig.service.calls_to("download") == []

    async def test_a_file_that_understates_its_size_is_cut_off(self, rig):
        require(rig, Downloads)
        with pytest.raises(TooLarge):
            await rig.channel.download(await rig.attachment_of(replace(NOTES, claimed_size=5)), 999)

    @pytest.mark.parametrize("fault", [BadGateway(), Drop()])
    async def test_a_failed_download_can_be_retried_and_shows_no_token(self, rig, fault):
        require(rig, Downloads)
        attachment = await rig.attachment_of(NOTES)
        rig.service.fail("download", fault, times=2)
        with pytest.raises(RetryLater) as caught:
            await rig.channel.download(attachment, 1000)
        assert "fake-" not in "".join(traceback.format_exception(caught.value))
        rig.service.heal()
        assert await rig.channel.download(attachment, 1000) == NOTES.data

    async def test_a_file_leaves_no_preview_behind(self, rig, place):
        chat, address = place
        await rig.send(
            Reply("", file=File("a.txt", "a")), address, await rig.stream(address, "One ")
        )
        assert [post.file.name for post in rig.service.sent_to(chat)] == ["a.txt"]

    async def test_a_failed_final_edit_is_retried_without_a_second_message(self, rig):
        if not rig.edit_method:
            pytest.skip("the platform edits no previews")
        address = rig.address(ADA, TEAM)
        handle = await rig.stream(address, "One ")
        rig.service.fail(rig.edit_method, Drop())
        with pytest.raises(RetryLater) as caught:
            await rig.send("One two.", address, handle)
        assert caught.value.seconds is None
        await rig.send("One two.", address, handle)
        assert rig.service.texts_to(TEAM) == ["One two."]

    async def test_a_reply_whose_preview_was_deleted_is_sent_anew(self, rig):
        if not rig.edit_method:
            pytest.skip("the platform edits no previews")
        address = rig.address(ADA, TEAM)
        handle = await rig.stream(address, "One ")
        await rig.service.delete(rig.service.sent[0])
        await rig.send("One two.", address, handle)
        assert rig.service.texts_to(TEAM) == ["One two."]

    async def test_everyone_in_a_group_draws_on_one_allowance(self, rig):
        paces = rig.channel.paces
        assert paces(rig.address(ADA, TEAM)) == paces(rig.address(BOB, TEAM, "7"))
        assert (paces(rig.address(ADA, TEAM)) != paces(rig.address(ADA))) == rig.paces_by_chat

    async def test_a_webhook_is_answered_only_once_it_is_stored(self, rig):
        require(rig, Webhooks)
        async with rig.listener() as url:
            rig.use_webhooks(url)
            await rig.problem(None)
            rig.inbox.failures = 3
            await rig.service.say(ADA, "hello", group=TEAM, mention=True)
            assert await rig.texts_heard() == ["hello"]
        assert rig.service.webhook_statuses[0] == 503 and not rig.channel.exclusive

    async def test_without_webhook_settings_no_request_is_taken(self, rig):
        require(rig, Webhooks)
        assert await rig.channel.webhook({}, b"{}", rig.inbox.accept) == (404, "webhooks are off")

    async def test_a_store_that_does_not_answer_is_a_problem_until_it_does(self, rig):
        rig.replace_channel(timeout=0.25)
        await rig.problem(None)
        rig.inbox.stuck_chat = rig.service.chat_id(ADA)
        await rig.service.say(ADA, "hello")
        await rig.problem("stalled")
        rig.inbox.unstuck.set()
        await rig.problem(None)
        assert await rig.texts_heard() == ["hello"]

    @pytest.fixture
    async def room(self, rig):
        """The rig, with all of TEAM's talk delivered."""
        require(rig, KnowsGroups)
        await rig.service.hear_everything(TEAM)
        assert await rig.reported() == []
        return rig

    async def test_talk_that_is_not_for_the_bot_is_overheard_with_its_edits(self, room):
        post = await room.service.say(BOB, "lunch at 12?", group=TEAM, attachments=[NOTES])
        await room.service.edit(post, "lunch at 1?")
        said, edited = await room.reported()
        assert isinstance(said, Overheard) and isinstance(edited, Overheard)
        assert said.event.text == "lunch at 12?"
        assert replace(said.address, thread=None) == room.address(BOB, TEAM)
        assert [file.name for file in said.event.attachments] == [NOTES.name]
        assert (edited.event.message_id, edited.event.text) == (said.event.id, "lunch at 1?")

    async def test_overheard_talk_has_the_same_id_after_a_restart(self, room):
        post = await room.service.say(BOB, "lunch?", group=TEAM)
        [first] = await room.reported()
        await room.stop()
        room.replace_channel()
        await room.service.redeliver(post, new_id=True)
        assert await room.reported() == [first]

    async def test_what_is_for_the_bot_is_not_overheard_too(self, room):
        await room.service.say(ADA, "which day?", group=TEAM, mention=True)
        assert [event.type for event in await room.reported()] == ["message"]

    @pytest.mark.parametrize("change", ["added", "removed", "joined", "left"])
    async def test_comings_and_goings_are_reported(self, room, change):
        service = room.service
        # A real server reports only what changes.
        if change == "added":
            await service.remove_bot(TEAM, by=BOB)
        elif change == "joined":
            await service.leave(BOB, TEAM)
        await room.reported()
        await {
            "added": lambda: service.add_bot(TEAM, by=BOB),
            "removed": lambda: service.remove_bot(TEAM, by=BOB),
            "joined": lambda: service.join(BOB, TEAM),
            "left": lambda: service.leave(BOB, TEAM),
        }[change]()
        events = await room.reported()
        assert all(isinstance(event, Presence) for event in events)
        assert {(e.change, e.address.chat, e.address.private) for e in events} == {
            (change, service.chat_id(TEAM), False)
        }
        # Not every platform says who added or removed the bot.
        known = {service.key(BOB)} if change in ("joined", "left") else {service.key(BOB), ""}
        assert {event.address.user for event in events} <= known

    async def test_a_group_is_described_as_an_operator_names_it(self, room):
        info = await room.channel.group(room.service.chat_id(TEAM))
        assert (info.key, info.obstacle) == (room.service.group_key(TEAM), "")
        assert TEAM.name in info.title

    async def test_only_an_admin_decides_for_a_group(self, room):
        await room.service.make_admin(ADA, TEAM)
        await room.service.join(BOB, TEAM)
        chat, key = room.service.chat_id(TEAM), room.service.key
        assert await room.channel.is_admin(chat, key(ADA))
        assert not await room.channel.is_admin(chat, key(BOB))

    async def test_membership_is_confirmed_only_while_it_lasts(self, room):
        service, other = room.service, Group("other", 2)
        await service.hear_everything(other)
        await service.say(ADA, "hello", group=TEAM)
        await service.join(BOB, other)
        among = [service.chat_id(TEAM), service.chat_id(other)]
        assert list(await room.channel.groups_of(service.key(ADA), among)) == among[:1]
        assert not await room.channel.groups_of(service.key(ADA), among[1:])
        await service.leave(ADA, TEAM)
        assert not await room.channel.groups_of(service.key(ADA), among)

    async def test_a_service_that_fails_confirms_nothing(self, room):
        await room.service.make_admin(ADA, TEAM)
        chat, user = room.service.chat_id(TEAM), room.service.key(ADA)
        room.service.fail("*", BadGateway(), FOREVER)
        assert not await room.channel.groups_of(user, [chat])
        with pytest.raises(ChannelError):
            await room.channel.is_admin(chat, user)
        with pytest.raises(RetryLater):
            await room.channel.group(chat)

    async def test_buttons_sent_to_a_whole_group_serve_every_member(self, room):
        notice = Reply("May I?", buttons=(Button("In", "room:in"),), mention=True)
        await room.send(notice, replace(room.address(ADA, TEAM), user=""))
        [post] = room.service.sent_to(TEAM)
        assert (post.text, post.pings) == ("May I?", [])
        for person in (ADA, BOB):
            await room.service.press(person, post, "In")
            [press] = await room.heard()
            assert (press.address.user, press.value) == (room.service.key(person), "room:in")
