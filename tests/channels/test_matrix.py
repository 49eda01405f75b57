"""The Matrix channel against a real Synapse: the contract, and what is peculiar to Matrix."""

from dataclasses import replace

import pytest

from channels.contract import Address, Deletion, MaybeSent, Overheard, Rejected, Reply, RetryLater
from channels.matrix.render import render
from channels.parts import REPEAT_MARK
from tests.channels.adapters import MatrixRig
from tests.channels.kit import ServiceContract
from tests.fakes.chat_service import (
    ADA,
    BOB,
    CAROL,
    FOREVER,
    TEAM,
    BadGateway,
    Drop,
    Group,
    Refusal,
    ServerError,
)


@pytest.fixture
async def rig(synapse):
    async with MatrixRig.opened(synapse) as rig:
        yield rig


class TestMatrix(ServiceContract):
    @pytest.fixture
    def rig(self, rig):
        return rig

    async def test_nul_bytes_and_lone_surrogates_are_replaced_on_the_way_in(self, rig):
        """The server takes no lone surrogate."""
        await rig.service.say(ADA, "a\x00b😀")
        assert await rig.texts_heard() == ["a\ufffdb😀"]

    @pytest.mark.parametrize("fault", [ServerError(), BadGateway(), Drop()])
    async def test_a_failed_send_is_classified_and_not_repeated(self, rig, fault):
        """aiohttp makes a PUT again on a connection that drops, which shows nothing twice."""
        [delivery] = rig.deliveries("hello")
        rig.service.fail("send", fault, FOREVER)
        with pytest.raises(MaybeSent if fault == Drop() else RetryLater):
            await rig.channel.send(delivery)
        rig.service.heal()
        await rig.channel.send(delivery)
        assert rig.service.texts_to(ADA) == ["hello"]


def invite(matrix, person, chat, other):
    matrix.act(person, chat, "POST", "invite", json={"user_id": matrix.login(other).user})


async def test_each_message_of_a_gap_is_judged_by_who_was_there_when_it_was_sent(rig):
    matrix = rig.service
    await matrix.say(ADA, "first")
    await rig.heard()
    await rig.stop()
    await matrix.say(ADA, "between us")
    invite(matrix, ADA, ADA, BOB)
    for number in range(110):
        await matrix.say(ADA, f"for Bob {number}")
    rig.replace_channel()
    private, added, *talk = await rig.reported()
    assert (private.text, private.address.private) == ("between us", True)
    assert (added.change, added.address.user) == ("added", matrix.key(ADA))
    assert [each.event.text for each in talk] == [f"for Bob {number}" for number in range(110)]


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("m.room.join_rules", {"join_rule": "public"}),
        ("m.room.history_visibility", {"history_visibility": "world_readable"}),
    ],
)
async def test_a_room_that_others_can_enter_or_read_is_not_private(rig, kind, content):
    matrix, address = rig.service, rig.address(ADA)
    matrix.act(ADA, ADA, "PUT", "state", kind, json=content)
    await matrix.say(ADA, "hello", mention=True)
    [message] = await rig.heard()
    assert not message.address.private
    await rig.send("for Ada alone", address)
    assert matrix.sent[0].chat != address.chat


async def test_what_was_written_before_it_joined_is_answered_only_in_private(rig):
    matrix, other = rig.service, Group("other", 2)
    matrix.invite_bot(ADA)
    both = [matrix.bot.user, matrix.login(ADA).user]
    matrix.use_room(other, matrix.create(BOB, invite=both))
    for number in range(105):
        await matrix.say(ADA, f"early {number}")
    await matrix.say(BOB, "old mention", group=other, mention=True)
    rig.start()
    await rig.inbox.until(lambda: len(rig.inbox.events) >= 106)
    events = await rig.reported()
    assert [e.text for e in events if e.type == "message"] == [f"early {n}" for n in range(105)]
    [added] = [event for event in events if event.type != "message"]
    assert (added.change, added.address.user) == ("added", matrix.key(BOB))


async def test_a_very_first_start_takes_only_what_is_unanswered_in_private(rig):
    matrix = rig.service
    await matrix.say(ADA, "answered")
    await rig.send("an answer")
    await matrix.say(ADA, "unanswered")
    await matrix.say(BOB, "in a group", group=TEAM, mention=True)
    rig.inbox.state.place = None
    assert [event.text for event in await rig.reported()] == ["unanswered"]


async def test_nobody_edits_the_message_of_another(rig):
    post = await rig.service.say(ADA, "I owe 5", group=TEAM, mention=True)
    await rig.service.edit(post, "I owe 500", mention=True, by=BOB)
    await rig.service.say(BOB, "how much?", group=TEAM, mention=True, reply_to=post)
    _, asked = await rig.reported()
    assert (asked.quote.text, asked.quote.user) == ("Keeper: I owe 5", rig.service.key(ADA))


async def test_a_quote_is_the_latest_edit_and_nothing_once_redacted(rig):
    matrix = rig.service
    post = await matrix.say(ADA, "at 3", group=TEAM)
    await matrix.edit(post, "at 4")
    await matrix.say(BOB, "when?", group=TEAM, mention=True, reply_to=post)
    [asked] = await rig.heard()
    assert (asked.quote.author, asked.quote.text) == ("Ada", "at 4")

    await matrix.make_admin(BOB, TEAM)
    await matrix.delete(post, by=BOB)
    await matrix.say(BOB, "when?", group=TEAM, mention=True, reply_to=post)
    deletion, asked = await rig.heard()
    assert isinstance(deletion, Deletion) and deletion.address.user == matrix.key(ADA)
    assert asked.quote is None


async def test_a_thread_is_answered_in_it_and_read_for_context(rig):
    matrix = rig.service
    root = await matrix.say(BOB, "the venue?", group=TEAM)
    await matrix.say(BOB, "Harbour Hall", group=TEAM, thread=root.id)
    await matrix.say(ADA, "where?", group=TEAM, thread=root.id, mention=True)
    follow_up, asked = await rig.heard()
    assert follow_up.unprompted and not asked.unprompted
    await rig.send("There.", asked.address)
    assert (matrix.sent[0].thread, f"matrix:{matrix.sent[0].answers}") == (root.id, asked.id)

    await matrix.say(ADA, "and when?", group=TEAM, thread=root.id)
    [again] = await rig.heard()
    quotes = await rig.channel.thread(again)
    assert [(q.author, q.text) for q in quotes] == [("Bob", "the venue?"), ("Bob", "Harbour Hall")]


async def test_the_ways_in_which_clients_address_the_bot(rig):
    matrix, bot = rig.service, rig.service.bot.user
    listed = {"m.mentions": {"user_ids": [bot]}}
    pill = {"formatted_body": f'ask <a href="https://matrix.to/#/%40{bot[1:]}">K &amp; co</a> now'}
    for body, more in [
        (f"{bot}: one", {}),
        ("Keeper, two", listed),
        (f"[Keeper](https://matrix.to/#/{bot}) three", listed),
        ("ask K & co now", pill),
        ("!LISTEN on", {}),
        ("Keeper is only a word here", {}),
        (f"{bot}0 is somebody else", {}),
        ("!deploy is another bot's", {}),
        (f"{bot}: a bot's notice", {"msgtype": "m.notice"}),
    ]:
        matrix.put(ADA, TEAM, {"msgtype": "m.text", "body": body} | more)
    events = await rig.reported()
    assert [e.text for e in events[:5]] == ["one", "two", "three", "ask now", "/listen on"]
    assert [type(event) for event in events[5:]] == [Overheard, Overheard]


async def test_odd_events_stop_nothing(rig):
    text = {"msgtype": "m.text", "body": "odd"}
    deep = []
    for _ in range(120):
        deep = [deep]
    for kind, content in [
        ("m.room.message", text | {"formatted_body": 7, "m.relates_to": {"m.in_reply_to": 7}}),
        (
            "m.room.message",
            text | {"m.relates_to": {"m.in_reply_to": {"event_id": "$" + "x" * 30_000}}},
        ),
        ("m.room.message", text | {"m.relates_to": {"m.in_reply_to": {"event_id": "$no/../such"}}}),
        ("m.room.message", text | {"deep": deep}),
        (
            "m.room.message",
            text | {"formatted_body": '<a href="https://matrix.to/#/' + "a" * 60_000},
        ),
        ("m.room.message", {"msgtype": "m.file", "body": "f", "file": "x", "info": []}),
        ("m.room.encrypted", {"session_id": {"a": 1}, "ciphertext": 3}),
        ("m.reaction", {"m.relates_to": "x"}),
        ("m.sticker", {"body": 5}),
    ]:
        rig.service.put(BOB, TEAM, content, kind)
    await rig.service.say(ADA, "still here")
    assert await rig.texts_heard() == ["still here"]


async def test_an_event_that_the_server_never_serves_holds_up_nobody(rig):
    matrix = rig.service
    post = await matrix.say(BOB, "lunch?", group=TEAM)
    matrix.fail(post.id, BadGateway(), FOREVER)
    await matrix.say(ADA, "yes", group=TEAM, mention=True, reply_to=post)
    [message] = await rig.heard()
    assert (message.text, message.quote) == ("yes", None)


async def test_json_that_is_too_deep_for_python_holds_up_nobody(rig):
    deep = '["]",' * 3000 + "1" + "]" * 3000
    rig.service.doctor_text = lambda text: f'{{"deep":{deep},{text[1:]}'
    await rig.service.say(ADA, 'a "[" b')
    assert await rig.texts_heard() == ['a "[" b']


async def test_a_failed_invitation_makes_no_second_room(rig):
    matrix = rig.service
    address = Address("matrix", matrix.login(CAROL).user, matrix.key(CAROL))
    matrix.fail("member", BadGateway())
    with pytest.raises(RetryLater):
        await rig.send("hello", address)
    await rig.send("hello", address)
    assert len(matrix.calls_to("createRoom")) == len(matrix.sent) == 1


async def test_a_file_is_fetched_only_from_the_homeserver(rig):
    rig.service.put(ADA, ADA, {"msgtype": "m.file", "body": "a.txt", "url": f"{rig.service.url}/x"})
    [message] = await rig.heard()
    with pytest.raises(Rejected, match="not on a homeserver"):
        await rig.channel.download(message.attachments[0], 100)


async def test_a_key_alone_opens_a_private_chat_once(rig):
    matrix = rig.service
    address = Address("matrix", matrix.login(CAROL).user, matrix.key(CAROL))
    for text in ("one", "two"):
        await rig.send(text, address)
    [room] = {post.chat for post in matrix.sent}
    matrix.use_room(CAROL, room)
    matrix.block(CAROL)
    with pytest.raises(Rejected, match="closed the chat"):
        await rig.send("three", address)


async def test_nothing_is_sent_unencrypted_on_a_doubtful_answer(rig):
    rig.service.fail("m.room.encryption", Refusal("M_UNKNOWN", 400))
    with pytest.raises(Rejected):
        await rig.send("hello", rig.address(ADA, TEAM))
    assert rig.service.sent == []


async def test_a_repeat_is_marked_once_the_server_may_have_forgotten_its_id(rig):
    [delivery] = rig.deliveries("hello")
    await rig.channel.send(replace(delivery, maybe_sent=True, created_at=0))
    assert rig.service.texts_to(ADA) == [f"hello\n\n{REPEAT_MARK}"]


async def test_the_servers_own_wait_is_passed_on(rig):
    rig.service.fail("send", Refusal("M_LIMIT_EXCEEDED", 429, retry_after_ms=4200))
    with pytest.raises(RetryLater) as caught:
        await rig.send("hello")
    assert caught.value.seconds == 4.2


@pytest.mark.parametrize("text", ["語" * 20_000, "**a** <&> " * 3000, "\x01" * 9000])
async def test_the_heaviest_text_fits_the_servers_limit(rig, text):
    await rig.send(text)
    shown = "".join(rig.service.texts_to(ADA)).replace(" ", "")
    assert shown == text.replace("*", "").replace(" ", "")


def test_markdown_becomes_html_in_which_text_stays_text():
    blocks = "# <b>", '***a*** [`x"`](https://e.org/?a="b)', "```py\n<i>\n  y\n```", "- a\n  - b"
    [part] = render(Reply("\n\n".join(blocks)))
    assert part.formatting == (
        "<strong>&lt;b&gt;</strong><br><br><em><strong>a</strong></em> "
        '<a href="https://e.org/?a=&quot;b">x&quot;</a>'
        '<pre><code class="language-py">&lt;i&gt;\n  y</code></pre>'
        "• a<br>\u00a0\u00a0\u00a0\u00a0• b"
    )
