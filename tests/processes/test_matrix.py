"""Real servers on a real Synapse, killed at the worst moments."""

import re

from tests.fakes.chat_service import ADA, BOB, CAROL, TEAM
from tests.matrix.client import ENCRYPTION, Client
from tests.processes.fleet import Fleet
from tests.scenarios.test_matrix import until_it_has


async def test_130_messages_sent_while_it_was_killed_are_all_answered_or_heard(
    tmp_path, matrix, claude
):
    async with Fleet(tmp_path, matrix, claude) as fleet:
        (server,) = await fleet.start()
        await matrix.make_admin(BOB, TEAM)
        for command in ("!listen on", "!optin"):
            await matrix.say(BOB, command, group=TEAM)
            await fleet.idle()
        await matrix.say(ADA, "before")
        await fleet.idle()
        await server.kill()
        asked, said = ([f"{word}{number}." for number in range(130)] for word in ("ask", "say"))
        for question, talk in zip(asked, said, strict=True):
            await matrix.say(ADA, question)
            await matrix.say(BOB, talk, group=TEAM)
        await server.start()
        await fleet.idle()

        assert re.findall(r"ask\d+\.", " ".join(matrix.texts_to(ADA))) == asked
        assert [text for text in await fleet.texts(matrix.key(BOB)) if text in said] == said
        assert fleet.crashes() == []


async def test_a_kill_on_either_side_of_a_send_shows_each_reply_once(tmp_path, matrix, claude):
    async with Fleet(tmp_path, matrix, claude) as fleet:
        (server,) = await fleet.start()
        holds = matrix.hold("send", ADA), matrix.hold("send", BOB, after=True)
        for person, hold in zip((ADA, BOB), holds, strict=True):
            await matrix.say(person, "hello")
            await hold.reached()
        await server.kill()
        await server.start()
        await fleet.idle()

        assert matrix.texts_to(ADA) == matrix.texts_to(BOB) == ["You said: hello"]
        assert (len(matrix.calls_to("send")), len(claude.chats)) == (4, 2)


async def test_one_process_syncs_and_another_takes_over_an_encrypted_chat(
    tmp_path, matrix, claude, new_postgresql_url, redis_url
):
    shared = {"database_url": new_postgresql_url(), "redis_url": redis_url}
    async with Fleet(tmp_path, matrix, claude, **shared) as fleet, Client(matrix, CAROL) as carol:
        servers = await fleet.start(2)
        matrix.invite_bot(CAROL, initial_state=[ENCRYPTION])
        await until_it_has(matrix, "join", CAROL)
        for text in ("one", "two", "three"):
            assert (await carol.ask(text))["body"] == f"You said: {text}"

        (holder,) = [each for each in servers if '"receiving"' in each.log.read_text()]
        await holder.kill()
        await carol.call("discard", matrix.chat_id(CAROL))
        answer = await carol.ask("four")
        assert (answer["body"], answer["shield"]) == ("You said: four", 0)
        await fleet.idle()
        assert len(matrix.sent_to(CAROL)) == 4 and fleet.crashes() == []
