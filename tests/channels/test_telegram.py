import json
from dataclasses import replace

import pytest

from channels.contract import File, MaybeSent, Quote, Rejected, Reply, RetryLater, TooLarge
from channels.parts import REPEAT_MARK
from channels.telegram.checks import diagnose, identify
from tests.channels.kit import CONFIRM
from tests.fakes.chat_service import (
    ADA,
    BOB,
    FOREVER,
    TEAM,
    Drop,
    Flood,
    Group,
    Hang,
    Refusal,
    Upload,
)
from tests.fakes.telegram import BOT

PHOTO = Upload("photo", "image/jpeg", b"jpeg")
SECRET_HEADER = "x-telegram-bot-api-secret-token"


@pytest.mark.parametrize(
    ("said", "group", "heard"),
    [
        ("/New", None, ["/new"]),
        ("/forget@Keeper_Bot my  code", TEAM, ["/forget my  code"]),
        ("@keeper_bot /memory", TEAM, ["/memory"]),
        ("😀 @KEEPER_BOT, hi", TEAM, ["😀 hi"]),
        ("/usr/bin is full", None, ["/usr/bin is full"]),
        ("/new", TEAM, ["/new"]),
        ("/Yes", TEAM, ["/yes"]),
        ("/roll", TEAM, []),
        ("/new@other_bot", TEAM, []),
        ("@keeper_bot2 hi", TEAM, []),
        ("write to me@keeper_bot.example", TEAM, []),
    ],
)
async def test_commands_and_mentions(telegram, said, group, heard):
    telegram.replace_channel(commands=[("new", "Start afresh")])
    await telegram.service.say(ADA, said, group=group)
    assert await telegram.texts_heard() == heard


async def test_a_bare_command_in_reply_to_another_bot_is_left_to_it(telegram):
    question = {"message_id": 1, "from": {"id": 9, "is_bot": True, "first_name": "Poll"}}
    await telegram.service.say(ADA, "/yes", group=TEAM, reply_to_message=question)
    assert await telegram.heard() == []


async def test_a_reply_in_a_plain_group_quotes_and_opens_no_thread(telegram):
    await telegram.send("1. tea\n2. coffee", telegram.address(ADA, TEAM))
    await telegram.service.say(ADA, "the second", group=TEAM, reply_to=telegram.service.sent[0])
    [message] = await telegram.heard()
    assert message.quote == Quote("Keeper", "1. tea\n2. coffee")
    assert message.address == telegram.address(ADA, TEAM)


async def test_a_topic_is_answered_in_that_topic(telegram):
    opening = {"message_id": 7, "from": BOT, "forum_topic_created": {"name": "Plans"}}
    where = {"group": TEAM, "thread": "7", "reply_to_message": opening}
    await telegram.service.say(ADA, "not for the bot", **where)
    await telegram.service.say(ADA, "hello", mention=True, **where)
    [message] = await telegram.heard()
    await telegram.channel.typing(message.address)
    await telegram.send("hi", message.address)
    assert message.quote is None
    assert telegram.service.sent[0].thread == "7"
    assert telegram.service.calls_to("sendChatAction")[0].params["message_thread_id"] == 7


async def test_an_album_in_a_group_follows_its_mention(telegram):
    await telegram.service.say(BOB, "holiday", group=TEAM, attachments=[PHOTO] * 2)
    await telegram.service.say(ADA, "which?", group=TEAM, mention=True, attachments=[PHOTO] * 3)
    messages = await telegram.heard()
    assert [(m.text, m.expects_more) for m in messages] == [("which?", True), *[("", True)] * 2]


async def test_an_album_is_whole_when_a_later_photo_has_the_mention(telegram):
    album = {"group": TEAM, "attachments": [PHOTO], "media_group_id": "9"}
    await telegram.service.say(ADA, **album)
    assert await telegram.heard() == []
    telegram.inbox.failures = 1
    await telegram.service.say(ADA, "which?", mention=True, **album)
    assert await telegram.texts_heard() == ["", "which?"]


async def test_a_split_paste_in_a_group_follows_its_mention(telegram):
    say = telegram.service.say
    await say(ADA, "a" * 4078, group=TEAM, mention=True, date=100)
    await say(BOB, "meanwhile", group=TEAM, date=100)
    await say(ADA, "b" * 900, group=TEAM, date=101)
    await say(ADA, "and this is for Bob", group=TEAM, date=101)
    await say(ADA, "c" * 4078, group=TEAM, mention=True, date=200)
    await say(ADA, "much later", group=TEAM, date=260)
    heard = [(message.text[0], message.expects_more) for message in await telegram.heard()]
    assert heard == [("a", True), ("b", False), ("c", True)]


async def test_bots_are_ignored_and_an_anonymous_admin_is_nobody(telegram):
    robot = {"from": {"id": 1087968824, "is_bot": True, "first_name": "Group"}}
    chat = {"id": int(telegram.service.chat_id(TEAM)), "type": "supergroup", "title": "Team"}
    await telegram.service.say(ADA, "beep", group=TEAM, mention=True, **robot)
    await telegram.service.say(ADA, "hi", group=TEAM, mention=True, sender_chat=chat, **robot)
    [message] = await telegram.heard()
    assert message.anonymous and message.address.user == f"telegram:{chat['id']}"


async def test_a_forward_is_marked_and_is_never_a_command(telegram):
    origin = {"type": "hidden_user", "sender_user_name": "Eve"}
    await telegram.service.say(ADA, "/forgetme", forward_origin=origin)
    assert await telegram.texts_heard() == ["Forwarded from Eve:\n/forgetme"]


async def test_a_rich_message_gives_its_words(telegram):
    paragraph = {"type": "paragraph", "text": ["Buy ", {"type": "bold", "text": "these"}]}
    items = {"type": "list", "items": [{"blocks": [{"type": "paragraph", "text": "tea"}]}]}
    await telegram.service.say(ADA, rich_message={"blocks": [paragraph, items]})
    assert await telegram.texts_heard() == ["Buy these\ntea"]


async def test_odd_updates_are_confirmed_and_harm_nothing(telegram):
    await telegram.service.push(hologram={"id": 1})
    await telegram.service.push(message="text")
    await telegram.service.push(message={"chat": None})
    await telegram.service.push(callback_query={"id": "1", "data": "x"})
    await telegram.service.say(ADA, new_chat_title="Renamed")
    await telegram.service.say(ADA, "no date", date=None)
    await telegram.service.say(ADA, caption=["a list"])
    await telegram.service.say(ADA, "hello")
    assert await telegram.texts_heard() == ["hello"]


async def test_update_ids_may_start_again_lower(telegram):
    assert await telegram.heard() == []
    polls = telegram.service.calls_to("getUpdates")
    await telegram.stop()
    telegram.replace_channel(poll_seconds=0)
    await telegram.heard()
    confirmed = len(polls)
    await telegram.service.until(lambda: len(polls) > confirmed + 1)
    telegram.service.restart_update_ids(7)
    await telegram.service.say(ADA, "a week later")
    assert await telegram.texts_heard() == ["a week later"]


async def test_a_second_poller_is_named_and_outlasted(telegram):
    conflict = Refusal("Conflict: terminated by other getUpdates request", 409)
    telegram.service.fail("getUpdates", conflict, FOREVER)
    await telegram.problem("409, another program")
    telegram.service.heal()
    await telegram.problem(None)


async def test_a_webhook_that_blocks_polling_is_named_and_left_alone(telegram):
    telegram.service.webhook_url = "http://127.0.0.1:1/never-called"
    await telegram.problem("deleteWebhook")
    assert telegram.service.calls_to("deleteWebhook") == []


async def test_a_hung_poll_is_restarted(telegram):
    telegram.replace_channel(timeout=0.25)
    telegram.service.fail("getUpdates", Hang())
    await telegram.problem("did not answer")
    await telegram.service.say(ADA, "hello")
    assert await telegram.texts_heard() == ["hello"]


@pytest.mark.parametrize(("verb", "menu"), [("new", ["new"]), ("Not Valid", [])])
async def test_the_menu_is_registered_but_not_needed(telegram, verb, menu):
    telegram.replace_channel(commands=[(verb, "Start afresh")])
    await telegram.problem(None)
    assert [entry["command"] for entry in telegram.service.commands] == menu


async def test_a_webhook_has_a_secret_even_if_none_was_given(telegram):
    update = {"update_id": 1, "message": (await telegram.service.say(ADA, "hi")).raw}
    body, accept = json.dumps(update).encode(), telegram.inbox.accept
    telegram.service.pending.clear()
    async with telegram.listener() as url:
        telegram.replace_channel(webhook_url=url)
        await telegram.problem(None)
    telegram.replace_channel(webhook_url=url)
    replica, right = telegram.channel, {SECRET_HEADER: telegram.service.webhook_secret}
    for headers in ({}, {SECRET_HEADER: ""}, {SECRET_HEADER: "güess"}):
        assert (await replica.webhook(headers, body, accept))[0] == 401
    assert (await replica.webhook(right, b"\xff{", accept))[0] == 400
    assert (await replica.webhook(right, b"[]", accept))[0] == 200
    assert telegram.inbox.events == []
    assert await replica.webhook(right, body, accept) == (200, "")
    assert [event.text for event in telegram.inbox.events] == ["hi"]


async def test_a_webhook_that_was_removed_is_registered_again(telegram):
    async with telegram.listener() as url:
        telegram.replace_channel(webhook_url=url, webhook_check_seconds=0.01)
        await telegram.problem(None)
        telegram.service.webhook_url = ""
        assert await telegram.service.until(lambda: telegram.service.webhook_url) == url


async def test_a_webhook_that_telegram_cannot_reach_is_a_problem(telegram):
    url = f"{telegram.service.url}/no-such-route"
    telegram.replace_channel(webhook_url=url, webhook_check_seconds=0.05)
    await telegram.service.say(ADA, "hello")
    await telegram.problem("cannot deliver")
    await telegram.problem(None)


async def test_a_refused_webhook_names_its_setting(telegram):
    telegram.replace_channel(webhook_url="not a url")
    await telegram.problem("TELEGRAM_WEBHOOK_URL")


async def test_a_press_is_answered_and_clears_private_buttons_in_any_process(telegram):
    await telegram.send(CONFIRM)
    telegram.replace_channel()
    [post] = telegram.service.sent
    await telegram.service.press(ADA, post, "Yes")
    telegram.start()
    await telegram.service.until(lambda: not post.buttons)
    assert [call.error for call in telegram.service.calls_to("answerCallbackQuery")] == [None]


async def test_a_private_preview_is_a_draft_that_can_be_stopped(telegram):
    await telegram.stream(telegram.address(), "**One", "**One** two")
    assert telegram.service.drafts_to(ADA) == ["**One", "One two"]
    assert len({c.params["draft_id"] for c in telegram.service.calls_to("sendMessageDraft")}) == 1
    assert telegram.service.sent == []
    await telegram.service.stop_generation(ADA)
    [stop] = await telegram.heard()
    assert (stop.text, stop.address) == ("/stop", telegram.address())


async def test_a_server_without_drafts_gets_edits(telegram):
    telegram.service.fail("sendMessageDraft", Refusal("Not Found", 404), FOREVER)
    await telegram.stream(telegram.address(), "One", "One two")
    assert telegram.service.texts_to(ADA) == ["One two"]


async def test_a_final_edit_that_must_wait_is_retried_without_a_second_message(telegram):
    address = telegram.address(ADA, TEAM)
    handle = await telegram.stream(address, "One ")
    telegram.service.fail("editMessageText", Flood(35))
    with pytest.raises(RetryLater) as caught:
        await telegram.send("One two.", address, handle)
    assert caught.value.seconds == 35
    await telegram.send("One two.", address, handle)
    assert telegram.service.texts_to(TEAM) == ["One two."]


async def test_a_possible_repeat_is_marked_even_when_the_part_is_full(telegram):
    delivery = telegram.deliveries("😀" * 5000)[0]
    telegram.service.fail("sendMessage", Drop())
    with pytest.raises(MaybeSent):
        await telegram.channel.send(delivery)
    await telegram.channel.send(replace(delivery, maybe_sent=True))
    first, second = telegram.service.texts_to(ADA)
    assert second == f"{first}\n\n{REPEAT_MARK}"


async def test_refused_formatting_falls_back_to_plain_text(telegram):
    telegram.service.fail("sendMessage", Refusal("Bad Request: can't parse entities"))
    await telegram.send(replace(CONFIRM, text="😀 **Ask** @ada_l, see [docs](https://example.com)"))
    [post] = telegram.service.sent
    assert post.text == "😀 Ask @\u2060ada_l, see docs (https://example.com)"
    assert post.buttons and not post.pings


async def test_a_refusal_never_repeats_the_text_it_quotes(telegram):
    telegram.service.fail("sendMessage", Refusal("Bad Request: 'code 4471' is invalid"))
    with pytest.raises(Rejected) as caught:
        await telegram.send(Reply("code 4471"))
    assert "4471" not in str(caught.value)


async def test_a_reply_follows_a_group_that_became_a_supergroup(telegram):
    address, successor = telegram.address(ADA, TEAM), Group("team", 2)
    handle = await telegram.stream(address, "One")
    telegram.service.migrate(TEAM, successor)
    await telegram.send("Unrelated", address)
    await telegram.send("One two", address, handle)
    assert telegram.service.texts_to(successor) == ["Unrelated", "One two"]


async def test_a_file_beyond_telegrams_own_limit_is_too_large(telegram):
    await telegram.service.say(ADA, attachments=[Upload("a.pdf", "application/pdf", b"", 21 << 20)])
    [message] = await telegram.heard()
    with pytest.raises(TooLarge):
        await telegram.channel.download(message.attachments[0], 50 << 20)


async def test_identify_names_the_bot_or_rejects_the_token(telegram):
    fake = telegram.service
    assert (await identify(fake.token, api_url=fake.url)).username == fake.username
    for token in ("1:wrong", "not a token"):
        with pytest.raises(Rejected):
            await identify(token, api_url=fake.url)
        [finding] = await diagnose(token, api_url=fake.url)
        assert finding.level == "fault" and "@BotFather" in finding.remedy


async def test_diagnosis_explains_privacy_mode_and_a_webhook_in_the_way(telegram):
    fake = telegram.service
    assert {f.level for f in await diagnose(fake.token, api_url=fake.url)} == {"ok"}
    fake.privacy_mode, fake.webhook_url = True, f"{fake.url}/{fake.token}"
    _, groups, updates = findings = await diagnose(fake.token, api_url=fake.url)
    assert groups.level == "ok"
    assert all(words in groups.detail for words in ("an admin", "/setprivacy", "re-add"))
    assert updates.level == "fault" and "deleteWebhook" in updates.remedy
    assert fake.token not in str(findings) and fake.calls_to("getUpdates") == []


async def test_diagnosis_follows_a_webhook_from_unregistered_to_failing(telegram):
    fake, url = telegram.service, f"{telegram.service.url}/no-such-route"

    async def level():
        return (await diagnose(fake.token, api_url=fake.url, webhook_url=url))[-1].level

    assert await level() == "warning"
    fake.webhook_url = url
    assert await level() == "ok"
    await fake.say(ADA, "hello")
    await fake.until(lambda: fake.webhook_statuses)
    assert await level() == "fault"


@pytest.mark.parametrize("deleted", [True, False])
async def test_text_and_files_for_a_topic_that_is_gone_reach_its_chat(telegram, deleted):
    telegram.service.end_topic(TEAM, "7", deleted=deleted)
    await telegram.send(Reply("**hi**", file=File("a.txt", "a")), telegram.address(ADA, TEAM, "7"))
    text, file = telegram.service.sent_to(TEAM)
    assert (text.text, text.thread, file.file.name, file.thread) == ("hi", None, "a.txt", None)
