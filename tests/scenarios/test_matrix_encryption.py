"""Encrypted rooms on a real Synapse, with matrix-js-sdk as the other party."""

import json
import shutil

import pytest

from channels.matrix.encryption import decrypt
from channels.state import Draft
from gateway.runtime.channel_state import StoredState
from tests.fakes.chat_service import ADA, BOB, CAROL, Group
from tests.harness import Bot, chatkeep, eventually
from tests.matrix.client import ENCRYPTION, Client
from tests.scenarios.test_matrix import until_it_has

SECRET_ROOM = Group("secret", 2)


@pytest.fixture
async def ada(bot, matrix):
    """As Element begins a direct chat."""
    async with Client(matrix, ADA) as client:
        matrix.invite_bot(ADA, initial_state=[ENCRYPTION])
        await until_it_has(matrix, "join", ADA)
        yield client


async def can_open(bot, matrix, event_id, chat=ADA):
    event = matrix.act(ADA, chat, "GET", "event", event_id)
    draft = Draft(StoredState(bot.store, "matrix"))
    return await decrypt(draft, matrix.chat_id(chat), event) is not None


async def test_a_conversation_with_files_and_buttons_is_encrypted_both_ways(
    database_urls, bot, matrix, claude, ada
):
    answer = await ada.ask("my locker code is 4471")
    assert (answer["body"], answer["shield"]) == ("You said: my locker code is 4471", 0)

    file = await ada.call("seal", "The roof is slate.")
    await ada.ask("read this", msgtype="m.file", filename="roof.txt", file=file)
    assert "The roof is slate." in claude.chats[-1].text

    await ada.ask("!export")
    exported = await ada.read((await matrix.replies(ADA, 4))[3])
    assert "4471" in json.dumps(json.loads(await ada.call("unseal", exported["file"]))["turns"])

    question = await ada.ask("!forgetme")
    assert question["body"].endswith("1️⃣ Yes\n2️⃣ No")
    post = matrix.sent_to(ADA)[-1]
    post.raw["reactions"] = {"No": "2\u20e3"}
    await matrix.press(ADA, post, "No")
    assert "ancel" in (await ada.read((await matrix.replies(ADA, 6))[5]))["body"]
    assert "locker code" not in str(matrix.calls)


async def test_its_keys_are_sealed_and_survive_rotation_a_move_and_a_new_login(
    bot, matrix, claude, ada, tmp_path
):
    await ada.ask("one")
    kept = b"".join(file.read_bytes() for file in bot.home.glob("*.db*"))
    account = await StoredState(bot.store, "matrix").get(
        f"account {matrix.bot.user} {matrix.bot.device}"
    )
    for known in (account[:40], matrix.chat_id(ADA), matrix.login(ADA).user):
        assert known.encode() not in kept
    await bot.stop()
    for command in (["keys", "rotate"], ["backup", "--with-keys", str(tmp_path / "backup")]):
        assert (done := await chatkeep(bot.environment, *command)).code == 0, done.err
    shutil.rmtree(bot.home)
    await ada.call("discard", matrix.chat_id(ADA))
    await ada.say("two, while it was away")

    moved = Bot(tmp_path / "elsewhere", matrix, claude)
    restored = await chatkeep(moved.environment, "restore", str(tmp_path / "backup"), "--yes")
    assert restored.code == 0, restored.err
    async with moved:
        answer = await ada.read((await matrix.replies(ADA, 2))[1])
        assert answer["body"] == "You said: two, while it was away"

        matrix.bot = matrix.synapse.log_in(matrix.bot.user)
        await moved.restart()
        answer = await ada.ask("three")
        assert (answer["body"], answer["shield"]) == ("You said: three", 0)


async def test_a_message_whose_key_comes_late_is_answered_then(bot, matrix, ada):
    delayed = []
    matrix.doctor = lambda synced: delayed.extend(synced.pop("to_device", {}).get("events", []))
    assert "can't decrypt" in (await ada.ask("hello"))["body"]
    await bot.restart()
    matrix.doctor = lambda synced: synced.update(
        to_device={"events": [delayed.pop()] if delayed else []}
    )
    await bot.idle()
    assert (await ada.read(matrix.sent_to(ADA)[1]))["body"] == "You said: hello"


async def test_it_gets_back_in_step_with_a_device_whose_session_it_has_lost(bot, matrix, ada):
    def garble(synced):
        for event in synced.get("to_device", {}).get("events", []):
            for sealed in event["content"].get("ciphertext", {}).values():
                sealed["body"] = sealed["body"][:-8] + "AAAAAAAA"

    matrix.doctor = garble
    await ada.say("lost")
    await matrix.until(lambda: matrix.calls_to("to_device"))
    matrix.doctor = lambda synced: None

    async def answered():
        await ada.say("again")
        await bot.idle()
        return await bot.session(matrix.key(ADA))

    await eventually(answered)


async def test_a_third_person_cannot_have_the_private_past_read_out(bot, matrix, claude, ada):
    said = await ada.say("my locker code is 4471")
    [answer] = await matrix.replies(ADA)
    matrix.act(ADA, ADA, "POST", "invite", json={"user_id": matrix.login(BOB).user})
    matrix.act(BOB, ADA, "POST", "join", json={})
    later = await ada.say("Bob is here now")
    for target, shown in ((said, False), (answer.id, False), (later, True)):
        reply = {"m.relates_to": {"m.in_reply_to": {"event_id": target}}}
        matrix.put(BOB, ADA, {"msgtype": "m.text", "body": f"{matrix.bot.user} what?"} | reply)
        await bot.idle()
        assert "4471" not in claude.chats[-1].text
        assert ("Bob is here now" in claude.chats[-1].text) == shown


async def test_a_member_who_has_left_gets_no_key_to_what_follows(bot, matrix, ada):
    async with Client(matrix, BOB) as bob:
        invited = [matrix.login(BOB).user, matrix.bot.user]
        matrix.use_room(SECRET_ROOM, matrix.create(ADA, invite=invited, initial_state=[ENCRYPTION]))
        matrix.act(BOB, SECRET_ROOM, "POST", "join", json={})
        await matrix.replies(SECRET_ROOM)
        mention = {"m.mentions": {"user_ids": [matrix.bot.user]}}
        await ada.ask("one", SECRET_ROOM, **mention)
        before = matrix.sent_to(SECRET_ROOM)[-1]
        assert (await bob.read(before))["body"] == "You said: one"

    matrix.act(ADA, SECRET_ROOM, "POST", "invite", json={"user_id": matrix.login(CAROL).user})
    matrix.act(BOB, SECRET_ROOM, "POST", "leave", json={})
    shares = len(matrix.calls_to("to_device"))
    assert (await ada.ask("two", SECRET_ROOM, **mention))["body"] == "You said: two"
    assert matrix.sent_to(SECRET_ROOM)[-1].raw["session_id"] != before.raw["session_id"]
    given_to = {
        user for call in matrix.calls_to("to_device")[shares:] for user in call.params["messages"]
    }
    assert given_to == {matrix.login(ADA).user}


async def test_erasure_drops_the_private_keys_even_from_a_backup(bot, matrix, ada, tmp_path):
    await bot.restart(self_erasure=False)
    said = await ada.say("my locker code is 4471")
    [answer] = await matrix.replies(ADA)
    await ada.ask("!forgetme")
    await ada.ask("!yes")
    assert await can_open(bot, matrix, said) and await can_open(bot, matrix, answer.id)
    assert (await chatkeep(bot.environment, "backup", str(tmp_path / "backup"))).code == 0

    erased = await chatkeep(bot.environment, "users", "erase", matrix.key(ADA), "--yes")
    assert erased.code == 0, erased.err
    assert "is erased" in (await ada.read(matrix.sent_to(ADA)[-1]))["body"]
    await bot.stop()
    restored = await chatkeep(bot.environment, "restore", str(tmp_path / "backup"), "--yes")
    assert restored.code == 0, restored.err
    bot.clock.advance(120)
    await bot.start()
    assert not await can_open(bot, matrix, said) and not await can_open(bot, matrix, answer.id)
    await until_it_has(matrix, "leave", ADA)

    matrix.invite_bot(ADA, initial_state=[ENCRYPTION])
    await until_it_has(matrix, "join", ADA)
    assert (await ada.ask("back again"))["body"] == "You said: back again"


async def test_a_login_whose_keys_are_lost_says_so_and_serves_plain_rooms(
    bot, matrix, claude, ada, tmp_path
):
    await bot.stop()
    async with Bot(tmp_path / "empty", matrix, claude) as other:
        await ada.say("hello")
        assert await other.ask(matrix, BOB, "hello") == "You said: hello"
        assert "chatkeep init" in other.gateway.channels["matrix"].problem()
    assert matrix.sent_to(ADA) == []
