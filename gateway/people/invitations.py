"""Invitations: each lets in whoever uses it first. Each act is recorded."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from channels.contract import Channel, ChannelError, OpensByLink, TakesInvitations
from gateway import platforms
from gateway.errors import BadInput
from gateway.people.requests import let_in
from sessionstore.accounts import audit, invitations
from sessionstore.accounts.invitations import Invitation
from sessionstore.store import Store
from sessionstore.transaction import DAY, Transaction

DAYS = 7
MAX_DAYS = 90
_LINK_SECONDS = 5


@dataclass(frozen=True)
class Way:
    """How to use an invitation on one platform."""

    platform: str
    command: str
    link: str | None
    in_a_group: bool = False
    """A stranger can open no private chat there, and so has to mention the bot in a group."""


@dataclass(frozen=True)
class Issued:
    invitation: Invitation
    code: str
    ways: Sequence[Way]


async def issue(store: Store, channels: Mapping[str, Channel], actor: str, days: int) -> Issued:
    if not 1 <= days <= MAX_DAYS:
        raise BadInput(f"an invitation can last from 1 to {MAX_DAYS} days")

    def write(tx: Transaction) -> tuple[Invitation, str]:
        invitation, code = invitations.issue(tx, actor, days * DAY)
        audit.record(tx, actor, "invite", None, f"invitation {invitation.id}")
        return invitation, code

    invitation, code = await store.write(write)
    return Issued(invitation, code, [await _way(each, code) for each in channels.values()])


def revoke(tx: Transaction, actor: str, invitation_id: str) -> bool:
    if revoked := invitations.revoke(tx, invitation_id):
        audit.record(tx, actor, "revoke invitation", None, f"invitation {invitation_id}")
    return revoked


def redeem(tx: Transaction, user: str, code: str) -> bool:
    if invitation := invitations.redeem(tx, code):
        let_in(tx, user, invitation.actor, f"invitation {invitation.id}")
    return invitation is not None


async def _way(channel: Channel, code: str) -> Way:
    """The command works too, where the platform cannot be asked for a link."""
    link = None
    if isinstance(channel, OpensByLink):
        with suppress(ChannelError, TimeoutError):
            async with asyncio.timeout(_LINK_SECONDS):
                link = await channel.start_link(code)
    command = f"{platforms.prefix(channel.platform)}start {code}"
    return Way(channel.platform, command, link, isinstance(channel, TakesInvitations))
