"""Synapse behind the interface of the fakes, so that their tests run against it.

The bot reaches it through a relay, which notes what the bot posts and can break a call. All else
is the real server's answer. People call the server directly. Each instance has its own accounts.
"""

import asyncio
import json
import re
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from aiohttp import web
from yarl import URL

from tests.fakes.chat_service import (
    ADA,
    BOB,
    Call,
    Chat,
    FakeChatService,
    Group,
    Person,
    Post,
    Refusal,
    Upload,
)
from tests.matrix.synapse import Login, Synapse

_CALLS = {
    "send": r"/send/m\.room\.(message|encrypted)/",
    "react": r"/send/m\.reaction/",
    "download": r"/media/download/",
    "typing": r"/typing/",
    "member": r"/state/m\.room\.member/",
    "to_device": r"/sendToDevice/",
}
_KINDS = {"image": "m.image", "audio": "m.audio", "video": "m.video"}
_OWNER = Person("Owner", 100)


class Matrix(FakeChatService):
    """A group that exists before the bot starts has Ada, Bob and the bot in it."""

    post_method = "send"

    def __init__(self, synapse: Synapse, *groups: Group, limited: bool = False) -> None:
        super().__init__(enforce_rate_limits=False)
        self.synapse = synapse
        self._suffix = secrets.token_hex(4)
        self.bot = synapse.register(f"bot-{self._suffix}", "Keeper", limited=limited)
        self.pending: list[Post] = []
        """What people said that no later sync has acknowledged."""
        self.refusals: list[int] = []
        """The statuses with which the server refused the bot's events."""
        self.doctor: Callable[[Any], object] = lambda synced: None
        """May change a sync's answer, as a delay between two servers would."""
        self.doctor_text: Callable[[str], str] = str
        self._limited = limited
        self._again: list[tuple[str, Any]] = []
        self._logins: dict[Person, Login] = {}
        self._rooms: dict[Chat, str] = {}
        self._asked = self._passed = 0
        self._tokens: dict[str, int] = {}
        self._hurry = asyncio.Event()
        for group in groups:
            self._enter(ADA, group)
            self._enter(BOB, group)

    @property
    def environment(self) -> dict[str, str]:
        lifted = {} if self._limited else {"MATRIX_RATE_LIMIT": "false"}
        return {"MATRIX_HOMESERVER": self.url, "MATRIX_ACCESS_TOKEN": self.bot.token} | lifted

    def login(self, person: Person) -> Login:
        if person not in self._logins:
            name = f"p{person.number}-{self._suffix}"
            self._logins[person] = self.synapse.register(name, person.name)
        return self._logins[person]

    def key(self, person: Person) -> str:
        return f"matrix:{self.login(person).user}"

    def group_key(self, group: Group) -> str:
        return f"matrix:{self.chat_id(group)}"

    def chat_id(self, chat: Chat) -> str:
        if chat not in self._rooms:
            if isinstance(chat, Person):
                self.invite_bot(chat)
            else:
                self._rooms[chat] = self.create(_OWNER, name=chat.name, preset="public_chat")
            self._in(self.bot, chat, "POST", "join", json={})
            # The bot is not to see the invitation, which it might decline.
            self._ask_again()
        return self._rooms[chat]

    def create(self, person: Person, **how: Any) -> str:
        return self.synapse.call(self.login(person), "POST", "createRoom", json=how)["room_id"]

    def invite_bot(self, person: Person, **how: Any) -> None:
        """Their private chat is a new room from here on. It is left to the bot to join."""
        direct = {"is_direct": True, "preset": "trusted_private_chat", "invite": [self.bot.user]}
        self.use_room(person, self.create(person, **direct | how))

    def use_room(self, chat: Chat, room: str) -> None:
        self._rooms[chat] = room

    def act(self, person: Person, chat: Chat, method: str, *path: str, **request: Any) -> Any:
        return self._in(self.login(person), chat, method, *path, **request)

    def bot_is(self, person: Person, chat: Chat | None = None) -> dict[str, Any]:
        """Its membership event's content, as this person sees it."""
        return self.act(person, chat or person, "GET", "state", "m.room.member", self.bot.user)

    def put(self, person: Person, chat: Chat, content: Any, kind: str = "m.room.message") -> str:
        return self.act(person, chat, "PUT", "send", kind, secrets.token_hex(8), json=content)[
            "event_id"
        ]

    # What people do.

    async def say(
        self,
        person: Person,
        text: str = "",
        *,
        group: Group | None = None,
        mention: bool = False,
        reply_to: Post | None = None,
        thread: str | None = None,
        attachments: Any = (),
    ) -> Post:
        chat = group or person
        if group:
            self._enter(person, group)
        content = self._words(text, mention)
        relation = {"m.in_reply_to": {"event_id": reply_to.id}} if reply_to else {}
        if thread := thread or (reply_to and reply_to.thread):
            relation |= {"rel_type": "m.thread", "event_id": thread}
        if relation:
            content["m.relates_to"] = relation
        for upload in attachments or [None]:
            name = self.put(person, chat, content | self._file(person, upload, content["body"]))
            post = Post(self.chat_id(chat), name, text, person, thread, raw={"chat": chat})
            self.pending.append(post)
            content = content | {"body": ""}
        return post

    async def edit(self, post: Post, text: str, *, mention: bool = False, by: Person | None = None):
        replaces = {"rel_type": "m.replace", "event_id": post.id}
        new = {"m.new_content": self._words(text, mention), "m.relates_to": replaces}
        self.put(by or post.author, post.raw["chat"], self._words(f"* {text}", False) | new)

    async def delete(self, post: Post, by: Person | None = None) -> None:
        path = "redact", post.id, secrets.token_hex(8)
        self.act(by or post.author, post.raw["chat"], "PUT", *path, json={})

    async def press(self, person: Person, post: Post, label: str) -> None:
        chat = next(chat for chat, room in self._rooms.items() if room == post.chat)
        if isinstance(chat, Group):
            self._enter(person, chat)
        key = post.raw["reactions"][label]
        reaction = {"m.relates_to": {"rel_type": "m.annotation", "event_id": post.id, "key": key}}
        # The server takes a reaction once, so a second press takes back the first.
        if earlier := post.raw.get((person, key)):
            self.act(person, chat, "PUT", "redact", earlier, secrets.token_hex(8), json={})
        post.raw[person, key] = self.put(person, chat, reaction, "m.reaction")

    async def redeliver(self, post: Post, *, new_id: bool = False) -> None:
        """The next sync repeats it. An event has only one id."""
        self._again.append(
            (post.chat, self.act(post.author, post.raw["chat"], "GET", "event", post.id))
        )
        self._ask_again()

    def block(self, person: Person) -> None:
        self.act(person, person, "POST", "leave", json={})

    async def acknowledged(self, timeout: float = 60) -> None:
        """Until the bot has asked for what follows a sync that began after this call."""
        wanted, said = self._ask_again(), len(self.pending)
        await self.until(lambda: self._passed >= wanted, timeout)
        del self.pending[:said]

    async def hear_everything(self, group: Group) -> None:
        self.chat_id(group)

    async def make_admin(self, person: Person, group: Group) -> None:
        self._enter(person, group)
        levels = self.act(_OWNER, group, "GET", "state", "m.room.power_levels")
        levels["users"] = levels.get("users", {}) | {self.login(person).user: 50}
        self.act(_OWNER, group, "PUT", "state", "m.room.power_levels", json=levels)

    async def join(self, person: Person, group: Group) -> None:
        self._enter(person, group)

    async def leave(self, person: Person, group: Group) -> None:
        self.members[self.chat_id(group)].discard(person)
        self.act(person, group, "POST", "leave", json={})

    leave_unannounced = leave

    async def add_bot(self, group: Group, by: Person) -> None:
        if group not in self._rooms:
            self._rooms[group] = self.create(_OWNER, name=group.name, preset="public_chat")
        elif self.chat_id(group) not in self.removed_from:
            self._in(self.bot, group, "POST", "leave", json={})
        self.removed_from.discard(self.chat_id(group))
        await self.make_admin(by, group)
        self.act(by, group, "POST", "invite", json={"user_id": self.bot.user})
        self._in(self.bot, group, "POST", "join", json={})
        self._ask_again()

    async def remove_bot(self, group: Group, by: Person) -> None:
        await self.make_admin(by, group)
        self.removed_from.add(self.chat_id(group))
        self.act(by, group, "POST", "kick", json={"user_id": self.bot.user})

    async def _report(self, change: str, group: Group, person: Person) -> None:
        """The server does."""

    def _ask_again(self) -> int:
        self._asked += 1
        self._hurry.set()
        return self._asked

    def _enter(self, person: Person, group: Group) -> None:
        if person not in (members := self.members[self.chat_id(group)]):
            members.add(person)
            self.act(person, group, "POST", "join", json={})

    def _in(self, who: Login, chat: Chat, method: str, *path: str, **request: Any) -> Any:
        return self.synapse.call(who, method, "rooms", self.chat_id(chat), *path, **request)

    def _words(self, text: str, mention: bool) -> dict[str, Any]:
        """As Element writes them."""
        if not mention:
            return {"msgtype": "m.text", "body": text, "m.mentions": {}}
        return {
            "msgtype": "m.text",
            "body": f"Keeper: {text}",
            "format": "org.matrix.custom.html",
            "formatted_body": f'<a href="https://matrix.to/#/{self.bot.user}">Keeper</a>: {text}',
            "m.mentions": {"user_ids": [self.bot.user]},
        }

    def _file(self, person: Person, upload: Upload | None, caption: str) -> dict[str, Any]:
        if not upload:
            return {}
        path = "/_matrix/media/v3/upload"
        stored = self.synapse.call(self.login(person), "POST", path, content=upload.data)
        return {
            "msgtype": _KINDS.get(upload.media_type.partition("/")[0], "m.file"),
            "body": caption or upload.name,
            "filename": upload.name,
            "url": stored["content_uri"],
            "info": {"mimetype": upload.media_type, "size": upload.size},
        } | ({"org.matrix.msc3245.voice": {}} if upload.media_type == "audio/ogg" else {})

    # The relay.

    def _routes(self) -> list[web.RouteDef]:
        return [web.route("*", "/{path:.*}", self._relay)]

    async def _push_events(self) -> None:
        """The bot asks for them."""

    async def _relay(self, request: web.Request) -> web.Response:
        assert "access_token" not in request.query
        path, body = request.path, await request.read()
        named = (name for name, pattern in _CALLS.items() if re.search(pattern, path))
        room = re.search(r"/rooms/([^/]+)", path)
        params = json.loads(body) if body and request.content_type == "application/json" else {}
        method = next(named, path.rpartition("/")[2])
        return await self._serve(request, method, params, room and room[1])

    async def _perform(self, call: Call, request: web.Request) -> web.Response:
        url = URL(self.synapse.url + request.raw_path, encoded=True)
        if call.method == "sync":
            return await self._sync(request, url)
        response = await self._forward(request, url)
        if call.method in ("send", "react") and response.status != 200:
            self.refusals.append(response.status)
        elif call.method == "send":
            self._note(call, json.loads(response.body)["event_id"])
        return response

    async def _sync(self, request: web.Request, url: URL) -> web.Response:
        """`acknowledged` cuts a long poll short, and has it asked again without a wait."""
        self._passed = max(self._passed, self._tokens.get(request.query.get("since", ""), 0))
        self._changed()
        while True:
            asked = self._asked
            self._hurry.clear()
            if asked > self._passed:
                # Another filter, or the server could repeat an earlier answer.
                unseen = json.loads(request.query["filter"]) | {"test": secrets.token_hex(4)}
                url = url.update_query(timeout=0, filter=json.dumps(unseen))
            racing = [
                asyncio.create_task(each)
                for each in (self._forward(request, url), self._hurry.wait())
            ]
            try:
                await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in racing:
                    task.cancel()
            if asked == self._asked:
                break
        response = racing[0].result()
        if response.status != 200:
            return response
        synced = json.loads(response.body)
        self._tokens[synced["next_batch"]] = asked
        self.doctor(synced)
        while self._again:
            room, event = self._again.pop()
            news = synced.setdefault("rooms", {}).setdefault("join", {}).setdefault(room, {})
            news.setdefault("timeline", {}).setdefault("events", []).append(event)
        return web.json_response(text=self.doctor_text(json.dumps(synced)))

    async def _forward(self, request: web.Request, url: URL) -> web.Response:
        headers = {
            k: v for k, v in request.headers.items() if k in ("Authorization", "Content-Type")
        }
        body = await request.read() or None
        async with self._http.request(request.method, url, data=body, headers=headers) as answer:
            kind = answer.content_type
            return web.Response(status=answer.status, body=await answer.read(), content_type=kind)

    def _note(self, call: Call, event_id: str) -> None:
        """An encrypted message shows as its ciphertext."""
        if event_id in self._visible[call.chat]:
            return
        content, relation = call.params, call.params.get("m.relates_to", {})
        post = Post(
            call.chat, event_id, content.get("body") or content["ciphertext"], raw=dict(content)
        )
        post.thread = relation.get("event_id")
        post.answers = relation.get("m.in_reply_to", {}).get("event_id")
        post.pings = content.get("m.mentions", {"user_ids": ["by its words"]}).get("user_ids", [])
        if content.get("msgtype") == "m.file":
            path = f"/_matrix/client/v1/media/download/{content['url'].removeprefix('mxc://')}"
            data = self.synapse.call(self.bot, "GET", path)
            post = replace(post, text="", file=Upload(content["body"], "", data))
        else:
            post.unfurls = content.get("com.beeper.linkpreviews") != []
        if values := content.get("chatkeep", {}).get("buttons"):
            post.text, _, legend = post.text.rpartition("\n\n")
            keys = post.raw["reactions"] = {}
            for key, label in (line.split(" ", 1) for line in legend.split("\n")):
                keys[label], post.buttons[label] = key, values[key]
        self._publish(post)

    def _refuse(self, refusal: Refusal) -> web.Response:
        answer = {"errcode": refusal.error.upper(), **refusal.details}
        return web.json_response(answer, status=refusal.status or 403)

    def _flood(self, seconds: int) -> Refusal:
        return Refusal("M_LIMIT_EXCEEDED", 429, retry_after_ms=seconds * 1000)
