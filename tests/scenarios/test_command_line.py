"""The `chatkeep` program, run as a person or a script runs it."""

import asyncio
import json
import re
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import chatkeep, environment_for

KEY = "telegram:7"


@pytest.fixture
def run(home):
    async def run(*arguments, stdin="", fakes=(), **settings):
        return await chatkeep(environment_for(home, *fakes, **settings), *arguments, stdin=stdin)

    return run


def line(text, days_ago=1, **more):
    time = datetime.now(UTC).replace(microsecond=0) - timedelta(days=days_ago)
    return {"role": "user", "text": text, "time": time.isoformat(), **more}


def history(folder, *lines):
    path = folder / "history.jsonl"
    path.write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    return path


def assert_one_line(result, cause):
    assert (result.code, result.out) == (1, "")
    (message,) = result.err.splitlines()
    assert cause in message


@pytest.mark.cold
async def test_a_first_run_with_no_key_remembers_and_erases(run, home):
    await run("chat", "--user", "ada", "--input", "My bicycle is turquoise.")
    answer = await run("chat", "--user", "ada", "--input", "What colour is my bicycle?")
    assert "turquoise" in answer.out
    assert {path.stat().st_mode & 0o077 for path in [home, *home.glob("*.*")]} == {0}

    assert_one_line(await run("users", "erase", "terminal:ada"), "--yes")
    assert (await run("users", "erase", "terminal:ada", "--yes")).json()["deleted"]["turns"] == 4
    assert_one_line(await run("users", "export", "terminal:ada"), "nothing is kept")


async def test_people_are_allowed_blocked_and_listed(run):
    await run("users", "allow", "Slack:t1:u2", access="approved")
    await run("users", "block", KEY)
    listed = (await run("users", "list", "--json", access="approved")).json()
    assert {p["key"]: p["access"] for p in listed} == {"slack:T1:U2": "allowed", KEY: "blocked"}
    assert_one_line(await run("users", "allow", "@ada"), "is not a user key")


@pytest.mark.parametrize("command", [[], ["users"], ["import"], ["usage"]])
async def test_help_shows_flags_as_flags_and_cuts_nothing_off(run, command):
    shown = (await run(*command, "--help")).out
    assert "--help " in shown and not re.search(r"<(bool|int.*)>|\w\.\.\.$", shown, re.MULTILINE)


@pytest.mark.parametrize("arguments", [["--help"], ["users", "list"]])
async def test_quick_commands_load_no_sdk(home, telegram, slack, claude, arguments):
    process = await asyncio.create_subprocess_exec(
        *[sys.executable, "-X", "importtime", "-m", "gateway.cli", *arguments],
        env=environment_for(home, telegram, slack, claude),
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    _, imports = await process.communicate()
    loaded = {row.split("|")[-1].strip().split(".")[0] for row in imports.decode().splitlines()}
    assert process.returncode == 0
    assert "typer" in loaded
    assert not loaded & {"aiogram", "slack_bolt", "slack_sdk", "anthropic", "openai", "onnxruntime"}


async def test_an_import_is_found_by_meaning_and_calls_no_model(run, tmp_path, claude):
    file = history(
        tmp_path,
        line("I'm allergic to shellfish", id="a"),
        line("The quarterly report is late", id="b", speaker="Ada"),
        line("We fixed the gutters", id="c"),
    )
    imported = await run("import", KEY, file, fakes=[claude], embedding_model="")
    assert "Imported 3 turns" in imported.out
    assert "About 2 background model calls" in imported.out
    assert claude.requests == []

    questions = "\ufeffcan I eat prawns?\r\n\r\nreport\n"
    found = await run(
        "recall", KEY, "-", "--json", "--limit", 1, stdin=questions, embedding_model=""
    )
    first, second = map(json.loads, found.out.splitlines())
    assert first["question"] == "can I eat prawns?"
    assert [(hit["kind"], hit["source_id"]) for hit in first["hits"]] == [("turn", "a")]
    assert second["hits"][0]["text"] == "Ada: The quarterly report is late"


async def test_a_question_can_come_with_what_it_follows(run, tmp_path):
    await run("import", KEY, history(tmp_path, line("Roof redone in 2021", id="a"), line("Hi", 9)))
    asked = {"question": "And when was that?"}
    follow_up = asked | {"before": [{"role": "assistant", "text": "The roof is new."}]}
    lines = f"{json.dumps(asked)}\n\n{json.dumps(follow_up)}\n"
    found = await run("recall", KEY, "-", "--json", "--with-context", stdin=lines)
    alone, following = map(json.loads, found.out.splitlines())
    assert (alone["hits"], [hit["source_id"] for hit in following["hits"]]) == ([], ["a"])

    for bad, cause in [("When?", "line 2 is not JSON"), ('{"before": []}', "line 2: question")]:
        failed = await run("recall", KEY, "-", "--with-context", stdin=f"\n{bad}")
        assert_one_line(failed, cause)


async def test_an_import_reports_the_lifetimes_and_adds_nothing_twice(run, tmp_path):
    lines = [line("ok"), line("I live in Lyon", 100), line("ancient", 400)]
    file = history(tmp_path, lines[0], *lines, line(" "), line(None))
    report = (await run("import", KEY, file)).out
    assert "2 turns with no text" in report
    assert "1 turn older than 30 days" in report
    assert "1 turn older than 365 days" in report
    assert "wrote 2 summaries" in (await run("compact")).out
    assert "Imported 0 turns" in (await run("import", KEY, file)).out

    exported = (await run("users", "export", KEY)).json()
    assert [turn["text"] for turn in exported["turns"]] == ["ok", "ok"]
    assert [fact["text"] for fact in exported["facts"]] == ["I live in Lyon"]


async def test_a_bad_line_is_named_and_nothing_is_imported(run, tmp_path):
    file = history(tmp_path, *[line(f"turn {n}") for n in range(700)], {"role": "user"})
    assert_one_line(await run("import", KEY, file), "701")
    assert_one_line(await run("import", KEY, tmp_path / "absent.jsonl"), "absent.jsonl")
    assert (await run("users", "list", "--json")).json() == []


async def test_a_model_that_cannot_be_had_leaves_keywords_and_says_so(run, tmp_path):
    (tmp_path / "empty").mkdir()
    await run("import", KEY, history(tmp_path, line("the roof is slate")))
    found = await run("recall", KEY, "roof", embedding_model=tmp_path / "empty")
    assert "the roof is slate" in found.out
    assert "keywords" in found.err


async def test_workspaces_and_groups_are_listed_with_what_overrides_them(run):
    await run("users", "allow", "slack:T1:U2")
    assert "Still approved" in (await run("users", "block", "slack:T1:*")).out
    await run("users", "allow", "telegram:-100123")
    lines = (await run("users", "list", allow="slack:T9:*")).out.splitlines()
    cells = {line.split()[0]: " ".join(line.split()[1:]) for line in lines if line.strip()}
    assert cells["slack:T1:U2"] == "allowed never wrote"
    assert cells["slack:T1:*"] == "blocked slack:T1:U2"
    assert cells["slack:T9:*"] == "allowed by CHATKEEP_ALLOW"

    await run("users", "reset", "slack:T1:*")
    (group,) = (await run("users", "list", "--groups", "--json")).json()
    assert (group["key"], group["kind"], group["access"]) == (
        "telegram:-100123",
        "group",
        "allowed",
    )
    assert_one_line(await run("users", "reset", "slack:T1:*"), "no admin has")


async def test_an_erasure_says_what_outlives_it_and_what_is_new(run):
    await run("users", "allow", KEY)
    assert_one_line(await run("users", "decline-erasure", KEY), "no open request")
    assert "still approved" in (await run("users", "erase", KEY, "--yes")).err
    await run("users", "block", KEY)
    assert (await run("users", "verify", KEY)).code == 0

    await run("users", "allow", KEY)
    verified = await run("users", "verify", KEY)
    assert "nothing of that is left" in verified.out
    assert "New, since they came back" in verified.out
    assert "Left over" not in verified.out
    assert not (await run("users", "erase", KEY, "--yes", "--end-approval")).err
    assert_one_line(await run("users", "reset", KEY), "no admin has")
