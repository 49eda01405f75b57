import asyncio
from dataclasses import replace
from pathlib import Path

import pytest

from channels.contract import (
    Attachment,
    KnowsContext,
    MaybeSent,
    Profile,
    Quote,
    Rejected,
    RetryLater,
)
from channels.parts import REPEAT_MARK
from channels.slack.api import WebApi
from channels.slack.checks import check_app_token, diagnose, identify
from channels.slack.directory import UNREAD_THREAD
from channels.slack.manifest import MANIFEST, SCOPES
from tests.channels.kit import CONFIRM, NOTES
from tests.fakes import slack as fake_slack
from tests.fakes.chat_service import ADA, BOB, FOREVER, TEAM, Drop, Flood, Group, Hold, Refusal
from tests.fakes.slack import FakeSlack


@pytest.fixture
async def thread(slack):
    question = await slack.service.say(ADA, "well?", group=TEAM)
    return slack.address(ADA, TEAM, question.id)


@pytest.mark.parametrize("mention_first", [False, True])
async def test_both_events_of_a_mention_are_one_message(slack, mention_first):
    post = await slack.service.say(ADA, "hi", group=TEAM, mention=True, mention_first=mention_first)
    slack.start()
    one, other = await slack.inbox.first(2)
    assert one == other and one.address == slack.address(ADA, TEAM, post.id)
    methods = [call.method for call in slack.service.calls]
    assert methods == ["auth.test", "apps.connections.open", "users.info"]


async def test_a_dm_is_threaded_only_if_the_person_threaded(slack):
    first = await slack.service.say(ADA, "one")
    await slack.service.say(ADA, "two", reply_to=first)
    assert [message.address.thread for message in await slack.heard()] == [None, first.id]


async def test_a_group_dm_is_a_group(slack):
    trio = Group("trio", 3, direct=True)
    await slack.service.say(BOB, "not for the bot", group=trio)
    await slack.service.say(ADA, "hi", group=trio, mention=True)
    [message] = await slack.heard()
    assert not message.address.private


async def test_a_guest_in_a_shared_channel_keeps_their_own_workspace(slack):
    event = {"type": "app_mention", "channel": "C1", "user": "U9", "text": "hi", "ts": "1.0"}
    await slack.service.push(event | {"user_team": "T0GUEST"}, is_ext_shared_channel=True)
    await slack.service.push(event | {"ts": "2.0"}, is_ext_shared_channel=True)
    users = [message.address.user for message in await slack.heard()]
    assert users == ["slack:T0GUEST:U9", "slack:external:U9"]


@pytest.mark.parametrize(
    ("wire", "heard"),
    [
        ("!New", "/new"),
        ("!forget my &amp;lt; code", "/forget my &lt; code"),
        ("<@U0KEEPER> !memory", "/memory"),
        ("!!!", "!!!"),
        ("! really", "! really"),
        ("<http://a.org|a.org>, <mailto:b@a.org|b@a.org>", "a.org, b@a.org"),
        ("<https://a.org/x?a=1&amp;b=2|docs>", "docs (https://a.org/x?a=1&b=2)"),
        ("<@U102> in <#C1|team> <!here>", "@U102 in #team @here"),
        ("by <!date^1392734382^{date}|18 Feb>", "by 18 Feb"),
    ],
)
async def test_text_is_read_as_it_was_typed(slack, wire, heard):
    event = {"type": "message", "channel": "D101", "user": "U101", "text": wire, "ts": "1.0"}
    await slack.service.push(event)
    assert await slack.texts_heard() == [heard]


async def test_a_shared_message_is_a_quote(slack):
    shared = {"is_share": True, "author_name": "Bob", "text": "a &amp; b"}
    event = {"type": "message", "channel": "D101", "user": "U101", "text": "true?", "ts": "1.0"}
    await slack.service.push(event | {"attachments": [shared]})
    assert [message.quote for message in await slack.heard()] == [Quote("Bob", "a & b")]


@pytest.mark.parametrize("where", [{}, {"group": TEAM}, {"channel": "D555"}])
async def test_a_slash_command_is_answered_in_the_persons_own_dm(slack, where):
    envelope = await slack.service.command(ADA, "Forget a & b", **where)
    await slack.service.command(ADA, **where)
    forget, bare = await slack.heard()
    assert (forget.text, bare.text) == ("/forget a & b", "/help")
    assert forget.address == bare.address == slack.address(ADA)
    assert bool(envelope.response) == bool(where)


async def test_a_slash_command_needs_no_call_once_the_dm_is_known(slack):
    await slack.service.say(ADA, "hi")
    await slack.service.command(ADA, "new")
    assert [message.address for message in await slack.heard()] == [slack.address(ADA)] * 2
    assert slack.service.calls_to("conversations.open") == []


async def test_a_slash_command_falls_back_to_the_user_id(slack):
    slack.service.scopes.remove("im:write")
    await slack.service.command(ADA, "memory", channel="D555")
    [message] = await slack.heard()
    await slack.send("private", message.address)
    assert message.address.chat == "U101" and slack.service.texts_to(ADA) == ["private"]


@pytest.mark.parametrize("has_replies", [False, True])
async def test_a_deletion_names_the_message(slack, has_replies):
    post = await slack.service.say(ADA, "oops", group=TEAM, mention=True)
    if has_replies:
        await slack.service.say(BOB, "what?", group=TEAM, reply_to=post)
    await slack.service.delete(post)
    message, *_, deletion = await slack.heard()
    assert deletion.type == "deletion"
    assert (deletion.message_id, deletion.address) == (message.id, message.address)


@pytest.mark.parametrize("in_thread", [False, True])
@pytest.mark.parametrize("arrived", [False, True])
async def test_an_unknown_outcome_is_settled_by_looking(slack, thread, in_thread, arrived):
    address = thread if in_thread else slack.address(ADA, TEAM)
    [delivery] = slack.deliveries("hello", address)
    slack.service.fail("chat.postMessage", Drop() if arrived else Refusal("internal_error"))
    with pytest.raises(MaybeSent):
        await slack.channel.send(delivery)
    for _ in range(250):
        await slack.service.say(BOB, "noise", group=TEAM, thread=address.thread)
    await slack.channel.send(replace(delivery, maybe_sent=True))
    assert slack.service.texts_to(TEAM) == ["hello"]


async def test_a_resend_waits_for_the_history_or_is_marked_without_it(slack):
    delivery = replace(slack.deliveries("hello")[0], maybe_sent=True)
    slack.service.fail("conversations.history", Flood(60))
    with pytest.raises(RetryLater):
        await slack.channel.send(delivery)
    slack.service.scopes.remove("im:history")
    await slack.channel.send(delivery)
    assert slack.service.texts_to(ADA) == [f"{REPEAT_MARK}\n\nhello"]


async def test_refused_blocks_fall_back_to_plain_text(slack):
    slack.service.fail("chat.postMessage", Refusal("invalid_blocks"))
    await slack.send(replace(CONFIRM, text="**Ask** <!channel> & go"))
    text, buttons = slack.service.sent
    assert (text.text, text.pings) == ("**Ask** <!channel> & go", [])
    assert list(buttons.buttons) == ["Yes", "No"]


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus is deprecated")
async def test_a_thread_gets_a_status_and_a_native_stream(slack, thread):
    await slack.channel.typing(thread)
    await slack.stream(thread, "On", "One tw", "One two `a <b", "One two `a <b>` <!cha")
    [post] = slack.service.sent
    assert post.streaming and post.text == "One two "
    assert slack.service.calls_to("assistant.threads.setStatus")[0].error is None
    assert slack.service.calls_to("chat.update") == []


async def test_a_stream_pings_nobody_and_unfurls_nothing(slack, thread):
    answer = "Tell <!channel> and <@U102> of https://example.com now"
    handle = await slack.stream(thread, *(answer[:end] for end in range(len(answer))))
    await slack.send(answer, thread, handle)
    assert slack.service.texts_to(TEAM) == [answer]
    assert not any(post.pings or post.unfurls for post in slack.service.sent)


async def test_an_expired_stream_goes_on_by_edits(slack, thread):
    handle = await slack.stream(thread, "One ")
    slack.service.expire_streams()
    await slack.channel.preview(thread, "One two three", handle)
    assert slack.service.texts_to(TEAM) == ["One two three"]


@pytest.mark.parametrize(("fault", "error"), [(Drop(), MaybeSent), (Flood(), RetryLater)])
async def test_a_failed_append_neither_loses_nor_doubles_words(slack, thread, fault, error):
    handle = await slack.stream(thread, "One ")
    slack.service.fail("chat.appendStream", fault)
    with pytest.raises(error):
        await slack.channel.preview(thread, "One two ", handle)
    await slack.channel.preview(thread, "One two three ", handle)
    assert slack.service.texts_to(TEAM) == ["One two three "]


async def test_a_thread_that_cannot_stream_gets_edits(slack, thread):
    slack.service.fail("chat.startStream", Refusal("channel_type_not_supported"), FOREVER)
    await slack.stream(thread, "One ", "One two")
    assert [(post.text, post.thread) for post in slack.service.sent] == [("One two", thread.thread)]


async def test_a_preview_whose_answer_was_lost_is_found_again(slack):
    slack.service.fail("chat.postMessage", Drop())
    await slack.send("One two", preview=await slack.stream(slack.address(), "One"))
    assert slack.service.texts_to(ADA) == ["One two"]


async def test_previews_leave_edits_for_finished_replies(slack):
    slack.replace_channel(preview_edits_per_minute=1)
    handle = await slack.stream(slack.address(), "a", "a b", "a b c")
    assert slack.service.texts_to(ADA) == ["a b"]
    await slack.send("a b c d", preview=handle)
    assert slack.service.texts_to(ADA) == ["a b c d"]


async def test_a_thread_gives_its_parent_and_latest_messages_and_marks_the_cut(slack):
    reminder = "Reminder: " + "pay rent " * 500 + "today"
    await slack.send(reminder, slack.address(ADA, TEAM))
    where = {"group": TEAM, "reply_to": slack.service.sent[0]}
    for number in range(430):
        await slack.service.say(BOB, f"{number} & on", **where)
    await slack.service.say(ADA, "which day?", **where)
    await slack.service.say(BOB, "afterwards", **where)
    parent, cut, *latest = await slack.channel.thread((await slack.heard())[-2])
    assert parent == Quote("bot", reminder)
    assert cut.author == "system" and "left out here: 130" in cut.text
    assert latest == [Quote("Bob", f"{n} & on", user="slack:T0FAKE:U102") for n in range(130, 430)]
    assert len(slack.service.calls_to("users.info")) == len([ADA, BOB])


async def test_a_message_that_opens_a_thread_has_no_context(slack):
    await slack.service.say(ADA, "hi", group=TEAM, mention=True)
    assert await slack.channel.thread((await slack.heard())[0]) == []
    assert slack.service.calls_to("conversations.replies") == []


async def test_a_profile_gives_the_name_and_time_zone(slack):
    assert isinstance(slack.channel, KnowsContext)
    assert await slack.channel.profile(slack.service.key(ADA)) == Profile("Ada", ADA.timezone)


async def test_the_token_goes_to_no_other_server(slack):
    async with FakeSlack() as other:
        with pytest.raises(Rejected):
            await slack.channel.download(
                Attachment("text", "a", locator=f"{other.url}/files/F1"), 9
            )
        assert other.calls == []


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://files.slack.com/files-pri/a", True),
        ("http://files.slack.com/a", False),
        ("https://files.slack.com.example/a", False),
        ("https://files.slack.com@other.example/a", False),
        ("https://other.example/.slack.com", False),
        ("not a url", False),
    ],
)
def test_only_slacks_hosts_may_see_the_token(url, trusted):
    assert WebApi("token", None).may_see_token(url) == trusted


async def test_the_sign_in_page_is_not_taken_for_the_file(slack):
    slack.service.scopes.remove("files:read")
    with pytest.raises(Rejected, match="files:read"):
        await slack.channel.download(await slack.attachment_of(NOTES), 1000)


async def test_tokens_are_identified_or_rejected(slack):
    fake = slack.service
    me = await identify(fake.bot_token, api_url=fake.api_url)
    assert (me.team_id, me.team_name, me.bot_name) == (fake.team_id, "Fake Works", "keeper")
    await check_app_token(fake.app_token, api_url=fake.api_url)
    with pytest.raises(Rejected):
        await identify(fake.app_token, api_url=fake.api_url)
    with pytest.raises(Rejected, match="SLACK_APP_TOKEN"):
        await check_app_token(fake.bot_token, api_url=fake.api_url)


async def test_diagnosis_names_each_fault_with_its_remedy(slack):
    fake = slack.service

    async def faults(token=fake.bot_token, **settings):
        findings = await diagnose(token, api_url=fake.api_url, **settings)
        assert all(finding.remedy for finding in findings if finding.level != "ok")
        return {finding.subject: finding.detail for finding in findings if finding.level != "ok"}

    assert await faults(app_token=fake.app_token) == await faults(signing_secret="s") == {}
    assert list(await faults()) == ["Slack events"]
    assert list(await faults("xoxb-no", app_token="xapp-no")) == ["Slack token", "Slack app token"]
    fake.scopes -= {"im:history", "channels:history"}
    detail = (await faults(app_token=fake.app_token))["Slack scopes"]
    assert "channels:history" in detail and " im:history" in detail and "chat:write" not in detail


def test_the_shipped_manifest_is_the_one_that_init_prints():
    assert (Path(__file__).parents[2] / "deploy/slack-manifest.yaml").read_text() == MANIFEST
    assert set(SCOPES) == fake_slack.SCOPES


@pytest.mark.parametrize("locked", [True, False])
async def test_a_reply_whose_thread_is_gone_reaches_the_chat_once(slack, locked):
    question = await slack.service.say(ADA, "well?", group=TEAM)
    if locked:
        slack.service.lock_thread(question.id)
    else:
        await slack.service.delete(question)
    [delivery] = slack.deliveries("hello", slack.address(ADA, TEAM, question.id))
    await slack.channel.send(delivery)
    await slack.channel.send(replace(delivery, maybe_sent=True))
    assert [(post.text, post.thread) for post in slack.service.sent] == [("hello", None)]


async def test_more_streams_than_slack_allows_become_edits(slack, thread):
    for _ in range(25):
        await slack.send("One two", thread, await slack.stream(thread, "One "))
    assert slack.service.texts_to(TEAM) == ["One two"] * 25
    assert 0 < len(slack.service.calls_to("chat.startStream")) <= 20


@pytest.mark.parametrize("method", ["chat.stopStream", "chat.update"])
async def test_a_reply_is_posted_beside_a_preview_that_cannot_be_finished(slack, thread, method):
    handle = await slack.stream(thread, "One ")
    slack.service.fail(method, Flood(1), times=2)
    await slack.send("One two", thread, handle)
    assert "One two" in slack.service.texts_to(TEAM)
    await slack.service.until(lambda: slack.service.texts_to(TEAM) == ["One two"])


async def test_a_reply_posted_beside_its_preview_is_not_doubled_by_a_retry(slack):
    handle = await slack.stream(slack.address(), "One")
    delivery = replace(slack.deliveries("One two")[0], preview=handle)
    slack.service.fail("chat.update", Flood(60))
    slack.service.fail("chat.postMessage", Drop())
    with pytest.raises(MaybeSent):
        await slack.channel.send(delivery)
    await slack.channel.send(replace(delivery, maybe_sent=True))
    await slack.service.until(lambda: slack.service.texts_to(ADA) == ["One two"])


@pytest.mark.parametrize(
    ("fault", "quote"),
    [
        (Flood(1), Quote("Bob", "lunch?", user="slack:T0FAKE:U102")),
        (Flood(60), UNREAD_THREAD),
        (Refusal("missing_scope"), UNREAD_THREAD),
    ],
)
async def test_a_thread_is_read_after_a_short_pause_or_said_to_be_missing(slack, fault, quote):
    parent = await slack.service.say(BOB, "lunch?", group=TEAM)
    await slack.service.say(ADA, "where?", group=TEAM, mention=True, reply_to=parent)
    slack.service.fail("conversations.replies", fault)
    assert await slack.channel.thread((await slack.heard())[0]) == [quote]


@pytest.mark.parametrize(
    ("home", "team"),
    [
        (("T0FAKE", "E0OURS"), "T0FAKE"),
        (("T0SISTER", "E0OURS"), "T0FAKE"),
        (("T0GUEST", None), "T0GUEST"),
        (("T0GUEST", "E0THEIRS"), "E0THEIRS"),
    ],
)
async def test_a_person_has_one_key_whichever_team_an_event_names(slack, home, team):
    fake = slack.service
    fake.enterprise_id, fake.homes[ADA] = "E0OURS", home
    event = {"type": "app_mention", "channel": "C1", "user": fake.user_id(ADA), "text": "hi"}
    for number, named in enumerate([{}, {"team": home[0]}, {"user_team": home[1]}]):
        await fake.push(event | named | {"ts": f"{number}.0"}, is_ext_shared_channel=True)
    messages = await slack.heard()
    await slack.send(CONFIRM, replace(messages[0].address, thread=None))
    await fake.press(ADA, fake.sent[0], "Yes")
    users = [event.address.user for event in [*messages, *await slack.heard()]]
    assert users == [f"slack:{team}:U101"] * 4
    await fake.until(lambda: not fake.sent[0].buttons)


async def test_an_event_waits_for_its_senders_key_instead_of_taking_a_wrong_one(slack):
    slack.service.ack_timeout = 0.1
    slack.service.fail("users.info", Flood(1))
    event = {"type": "app_mention", "channel": "C1", "text": "hi", "ts": "1.0"}
    await slack.service.push(
        event | {"user": slack.service.user_id(ADA)}, is_ext_shared_channel=True
    )
    assert [message.address.user for message in await slack.heard()] == [slack.service.key(ADA)]


async def test_a_token_revoked_under_a_live_socket_is_a_problem_until_it_works(slack):
    await slack.problem(None)
    slack.service.fail("chat.postMessage", Refusal("token_revoked"))
    with pytest.raises(RetryLater):
        await slack.send("hello")
    assert "SLACK_BOT_TOKEN" in slack.channel.problem()
    await slack.send("hello")
    assert slack.channel.problem() is None


@pytest.mark.parametrize("successor_is_last", [False, True])
async def test_a_copy_from_a_process_that_froze_is_removed(slack, monkeypatch, successor_is_last):
    monkeypatch.setattr("channels.slack.send._SLOW_SECONDS", 60 if successor_is_last else 0)
    (delivery,), fake, posts = slack.deliveries("hello"), slack.service, []
    for each in (delivery, replace(delivery, maybe_sent=True)):
        fake.fail("chat.postMessage", hold := Hold())
        posts.append((hold, asyncio.create_task(slack.channel.send(each))))
        await hold.reached()
    for hold, sending in posts if successor_is_last else posts[::-1]:
        hold.release()
        await sending
    await fake.until(lambda: len(fake.sent_to(ADA)) == 1)
    assert len(fake.sent) == 2 and fake.sent_to(ADA) == fake.sent[:1]


@pytest.mark.parametrize("maybe_sent", [False, True])
async def test_a_preview_that_became_the_reply_is_not_lost_to_a_retry(
    slack, monkeypatch, maybe_sent
):
    monkeypatch.setattr("channels.slack.send._SLOW_SECONDS", 0)
    preview = await slack.stream(slack.address(), "hel")
    delivery = replace(slack.deliveries("hello")[0], preview=preview)
    before = asyncio.all_tasks()
    await slack.channel.send(delivery)
    slack.service.fail("chat.update", Flood(30))
    slack.service.fail("chat.delete", Flood(1))
    await slack.channel.send(replace(delivery, maybe_sent=maybe_sent))
    removals = [task for task in asyncio.all_tasks() - before if "_remove" in repr(task)]
    await asyncio.gather(*removals)
    assert slack.service.texts_to(ADA) == ["hello"]
