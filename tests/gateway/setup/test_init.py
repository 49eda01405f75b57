"""`chatkeep init`, answered at its prompts."""

import pytest
from dotenv import dotenv_values

from channels.slack.manifest import MANIFEST
from tests.fakes.chat_service import ADA, BOB, FOREVER, BadGateway
from tests.fakes.claude import OVERLOADED
from tests.harness import Bot, chatkeep, environment_for
from tests.pseudoterminal import CTRL_C, PseudoTerminal


@pytest.fixture
def env_file(tmp_path):
    return tmp_path / ".env"


@pytest.fixture
def init(home, tmp_path, claude, telegram, slack):
    """With the fakes' addresses in the environment, and none of their tokens."""
    everything = claude.environment | telegram.environment | slack.environment
    urls = {name: value for name, value in everything.items() if name.endswith("_URL")}
    environment = environment_for(home, access="approved", **urls)
    return lambda: PseudoTerminal(environment, "init", cwd=tmp_path)


async def finish(terminal, *more):
    for question in ("Time zone or city", "Daily cap in dollars", *more, "Which languages"):
        await terminal.answer(question)
    assert await terminal.exit_code() == 0


async def test_init_leads_to_a_bot_that_answers_its_owner(
    init, env_file, home, claude, telegram, slack
):
    with init() as terminal:
        await terminal.answer("API key", "sk-ant-mistyped")
        await terminal.shows("Refused")
        await terminal.answer("API key", f' "{claude.api_key}" ')
        await terminal.answer("Bot token", "mistyped")
        await terminal.answer("Bot token", "1:mistyped")
        await terminal.answer("Bot token", telegram.token)
        await terminal.answer("Allow your own account")
        await telegram.say(ADA, "it is me")
        await telegram.say(BOB, "a stranger", **{"from": {"id": 102, "first_name": "\x1b[2JBob"}})
        await terminal.answer("Then press Enter")
        await terminal.answer("Bob (telegram:102)")
        await terminal.answer("Ada (telegram:101)", "y")
        await terminal.answer("Set up Slack", "y")
        await terminal.answer("Bot token", slack.app_token)
        await terminal.answer("Bot token", slack.bot_token)
        await terminal.answer("App token", slack.app_token)
        await terminal.answer("Allow everyone in Fake Works")
        await terminal.answer("Set up Matrix")
        await finish(terminal, "use the web?")
    assert MANIFEST in terminal.text
    assert "privacy policy" in terminal.text and "/privacy" in terminal.text
    assert "chatkeep serve" in terminal.text.splitlines()[-1]
    typed = ("mistyped", claude.api_key, telegram.token, slack.bot_token, slack.app_token)
    assert [secret for secret in (*typed, "\x1b[2J") if secret in terminal.output] == []
    assert env_file.stat().st_mode & 0o777 == 0o600
    written = dotenv_values(env_file)
    allowed = {"CHATKEEP_ALLOW": "telegram:101,slack:T0FAKE:*"}
    assert written == claude.environment | telegram.environment | slack.environment | allowed

    async with Bot(home, access="approved", **written):
        await telegram.shown(ADA, "You said: it is me")
        await telegram.shown(BOB, "This bot is private")


async def test_a_key_that_spans_workspaces_is_asked_for_one(init, env_file, claude):
    claude.workspace = "wrkspc_01Ours"
    with init() as terminal:
        await terminal.answer("API key", claude.api_key)
        for typed in ("Zoë's team", "wrkspc_01Theirs", claude.workspace):
            await terminal.answer("Workspace id", typed)
        await terminal.shows("answers.")
        for question in ("Bot token", "Set up Slack", "Set up Matrix"):
            await terminal.answer(question)
        await finish(terminal, "use the web?")
    assert dotenv_values(env_file) == claude.environment | {
        "ANTHROPIC_WORKSPACE_ID": claude.workspace
    }


async def test_everything_may_be_skipped(init, env_file):
    with init() as terminal:
        for question in ("API key", "Bot token", "Set up Slack", "Set up Matrix"):
            await terminal.answer(question)
        await finish(terminal)
    assert dotenv_values(env_file) == {}
    assert "chatkeep chat" in terminal.text.splitlines()[-1]


async def test_the_time_zone_and_a_cap_are_asked_for_until_they_are_valid(init, env_file, claude):
    env_file.write_text("CHATKEEP_MODEL=claude-next\nCHATKEEP_DAILY_USD=9\n")
    with init() as terminal:
        await terminal.answer("API key", claude.api_key)
        for question in ("Bot token", "Set up Slack", "Set up Matrix"):
            await terminal.answer(question)
        for typed in ("Atlantis Minor", "München"):
            await terminal.answer("Time zone or city", typed)
        for typed in ("lots", "-1", "nan", "2,50", "$20.50"):
            await terminal.answer("Daily cap in dollars (Enter keeps 9)", typed)
        await terminal.answer("use the web?")
        await terminal.answer("Which languages")
        assert await terminal.exit_code() == 0
    written = dotenv_values(env_file)
    assert (written["CHATKEEP_TIMEZONE"], written["CHATKEEP_DAILY_USD"]) == (
        "Europe/Berlin",
        "20.5",
    )
    assert "no price is known for claude-next" in terminal.text


@pytest.mark.parametrize(
    ("before", "typed", "after"), [("", "y", "true"), ("1", "", "1"), ("true", "n", "false")]
)
async def test_the_web_is_turned_on_kept_or_turned_off(
    init, env_file, claude, before, typed, after
):
    env_file.write_text(f"CHATKEEP_WEB={before}\n")
    with init() as terminal:
        await terminal.answer("API key", claude.api_key)
        for question in (
            "Bot token",
            "Set up Slack",
            "Set up Matrix",
            "Time zone or city",
            "Daily cap in dollars",
        ):
            await terminal.answer(question)
        await terminal.answer("use the web?", typed)
        await terminal.answer("Which languages")
        assert await terminal.exit_code() == 0
    assert "$10" in terminal.text
    assert dotenv_values(env_file)["CHATKEEP_WEB"] == after


async def test_a_service_that_is_down_can_be_taken_on_trust(
    init, env_file, claude, telegram, slack
):
    claude.outage = OVERLOADED
    telegram.fail("*", BadGateway(), FOREVER)
    with init() as terminal:
        await terminal.answer("API key", claude.api_key)
        await terminal.answer("unchecked?", "n")
        await terminal.answer("API key")
        await terminal.answer("Bot token", telegram.token)
        await terminal.answer("unchecked?", "y")
        await terminal.answer("Set up Slack", "y")
        await terminal.answer("Bot token", slack.bot_token)
        await terminal.answer("App token")
        await terminal.answer("Set up Matrix")
        await finish(terminal)
    written = dotenv_values(env_file)
    assert [name for name in written if not name.endswith("_URL")] == ["TELEGRAM_BOT_TOKEN"]
    assert "Slack is not set up" in terminal.text


async def test_an_invalid_file_is_mended_and_keeps_what_it_held(init, env_file, telegram, slack):
    slack.scopes.remove("im:history")
    kept = f"# mine\nCHATKEEP_WINDOW_TURNS=many\nexport SLACK_BOT_TOKEN='{slack.bot_token}'\n"
    lines = f"{kept}CHATKEEP_ALLOW=telegram:7\nTELEGRAM_BOT_TOKEN=broken\n"
    env_file.write_text(lines, encoding="utf-16", newline="\r\n")
    with init() as terminal:
        await terminal.answer("API key")
        await terminal.answer("Enter keeps the present one")
        await terminal.shows("Refused")
        await terminal.answer("Bot token", telegram.token)
        await terminal.answer("Enter keeps the present one")
        await terminal.shows("lacks the scopes im:history")
        await terminal.answer("App token", slack.app_token)
        await terminal.answer("Allow everyone", "n")
        await terminal.answer("Your member ID", "@ada")
        await terminal.answer("Your member ID", "U0ADA")
        await terminal.answer("Set up Matrix")
        await finish(terminal)
    assert env_file.read_text().startswith(
        f"{kept}CHATKEEP_ALLOW=telegram:7,slack:T0FAKE:U0ADA\nTELEGRAM_BOT_TOKEN={telegram.token}\n"
    )
    assert "Still to correct: CHATKEEP_WINDOW_TURNS" in terminal.text


@pytest.mark.parametrize(
    "content", ["CHATKEEP_SYSTEM_PROMPT=Привет\n".encode("cp1251"), "A=1\n".encode("utf-16-le")]
)
async def test_a_file_in_an_unknown_encoding_is_refused_and_left_alone(init, env_file, content):
    env_file.write_bytes(content)
    with init() as terminal:
        await terminal.shows("save it as UTF-8")
        assert await terminal.exit_code() == 1
    assert env_file.read_bytes() == content


async def test_ctrl_c_changes_nothing(init, env_file, telegram):
    env_file.write_text("CHATKEEP_TIMEZONE=UTC\n")
    telegram.fail("getUpdates", BadGateway())
    with init() as terminal:
        await terminal.answer("API key")
        await terminal.answer("Bot token", telegram.token)
        await terminal.answer("Allow your own account")
        await terminal.answer("Then press Enter")
        await terminal.shows("cannot be read")
        await terminal.answer("Then press Enter", "101")
        await terminal.shows("telegram:101 is allowed")
        await terminal.shows("Set up Slack")
        terminal.type(CTRL_C)
        assert await terminal.exit_code() == 1
    assert terminal.text.endswith("nothing was changed\n")
    assert env_file.read_text() == "CHATKEEP_TIMEZONE=UTC\n"


async def test_without_a_terminal_it_fails_in_one_line(home, env_file):
    result = await chatkeep(environment_for(home), "init", stdin="\n\n\n")
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert "needs a terminal" in result.err
    assert not env_file.exists()


@pytest.mark.parametrize(
    ("model", "typed", "language", "model_after"),
    [
        ("", "English", "en", ""),
        ("", "Japanese, pt-BR and english", "pt", "multilingual"),
        ("", "en ja", "en", "multilingual"),
        ("openai:ours", "Русский", "ru", "openai:ours"),
    ],
)
async def test_the_languages_choose_the_default_and_the_embedding_model(
    home, tmp_path, env_file, model, typed, language, model_after
):
    env_file.write_text(f"CHATKEEP_EMBEDDING_MODEL={model}\n")
    environment = environment_for(home)
    del environment["CHATKEEP_EMBEDDING_MODEL"]
    with PseudoTerminal(environment, "init", cwd=tmp_path) as terminal:
        for question in (
            "API key",
            "Bot token",
            "Set up Slack",
            "Set up Matrix",
            "Time zone",
            "Daily cap in",
        ):
            await terminal.answer(question)
        await terminal.answer("Which languages", "English, Elvish")
        await terminal.shows("no language Elvish")
        await terminal.answer("Which languages", typed)
        assert await terminal.exit_code() == 0
    written = {"CHATKEEP_LANGUAGE": language, "CHATKEEP_EMBEDDING_MODEL": model_after}
    assert dotenv_values(env_file) == written
