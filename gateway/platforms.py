"""The platforms that are installed. Importing them loads no SDK."""

from typing import Protocol

from channels.contract import Channel, Menu, Platform, Variables
from channels.matrix.platform import MATRIX
from channels.slack.platform import SLACK
from channels.telegram.platform import TELEGRAM
from gateway.errors import BadSetting

PLATFORMS = {platform.name: platform for platform in (TELEGRAM, SLACK, MATRIX)}


class PlatformSettings(Protocol):
    """`Settings`, which cannot be imported here because it is built from this list."""

    def variables_of(self, platform: Platform) -> Variables: ...


def configured(settings: PlatformSettings, menu: Menu = ()) -> dict[str, Channel]:
    return {name: channel for name in PLATFORMS if (channel := connect(name, settings, menu))}


def connect(platform: str, settings: PlatformSettings, menu: Menu = ()) -> Channel | None:
    """None where it is not installed, or not set up. Raises BadSetting where its SDK is missing."""
    if (known := PLATFORMS.get(platform)) and (given := settings.variables_of(known)):
        if remedy := known.missing():
            raise BadSetting(known.token.name, remedy)
        return known.connect(given, menu)
    return None


def use_webhooks(settings: PlatformSettings) -> bool:
    return any(
        (given := settings.variables_of(platform)) and platform.uses_webhook(given)
        for platform in PLATFORMS.values()
    )


def prefix(platform: str) -> str:
    """What a person types before a command's verb."""
    return PLATFORMS[platform].prefix if platform in PLATFORMS else "/"


def help_note(platform: str) -> str:
    return PLATFORMS[platform].help_note if platform in PLATFORMS else ""


def id_in(key: str) -> str:
    """The platform's own id of a person or a group."""
    platform = PLATFORMS.get(key.partition(":")[0])
    return platform.id_in(key) if platform else key.rpartition(":")[2]
