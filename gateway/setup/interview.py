"""`chatkeep init`: one service after another. Nothing is written until the last answer."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import typer
from pydantic import TypeAdapter, ValidationError

from channels.contract import ChannelError, CheckedToken, Rejected
from channels.terminal import printable
from gateway import userkeys
from gateway.errors import BadInput, BadSetting
from gateway.model import pricing
from gateway.model.contract import BadCredentials, BadWorkspace, Model, ModelError
from gateway.model.health import WORKSPACE_HINT
from gateway.platforms import PLATFORMS
from gateway.settings import Settings, envfile, prices, proxies, why
from gateway.settings.envfile import ENV_FILE, in_file, tidy
from gateway.settings.types import Dollars
from gateway.setup import languages
from gateway.setup.configuration import FIELDS, salvage
from gateway.text.languages import LANGUAGES, spoken
from gateway.text.strings import dollars
from gateway.text.zones import find_place, zone_label

T = TypeVar("T")
_PATIENCE_SECONDS = 20
_ALLOW = "CHATKEEP_ALLOW"
_CAP = "CHATKEEP_DAILY_USD"
_EMBEDDING = "CHATKEEP_EMBEDDING_MODEL"
_LANGUAGE = "CHATKEEP_LANGUAGE"
_TIMEZONE = "CHATKEEP_TIMEZONE"
_WEB = "CHATKEEP_WEB"
_WORKSPACE = "ANTHROPIC_WORKSPACE_ID"


class Answers:
    """The `Interview`: the variables as they stand, and what is to change in the file."""

    def __init__(self) -> None:
        self.changes: dict[str, str] = {}
        self._present = in_file() | envfile.in_environment()

    def get(self, variable: str) -> str | None:
        return self.changes.get(variable, self._present.get(variable)) or None

    def set(self, variable: str, value: str) -> bool:
        if problem := problem_with(variable, value):
            say(f"Refused: it {problem}.", "red")
        else:
            self.changes[variable] = value
        return not problem

    def discard(self, variable: str) -> None:
        self.changes.pop(variable, None)

    def say(self, text: str, colour: str | None = None) -> None:
        say(text, colour)

    def ask(self, question: str) -> str:
        return self.ask_exactly(question).strip().lower()

    def ask_exactly(self, question: str, *, hidden: bool = False) -> str:
        return str(typer.prompt(question, "", hide_input=hidden, show_default=False, err=True))

    def confirm(self, question: str, *, default: bool = True) -> bool:
        return typer.confirm(printable(question), default=default, err=True)

    def call(self, request: Awaitable[T]) -> T:
        """The questions stay outside any event loop, where Ctrl-C could not interrupt them."""
        try:
            return asyncio.run(asyncio.wait_for(request, _PATIENCE_SECONDS))
        except TimeoutError:
            raise ChannelError(f"no answer came in {_PATIENCE_SECONDS} s") from None
        except (KeyError, TypeError):
            raise ChannelError("the answer is not one that the service would give") from None

    def needs_approval(self, prefix: str) -> bool:
        is_open = (self.get("CHATKEEP_ACCESS") or "").lower() == "open"
        return not is_open and not any(key.startswith(prefix) for key in self._allowed())

    def allow(self, key: str, *, workspaces: bool = False) -> bool:
        try:
            key = userkeys.parse(key, workspaces=workspaces)
        except BadInput:
            hints = ", and ".join(f"{p.title}'s is {p.id_hint}" for p in PLATFORMS.values())
            say(f"That is not an id. {hints}.", "red")
            return False
        self.changes[_ALLOW] = ",".join([*self._allowed(), key])
        say(f"{key} is allowed.", "green")
        return True

    def _allowed(self) -> list[str]:
        return re.findall(r"[^\s,;]+", self.get(_ALLOW) or "")

    def token(
        self,
        variable: str,
        label: str,
        url_variable: str,
        identify: Callable[[str, str | None], Awaitable[T]],
    ) -> CheckedToken[T] | None:
        present = self.get(variable)
        untried = present
        while True:
            enter = "keeps the present one" if untried else "skips"
            prompt = f"{label} (hidden; Enter {enter})"
            typed = tidy(typer.prompt(prompt, "", hide_input=True, show_default=False, err=True))
            if not (value := typed or untried):
                if present:
                    say(f"{variable} stays as it is.")
                return None
            if not typed:
                untried = None
            if token := self._check(variable, value, url_variable, identify):
                break
        if value != present:
            self.changes[variable] = value
            # Run from another shell, chatkeep must not take the token to another server.
            if (url := self.get(url_variable)) and url_variable not in in_file():
                self.changes[url_variable] = url
        return token

    def _check(
        self,
        variable: str,
        value: str,
        url_variable: str,
        identify: Callable[[str, str | None], Awaitable[T]],
    ) -> CheckedToken[T] | None:
        url = self.get(url_variable)
        if problem := problem_with(variable, value):
            say(f"Refused: it {problem}.", "red")
            return None
        if url and (problem := problem_with(url_variable, url)):
            cause = f"{url_variable} {problem}"
        else:
            try:
                return CheckedToken(value, self.call(identify(value, url)))
            except (Rejected, BadCredentials) as error:
                say(f"Refused: {str(error).partition(': set ')[0]}.", "red")
                return None
            except (ChannelError, ModelError) as error:
                cause = str(error)
        say(f"It could not be checked: {cause}.", "yellow")
        keep = self.confirm(f"Put it in {ENV_FILE} unchecked?")
        return CheckedToken(value, None) if keep else None


def say(text: str, colour: str | None = None, *, bold: bool | None = None) -> None:
    typer.secho(printable(text), fg=colour, bold=bold, err=True)


def problem_with(variable: str, value: str) -> str | None:
    shape: Any = Settings.model_fields[FIELDS[variable]].annotation
    try:
        TypeAdapter(shape).validate_python(value)
    except ValidationError as error:
        return why(error)
    return None


def interview() -> None:
    if ENV_FILE.exists() and not ENV_FILE.is_file():
        raise BadInput(f"{ENV_FILE} is not a file: rename it, or run this in another folder")
    proxies.adopt(in_file())
    proxies.check()
    answers = Answers()
    say(f"This writes {ENV_FILE.absolute()}. Any step may be skipped, and Ctrl-C changes nothing.")
    _claude(answers)
    for platform in PLATFORMS.values():
        say(f"\n{platform.title}", bold=True)
        platform.set_up(answers)
    _time_zone(answers)
    _daily_cap(answers)
    _web(answers)
    _languages(answers)
    envfile.save(answers.changes)
    _next_step(answers)


def _claude(answers: Answers) -> None:
    say("\nClaude", bold=True)
    if _other_provider(answers):
        say("CHATKEEP_PROVIDER is openai, so no key from Anthropic is needed.")
        return
    say("Make a key at https://platform.claude.com. Without one, answers only quote memory.")
    name = answers.get("CHATKEEP_MODEL") or Settings.model_fields["model"].default

    def try_model(key: str, url: str | None) -> Awaitable[bool]:
        from gateway.model.claude import Claude

        # A bad one in the file is asked for again, or named at the end.
        workspace = answers.get(_WORKSPACE)
        usable = workspace and not problem_with(_WORKSPACE, workspace)
        return _has_workspace(
            Claude(name, api_key=key, base_url=url, workspace=workspace if usable else None)
        )

    key = answers.token("ANTHROPIC_API_KEY", "API key", "ANTHROPIC_BASE_URL", try_model)
    if not key or key.identity is None:
        return
    works = key.identity
    while not works:
        say(f"The key needs a workspace that it may use: {WORKSPACE_HINT}.", "yellow")
        typed = typer.prompt("Workspace id (Enter skips)", "", show_default=False, err=True)
        if not tidy(typed):
            answers.discard(_WORKSPACE)
            say(f"The model will not answer until {_WORKSPACE} is set.", "yellow")
            return
        answers.changes[_WORKSPACE] = tidy(typed)
        try:
            works = answers.call(try_model(key.value, answers.get("ANTHROPIC_BASE_URL")))
        except (ChannelError, ModelError) as error:
            say(f"It could not be checked: {error}.", "yellow")
            return
    say(f"{name} answers.", "green")


async def _has_workspace(model: Model) -> bool:
    """Raises ModelError for any other fault."""
    try:
        await model.check()
    except BadWorkspace:
        return False
    finally:
        await model.close()
    return True


def _time_zone(answers: Answers) -> None:
    say("\nTime and money", bold=True)
    say("The time zone is for the admin page, and for people who have not named their own.")
    while typed := _ask_for(answers, _TIMEZONE, "Time zone or city"):
        if zone := asyncio.run(find_place(typed)):
            answers.changes[_TIMEZONE] = zone
            return say(f"The time zone is {zone_label(zone)}.", "green")
        say("That is no zone or city that I know. Try one like Europe/Berlin or UTC+2.", "red")
    return None


def _daily_cap(answers: Answers) -> None:
    say("Once the bot has spent its daily cap, it answers nobody until midnight UTC. 0 is no cap.")
    while typed := _ask_for(answers, _CAP, "Daily cap in dollars"):
        try:
            cap = TypeAdapter(Dollars).validate_python(typed)
        except ValidationError:
            say("Write a number of dollars, such as 5 or 2.50.", "red")
        else:
            answers.changes[_CAP] = f"{cap:f}".rstrip("0").rstrip(".")
            return say(f"The cap is {dollars(cap)} a day." if cap else "There is no cap.", "green")
    return None


def _web(answers: Answers) -> None:
    if _other_provider(answers) or not answers.get("ANTHROPIC_API_KEY"):
        return
    say("\nThe web", bold=True)
    say(
        f"Claude can search, at {dollars(prices.SEARCH * 1000)} for 1,000 searches, and read the "
        "links that people send. Its queries go to a search engine, and can draw on their talk."
    )
    present = answers.get(_WEB) or "false"
    invalid = problem_with(_WEB, present)
    was_on = not invalid and TypeAdapter(bool).validate_python(present)
    if (on := answers.confirm("Let it use the web?", default=was_on)) != was_on or invalid:
        answers.changes[_WEB] = str(on).lower()


def _languages(answers: Answers) -> None:
    say("\nLanguages", bold=True)
    say(
        f"The bot's own messages are in each person's language, out of {', '.join(LANGUAGES)}. "
        "The first that you name is for people whose language is unknown."
    )
    while typed := _ask_for(answers, _LANGUAGE, "Which languages do people write?"):
        try:
            codes = languages.read_list(typed)
        except LookupError as error:
            say(f"I know no language {error}. Try names or codes, such as German, en.", "red")
            continue
        answers.changes[_LANGUAGE] = default = spoken(*codes) or "en"
        say(f"The default is {languages.name_of(default)}.", "green")
        if set(codes) - {"en"} and languages.is_for_english(answers.get(_EMBEDDING)):
            answers.changes[_EMBEDDING] = "multilingual"
            say("Memory is searched with the multilingual model, a download at the first start.")
        return


def _other_provider(answers: Answers) -> bool:
    return (answers.get("CHATKEEP_PROVIDER") or "").lower() == "openai"


def _ask_for(answers: Answers, variable: str, label: str) -> str:
    enter = f"keeps {present}" if (present := answers.get(variable)) else "skips"
    prompt = printable(f"{label} (Enter {enter})")
    return tidy(typer.prompt(prompt, "", show_default=False, err=True))


def _next_step(answers: Answers) -> None:
    say(f"\nWrote {ENV_FILE}, which only you can read.", "green")
    for variable in sorted(answers.changes.keys() & envfile.in_environment().keys()):
        if answers.changes[variable] != envfile.in_environment()[variable]:
            say(f"This shell's {variable} overrides the file: run `unset {variable}`.", "yellow")
    salvaged = salvage()
    try:
        pricing.check_caps(salvaged.settings)
    except BadSetting as error:
        salvaged.faults.append(error)
    for fault in salvaged.faults:
        say(f"Still to correct: {fault}", "yellow")
    if salvaged.faults:
        say("Next: correct that, and run `chatkeep doctor`.", bold=True)
    elif salvaged.settings.has_platform:
        say("The bot tells a newcomer their key, and `chatkeep users allow KEY` lets them in.")
        say("Next: run `chatkeep serve`. `chatkeep doctor` checks the whole set-up.", bold=True)
    else:
        say("Next: run `chatkeep chat` to talk in this terminal.", bold=True)
