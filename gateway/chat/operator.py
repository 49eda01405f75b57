"""The chats of those who run the bot, as `CHATKEEP_OPERATOR` names them."""

from collections.abc import Container

from channels.contract import Address
from gateway import platforms, userkeys
from gateway.settings import Settings


def address_of(user: str) -> Address:
    """A person's private chat. The platforms take a person's id in the place of a chat's."""
    chat = user if userkeys.is_local(user) else platforms.id_in(user)
    return Address(user.partition(":")[0], chat, user)


def addresses(settings: Settings, platforms: Container[str]) -> list[Address]:
    """Those that can be reached on these platforms."""
    named = map(address_of, sorted(settings.operator))
    return [address for address in named if address.platform in platforms]
