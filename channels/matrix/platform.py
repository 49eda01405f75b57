"""Matrix as the gateway knows it. Its SDK is an extra, so only what uses it imports it."""

from collections.abc import Coroutine
from importlib.util import find_spec

from channels.contract import (
    Channel,
    ChannelError,
    Finding,
    Interview,
    Menu,
    Platform,
    Rejected,
    Variable,
    Variables,
)
from channels.phrases import phrase

_TOKEN = "MATRIX_ACCESS_TOKEN"
_HOMESERVER = "MATRIX_HOMESERVER"
_RATE_LIMIT = "MATRIX_RATE_LIMIT"
_SERVER_NAME = r"[A-Za-z0-9.\[\]:-]{1,255}"


def _missing() -> str | None:
    if find_spec("nio") and find_spec("vodozemac"):
        return None
    return "needs the matrix extra: install chatkeep[matrix], as in `pip install '.[matrix]'`"


def _connect(given: Variables, menu: Menu) -> Channel:
    from channels.matrix.channel import MatrixChannel

    return MatrixChannel(
        given[_TOKEN], api_url=given[_HOMESERVER], commands=menu, rate_limited=_is_limited(given)
    )


def _diagnose(given: Variables) -> Coroutine[None, None, list[Finding]]:
    from channels.matrix.checks import diagnose

    return diagnose(given[_TOKEN], given[_HOMESERVER], rate_limited=_is_limited(given))


def _is_limited(given: Variables) -> bool:
    return given.get(_RATE_LIMIT) != "false"


def _set_up(talk: Interview) -> None:
    if remedy := _missing():
        return talk.say(f"It {remedy}.")
    if not (talk.get(_HOMESERVER) or talk.confirm("Set up Matrix?", default=False)):
        return None
    talk.say("Give the bot an account of its own, and use it in no other client.")
    if not ((url := _ask_for_homeserver(talk)) and _log_in(talk, url)):
        # Alone, the homeserver would keep chatkeep from starting.
        talk.discard(_HOMESERVER)
        return None
    while talk.needs_approval("matrix:") and (
        user := talk.ask_exactly(
            "Your own Matrix ID, such as @ada:example.org (Enter skips)"
        ).strip()
    ):
        talk.allow(f"matrix:@{user.removeprefix('matrix:').removeprefix('@')}")
    return None


def _ask_for_homeserver(talk: Interview) -> str | None:
    from channels.matrix.checks import discover

    present = talk.get(_HOMESERVER)
    enter = f"keeps {present}" if present else "skips"
    while typed := talk.ask_exactly(f"Homeserver, such as example.org (Enter {enter})").strip():
        url = typed if "://" in typed else f"https://{typed}"
        if talk.set(_HOMESERVER, url):
            try:
                talk.set(_HOMESERVER, talk.call(discover(url)))
            except ChannelError as error:
                talk.say(f"It could not be checked: {error}.", "yellow")
            return talk.get(_HOMESERVER)
    # So that the file names the server that its token is for.
    return present if present and talk.set(_HOMESERVER, present) else None


def _log_in(talk: Interview, url: str) -> bool:
    from channels.matrix.checks import identify, log_in

    enter = "keeps the present login" if talk.get(_TOKEN) else "asks for a token instead"
    while user := talk.ask_exactly(f"The bot's user name (Enter {enter})").strip():
        password = talk.ask_exactly("Its password (hidden, and not kept)", hidden=True)
        try:
            token = talk.call(log_in(url, user, password))
            talk.say(f"The bot is {talk.call(identify(token, url)).user}.", "green")
        except Rejected:
            talk.say("Refused: the homeserver does not accept that name and password.", "red")
        except ChannelError as error:
            talk.say(f"It could not log in: {error}.", "yellow")
        else:
            return talk.set(_TOKEN, token)
    checked = talk.token(_TOKEN, "Access token", _HOMESERVER, identify)
    if checked and checked.identity:
        talk.say(f"The bot is {checked.identity.user}.", "green")
    return checked is not None


MATRIX = Platform(
    name="matrix",
    title="Matrix",
    token=Variable(_TOKEN, needs=(_HOMESERVER,)),
    api_url=Variable(_HOMESERVER, "url", needs=(_TOKEN,)),
    options=(Variable(_RATE_LIMIT, "flag"),),
    key_pattern=rf"matrix:@[!-9;-~]{{1,255}}:{_SERVER_NAME}",
    key_example="matrix:@ada:example.org",
    id_hint="like @ada:example.org",
    group_pattern=r"matrix:![!-~]{1,255}",
    id_in=lambda key: key.removeprefix("matrix:"),
    missing=_missing,
    connect=_connect,
    diagnose=_diagnose,
    set_up=_set_up,
    prefix="!",
    help_note=phrase("To press a button, react with its number."),
)
