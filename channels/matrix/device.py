"""The keys that the bot's device publishes, so that others can write to it and will trust it.

Each is stored before it is published. Clients shun a device that its own account has not signed.
"""

import json
from base64 import b64encode
from contextlib import suppress
from os import urandom

import structlog
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from nio import Api

from channels.matrix.api import Homeserver, Identity, post
from channels.matrix.machine import Account, Machine
from channels.payloads import Json
from channels.state import Draft, Entry, State
from channels.transport import Refused

log = structlog.get_logger(__name__)

_ONE_TIME = "signed_curve25519"
_ROLES = ("master", "self_signing", "user_signing")


class Published:
    """What the homeserver lists for the bot's own account."""

    def __init__(self, me: Identity, listed: Json) -> None:
        self._me = me
        self.device: Json | None = listed.get("device_keys", {}).get(me.user, {}).get(me.device)
        signer = listed.get("self_signing_keys", {}).get(me.user, {})
        self.signer: str | None = next(iter(signer.get("keys", {})), None)
        """The id of the key that signs the account's devices."""

    @classmethod
    async def ask(cls, server: Homeserver) -> "Published":
        me = await server.identity()
        return cls(me, await server.call(Api.keys_query, [me.user]))

    @property
    def is_signed(self) -> bool:
        return self.signer in (self.device or {}).get("signatures", {}).get(self._me.user, {})

    def is_of(self, account: Account) -> bool:
        ours = account.identity_keys["ed25519"]
        return bool(self.device and self.device["keys"].get(f"ed25519:{self._me.device}") == ours)


async def set_up(server: Homeserver, state: State) -> bool:
    """False where this login cannot encrypt: it has no device, or keys that are not the store's."""
    me, draft = await server.identity(), Draft(state)
    published, machine = await Published.ask(server), await Machine.load(draft, me)
    if not me.device or (published.device and not (machine and published.is_of(machine.account))):
        return False
    if not published.device:
        machine = machine or Machine(draft, me, Account())
        await _publish(server, draft, machine, machine.olm.share_keys())
        published = await Published.ask(server)
    if not published.is_signed:
        await _cross_sign(server, draft, published)
    return True


async def replenish(server: Homeserver, state: State, synced: Json) -> None:
    """Replace the keys that others have used up, as a sync reports them."""
    count = synced.get("device_one_time_keys_count", {}).get(_ONE_TIME, 0)
    lacks_fallback = _ONE_TIME not in synced.get("device_unused_fallback_key_types", [_ONE_TIME])
    machine = await Machine.load(draft := Draft(state), await server.identity())
    if not machine:
        return
    keys: Json = {}
    if count < machine.account.max_one_time_keys / 2:
        machine.account.shared, machine.olm.uploaded_key_count = True, count
        keys = machine.olm.share_keys()
    if lacks_fallback:
        keys["fallback_keys"] = {
            f"{_ONE_TIME}:{name}": machine.signed({"key": key, "fallback": True})
            for name, key in machine.account.new_fallback_key().items()
        }
    if keys:
        # After a restore, their ids may be taken. The next round uses later ones.
        with suppress(Refused):
            await _publish(server, draft, machine, keys)


async def _publish(server: Homeserver, draft: Draft, machine: Machine, keys: Json) -> None:
    machine.account.mark_keys_as_published()
    await machine.save_account()
    await draft.commit()
    await server.call(Api.keys_upload, keys)


async def _cross_sign(server: Homeserver, draft: Draft, published: Published) -> None:
    """The keys belong to the account, so they also sign the device of a later login."""
    me = await server.identity()
    name = f"signing {me.user}"
    seeds = await draft.get(name) or json.dumps([urandom(32).hex() for _ in _ROLES])
    await draft.put(name, Entry(seeds))
    await draft.commit()
    keys = [_SigningKey(me.user, seed) for seed in json.loads(seeds)]
    master, signer, _ = keys
    if published.signer not in (None, signer.id) or not published.device:
        log.warning("device not cross-signed", cause="another client holds the account's keys")
        return
    identity = {
        f"{role}_key": master.sign({"user_id": me.user, "usage": [role], "keys": key.public})
        for role, key in zip(_ROLES, keys, strict=True)
    }
    device = {k: v for k, v in published.device.items() if k not in ("signatures", "unsigned")}
    try:
        if not published.signer:
            await server.call(post, "keys/device_signing/upload", identity)
        signatures = {me.user: {me.device: signer.sign(device)}}
        await server.call(post, "keys/signatures/upload", signatures)
    except Refused as refusal:
        log.warning("device not cross-signed", cause=str(refusal))


class _SigningKey:
    def __init__(self, user: str, seed: str) -> None:
        self._user = user
        self._key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(seed))
        public = _unpadded(self._key.public_key().public_bytes_raw())
        self.id = f"ed25519:{public}"
        self.public = {self.id: public}

    def sign(self, value: Json) -> Json:
        signature = _unpadded(self._key.sign(Api.to_canonical_json(value).encode()))
        return value | {"signatures": {self._user: {self.id: signature}}}


def _unpadded(data: bytes) -> str:
    return b64encode(data).decode().rstrip("=")
