"""A strict Slack: the Web API, Socket Mode, the Events API and file hosting."""

import asyncio
import hashlib
import hmac
import html
import itertools
import json
import re
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from tests.fakes.chat_service import (
    Call,
    Chat,
    FakeChatService,
    Group,
    Person,
    Post,
    Refusal,
    Upload,
)

Json = dict[str, Any]

BOT_TOKEN = "xoxb-fake-bot-token"
APP_TOKEN = "xapp-fake-app-token"
SIGNING_SECRET = "fake-signing-secret"
TEAM_ID, BOT_USER, BOT_ID = "T0FAKE", "U0KEEPER", "B0KEEPER"
WORKSPACE_URL = "https://fake-works.slack.com/"

_SCOPE_OF = {
    "assistant.threads.setStatus": "chat:write",
    "conversations.open": "im:write",
    "files.completeUploadExternal": "files:write",
    "files.getUploadURLExternal": "files:write",
    "files.info": "files:read",
    "users.info": "users:read",
    "users.list": "users:read",
}
# How the scopes for each kind of conversation begin.
_FAMILY = {"im": "im", "mpim": "mpim", "private_channel": "groups", "public_channel": "channels"}
ROOM_SCOPES = frozenset({"channels:read", "groups:read", "mpim:read"})
SCOPES = frozenset(
    {*_SCOPE_OF.values(), *(f"{family}:history" for family in _FAMILY.values())}
    | {"app_mentions:read", "commands", *ROOM_SCOPES}
)
# Slack reads JSON bodies only for methods that write.
_FORM_ONLY = {
    "conversations.history",
    "conversations.info",
    "conversations.replies",
    "files.info",
    "files.getUploadURLExternal",
    "users.conversations",
    "users.info",
    "users.list",
}
_IN_FLIGHT = 200
_FOUNDER = "U0FOUNDER"
_PING = re.compile(
    r"<@[UW][A-Z0-9]+[|>]|<!(?:here|channel|everyone|subteam\^\w+)[|>]"
    r"|(?<!\w)@(?:here|channel|everyone)\b"
)
_MARKDOWN = re.compile(r"(?s)(`+).*?\1|\\([*_])|&(?:lt|gt|amp);")


def pings(text: str) -> list[str]:
    return _PING.findall(text)


def displayed(markdown: str) -> str:
    """Markdown source without the escapes and invisible marks that a reader never sees."""
    decoded = _MARKDOWN.sub(lambda m: m[0] if m[1] else m[2] or html.unescape(m[0]), markdown)
    return decoded.replace("\u2060", "")


def signed(body: bytes, *, secret: str = SIGNING_SECRET, age: float = 0) -> dict[str, str]:
    timestamp = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256)
    is_json = body.startswith(b"{")
    return {
        "content-type": "application/json" if is_json else "application/x-www-form-urlencoded",
        "x-slack-request-timestamp": timestamp,
        "x-slack-signature": f"v0={digest.hexdigest()}",
    }


@dataclass
class Envelope:
    id: str
    type: str
    chat: str
    payload: Json
    attempts: int = 0
    sent_at: float = 0
    socket: web.WebSocketResponse | None = None
    response: str | None = None
    """The text that came with the acknowledgement."""


class FakeSlack(FakeChatService):
    """Unacknowledged events come again, in order, after `ack_timeout` or on the next socket.

    Slack itself gives up after three retries. Like Slack, this never retries a command or a press.
    """

    bot_token, app_token, signing_secret = BOT_TOKEN, APP_TOKEN, SIGNING_SECRET
    team_id, bot_user = TEAM_ID, BOT_USER

    post_method = "chat.postMessage"

    def __init__(
        self,
        *,
        enforce_rate_limits: bool = False,
        scopes: Iterable[str] = SCOPES,
        ack_timeout: float = 3,
    ) -> None:
        super().__init__(enforce_rate_limits=enforce_rate_limits)
        self.scopes = set(scopes)
        self.ack_timeout = ack_timeout
        self.pending: dict[str, Envelope] = {}
        """Envelopes that the bot has not acknowledged."""
        self.retries = 0
        self.sockets: list[web.WebSocketResponse] = []
        self.sockets_opened = 0
        self.webhook_url = ""
        self.webhook_statuses: list[int] = []
        self._unsent: deque[Envelope] = deque()
        self._in_flight: dict[str, Envelope] = {}
        self._silent: set[web.WebSocketResponse] = set()
        self._transports: dict[web.WebSocketResponse, Any] = {}
        self._sendable = asyncio.Event()
        self._serial = itertools.count(1)
        self._tickets: set[str] = set()
        self._last_microsecond = 0
        self._people: dict[str, Person] = {}
        self._history: dict[str, dict[str, Post]] = defaultdict(dict)
        self._first_envelope: dict[str, Envelope] = {}
        self._files: dict[str, Upload] = {}
        self._stubbed: dict[str, Json] = {}
        self._streamed: dict[str, str] = {}
        self._blocked: set[str] = set()
        self._locked: set[str] = set()
        self._vanished: set[str] = set()
        self.enterprise_id: str | None = None
        """Set where the workspace is part of an Enterprise Grid organisation."""
        self.homes: dict[Person, tuple[str, str | None]] = {}
        """The workspace and organisation of those whose workspace is not the app's."""
        self.channels: dict[str, Json] = {}
        """What conversations.info says, by id. A group is entered when it is first used."""
        self.accounts: dict[Person, Json] = defaultdict(dict)
        """What else users.info says of somebody, such as `is_admin` or `is_restricted`."""
        self.page_size = 200
        """Of history. Slack gives 15 to an app that is distributed outside its Marketplace."""
        self.greets = True
        self.admits_sockets = True

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/"

    @property
    def environment(self) -> dict[str, str]:
        return {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "SLACK_API_URL": self.api_url,
        }

    def webhook_environment(self, url: str) -> dict[str, str]:
        """From now on, events go to `url` instead of a socket."""
        assert url.startswith("http://127.0.0.1:")
        self.webhook_url = url
        self._sendable.set()
        return {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_SIGNING_SECRET": SIGNING_SECRET,
            "SLACK_API_URL": self.api_url,
        }

    def chat_id(self, chat: Chat) -> str:
        if isinstance(chat, Person):
            return f"D{chat.number}"
        chat_id = f"{'G' if chat.direct else 'C'}{chat.number}"
        described = {"name": chat.name, "is_mpim": chat.direct, "is_private": chat.direct}
        self.channels.setdefault(chat_id, described | {"creator": _FOUNDER})
        return chat_id

    def group_key(self, group: Group) -> str:
        return f"slack:{TEAM_ID}:{self.chat_id(group)}"

    def user_id(self, person: Person) -> str:
        self._people[f"U{person.number}"] = person
        return f"U{person.number}"

    def key(self, person: Person) -> str:
        return f"slack:{TEAM_ID}:{self.user_id(person)}"

    async def connected(self) -> None:
        await self.until(lambda: self.sockets)

    async def acknowledged(self, timeout: float = 30) -> None:
        await self.until(lambda: not self.pending, timeout)

    # What people do.

    async def say(
        self,
        person: Person,
        text: str = "",
        *,
        group: Group | None = None,
        mention: bool = False,
        thread: str | None = None,
        reply_to: Post | None = None,
        attachments: Sequence[Upload] = (),
        mention_first: bool = False,
        wire: str = "",
        cards: Sequence[Json] = (),
        **fields: Any,
    ) -> Post:
        """A mention in a group arrives twice, as on Slack. `fields` go into the event.

        `wire` is the text in Slack's own format, and `cards` are what Slack calls attachments.
        """
        chat, ts = self.chat_id(group or person), self._timestamp()
        thread = (reply_to.thread or reply_to.id) if reply_to else thread
        raw = {"type": "message", "user": self.user_id(person), "team": TEAM_ID, "ts": ts}
        wire = wire or _typed(text)
        raw["text"] = f"<@{BOT_USER}> {wire}".strip() if mention else wire
        raw |= {"attachments": list(cards)} if cards else {}
        raw |= self._threading(chat, thread)
        if attachments:
            files = [self._host(file) | {"user": raw["user"]} for file in attachments]
            raw |= {"subtype": "file_share", "files": files}
        raw |= fields
        post = self._history[chat][ts] = Post(chat, ts, text, person, thread, raw=raw)
        self.members[chat].add(person)
        if chat in self.removed_from:
            return post
        events = [raw | _whereabouts(chat)]
        if mention and group:
            events.insert(0 if mention_first else 1, raw | {"type": "app_mention", "channel": chat})
        envelopes = [await self.push(event) for event in events]
        self._first_envelope[ts] = envelopes[0]
        return post

    async def command(
        self, person: Person, text: str = "", *, group: Group | None = None, channel: str = ""
    ) -> Envelope:
        """Run `/chatkeep text`, by default in the person's DM with the bot."""
        chat = channel or self.chat_id(group or person)
        self.members[chat].add(person)
        payload = {
            "team_id": TEAM_ID,
            "channel_id": chat,
            "channel_name": group.name if group else "directmessage",
            "user_id": self.user_id(person),
            "user_name": person.name.lower(),
            "command": "/chatkeep",
            "text": _typed(text),
            "trigger_id": self._timestamp(),
        }
        return self._enqueue("slash_commands", chat, payload)

    async def edit(self, post: Post, text: str) -> None:
        """A leading mention of the bot stays."""
        before, mention = post.raw, f"<@{BOT_USER}> "
        kept = mention if before["text"].startswith(mention) else ""
        edited = {"user": before["user"], "ts": self._timestamp()}
        post.text, post.raw = text, before | {"text": kept + _typed(text), "edited": edited}
        await self._amend(post, "message_changed", message=post.raw, previous_message=before)

    async def delete(self, post: Post) -> None:
        """The parent of a thread leaves a tombstone, which Slack reports as a change."""
        history = self._history[post.chat]
        del history[post.id]
        self._visible[post.chat].pop(post.id, None)
        if any(other.thread == post.id for other in history.values()):
            tombstone = {"subtype": "tombstone", "user": "USLACKBOT", "ts": post.id}
            await self._amend(post, "message_changed", message=tombstone, previous_message=post.raw)
        else:
            self._vanished.add(post.id)
            await self._amend(
                post, "message_deleted", deleted_ts=post.id, previous_message=post.raw
            )

    async def press(self, person: Person, post: Post, label: str) -> None:
        block = next(block for block in post.raw["blocks"] if block["type"] == "actions")
        button = next(button for button in block["elements"] if button["text"]["text"] == label)
        action = button | {"block_id": block.get("block_id", "b1"), "action_ts": self._timestamp()}
        payload = {
            "type": "block_actions",
            "team": {"id": TEAM_ID},
            "user": {"id": self.user_id(person), "team_id": self._home(person)[0]},
            "channel": {"id": post.chat},
            "message": dict(post.raw),
            "trigger_id": self._timestamp(),
            "actions": [action],
        }
        self._enqueue("interactive", post.chat, payload)

    async def hear_everything(self, group: Group) -> None:
        """Slack has no privacy mode: a bot gets all that is said where it is a member."""

    async def make_admin(self, person: Person, group: Group) -> None:
        """They become its creator, or if it has one already, an admin of the whole workspace."""
        await super().make_admin(person, group)
        channel, user = self.channels[self.chat_id(group)], self.user_id(person)
        if channel["creator"] in (_FOUNDER, user):
            channel["creator"] = user
        else:
            self.accounts[person]["is_admin"] = True

    async def redeliver(self, post: Post, *, new_id: bool = False) -> None:
        payload = self._first_envelope[post.id].payload
        if new_id:
            await self.push(payload["event"])
        else:
            self._enqueue("events_api", post.chat, payload).attempts = 1

    async def push(self, event: Any, **fields: Any) -> Envelope:
        """Send any event, however odd. `fields` go into the wrapper around it."""
        payload = {
            "type": "event_callback",
            "team_id": TEAM_ID,
            "event_id": f"Ev{next(self._serial)}",
            "event_time": int(time.time()),
            "authorizations": [{"team_id": TEAM_ID, "user_id": BOT_USER, "is_bot": True}],
            "event": event,
        }
        chat = str(event.get("channel")) if isinstance(event, dict) else ""
        return self._enqueue("events_api", chat, payload | fields)

    def give_up(self) -> None:
        """Slack's retries have run out for all that is unacknowledged."""
        self.pending.clear()
        self._in_flight.clear()
        self._changed()

    def stub(self, upload: Upload) -> Json:
        """A file as an event shows it in a Slack Connect channel."""
        file = self._host(upload)
        self._stubbed[file["id"]] = file
        return {"id": file["id"], "mode": "file_access", "file_access": "check_file_info"}

    def block(self, chat: Chat) -> None:
        self._blocked.add(self.chat_id(chat))

    def lock_thread(self, thread: str) -> None:
        self._locked.add(thread)

    def expire_streams(self) -> None:
        """Slack closes a stream by itself after some minutes."""
        for post in self.sent:
            post.streaming = False

    async def close_sockets(self, reason: str | None = None) -> None:
        """With a reason, ask the client to leave, as Slack does every few hours."""
        for socket in list(self.sockets):
            self._retire(socket)
            if reason:
                await socket.send_json({"type": "disconnect", "reason": reason})
            else:
                await socket.close()

    def drop_sockets(self) -> None:
        """Cut the connections, with no closing handshake."""
        for socket in list(self.sockets):
            self._retire(socket)
            self._transports[socket].abort()

    def silence_sockets(self) -> None:
        """The open sockets stay open, but carry nothing and answer no ping."""
        self._silent.update(self.sockets)

    async def _amend(self, post: Post, subtype: str, **fields: Any) -> None:
        event = {"type": "message", "subtype": subtype, "hidden": True, "ts": self._timestamp()}
        await self.push(event | _whereabouts(post.chat) | fields)

    async def _report(self, change: str, group: Group, person: Person) -> None:
        chat, user = self.chat_id(group), self.user_id(person)
        who = {"user": user, "team": self._home(person)[0]}
        if change == "removed":
            # The bot does not see the channel's own notice of this.
            kind = "channel_left" if self._kind(chat) == "public_channel" else "group_left"
            await self._announce_to_readers(chat, kind, {"actor_id": user})
        elif change == "left":
            await self._announce_to_readers(chat, "member_left_channel", who)
            await self._notice(chat, "channel_leave", f"<@{user}> has left the channel", who)
        else:
            if change == "added":
                who = {"user": BOT_USER, "team": TEAM_ID, "inviter": user}
            await self._announce_to_readers(chat, "member_joined_channel", who)
            await self._notice(chat, "channel_join", f"<@{who['user']}> has joined", who)

    async def _notice(self, chat: str, subtype: str, text: str, fields: Json) -> None:
        ts = self._timestamp()
        raw = {"type": "message", "subtype": subtype, "text": text, "ts": ts} | fields
        self._history[chat][ts] = Post(chat, ts, text, raw=raw)
        await self.push(raw | _whereabouts(chat))

    async def _announce_to_readers(self, chat: str, kind: str, fields: Json) -> None:
        if f"{_FAMILY[self._kind(chat)]}:read" in self.scopes:
            await self.push({"type": kind, "channel": chat, "event_ts": self._timestamp()} | fields)

    def _kind(self, chat: str) -> str:
        if chat[0] != "C":
            return "im" if chat[0] == "D" else "mpim"
        private = self.channels.get(chat, {}).get("is_private")
        return "private_channel" if private else "public_channel"

    def _home(self, person: Person) -> tuple[str, str | None]:
        return self.homes.get(person, (TEAM_ID, self.enterprise_id))

    def _timestamp(self) -> str:
        self._last_microsecond = max(self._last_microsecond + 1, time.time_ns() // 1000)
        return "{}.{:06}".format(*divmod(self._last_microsecond, 1_000_000))

    def _threading(self, chat: str, thread: str | None) -> Json:
        if not thread:
            return {}
        parent = self._history[chat].get(thread)
        return {"thread_ts": thread} | ({"parent_user_id": parent.raw["user"]} if parent else {})

    def _host(self, upload: Upload) -> Json:
        file_id = f"F{next(self._serial)}"
        self._files[file_id] = upload
        return {
            "id": file_id,
            "name": upload.name,
            "mimetype": upload.media_type,
            "size": upload.size,
            "mode": "hosted",
            "url_private": f"{self.url}/files/{file_id}",
        } | ({"subtype": "slack_audio"} if upload.media_type == "audio/ogg" else {})

    # Delivering events.

    def _enqueue(self, kind: str, chat: str, payload: Json) -> Envelope:
        envelope = Envelope(f"envelope-{next(self._serial)}", kind, chat, payload)
        self.pending[envelope.id] = envelope
        self._unsent.append(envelope)
        self._sendable.set()
        return envelope

    async def _push_events(self) -> None:
        self._spawn(self._retry_overdue())
        while True:
            await self._sendable.wait()
            self._sendable.clear()
            while self._unsent and len(self._in_flight) < _IN_FLIGHT:
                if not (self.webhook_url or self.sockets):
                    break
                envelope = self._unsent.popleft()
                if envelope.id in self.pending:
                    await (self._post if self.webhook_url else self._emit)(envelope)

    async def _emit(self, envelope: Envelope) -> None:
        socket = envelope.socket = self.sockets[hash(envelope.chat) % len(self.sockets)]
        frame = {
            "envelope_id": envelope.id,
            "type": envelope.type,
            "payload": envelope.payload,
            "accepts_response_payload": envelope.type != "events_api",
            "retry_attempt": envelope.attempts,
        }
        envelope.attempts += 1
        envelope.sent_at = time.monotonic()
        self._in_flight[envelope.id] = envelope
        if socket not in self._silent:
            with suppress(ConnectionError):
                await socket.send_json(frame)

    async def _post(self, envelope: Envelope) -> None:
        body = json.dumps(envelope.payload)
        if envelope.type != "events_api":
            body = urlencode(
                {"payload": body} if "actions" in envelope.payload else envelope.payload
            )
        headers = signed(body.encode())
        if envelope.attempts:
            headers["x-slack-retry-num"] = str(envelope.attempts)
        envelope.attempts += 1
        timeout = aiohttp.ClientTimeout(total=self.ack_timeout)
        try:
            async with self._http.post(
                self.webhook_url, data=body.encode(), headers=headers, timeout=timeout
            ) as response:
                status, text = response.status, await response.text()
        except (aiohttp.ClientError, TimeoutError):
            status, text = 0, ""
        self.webhook_statuses.append(status)
        if status == 200:
            self._acknowledge(envelope.id, text)
        else:
            self._retry([envelope])
            await asyncio.sleep(0.05)

    def _acknowledge(self, envelope_id: str, text: str) -> None:
        self._in_flight.pop(envelope_id, None)
        if envelope := self.pending.pop(envelope_id, None):
            envelope.response = text
        self._sendable.set()
        self._changed()

    async def _retry_overdue(self) -> None:
        while True:
            await asyncio.sleep(min(self.ack_timeout / 4, 0.05))
            cutoff = time.monotonic() - self.ack_timeout
            self._retry([e for e in self._in_flight.values() if e.sent_at < cutoff])

    def _retry(self, envelopes: list[Envelope]) -> None:
        for envelope in reversed(envelopes):
            self._in_flight.pop(envelope.id, None)
            if envelope.type == "events_api":
                self.retries += 1
                self._unsent.appendleft(envelope)
            else:
                del self.pending[envelope.id]
        self._sendable.set()
        self._changed()

    def _retire(self, socket: web.WebSocketResponse) -> None:
        if socket in self.sockets:
            self.sockets.remove(socket)
            self._retry([e for e in self._in_flight.values() if e.socket is socket])

    async def _on_socket(self, request: web.Request) -> web.StreamResponse:
        if request.query["ticket"] not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        if not self.admits_sockets:
            raise web.HTTPServiceUnavailable
        socket = web.WebSocketResponse(autoping=False, timeout=0.1, compress=False)
        await socket.prepare(request)
        self._transports[socket] = request.transport
        if self.greets:
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets.append(socket)
        self.sockets_opened += 1
        self._sendable.set()
        self._changed()
        try:
            async for frame in socket:
                if socket in self._silent:
                    continue
                if frame.type is web.WSMsgType.PING:
                    await socket.pong(frame.data)
                elif frame.type is web.WSMsgType.TEXT:
                    ack = frame.json()
                    self._acknowledge(ack["envelope_id"], ack.get("payload", {}).get("text", ""))
        finally:
            self._retire(socket)
            del self._transports[socket]
        return socket

    # The Web API.

    def _routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/api/{method}", self._on_call),
            web.get("/socket", self._on_socket),
            web.get("/files/{id}", self._on_transfer),
            web.post("/files/{id}", self._on_transfer),
        ]

    async def _on_call(self, request: web.Request) -> web.Response:
        method, params = request.match_info["method"], dict(request.query)
        if request.content_type != "application/json":
            params |= await request.post()
        elif request.can_read_body and method not in _FORM_ONLY:
            params |= await request.json()
        for name in ("blocks", "metadata", "files"):
            if isinstance(params.get(name), str):
                params[name] = json.loads(params[name])
        chat = params.get("channel") or params.get("channel_id")
        if method == "chat.postMessage" and chat and chat.startswith("U"):
            chat = f"D{chat[1:]}"
        return await self._serve(request, method, params, chat)

    async def _on_transfer(self, request: web.Request) -> web.Response:
        params = {"id": request.match_info["id"], "data": await request.read()}
        method = "upload" if request.method == "POST" else "download"
        return await self._serve(request, method, params, None)

    async def _perform(self, call: Call, request: web.Request) -> web.Response:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if call.method == "download":
            return self._download(call, token)
        if call.method == "upload":
            return self._upload(call)
        handler = getattr(self, "_api_" + call.method.replace(".", "_"), None)
        if not handler:
            raise Refusal("unknown_method")
        self._authorize(call, token)
        try:
            body = {"ok": True, **handler(call)}
        except KeyError:
            raise Refusal("invalid_arguments") from None
        return web.json_response(body, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _authorize(self, call: Call, token: str) -> None:
        if token not in (BOT_TOKEN, APP_TOKEN):
            raise Refusal("invalid_auth" if token else "not_authed")
        if (token == APP_TOKEN) != (call.method == "apps.connections.open"):
            raise Refusal("not_allowed_token_type")
        if call.chat and call.chat[0] not in "CDG":
            raise Refusal("channel_not_found")
        if call.chat in self._blocked:
            raise Refusal("not_in_channel")
        if call.chat in self.removed_from:
            if self._kind(call.chat) != "public_channel":
                raise Refusal("channel_not_found")
            if call.method != "conversations.info":
                raise Refusal("not_in_channel")
        scope = "chat:write" if call.method.startswith("chat.") else _SCOPE_OF.get(call.method)
        if call.chat and call.method.startswith("conversations."):
            right = "read" if call.method == "conversations.info" else "history"
            scope = f"{_FAMILY[self._kind(call.chat)]}:{right}"
        if scope and scope not in self.scopes:
            raise Refusal("missing_scope", needed=scope)

    def _refuse(self, refusal: Refusal) -> web.Response:
        details = dict(refusal.details)
        headers = {"Retry-After": str(details.pop("wait"))} if "wait" in details else None
        body = {"ok": False, "error": refusal.error, **details}
        return web.json_response(body, status=refusal.status or 200, headers=headers)

    def _flood(self, seconds: int) -> Refusal:
        return Refusal("ratelimited", 429, wait=seconds)

    def _download(self, call: Call, token: str) -> web.Response:
        if token != BOT_TOKEN or "files:read" not in self.scopes:
            return web.Response(text="<!DOCTYPE html><p>Sign in", content_type="text/html")
        if not (file := self._files.get(call.params["id"])):
            return web.Response(status=404)
        response = web.Response(body=file.data, content_type=file.media_type)
        response.enable_chunked_encoding()
        return response

    def _upload(self, call: Call) -> web.Response:
        announced, data = self._files[call.params["id"]], call.params["data"]
        if len(data) != announced.size:
            return web.Response(status=400, text="wrong length")
        self._files[call.params["id"]] = Upload(announced.name, announced.media_type, data)
        return web.Response(text=f"OK - {len(data)}")

    def _api_auth_test(self, call: Call) -> Json:
        return {
            "url": WORKSPACE_URL,
            "team": "Fake Works",
            "team_id": TEAM_ID,
            "user": "keeper",
            "user_id": BOT_USER,
            "bot_id": BOT_ID,
        } | ({"enterprise_id": self.enterprise_id} if self.enterprise_id else {})

    def _api_apps_connections_open(self, call: Call) -> Json:
        ticket = str(next(self._serial))
        self._tickets.add(ticket)
        return {"url": f"{self.url.replace('http', 'ws')}/socket?ticket={ticket}"}

    def _api_users_info(self, call: Call) -> Json:
        self._limit("users.info", 100, 60)
        if not (person := self._people.get(call.params["user"])):
            raise Refusal("user_not_found")
        return {"user": self._account(person, call)}

    def _api_users_list(self, call: Call) -> Json:
        self._limit("users.list", 20, 60)
        ours = [person for person in self._people.values() if self._home(person)[0] == TEAM_ID]
        return _paged(call.params, "members", [self._account(person, call) for person in ours])

    def _account(self, person: Person, call: Call) -> Json:
        profile = {"display_name": "", "real_name": person.name}
        team, organisation = self._home(person)
        user = {"id": f"U{person.number}", "team_id": team, "tz": person.timezone}
        if person.language and call.params.get("include_locale") in ("true", "1"):
            user["locale"] = person.language
        if organisation:
            user["enterprise_user"] = {"enterprise_id": organisation, "teams": [team]}
        return user | {"profile": profile} | self.accounts[person]

    def _api_users_conversations(self, call: Call) -> Json:
        self._limit("users.conversations", 50, 60)
        kinds = call.params.get("types", "public_channel").split(",")
        for kind in kinds:
            if (scope := f"{_FAMILY[kind]}:read") not in self.scopes:
                raise Refusal("missing_scope", needed=scope)
        chats = [
            {"id": chat}
            for chat, members in self.members.items()
            if self._people.get(call.params["user"]) in members
            and self._kind(chat) in kinds
            and (chat not in self.removed_from or self._kind(chat) == "public_channel")
        ]
        return _paged(call.params, "channels", chats)

    def _api_conversations_info(self, call: Call) -> Json:
        if call.chat not in self.channels:
            raise Refusal("channel_not_found")
        standing = {"id": call.chat, "is_member": call.chat not in self.removed_from}
        return {"channel": standing | self.channels[call.chat]}

    def _api_files_info(self, call: Call) -> Json:
        if call.params["file"] not in self._stubbed:
            raise Refusal("file_not_found")
        return {"file": self._stubbed[call.params["file"]]}

    def _api_conversations_open(self, call: Call) -> Json:
        return {"channel": {"id": "D" + call.params["users"][1:]}}

    def _api_conversations_history(self, call: Call) -> Json:
        self._limit("conversations.history", 50, 60)
        posts = self._history[call.chat].values()
        listed = [p for p in posts if not p.thread or p.raw.get("subtype") == "thread_broadcast"]
        page = _page(call.params, listed[::-1], self.page_size)
        latest = {post.thread: post.id for post in posts}
        for message in page["messages"]:
            if message["ts"] in latest:
                message |= {"thread_ts": message["ts"], "latest_reply": latest[message["ts"]]}
        return page

    def _api_conversations_replies(self, call: Call) -> Json:
        self._limit("conversations.replies", 50, 60)
        parent, history = call.params["ts"], self._history[call.chat]
        posts = [post for post in history.values() if parent in (post.id, post.thread)]
        if not posts:
            raise Refusal("thread_not_found")
        page = _page(call.params, posts, self.page_size)
        if call.params.get("cursor") and parent in history:
            page["messages"].insert(0, history[parent].raw)
        return page

    def _api_assistant_threads_setStatus(self, call: Call) -> Json:
        if call.params["thread_ts"] not in self._history[call.chat]:
            raise Refusal("invalid_thread_ts")
        return {}

    def _api_chat_postMessage(self, call: Call) -> Json:
        self._limit(call.chat, 1, 1)
        post = self._new_post(call)
        _write(post, call.params, text_limit=40_000)
        quiet = call.params.get("unfurl_links") is call.params.get("unfurl_media") is False
        post.unfurls = "://" in post.text and not quiet
        return self._announce(post)

    def _api_chat_update(self, call: Call) -> Json:
        self._limit("chat.update", 50, 60)
        post = self._existing(call)
        if post.streaming:
            raise Refusal("streaming_state_conflict")
        _write(post, {"blocks": post.raw.get("blocks")} | call.params, text_limit=4000)
        if post.id in self._streamed:
            post.unfurls |= "://" in json.dumps(post.raw.get("blocks"))
        return {"channel": post.chat, "ts": post.id}

    def _api_chat_delete(self, call: Call) -> Json:
        self._limit("chat.delete", 50, 60)
        post = self._existing(call)
        del self._visible[post.chat][post.id], self._history[post.chat][post.id]
        return {"channel": post.chat, "ts": post.id}

    def _api_chat_startStream(self, call: Call) -> Json:
        self._limit("chat.startStream", 20, 60)
        if call.params["thread_ts"] not in self._history[call.chat]:
            raise Refusal("invalid_thread_ts")
        for needed in () if call.chat[0] == "D" else ("recipient_team_id", "recipient_user_id"):
            if needed not in call.params:
                raise Refusal(f"missing_{needed}")
        post = self._new_post(call)
        post.streaming = True
        self._append(post, call.params.get("markdown_text", ""))
        return self._announce(post)

    def _api_chat_appendStream(self, call: Call) -> Json:
        self._limit("chat.appendStream", 100, 60)
        self._append(self._existing(call), call.params["markdown_text"])
        return {}

    def _api_chat_stopStream(self, call: Call) -> Json:
        self._limit("chat.stopStream", 20, 60)
        post = self._existing(call)
        self._append(post, call.params.get("markdown_text", ""))
        post.streaming = False
        return {}

    def _api_files_getUploadURLExternal(self, call: Call) -> Json:
        if not (length := int(call.params["length"])):
            raise Refusal("invalid_arguments")
        file = self._host(Upload(call.params["filename"], "text/plain", b"", length))
        return {"file_id": file["id"], "upload_url": file["url_private"]}

    def _api_files_completeUploadExternal(self, call: Call) -> Json:
        file = self._files.pop(call.params["files"][0]["id"], None)
        if not (file and file.data):
            raise Refusal("file_not_found")
        post = self._new_post(call)
        post.file, post.text = file, call.params.get("initial_comment", "")
        post.raw["text"] = post.text
        self._announce(post)
        return {"files": call.params["files"]}

    def _new_post(self, call: Call) -> Post:
        ts, thread = self._timestamp(), call.params.get("thread_ts")
        if thread in self._locked:
            raise Refusal("restricted_action_thread_locked")
        if thread in self._vanished:
            # Slack does not refuse a post under a deleted message. It puts it in the chat.
            thread = None
        raw = {"type": "message", "user": BOT_USER, "bot_id": BOT_ID, "ts": ts}
        raw |= self._threading(call.chat, thread)
        return Post(call.chat, ts, "", thread=thread, raw=raw)

    def _announce(self, post: Post) -> Json:
        self._publish(post)
        self._history[post.chat][post.id] = post
        return {"channel": post.chat, "ts": post.id}

    def _existing(self, call: Call) -> Post:
        if post := self._visible[call.chat].get(call.params["ts"]):
            return post
        raise Refusal("message_not_found")

    def _append(self, post: Post, markdown: str) -> None:
        if not post.streaming:
            raise Refusal("message_not_in_streaming_state")
        whole = self._streamed.get(post.id, "") + markdown
        if len(whole) > 12_000:
            raise Refusal("msg_too_long")
        self._streamed[post.id] = post.raw["text"] = whole
        # A stream has no switch for unfurling.
        post.text, post.pings, post.unfurls = displayed(whole), pings(whole), "://" in whole


def _typed(text: str) -> str:
    """A person's text as Slack passes it on."""
    return re.sub(r"https?://\S+", r"<\g<0>>", html.escape(text, quote=False))


def _whereabouts(chat: str) -> Json:
    return {"channel": chat, "channel_type": {"D": "im", "G": "mpim"}.get(chat[0], "channel")}


def _page(params: Json, posts: list[Post], most: int) -> Json:
    oldest, latest = float(params.get("oldest", 0)), float(params.get("latest", "inf"))
    posts = [post for post in posts if oldest < float(post.id) < latest]
    hidden = () if params.get("include_all_metadata") in ("1", "true") else ("metadata",)
    page = _paged(params, "messages", posts, most)
    shown = [{k: v for k, v in p.raw.items() if k not in hidden} for p in page["messages"]]
    return page | {"messages": shown, "has_more": bool(page["response_metadata"]["next_cursor"])}


def _paged(params: Json, name: str, items: Sequence[Any], most: int = 200) -> Json:
    start = int(params.get("cursor") or 0)
    end = start + min(int(params.get("limit", 100)), most)
    cursor = str(end) if end < len(items) else ""
    return {name: items[start:end], "response_metadata": {"next_cursor": cursor}}


def _write(post: Post, params: Json, *, text_limit: int) -> None:
    text, blocks = params.get("text", ""), params.get("blocks") or []
    if not (text.strip() or blocks):
        raise Refusal("no_text")
    if len(text) > text_limit:
        raise Refusal("msg_too_long")
    markdown = [block["text"] for block in blocks if block["type"] == "markdown"]
    if sum(map(len, markdown)) > 12_000:
        raise Refusal("msg_blocks_too_long")
    if len(blocks) > 50 or any(block.get("block_id") == "" for block in blocks):
        raise Refusal("invalid_blocks")
    if "metadata" in params and not re.fullmatch(r"\w+", params["metadata"]["event_type"]):
        raise Refusal("invalid_metadata_format")
    shown = "\n".join(filter(None, map(_block_text, blocks)))
    post.text = shown if blocks else html.unescape(text).replace("\u2060", "")
    post.pings = pings("\n".join([text, *markdown]))
    post.buttons = {
        button["text"]["text"]: button["value"]
        for block in blocks
        if block["type"] == "actions"
        for button in block["elements"]
    }
    post.raw |= {"text": text, "blocks": blocks}
    if "metadata" in params:
        post.raw["metadata"] = params["metadata"]


def _block_text(block: Json) -> str:
    match block:
        case {"type": "markdown", "text": str(text)} if text.strip():
            return displayed(text)
        case {"type": "section", "text": {"text": str(text)}} if 0 < len(text) <= 3000:
            return html.unescape(text)
        case {"type": "rich_text", "elements": [{"elements": [{"text": str(text)}]}]} if text:
            return text
        case {"type": "rich_text", "elements": [{"elements": [{"user_id": str(user)}]}]} if user:
            return f"@{user}"
        case {"type": "actions", "elements": [*buttons]} if 0 < len(
            {button["action_id"] for button in buttons}
        ) == len(buttons) <= 25 and all(
            0 < len(button["text"]["text"]) <= 75 for button in buttons
        ):
            return ""
    raise Refusal("invalid_blocks")
