"""User keys: a platform's, such as `telegram:12345`, or `terminal:NAME` or `api:NAME`.

Workspaces and groups have keys too.
"""

import re

from gateway.errors import BadInput
from gateway.platforms import PLATFORMS, id_in

_LOCAL = r"(?:terminal|api):[^\s:*](?:[^:*]{0,126}[^\s:*])?"
_TERMINAL_ROOM = r"terminal:room:[\w-]{1,64}"
EXAMPLES = ", ".join([*(platform.key_example for platform in PLATFORMS.values()), "terminal:NAME"])


def parse(text: str, *, workspaces: bool = False, any_platform: bool = False) -> str:
    """The key as it is stored. `workspaces` also admits `slack:T123:*` and a platform's groups.

    `any_platform` admits keys of a platform that is not installed, whose people may still be in
    the store. It is for looking somebody up, and never for creating them.
    """
    key = normalised(text)
    if platform := PLATFORMS.get(key.partition(":")[0]):
        pattern = platform.key_pattern
    else:
        pattern = r"[\w-]+:.+" if any_platform and not is_local(key) else _LOCAL
    if key.isprintable() and (re.fullmatch(pattern, key) or (workspaces and is_many(key))):
        return key
    if is_group(key):
        raise BadInput(f"{key} is a group, and this takes one person's key")
    raise BadInput(f"{text!a:.80} is not a user key: write {EXAMPLES} or api:NAME")


def parse_group(text: str) -> tuple[str, str]:
    """The platform and the chat, as an `Address` has them."""
    key = normalised(text)
    if not (is_group(key) or re.fullmatch(_TERMINAL_ROOM, key)):
        raise BadInput(
            f"{text!a:.80} is not a group's key: "
            "write telegram:-100123, slack:T123:C456, matrix:!ROOM_ID or terminal:room:NAME"
        )
    return key.partition(":")[0], id_in(key)


def for_access(key: str) -> str:
    """What a decision is kept under. A group's is `platform:chat`, which any event gives."""
    return ":".join(parse_group(key)) if is_group(key) else key


def is_many(key: str) -> bool:
    """It stands for many people, and so has no memory of its own."""
    return is_workspace(key) or is_group(key)


def is_group(key: str) -> bool:
    patterns = (platform.group_pattern for platform in PLATFORMS.values())
    return any(re.fullmatch(pattern, key) for pattern in patterns if pattern)


def is_workspace(key: str) -> bool:
    patterns = (platform.workspace_pattern for platform in PLATFORMS.values())
    return any(re.fullmatch(pattern, key) for pattern in patterns if pattern)


def is_local(key: str) -> bool:
    """These people came in by the operator's own machine or token, so need no approval."""
    return key.startswith(("terminal:", "api:"))


def normalised(text: str) -> str:
    name, _, rest = text.strip().partition(":")
    platform = PLATFORMS.get(name := name.lower())
    return f"{name}:{platform.normalise_id(rest) if platform else rest}"
