"""Reading what a platform sends, which may be anything."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import structlog

from channels.contract import Inbound

log = structlog.get_logger(__name__)

Json = dict[str, Any]

SPLIT_PASTE = 4000
"""A client cuts longer pastes, so a message of this length is probably not the whole."""

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_IMAGES = {"image/jpeg", "image/png", "image/gif", "image/webp"}
_TEXTS = {
    f"application/{name}"
    for name in ("json", "xml", "yaml", "x-yaml", "toml", "javascript", "sql", "x-sh")
}
_TEXT_SUFFIXES = (".txt", ".md", ".csv", ".log", ".json", ".yaml", ".yml", ".toml", ".py")


def clean(text: str) -> str:
    """Replace NULs and lone surrogates, which break databases and encoders. Offsets still hold."""
    return _UNSTORABLE.sub("\ufffd", text)


def scrub(value: Any) -> Any:
    """Clean every string in some JSON data."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, dict):
        return {key: scrub(item) for key, item in value.items()}
    if isinstance(value, list):
        return [scrub(item) for item in value]
    return value


def read(parse: Callable[[Json], Sequence[Inbound]], payload: Any) -> Sequence[Inbound]:
    """A malformed payload holds no events. Refusing it would only bring it back, for ever."""
    try:
        return parse(scrub(payload))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        log.warning("malformed payload skipped", error=type(error).__name__)
        return ()


def kind_of(name: str, media_type: str) -> Literal["image", "pdf", "text", "voice", "unsupported"]:
    if media_type in _IMAGES:
        return "image"
    if media_type == "application/pdf":
        return "pdf"
    if media_type.startswith("audio/"):
        return "voice"
    if media_type.startswith("text/") or media_type in _TEXTS:
        return "text"
    return "text" if name.lower().endswith(_TEXT_SUFFIXES) else "unsupported"
