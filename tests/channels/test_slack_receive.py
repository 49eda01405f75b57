"""How Slack's events arrive: acknowledgement, order and reconnection."""

import asyncio
import json
import logging

import pytest
from structlog.testing import capture_logs

from tests.channels.kit import CONFIRM
from tests.fakes.chat_service import ADA, BOB, TEAM, Refusal
from tests.fakes.slack import signed


async def test_bots_notices_and_odd_events_are_acknowledged_and_ignored(slack):
    await slack.service.say(ADA, "beep", bot_id="B2")
    await slack.service.say(ADA, "joined", subtype="channel_join")
    await slack.service.say(ADA, "You were added to a channel", user="USLACK")
    await slack.service.edit(await slack.service.say(ADA, "hello"), "hello")
    for event in ({"type": "hologram"}, {"type": "message"}, None, "text"):
        await slack.service.push(event)
    assert await slack.texts_heard() == ["hello"]


async def test_a_slow_chat_keeps_its_order_and_delays_no_other(slack):
    slack.inbox.stuck_chat = slack.service.chat_id(ADA)
    for person, text in ((ADA, "one"), (ADA, "two"), (BOB, "other")):
        await slack.service.say(person, text)
    slack.start()
    await slack.inbox.first(1)
    slack.inbox.unstuck.set()
    assert await slack.texts_heard() == ["other", "one", "two"]


async def test_slacks_repeats_of_a_waiting_event_add_no_work(slack):
    slack.service.ack_timeout, slack.inbox.stuck_chat = 0.05, slack.service.chat_id(ADA)
    await slack.service.say(ADA, "one")
    slack.start()
    await slack.inbox.stuck.wait()
    await slack.service.until(lambda: slack.service.retries > 3)
    slack.service.ack_timeout = 30
    # Once this is through, so are all the repeats that came before it on the socket.
    await slack.service.say(BOB, "other")
    await slack.inbox.first(1)
    slack.inbox.unstuck.set()
    await slack.service.say(ADA, "two")
    assert [event.text for event in await slack.inbox.first(3)] == ["other", "one", "two"]


async def test_an_event_that_cannot_be_stored_is_left_for_slack_to_retry(slack):
    slack.service.ack_timeout = 0.1
    slack.inbox.failures = 3
    await slack.service.say(ADA, "hello")
    slack.start()
    await slack.service.until(lambda: slack.service.retries)
    assert await slack.texts_heard() == ["hello"]


@pytest.mark.parametrize("reason", [None, "refresh_requested"])
async def test_a_closed_socket_is_replaced(slack, reason):
    await slack.problem(None)
    await slack.service.close_sockets(reason)
    await slack.service.say(ADA, "hello")
    assert await slack.texts_heard() == ["hello"]
    assert slack.service.sockets_opened == 2


async def test_a_silent_socket_is_named_and_replaced(slack):
    slack.replace_channel(heartbeat=0.2)
    await slack.problem(None)
    slack.service.silence_sockets()
    await slack.service.say(ADA, "hello")
    await slack.problem("went silent")
    assert await slack.texts_heard() == ["hello"]


@pytest.mark.parametrize("app_token", ["xapp-wrong", None])
async def test_a_missing_way_in_is_named(slack, app_token):
    slack.replace_channel(app_token=app_token)
    await slack.problem("SLACK_APP_TOKEN")


async def test_requests_must_be_signed_and_fresh(slack):
    slack.replace_channel(app_token=None, signing_secret=slack.service.signing_secret)
    body = json.dumps({"type": "url_verification", "challenge": "abc"}).encode()

    async def answer(headers, body=body):
        return await slack.channel.webhook(headers, body, slack.inbox.accept)

    assert await answer(signed(body)) == (200, "abc")
    for headers in ({}, signed(body, secret="guess"), signed(body, age=600), signed(b"{}")):
        assert (await answer(headers))[0] == 401
    for name in ("x-slack-request-timestamp", "x-slack-signature"):
        assert (await answer(signed(body) | {name: "güess"}))[0] == 401
    check = b"ssl_check=1"
    assert [(await answer(headers, check))[0] for headers in ({}, signed(check))] == [401, 200]
    for broken in (b"{", b"payload=[]"):
        assert (await answer(signed(broken), broken))[0] == 400


async def test_a_replica_that_never_received_takes_commands_and_presses(slack):
    slack.replace_channel(app_token=None, signing_secret=slack.service.signing_secret)
    await slack.send(CONFIRM)
    async with slack.listener() as url:
        slack.service.webhook_environment(url)
        await slack.service.command(ADA, "new")
        await slack.service.press(ADA, slack.service.sent[0], "No")
        command, press = await slack.inbox.first(2)
    assert (command.text, press.value) == ("/new", "keep")


async def test_a_socket_that_is_never_greeted_is_named_and_replaced(slack):
    slack.replace_channel(heartbeat=0.2)
    await slack.problem(None)
    slack.service.greets = False
    await slack.service.close_sockets("refresh_requested")
    await slack.problem("did not answer")
    slack.service.greets = True
    await slack.problem(None)


@pytest.mark.parametrize("group", [None, TEAM])
async def test_messages_edits_and_deletions_are_stored_in_the_order_of_arrival(slack, group):
    slack.inbox.stuck_chat = slack.service.chat_id(group or ADA)
    for number in range(20):
        post = await slack.service.say(ADA, f"said {number}", group=group, mention=True)
        await slack.service.edit(post, f"edited {number}")
        await slack.service.delete(post)
    await slack.service.say(BOB, "behind them all")
    slack.start()
    await slack.inbox.first(1)
    slack.inbox.unstuck.set()
    stored = [getattr(event, "text", "deleted") for event in await slack.heard()]
    assert stored[1:] == [t for n in range(20) for t in (f"said {n}", f"edited {n}", "deleted")]


async def test_a_command_that_was_read_outlives_its_socket_and_keeps_its_place(slack):
    slack.inbox.stuck_chat = slack.service.chat_id(ADA)
    await slack.service.command(ADA, "new")
    slack.start()
    await slack.inbox.stuck.wait()
    slack.service.drop_sockets()
    await slack.service.say(ADA, "afterwards")
    await slack.service.say(BOB, "on the new socket")
    await slack.inbox.first(1)
    slack.inbox.unstuck.set()
    assert await slack.texts_heard() == ["on the new socket", "/new", "afterwards"]


@pytest.mark.parametrize("kind", ["command", "press"])
async def test_a_command_or_press_that_cannot_be_stored_is_not_acknowledged(slack, kind):
    await slack.send(CONFIRM)
    slack.inbox.failures = 3
    if kind == "command":
        await slack.service.command(ADA, "new")
    else:
        await slack.service.press(ADA, slack.service.sent[0], "Yes")
    [envelope] = slack.service.pending.values()
    await slack.service.say(ADA, "next")
    slack.start()
    await slack.inbox.first(1)
    await slack.service.until(lambda: list(slack.service.pending) in ([], [envelope.id]))
    slack.service.drop_sockets()
    assert await slack.texts_heard() == ["next"]
    assert envelope.response is None and slack.service.sent[0].buttons


async def test_a_request_is_not_acknowledged_while_the_bot_cannot_be_identified(slack):
    slack.replace_channel(app_token=None, signing_secret=slack.service.signing_secret)
    slack.service.fail("auth.test", Refusal("invalid_auth"))
    async with slack.listener() as url:
        slack.service.webhook_environment(url)
        await slack.service.say(ADA, "hello")
        await slack.service.acknowledged()
    assert slack.service.webhook_statuses == [503, 200]
    assert [event.text for event in slack.inbox.events] == ["hello"]


@pytest.mark.parametrize(
    ("reason", "words"),
    [("link_disabled", "Socket Mode is off"), ("too_many_websockets", "ten sockets")],
)
async def test_a_disconnect_that_needs_the_operator_is_named(slack, reason, words):
    await slack.problem(None)
    await slack.service.close_sockets(reason)
    await slack.problem(words)
    await slack.problem(None)
    assert slack.service.sockets_opened == 2


async def test_a_dropped_socket_is_named_and_replaced(slack):
    await slack.problem(None)
    slack.service.drop_sockets()
    await slack.problem("the socket closed")
    await slack.service.say(ADA, "hello")
    assert await slack.texts_heard() == ["hello"]


async def test_a_refused_socket_is_named_and_tried_again_at_a_new_address(slack):
    slack.service.admits_sockets = False
    await slack.problem("WSServerHandshakeError")
    slack.service.admits_sockets = True
    await slack.problem(None)


async def test_an_app_token_revoked_under_a_live_socket_is_named_at_the_next(slack):
    await slack.problem(None)
    slack.service.fail("apps.connections.open", Refusal("invalid_auth"))
    await slack.service.close_sockets("refresh_requested")
    await slack.problem("SLACK_APP_TOKEN")
    await slack.problem(None)


async def test_a_stop_leaves_no_task_and_no_socket(slack):
    slack.inbox.stuck_chat = slack.service.chat_id(ADA)
    await slack.service.say(ADA, "hello")
    before = asyncio.all_tasks()
    slack.start()
    await slack.inbox.stuck.wait()
    await slack.close()
    await slack.service.until(lambda: not slack.service.sockets)
    if left := asyncio.all_tasks() - before:
        assert not (await asyncio.wait(left, timeout=30))[1]


async def test_no_log_holds_a_message_or_a_token(slack, caplog):
    caplog.set_level(logging.DEBUG)
    slack.replace_channel(signing_secret=slack.service.signing_secret)
    slack.inbox.failures, slack.service.ack_timeout = 3, 0.1
    with capture_logs() as logs:
        await slack.service.say(ADA, "code 4471x")
        slack.start()
        await slack.service.acknowledged()
        await slack.channel.webhook({}, b'{"text": "4471x"}', slack.inbox.accept)
    assert "event not taken" in str(logs)
    assert not any(word in f"{logs} {caplog.text}" for word in ("4471x", "xoxb-", "xapp-"))


async def test_settings_meant_for_other_bolt_apps_change_nothing(slack, monkeypatch, tmp_path):
    for name in ("CLIENT_ID", "CLIENT_SECRET", "BOT_TOKEN", "VERIFICATION_TOKEN"):
        monkeypatch.setenv(f"SLACK_{name}", "another app's")
    monkeypatch.setenv("HOME", str(tmp_path))
    slack.replace_channel()
    await slack.service.say(ADA, "hello")
    assert await slack.texts_heard() == ["hello"]
    assert list(tmp_path.iterdir()) == []
