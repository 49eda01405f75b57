"""nio's Olm machine, for one piece of work.

It is filled from a draft with only the keys which that work needs, and what it changes goes back
there. So no process holds keys that could be stale, and any of them can send.
"""

import json
import logging
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self

import vodozemac
from nio.crypto import DeviceStore, GroupSessionStore, Olm, OlmAccount, Session, SessionStore
from nio.crypto.sessions import derive_pickle_key

from channels.matrix.api import Identity
from channels.payloads import Json
from channels.state import Draft, Entry

_SESSIONS_PER_DEVICE = 4
_SESSION_DAYS = 365

# Its log names people and rooms.
logging.getLogger("nio").setLevel(logging.CRITICAL + 1)


class Account(OlmAccount):  # type: ignore[misc]
    """Pickles have no passphrase, since the state is sealed."""

    @classmethod
    def unpickled(cls, text: str) -> Self:
        return cls(vodozemac.Account.from_pickle(text, derive_pickle_key()))

    def new_fallback_key(self) -> dict[str, str]:
        """By id. It serves once the one-time keys are used up, as during a long outage."""
        self._account.generate_fallback_key()
        return {name: key.to_base64() for name, key in self._account.fallback_key.items()}


class _Store:
    """All that the machine asks of nio's store. The bot verifies no device, and shuns none."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self.used: set[str] = set()
        """The devices whose sessions have moved on, by Curve25519 key."""

    def load_account(self) -> Account:
        return self._account

    def save_session(self, device_key: str, _: Session) -> None:
        self.used.add(device_key)

    def is_device_ignored(self, _: object) -> bool:
        return True

    def _nothing(self, _: object) -> None:
        return None

    load_sessions = SessionStore
    load_inbound_group_sessions = GroupSessionStore
    load_device_keys = DeviceStore
    load_outgoing_key_requests = dict
    save_account = save_device_keys = save_inbound_group_session = _nothing
    is_device_verified = is_device_blacklisted = _nothing


class Machine:
    def __init__(self, draft: Draft, me: Identity, account: Account) -> None:
        self.account = account
        self._draft = draft
        self._me = me
        self._store = _Store(account)
        self.olm = Olm(me.user, me.device, self._store)

    @classmethod
    async def load(cls, draft: Draft, me: Identity) -> Self | None:
        """None until this device has keys."""
        pickle = await draft.get(_account_name(me))
        return cls(draft, me, Account.unpickled(pickle)) if pickle else None

    async def save_account(self) -> None:
        await self._draft.put(_account_name(self._me), Entry(self.account.pickle().decode()))

    async def load_sessions(self, device_keys: Iterable[str]) -> None:
        for key in set(device_keys):
            for pickle, used in json.loads(await self._draft.get(self._name(key)) or "[]"):
                session = Session.from_pickle(pickle.encode(), datetime.fromisoformat(used))
                self.olm.session_store.add(key, session)

    async def save_sessions(self) -> bool:
        """Whether any was used. They open no old message, so they are nobody's to erase."""
        used, self._store.used = self._store.used, set()
        for key in used:
            latest = sorted(self.olm.session_store[key], key=lambda each: each.use_time)
            rows = [(s.pickle().decode(), s.use_time.isoformat()) for s in latest]
            entry = Entry(json.dumps(rows[-_SESSIONS_PER_DEVICE:]), _SESSION_DAYS)
            await self._draft.put(self._name(key), entry)
        return bool(used)

    def signed(self, value: Json) -> dict[str, Any]:
        signature = {f"ed25519:{self._me.device}": self.olm.sign_json(value)}
        return value | {"signatures": {self._me.user: signature}}

    def _name(self, device_key: str) -> str:
        return f"olm {self._me.device} {device_key}"


def _account_name(me: Identity) -> str:
    return f"account {me.user} {me.device}"
