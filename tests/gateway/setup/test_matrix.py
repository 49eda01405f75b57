"""Setting Matrix up: `init`, `doctor`, its keys, and an install without its extra."""

import subprocess
import sys

import pytest
from dotenv import dotenv_values

from gateway import userkeys
from gateway.chat.operator import address_of
from gateway.errors import BadInput
from tests.fakes.chat_service import ADA
from tests.gateway.setup.test_init import finish
from tests.harness import Bot, chatkeep, environment_for
from tests.matrix.synapse import PASSWORD
from tests.pseudoterminal import PseudoTerminal

WITHOUT_NIO = "import sys; sys.modules['nio'] = None; from gateway.cli import main; main()"


async def test_init_logs_in_and_leads_to_a_bot_that_answers_its_owner(
    home, tmp_path, matrix, claude
):
    with PseudoTerminal(environment_for(home, access="approved"), "init", cwd=tmp_path) as terminal:
        for question in ("API key", "Bot token", "Set up Slack"):
            await terminal.answer(question)
        await terminal.answer("Set up Matrix", "y")
        await terminal.answer("Homeserver", "ftp://wrong")
        await terminal.answer("Homeserver", f" {matrix.url}/ ")
        for password in (PASSWORD.lower(), PASSWORD):
            await terminal.answer("user name", matrix.bot.user[1:].partition(":")[0])
            await terminal.answer("password", password)
        await terminal.shows(f"The bot is {matrix.bot.user}")
        await terminal.answer("Your own Matrix ID", "ada")
        await terminal.answer("Your own Matrix ID", matrix.login(ADA).user)
        await finish(terminal)
    written = dotenv_values(tmp_path / ".env")
    assert "does not accept that name and password" in terminal.text
    assert written["CHATKEEP_ALLOW"] == matrix.key(ADA)
    assert PASSWORD not in terminal.output + str(written)
    assert written["MATRIX_ACCESS_TOKEN"] not in terminal.output

    matrix.invite_bot(ADA)
    await matrix.say(ADA, "it is me")
    async with Bot(home, claude, access="approved", **written):
        await matrix.shown(ADA, "You said: it is me")


async def test_doctor_follows_the_device_and_names_each_fault(home, matrix, claude):
    async def doctor(**changes):
        return (await chatkeep(environment_for(home, matrix, claude, **changes), "doctor")).out

    assert "will make the device's keys" in await doctor()
    assert not matrix.calls_to("sync") and not matrix.calls_to("upload")
    async with Bot(home, matrix, claude):
        await matrix.acknowledged()
    assert "is cross-signed" in await doctor()
    other = matrix.synapse.log_in(matrix.bot.user)
    assert "is not cross-signed" in await doctor(MATRIX_ACCESS_TOKEN=other.token)
    assert "does not accept it" in await doctor(MATRIX_ACCESS_TOKEN="wrong")
    assert "check the network and MATRIX_HOMESERVER" in " ".join(
        (await doctor(MATRIX_HOMESERVER=f"{matrix.url}/elsewhere")).split()
    )


@pytest.mark.parametrize("command", ["serve", "doctor"])
def test_without_the_extra_one_line_says_how_to_install_it(home, tmp_path, command):
    given = {"MATRIX_HOMESERVER": "http://127.0.0.1:1", "MATRIX_ACCESS_TOKEN": "any"}
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_NIO, command],
        env=environment_for(home, **given),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode and "pip install '.[matrix]'" in " ".join(
        (done.stdout + done.stderr).split()
    )
    assert command == "doctor" or len(done.stderr.splitlines()) == 1


def test_ids_keep_their_case_and_their_colons():
    user, room = "matrix:@Ada/x:example.org:8448", "matrix:!AbC:example.org"
    assert userkeys.parse(f" Matrix{user[6:]} ") == user
    assert address_of(user).chat == "@Ada/x:example.org:8448"
    assert userkeys.parse_group(room) == ("matrix", "!AbC:example.org")
    assert userkeys.for_access(room) == room
    for wrong in ("matrix:ada", "matrix:@ada", "matrix:@a b:c", "matrix:@ada:*", room):
        with pytest.raises(BadInput):
            userkeys.parse(wrong)
