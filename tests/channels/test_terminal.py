"""`chatkeep chat`: at a real pseudo-terminal, in a pipe, and beside other processes."""

import asyncio
import json
import os
import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from channels.contract import Address, Delivery, File, Reply
from channels.terminal import TerminalChannel
from sessionstore.schema import reminders
from tests.fakes.claude import NO_CREDIT, Call
from tests.harness import PROGRAM, Bot, chatkeep, environment_for
from tests.pseudoterminal import CTRL_C, CTRL_D, ENTER, PseudoTerminal
from tests.scenarios.conftest import claude, home

__all__ = ["claude", "home"]

ADA = ("chat", "--user", "ada")
ADDRESS = Address("terminal", "terminal:ada", "terminal:ada")
PROMPT = "\x1b[?2004h"
"""The prompt switches bracketed paste on as it appears."""
ESCAPES = "\x1b]0;title\x07 \x1b[2J \x9b2J \u202e &#27;[2J &#x202e; <https://a.example/%1b[2J>"


@pytest.fixture
def environment(home, claude):
    return environment_for(home, claude, timing={"typing_after": 0}, TZ="UTC")


@pytest.fixture
def chat(environment, tmp_path):
    @asynccontextmanager
    async def opened(**screen):
        with PseudoTerminal(environment, *ADA, cwd=tmp_path, **screen) as terminal:
            await terminal.shows(PROMPT)
            yield terminal

    return opened


@pytest.fixture
def screen(monkeypatch, capsys):
    """What the channel writes for a reply, where the output is a terminal 40 columns wide."""

    async def drawn(reply):
        monkeypatch.setattr("sys.stdout.isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", "40")
        channel = TerminalChannel()
        await channel.send(Delivery("1", ADDRESS, channel.render(reply)[0], 0))
        return re.sub(r"\x1b\[[\d;]*m", "", "".join(capsys.readouterr()))

    return drawn


async def test_markdown_is_drawn_as_it_streams_and_ctrl_c_stops_it(chat, claude):
    lines = "".join(f"- item {number}\n" for number in range(30))
    claude.script(f"{lines}\n**List<String>** so far, and never seen")
    claude.hold(after="so far,")
    async with chat(rows=10) as terminal:
        terminal.type(f"go{ENTER}")
        await terminal.shows("\x1b[1mList<String>\x1b[0m so far,")
        terminal.type(f"typed ahead{CTRL_C}")
        await terminal.shows("Stopped.")
        await terminal.shows(PROMPT)
        claude.release()
        terminal.type(ENTER)
        await terminal.shows("You said: typed ahead")
        terminal.type(CTRL_D)
        assert await terminal.exit_code() == 0
        assert terminal.echoes
    assert "• item 0\n" in terminal.text
    assert "never seen" not in terminal.text


async def test_the_prompt_takes_pastes_and_commands(chat, claude, tmp_path):
    async with chat() as terminal:
        terminal.type(f"thought better of{CTRL_C}")
        await terminal.shows(PROMPT)
        terminal.type(f"\x1b[200~one\ntwo \x1b]0;title\x07\x1b[201~\x1b{ENTER}three{ENTER}")
        await terminal.shows("You said: ")
        terminal.type(f"/export{ENTER}")
        await terminal.shows("Saved as")
        terminal.type(f"/quit{ENTER}")
        assert await terminal.exit_code() == 0
    said = "one\ntwo \x1b]0;title\x07\nthree"
    assert [request.last_user_text for request in claude.chats] == [said]
    assert "\x1b]0;" not in terminal.output
    export = tmp_path / "chatkeep-export.json"
    assert json.loads(export.read_text())["turns"][0]["text"] == said
    assert export.stat().st_mode & 0o777 == 0o600


async def test_a_reminder_arrives_at_the_prompt_and_spares_what_was_typed(chat, claude, home):
    tomorrow = f"{datetime.now(UTC) + timedelta(days=1):%Y-%m-%dT%H:%M}"
    claude.script(Call("set_reminder", {"text": "tea", "start": tomorrow}), "Done.")
    async with chat() as terminal, Bot(home) as server:
        terminal.type(f"remind me{ENTER}")
        await terminal.shows("Reminder set")
        terminal.type("half-a-")
        await terminal.shows("half-a-")
        await server.store.write(lambda tx: tx.run(update(reminders).values(due_at=tx.now)))
        await terminal.shows("Reminder: tea")
        await terminal.shows(PROMPT)
        terminal.type(f"thought{ENTER}")
        await terminal.shows("You said: half-a-thought")


@pytest.mark.parametrize("how", [{}, {"markdown": False}, {"failure": True}])
async def test_escape_sequences_stay_inert(screen, how):
    shown = await screen(Reply(f"**Look:** {ESCAPES} [a](https://a.example/{ESCAPES[:9]})", **how))
    assert "title" in shown
    assert not re.search("[\x1b\x07\x9b\u202e]", shown)


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("**Use** List<String>, 2*3*4 and __init__", "Use List<String>, 2*3*4 and __init__"),
        ("[red]roses[/red] :smile:\nviolets", "[red]roses[/red] :smile:\nviolets"),
        ("See [this](https://a.example).", "See this (https://a.example)."),
        ("- " + "word " * 9, "• " + "word " * 7 + "\n  word word"),
        ("```sh\necho" + " word" * 12 + "\n```", "echo" + " word" * 12),
    ],
)
async def test_text_survives_being_drawn(screen, markdown, shown):
    assert await screen(Reply(markdown)) == f"{shown}\n"


async def test_a_file_is_saved_over_no_other(screen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for content in ("first", "second"):
        await screen(Reply("Here.", file=File("../kept.json", content)))
    saved = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert saved == {"kept.json": "first", "kept-2.json": "second"}


async def test_piped_lines_are_answered_one_by_one_as_plain_text(environment, claude):
    claude.script("**one** \x1b[2J", NO_CREDIT)
    result = await chatkeep(environment, *ADA, stdin="\ufeffa\r\n\nb\nList<String> ü")
    assert result.out == "**one** \ufffd[2J\nYou said: List<String> ü\n"
    assert result.code == 1
    assert "no credit" in result.err


async def test_no_more_is_asked_once_nobody_reads_the_replies(environment, claude, tmp_path):
    closed, output = os.pipe()
    os.close(closed)
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        PROGRAM, *ADA, env=environment, cwd=tmp_path, stdin=pipe, stdout=output, stderr=pipe
    )
    os.close(output)
    _, errors = await process.communicate(b"one\ntwo\n")
    assert (errors, len(claude.chats)) == (b"", 1)


async def test_two_runs_at_once_beside_a_server_each_print_their_own_reply(
    environment, home, claude
):
    async with Bot(home, claude) as server:
        claude.delay = 0.5
        runs = [chatkeep(environment, *ADA, "--input", text) for text in ("one", "two")]
        results = await asyncio.gather(*runs)
        assert [(result.code, result.out, result.err) for result in results] == [
            (0, "You said: one\n", ""),
            (0, "You said: two\n", ""),
        ]
        assert len(await server.texts("terminal:ada")) == 4
