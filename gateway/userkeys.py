"""User keys: `telegram:12345`, `slack:T123:U456`, `terminal:NAME` and `api:NAME`."""

import re

from gateway.errors import BadInput

_NAME = r"[^\s:*](?:[^:*]{0,126}[^\s:*])?"
_USER = re.compile(rf"telegram:\d{{1,20}}|slack:[A-Z0-9_]+:[A-Z0-9_]+|(?:terminal|api):{_NAME}")
_WORKSPACE = re.compile(r"slack:[A-Z0-9_]+:\*")


def parse(text: str, *, workspaces: bool = False) -> str:
    """The key as it is stored. `workspaces` also admits `slack:T123:*`."""
    platform, _, rest = text.strip().partition(":")
    platform = platform.lower()
    key = f"{platform}:{rest.upper() if platform == 'slack' else rest}"
    if key.isprintable() and (_USER.fullmatch(key) or (workspaces and is_workspace(key))):
        return key
    raise BadInput(
        f"{text!a:.80} is not a user key: write telegram:12345, slack:T123:U456, "
        "terminal:NAME or api:NAME"
    )


def is_workspace(key: str) -> bool:
    return bool(_WORKSPACE.fullmatch(key))


def is_local(key: str) -> bool:
    """These people came in by the operator's own machine or token, so need no approval."""
    return key.startswith(("terminal:", "api:"))
