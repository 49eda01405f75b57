"""A strict Bot API server."""

import asyncio
import itertools
import json
import re
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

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

TOKEN = "7000000001:fake-telegram-token"
USERNAME = "keeper_bot"
BOT = {"id": 7000000001, "is_bot": True, "first_name": "Keeper", "username": USERNAME}
_OWNER = {"id": 100, "is_bot": False, "first_name": "Owner"}

_JSON_FIELDS = {
    *("entities", "reply_markup", "reply_parameters", "link_preview_options"),
    *("allowed_updates", "commands"),
}
_DEFAULT_UPDATES = {
    *("message", "edited_message", "callback_query"),
    *("stopped_message_generation", "my_chat_member"),
}
_UPDATES = {*_DEFAULT_UPDATES, "chat_member"}
_LOOK_UPS = {"getChat", "getChatMember"}
_STYLES = {"bold", "italic", "underline", "strikethrough", "spoiler"}
_OPAQUE = {"code", "pre", "text_link"}
_MENTION = re.compile(r"https?://[\w.-]+\.\w+/\S*|(?<!\w)(@[A-Za-z0-9_]{3,32})\b")
_COMMAND = re.compile(r"/\w+(@\w+)?")


def units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def covered(text: str, entity: Json) -> str:
    """The text under an entity. Raises where the entity cuts a character in half."""
    start = entity["offset"] * 2
    return text.encode("utf-16-le")[start : start + entity["length"] * 2].decode("utf-16-le")


def check_text(text: str, entities: Sequence[Json], limit: int = 4096) -> None:
    if not text.strip():
        raise Refusal("Bad Request: message text is empty")
    if units(text) > limit:
        raise Refusal("Bad Request: message is too long")
    if len(entities) > 100:
        raise Refusal("Bad Request: ENTITIES_TOO_LONG")
    for entity in entities:
        _check_entity(text, entity)
    for one, other in itertools.combinations(entities, 2):
        if not _may_coexist(one, other):
            raise Refusal("Bad Request: can't parse entities: entities overlap")


def pings(text: str, entities: Sequence[Json]) -> list[str]:
    """Whom a message would notify. Telegram finds @names itself, except in code and links."""
    found = [e["url"] for e in entities if e.get("url", "").startswith("tg://user")]
    for match in _MENTION.finditer(text) if "@" in text else ():
        mention = {"offset": units(text[: match.start()]), "length": units(match[0])}
        if match[1] and not any(e["type"] in _OPAQUE and _overlap(e, mention) for e in entities):
            found.append(match[1])
    return found


def _check_entity(text: str, entity: Json) -> None:
    if entity["type"] not in {*_STYLES, *_OPAQUE, "blockquote"}:
        raise Refusal("Bad Request: can't parse entities: unsupported type")
    if entity["offset"] < 0 or entity["length"] <= 0 or _end(entity) > units(text):
        raise Refusal("Bad Request: can't parse entities: entity ends after the end of the text")
    try:
        covered(text, entity)
    except UnicodeDecodeError:
        raise Refusal("Bad Request: entity begins in a middle of a UTF-16 symbol") from None
    if entity["type"] == "text_link" and not re.match(r"(?i)https?://\S+\.|tg://", entity["url"]):
        raise Refusal(f"Bad Request: entity URL '{entity['url']}' is invalid: Wrong HTTP URL")


def _end(entity: Json) -> int:
    return entity["offset"] + entity["length"]


def _overlap(one: Json, other: Json) -> bool:
    return one["offset"] < _end(other) and other["offset"] < _end(one)


def _may_coexist(one: Json, other: Json) -> bool:
    if not _overlap(one, other):
        return True
    nested = (one["offset"] - other["offset"]) * (_end(one) - _end(other)) <= 0
    kinds = {one["type"], other["type"]}
    if "blockquote" in kinds:
        return nested and len(kinds) == 2
    return nested and bool(kinds & _STYLES) and not kinds & {"code", "pre"}


class FakeTelegram(FakeChatService):
    """A new bot is in privacy mode, in which not even a mention reaches it from a group."""

    token = TOKEN
    username = USERNAME

    post_method = "sendMessage"

    def __init__(self, *, enforce_rate_limits: bool = False, privacy_mode: bool = True) -> None:
        super().__init__(enforce_rate_limits=enforce_rate_limits)
        self.privacy_mode = privacy_mode
        self.pending: deque[Json] = deque()
        """Updates that the bot has not confirmed."""
        self.commands: list[Json] = []
        self.menus: dict[str, list[Json]] = {}
        """By language. `commands` is the menu for all others."""
        self.webhook_url = ""
        self.webhook_secret = ""
        self.webhook_statuses: list[int] = []
        self._allowed_updates: list[str] = []
        self._titles: dict[str, str] = {}
        self._administered: set[str] = set()
        self._restricted: set[tuple[str, int]] = set()
        self._seen: set[tuple[str, int]] = set()
        self._update_ids = itertools.count(500)
        self._message_ids: dict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))
        self._updates_of: dict[tuple[str, str], Json] = {}
        self._said: set[tuple[str, str]] = set()
        self._drafts: dict[str, list[Json]] = defaultdict(list)
        self._files: dict[str, Upload] = {}
        self._open_callbacks: set[str] = set()
        self._blocked: set[str] = set()
        self._dead_topics: dict[tuple[str, str], str] = {}
        self._migrated: dict[str, str] = {}
        self._poller: Call | None = None
        self._arrival = asyncio.Event()

    @property
    def environment(self) -> dict[str, str]:
        return {"TELEGRAM_BOT_TOKEN": TOKEN, "TELEGRAM_API_URL": self.url}

    def webhook_environment(self, url: str) -> dict[str, str]:
        """Updates go to `url` once the bot has registered it."""
        return self.environment | {
            "TELEGRAM_WEBHOOK_URL": url,
            "TELEGRAM_WEBHOOK_SECRET": "fake-webhook-secret",
        }

    def chat_id(self, chat: Chat) -> str:
        if isinstance(chat, Person):
            return str(chat.number)
        self._titles[chat_id := str(-1_000_000_000_000 - chat.number)] = chat.name
        return chat_id

    def key(self, person: Person) -> str:
        return f"telegram:{person.number}"

    def group_key(self, group: Group) -> str:
        return f"telegram:{self.chat_id(group)}"

    def drafts_to(self, person: Person) -> list[str]:
        return [draft.get("text", "") for draft in self._drafts[self.chat_id(person)]]

    async def connected(self) -> None:
        await self.until(lambda: self._poller or self.webhook_url)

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
        **fields: Any,
    ) -> Post:
        """`thread` is a topic. Several attachments make an album. `fields` go into the message."""
        if mention:
            text = f"@{USERNAME} {text}".strip()
        if thread:
            fields |= {"message_thread_id": int(thread), "is_topic_message": True}
        if reply_to:
            fields["reply_to_message"] = reply_to.raw
            if group:  # Reply chains have a thread id too, though they are not topics.
                fields.setdefault("message_thread_id", int(reply_to.id))
        if len(attachments) > 1:
            fields["media_group_id"] = f"album-{len(self._files)}"
        chat = self.chat_id(group or person)
        if group:
            self.members[chat].add(person)
        contents = [self._media(upload) for upload in attachments] or [{}]
        contents[0] |= _written(text, caption=bool(attachments))
        posts = []
        for content in contents:
            raw = self._message(chat, _user(person)) | content | fields
            posts.append(Post(chat, str(raw["message_id"]), text, person, thread, raw=raw))
            self._said.add((chat, posts[-1].id))
            if self._reaches_bot(chat, raw):
                self._seen.add((chat, person.number))
                self._updates_of[chat, posts[-1].id] = await self.push(message=raw)
        return posts[0]

    async def edit(self, post: Post, text: str) -> None:
        post.text = text
        kept = {key: value for key, value in post.raw.items() if not key.endswith("entities")}
        post.raw = kept | _written(text, caption="text" not in kept)
        if not text:
            post.raw.pop("caption")
        if self._reaches_bot(post.chat, post.raw):
            await self.push(edited_message=post.raw | {"edit_date": int(time.time())})

    async def delete(self, post: Post) -> None:
        """Telegram tells bots nothing of a deletion."""
        self._visible[post.chat].pop(post.id, None)
        self._said.discard((post.chat, post.id))

    async def press(self, person: Person, post: Post, label: str) -> None:
        query = {
            "id": f"query-{next(self._message_ids['callbacks'])}",
            "from": _user(person),
            "message": dict(post.raw),
            "chat_instance": post.chat,
            "data": post.buttons[label],
        }
        self._open_callbacks.add(query["id"])
        self._seen.add((post.chat, person.number))
        await self.push(callback_query=query)

    async def stop_generation(self, person: Person) -> None:
        chat = self.chat_id(person)
        draft = self._drafts[chat][-1]
        assert draft.get("can_stop") is True, "the draft has no stop button"
        stopped = {"chat": self._chat(chat), "draft_id": int(draft["draft_id"])}
        await self.push(stopped_message_generation=stopped)

    async def redeliver(self, post: Post, *, new_id: bool = False) -> None:
        update = self._updates_of[post.chat, post.id]
        # Behind newer updates an old id would break the order that offsets rely on.
        if new_id or self.pending:
            await self.push(message=update["message"])
        else:
            self._enqueue(update)

    async def push(self, **content: Any) -> Json:
        """Queue any update, however odd."""
        update = {"update_id": next(self._update_ids), **content}
        if content.keys() & _UPDATES <= set(self._allowed_updates or _DEFAULT_UPDATES):
            self._enqueue(update)
        return update

    def restart_update_ids(self, first: int) -> None:
        self._update_ids = itertools.count(first)

    def block(self, chat: Chat) -> None:
        self._blocked.add(self.chat_id(chat))

    def migrate(self, old: Group, new: Group) -> None:
        self._migrated[self.chat_id(old)] = self.chat_id(new)

    async def announce_migration(self, admin: Person, old: Group, new: Group, *, to: Group) -> None:
        """The service message that one of the two chats gets."""
        raw = self._message(self.chat_id(to), _user(admin))
        if to == old:
            raw["chat"]["type"], raw["migrate_to_chat_id"] = "group", int(self.chat_id(new))
        else:
            raw["migrate_from_chat_id"] = int(self.chat_id(old))
        await self.push(message=raw)

    def end_topic(self, chat: Chat, thread: str, *, deleted: bool = True) -> None:
        error = "message thread not found" if deleted else "TOPIC_CLOSED"
        self._dead_topics[self.chat_id(chat), thread] = f"Bad Request: {error}"

    # What happens to groups.

    async def hear_everything(self, group: Group) -> None:
        """Promote the bot, which also lets it look up every member."""
        chat = self.chat_id(group)
        self._administered.add(chat)
        await self._status_changed(chat, _OWNER, BOT, "member", "administrator")

    async def restrict(self, person: Person | None, group: Group) -> None:
        """Forbid somebody to write, whether or not they are a member. None is the bot."""
        chat, user = self.chat_id(group), _user(person) if person else BOT
        before = self._status(chat, user["id"])
        self._restricted.add((chat, user["id"]))
        if not person:
            self._administered.discard(chat)
        await self._status_changed(chat, _OWNER, user, before["status"], "restricted")

    async def _report(self, change: str, group: Group, person: Person) -> None:
        chat, actor = self.chat_id(group), _user(person)
        user = BOT if change in ("added", "removed") else actor
        came = change in ("added", "joined")
        if change == "removed":
            self._administered.discard(chat)
        elif chat in self.removed_from:
            return
        self._seen.add((chat, person.number))
        statuses = ("left", "member") if came else ("member", "left")
        await self._status_changed(chat, actor, user, *statuses)
        notice = {"new_chat_members": [user]} if came else {"left_chat_member": user}
        await self.push(message=self._message(chat, actor) | notice)

    async def _status_changed(self, chat: str, actor: Json, user: Json, old: str, new: str) -> None:
        after = self._status(chat, user["id"]) if new == "restricted" else {"status": new}
        change = {
            "chat": self._chat(chat),
            "from": actor,
            "date": int(time.time()),
            "old_chat_member": {"status": old, "user": user},
            "new_chat_member": after | {"user": user},
        }
        if user == BOT:
            await self.push(my_chat_member=change)
        elif chat in self._administered:
            await self.push(chat_member=change)

    def _status(self, chat: str, number: int) -> Json:
        if number == BOT["id"]:
            inside, leads = chat not in self.removed_from, chat in self._administered
        else:
            inside = any(person.number == number for person in self.members[chat])
            leads = any(person.number == number for person in self.admins[chat])
        if (chat, number) in self._restricted:
            return {"status": "restricted", "is_member": inside, "can_send_messages": False}
        return {"status": "administrator" if leads else "member" if inside else "left"}

    def _reaches_bot(self, chat: str, message: Json) -> bool:
        if chat in self.removed_from:
            return False
        hears_all = not (chat.startswith("-") and self.privacy_mode) or chat in self._administered
        return hears_all or _passes_privacy_mode(message, self._visible[chat])

    def _chat(self, chat: str) -> Json:
        if chat.startswith("-"):
            return {"id": int(chat), "type": "supergroup", "title": self._titles.get(chat, "Group")}
        return {"id": int(chat), "type": "private"}

    def _enqueue(self, update: Json) -> None:
        self.pending.append(update)
        self._wake_poller()
        self._changed()

    def _wake_poller(self) -> None:
        self._arrival.set()
        self._arrival.clear()

    def _message(self, chat: str, sender: Json) -> Json:
        number, now = next(self._message_ids[chat]), int(time.time())
        return {"message_id": number, "date": now, "chat": self._chat(chat), "from": sender}

    def _media(self, upload: Upload) -> Json:
        file_id = f"file-{len(self._files)}"
        self._files[file_id] = upload
        file = {"file_id": file_id, "file_unique_id": file_id, "file_size": upload.size}
        match upload.media_type:
            case "image/jpeg":
                thumbnail = {"file_id": "thumb", "file_unique_id": "t", "width": 90, "height": 60}
                return {"photo": [thumbnail, file | {"width": 1280, "height": 853}]}
            case "audio/ogg":
                return {"voice": file | {"duration": 2, "mime_type": upload.media_type}}
            case "video/mp4":
                return {"video": file | {"duration": 2, "width": 640, "height": 480}}
        return {"document": file | {"file_name": upload.name, "mime_type": upload.media_type}}

    # The server.

    def _routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/bot{token}/{method}", self._on_call),
            web.get("/file/bot{token}/files/{id}", self._on_download),
        ]

    async def _on_call(self, request: web.Request) -> web.Response:
        if request.content_type == "application/json":
            params = await request.json()
        else:
            params = {**request.query, **await request.post()}
            params |= {name: json.loads(params[name]) for name in _JSON_FIELDS & params.keys()}
        chat = str(params["chat_id"]) if "chat_id" in params else None
        return await self._serve(request, request.match_info["method"], params, chat)

    async def _on_download(self, request: web.Request) -> web.Response:
        return await self._serve(request, "download", dict(request.match_info), None)

    async def _perform(self, call: Call, request: web.Request) -> web.Response:
        if request.match_info["token"] != TOKEN:
            raise Refusal("Unauthorized", 401)
        if call.method == "download":
            response = web.Response(body=self._files[call.params["id"]].data)
            response.enable_chunked_encoding()
            return response
        if call.chat:
            self._check_chat(call.chat)
        if call.chat and call.method not in _LOOK_UPS:
            self._check_writing(call.chat)
            topic = str(call.params.get("message_thread_id"))
            if error := self._dead_topics.get((call.chat, topic)):
                raise Refusal(error)
        if call.method == "getUpdates":
            result = await self._get_updates(call)
        elif method := getattr(self, f"_api_{call.method}", None):
            result = method(call)
        else:
            raise Refusal("Not Found", 404)
        return web.json_response({"ok": True, "result": result})

    def _refuse(self, refusal: Refusal) -> web.Response:
        status = refusal.status or 400
        body = {"ok": False, "error_code": status, "description": refusal.error}
        if refusal.details:
            body["parameters"] = refusal.details
        return web.json_response(body, status=status)

    def _flood(self, seconds: int) -> Refusal:
        return Refusal(f"Too Many Requests: retry after {seconds}", 429, retry_after=seconds)

    def _check_chat(self, chat: str) -> None:
        if not re.fullmatch(r"-?\d+", chat):
            raise Refusal("Bad Request: chat not found")
        if chat in self._blocked:
            raise Refusal("Forbidden: bot was blocked by the user", 403)
        if chat in self.removed_from:
            raise Refusal("Forbidden: bot was kicked from the supergroup chat", 403)
        if chat in self._migrated:
            raise Refusal(
                "Bad Request: group chat was upgraded to a supergroup chat",
                migrate_to_chat_id=int(self._migrated[chat]),
            )

    def _check_writing(self, chat: str) -> None:
        if (chat, BOT["id"]) in self._restricted:
            raise Refusal("Bad Request: not enough rights to send text messages to the chat")
        self._limit(chat, 1, 1)
        if chat.startswith("-"):
            self._limit(chat, 20, 60)
        self._limit("all", 30, 1)

    async def _get_updates(self, call: Call) -> list[Json]:
        if self.webhook_url:
            raise Refusal("Conflict: can't use getUpdates method while webhook is active", 409)
        self._allowed_updates = call.params.get("allowed_updates", self._allowed_updates)
        offset = int(call.params.get("offset", 0))
        while self.pending and self.pending[0]["update_id"] < offset:
            self.pending.popleft()
        self._poller = call
        self._wake_poller()
        self._changed()
        try:
            async with asyncio.timeout(float(call.params.get("timeout", 0))):
                while not self.pending and self._poller is call:
                    await self._arrival.wait()
        except TimeoutError:
            return []
        if self._poller is not call:
            raise Refusal("Conflict: terminated by other getUpdates request", 409)
        wanted = (update for update in self.pending if update["update_id"] >= offset)
        return list(itertools.islice(wanted, min(int(call.params.get("limit", 100)), 100)))

    async def _push_events(self) -> None:
        while True:
            while not (self.webhook_url and self.pending):
                await self._arrival.wait()
            headers = {"X-Telegram-Bot-Api-Secret-Token": self.webhook_secret}
            try:
                async with self._http.post(
                    self.webhook_url, json=self.pending[0], headers=headers
                ) as response:
                    status = response.status
            except aiohttp.ClientError:
                status = 0
            self.webhook_statuses.append(status)
            if status == 200:
                self.pending.popleft()
            self._changed()
            if status != 200:
                await asyncio.sleep(0.05)

    def _api_getMe(self, call: Call) -> Json:
        return BOT | {"can_join_groups": True, "can_read_all_group_messages": not self.privacy_mode}

    def _api_getChat(self, call: Call) -> Json:
        if call.chat.startswith("-") and call.chat not in self._titles:
            raise Refusal("Bad Request: chat not found")
        return self._chat(call.chat)

    def _api_getChatMember(self, call: Call) -> Json:
        """Only an admin is promised an answer. Any other bot gets one for people it has met."""
        chat, number = str(self._api_getChat(call)["id"]), int(call.params["user_id"])
        if not (number == BOT["id"] or chat in self._administered or (chat, number) in self._seen):
            raise Refusal("Bad Request: member not found")
        user = BOT if number == BOT["id"] else {"id": number, "is_bot": False, "first_name": "A"}
        return self._status(chat, number) | {"user": user}

    def _api_setMyCommands(self, call: Call) -> bool:
        for command in call.params["commands"]:
            if not re.fullmatch(r"[a-z0-9_]{1,32}", command["command"]):
                raise Refusal("Bad Request: BOT_COMMAND_INVALID")
            if not 1 <= len(command["description"]) <= 256:
                raise Refusal("Bad Request: command description must be non-empty")
        if not (language := call.params.get("language_code")):
            self.commands = call.params["commands"]
        elif re.fullmatch("[a-z]{2}", language):
            self.menus[language] = call.params["commands"]
        else:
            raise Refusal("Bad Request: invalid language code specified")
        return True

    def _api_setWebhook(self, call: Call) -> bool:
        # Telegram wants HTTPS. Loopback stands in for it, and nothing else is ever called.
        if not call.params["url"].startswith("http://127.0.0.1:"):
            raise Refusal("Bad Request: bad webhook: Failed to resolve host")
        if not re.fullmatch(r"[A-Za-z0-9_-]{0,256}", call.params.get("secret_token", "")):
            raise Refusal("Bad Request: secret token contains unallowed characters")
        self.webhook_url = call.params["url"]
        self.webhook_secret = call.params.get("secret_token", "")
        self._allowed_updates = call.params.get("allowed_updates", self._allowed_updates)
        self._wake_poller()
        return True

    def _api_deleteWebhook(self, call: Call) -> bool:
        self.webhook_url = ""
        return True

    def _api_getWebhookInfo(self, call: Call) -> Json:
        info = {
            "url": self.webhook_url,
            "has_custom_certificate": False,
            "pending_update_count": len(self.pending),
        }
        if self.webhook_statuses and (status := self.webhook_statuses[-1]) != 200:
            info["last_error_date"] = int(time.time())
            info["last_error_message"] = f"Wrong response from the webhook: {status}"
        return info

    def _api_sendChatAction(self, call: Call) -> bool:
        if call.params["action"] not in ("typing", "upload_document"):
            raise Refusal("Bad Request: wrong parameter action in request")
        return True

    def _api_sendMessage(self, call: Call) -> Json:
        post = self._new_post(call)
        _write(post, call.params)
        self._publish(post)
        return post.raw

    def _api_sendDocument(self, call: Call) -> Json:
        field = call.params[call.params["document"].removeprefix("attach://")]
        data = field.file.read()
        if not data:
            raise Refusal("Bad Request: file must be non-empty")
        post = self._new_post(call)
        if caption := call.params.get("caption"):
            check_text(caption, (), 1024)
            post.text = post.raw["caption"] = caption
        post.file = Upload(field.filename, field.content_type, data)
        self._publish(post)
        return post.raw

    def _api_sendMessageDraft(self, call: Call) -> bool:
        if call.chat.startswith("-"):
            raise Refusal("Bad Request: TEXTDRAFT_PEER_INVALID")
        if not int(call.params["draft_id"]):
            raise Refusal("Bad Request: RANDOM_ID_INVALID")
        if text := call.params.get("text"):
            check_text(text, call.params.get("entities", ()))
        self._drafts[call.chat].append(call.params)
        return True

    def _api_editMessageText(self, call: Call) -> Json:
        post, params = self._existing(call, "edit"), call.params
        before = (post.text, post.raw.get("entities", []), post.buttons)
        if before == (params.get("text"), params.get("entities", []), _buttons(params)):
            raise Refusal("Bad Request: message is not modified")
        _write(post, params)
        return post.raw

    def _api_editMessageReplyMarkup(self, call: Call) -> Json:
        post = self._existing(call, "edit")
        if post.buttons == _buttons(call.params):
            raise Refusal("Bad Request: message is not modified")
        post.buttons = _buttons(call.params)
        return post.raw

    def _api_deleteMessage(self, call: Call) -> bool:
        del self._visible[call.chat][self._existing(call, "delete").id]
        return True

    def _api_answerCallbackQuery(self, call: Call) -> bool:
        if call.params["callback_query_id"] not in self._open_callbacks:
            raise Refusal("Bad Request: query is too old or query ID is invalid")
        self._open_callbacks.remove(call.params["callback_query_id"])
        return True

    def _api_getFile(self, call: Call) -> Json:
        file_id = call.params["file_id"]
        if file_id not in self._files:
            raise Refusal("Bad Request: invalid file_id")
        size = self._files[file_id].size
        if size > 20 << 20:
            raise Refusal("Bad Request: file is too big")
        path = f"files/{file_id}"
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": size, "file_path": path}

    def _new_post(self, call: Call) -> Post:
        raw = self._message(call.chat, BOT)
        thread = call.params.get("message_thread_id")
        if thread:
            raw |= {"message_thread_id": int(thread), "is_topic_message": True}
        post = Post(call.chat, str(raw["message_id"]), "", thread=thread and str(thread), raw=raw)
        if reply := call.params.get("reply_parameters"):
            if (call.chat, str(reply["message_id"])) in self._said:
                post.answers = str(reply["message_id"])
            elif not reply.get("allow_sending_without_reply"):
                raise Refusal("Bad Request: message to be replied not found")
        return post

    def _existing(self, call: Call, verb: str) -> Post:
        if post := self._visible[call.chat].get(str(call.params["message_id"])):
            return post
        raise Refusal(f"Bad Request: message to {verb} not found")


def _write(post: Post, params: Json) -> None:
    text, entities = params.get("text", ""), params.get("entities", [])
    check_text(text, entities)
    post.buttons = _buttons(params)
    post.text, post.pings = text, pings(text, entities)
    has_link = "://" in text or any("url" in entity for entity in entities)
    post.unfurls = has_link and not params.get("link_preview_options", {}).get("is_disabled")
    post.raw |= {"text": text, "entities": entities}


def _buttons(params: Json) -> dict[str, str]:
    rows = params.get("reply_markup", {}).get("inline_keyboard", ())
    buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
    if not all(1 <= len(value.encode()) <= 64 for value in buttons.values()):
        raise Refusal("Bad Request: BUTTON_DATA_INVALID")
    return buttons


def _user(person: Person) -> Json:
    user = {"id": person.number, "is_bot": False, "first_name": person.name}
    return user | ({"language_code": person.language.lower()} if person.language else {})


def _written(text: str, *, caption: bool) -> Json:
    """A person's text, with the entities that Telegram finds in it."""
    if not text:
        return {}
    found = [("mention", match) for match in _MENTION.finditer(text) if match[1]]
    if command := _COMMAND.match(text):
        found.insert(0, ("bot_command", command))
    entities = [
        {"type": kind, "offset": units(text[: match.start()]), "length": units(match[0])}
        for kind, match in found
    ]
    names = ("caption", "caption_entities") if caption else ("text", "entities")
    return {names[0]: text, names[1]: entities} if entities else {names[0]: text}


def _passes_privacy_mode(message: Json, bots_posts: dict[str, Post]) -> bool:
    """A bare command goes to whichever bot spoke last, and there is only one here."""
    command = _COMMAND.match(message.get("text", ""))
    replied_to = message.get("reply_to_message", {}).get("from")
    ours = command and (command[1] == f"@{USERNAME}" if command[1] else bots_posts)
    return replied_to == BOT or bool(ours)
