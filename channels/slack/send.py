"""The bot's messages and previews.

Slack has no idempotent send. Each message carries a tag in its metadata instead, by which it can
be found after a call whose outcome is unknown. A process that froze may post what its successor
posts too. Both then look, so the later sees both copies and removes the second.

A preview is a native stream in a thread, and an edited message elsewhere. Its handle says only
which message it is. What a stream holds is known just to the process that fed it, and whenever that
is in doubt the stream is stopped and the message edited instead.

Slack limits each method across the workspace. Where a limit keeps a preview from becoming the
reply, the reply is posted beside it and the preview is removed afterwards.
"""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from cachetools import LRUCache

from channels.contract import Address, Delivery, File, MaybeSent, Reply, ReplyPart, RetryLater
from channels.parts import REPEAT_MARK
from channels.payloads import Json, clean
from channels.phrases import Phrasebook, phrase
from channels.reception import Errands
from channels.slack import render
from channels.slack.allowance import Allowance
from channels.slack.api import THREAD_GONE, WebApi
from channels.slack.directory import Directory
from channels.slack.parse import presser
from channels.transport import Refused, repeatable

_EVENT_TYPE = "chatkeep_reply"
_CLOCK_SKEW_SECONDS = 300
_LONG = 2000
# A send that took longer may have outlived its lease.
_SLOW_SECONDS = 2
_BAD_CONTENT = ("invalid_blocks", "msg_blocks_too_long", "msg_too_long", "invalid_arguments")

# Slack allows about 20 starts and 20 stops.
_STREAMS_PER_MINUTE = 15
_REMOVAL_ATTEMPTS = 5


class _Handle(NamedTuple):
    kind: str
    """How it began: as a "stream" or a "message"."""
    chat: str
    ts: str

    @classmethod
    def parse(cls, text: str) -> "_Handle":
        return cls(*text.split(":"))

    def __str__(self) -> str:
        return ":".join(self)


class _Streamed(NamedTuple):
    length: int
    digest: int

    @classmethod
    def of(cls, text: str) -> "_Streamed":
        return cls(len(text), hash(text))


class Sender:
    def __init__(self, api: WebApi, directory: Directory, edits_per_minute: int) -> None:
        self._api = api
        self._directory = directory
        self.phrasebook = Phrasebook()
        self._streams: LRUCache[_Handle, _Streamed] = LRUCache(1000)
        self._stopped: LRUCache[_Handle, bool] = LRUCache(1000)
        self._edits = Allowance(edits_per_minute)
        self._starts = Allowance(_STREAMS_PER_MINUTE)
        self._removals = Errands()

    async def send(self, delivery: Delivery) -> None:
        address, started = delivery.address, time.monotonic()
        if (address.private or not address.user) and delivery.part.addressee is not None:
            delivery = replace(delivery, part=replace(delivery.part, addressee=None))
        if delivery.preview:
            await self._replace(_Handle.parse(delivery.preview), delivery)
        else:
            await self._send_new(delivery)
        if delivery.maybe_sent or time.monotonic() - started > _SLOW_SECONDS:
            self._removals.start(self._remove_copies(delivery))

    async def preview(self, address: Address, markdown: str, handle: str | None) -> str | None:
        if not markdown.strip():
            return handle
        if handle:
            await self._advance(address, markdown, _Handle.parse(handle))
            return handle
        started = await self._start(address, markdown)
        return str(started) if started else None

    async def settle_press(self, payload: Json) -> None:
        """Take the buttons away, if they were meant for the person who pressed."""
        team = (await self._api.identity()).team_id
        if payload["actions"][0].get("block_id") != presser(payload, team):
            return
        message = payload["message"]
        with suppress(Refused):
            await self._api.write(
                "chat.update",
                channel=payload["channel"]["id"],
                ts=message["ts"],
                text=message["text"],
                blocks=[block for block in message["blocks"] if block["type"] != "actions"],
            )

    def worded(self, text: str, address: Address) -> str:
        return self.phrasebook.translate(text, address.language)

    async def close(self) -> None:
        await self._removals.cancel()

    # Finished replies.

    async def _replace(self, preview: _Handle, delivery: Delivery) -> None:
        address = delivery.address
        if delivery.maybe_sent:
            with suppress(Refused):
                if found := await self._find(address, delivery.id, delivery.created_at):
                    if found != (preview.chat, preview.ts):
                        self._removals.start(self._remove(preview))
                    return
        try:
            with repeatable():
                replaced = await self._finish(preview, address, delivery.part, delivery.id)
        except RetryLater as error:
            if error.chat_wide:
                raise
            await self._send_new(delivery)
            # Not sooner: if the post failed, the next attempt may turn the preview into the reply.
            self._removals.start(self._remove(preview))
        else:
            if not replaced:
                await self._send_new(delivery)

    async def _send_new(self, delivery: Delivery) -> None:
        try:
            await self._send_to(delivery.address, delivery)
        except Refused as refusal:
            if not (delivery.address.thread and refusal.reason in THREAD_GONE):
                raise
            # A thread has the same readers as its chat.
            await self._send_to(replace(delivery.address, thread=None), delivery)

    async def _send_to(self, address: Address, delivery: Delivery) -> None:
        part = delivery.part
        if part.file:
            # A file carries no metadata to look for.
            comment = self.worded(REPEAT_MARK, address) if delivery.maybe_sent else None
            await self._share(address, part.file, comment)
            return
        if delivery.maybe_sent:
            try:
                if await self._find(address, delivery.id, delivery.created_at):
                    return
            except Refused as refusal:
                if refusal.reason in THREAD_GONE:
                    raise
                mark = self.worded(REPEAT_MARK, address)
                part = replace(part, text=f"{mark}\n\n{part.text}")
        await self._post_somehow(address, part, delivery.id)

    async def _post_somehow(self, address: Address, part: ReplyPart, tag: str) -> None:
        """Post the part, as plain text if Slack will not take its blocks."""
        try:
            await self._post(address, await _content(part, address), tag)
        except Refused as refusal:
            if not refusal.reason.startswith(_BAD_CONTENT):
                raise
            texts = render.unformatted(part, address.user)
            contents: list[Json] = [{"text": text} for text in texts]
            if buttons := render.button_blocks(part, address.user):
                # Translators: it stands above buttons.
                heading = self.worded(phrase("Choose one"), address)
                contents.append({"text": heading, "blocks": buttons})
            # Only the last is tagged, so that finding the tag means that all arrived.
            for content in contents:
                await self._post(address, content, tag if content is contents[-1] else None)

    async def _update(
        self, chat: str, ts: str, address: Address, part: ReplyPart, tag: str | None = None
    ) -> None:
        content = await _content(part, address)
        await self._api.write(
            "chat.update", channel=chat, ts=ts, metadata=_metadata(tag, address), **content
        )

    async def _share(self, address: Address, file: File, comment: str | None) -> None:
        chat = await self._directory.chat_of(address)
        file_id = await self._api.upload(file.name, clean(file.content).encode() or b"\n")
        await self._api.write(
            "files.completeUploadExternal",
            files=[{"id": file_id, "title": file.name}],
            channel_id=chat,
            thread_ts=address.thread,
            initial_comment=comment,
        )

    async def _find(self, address: Address, tag: str, since: float) -> tuple[str, str] | None:
        async with aclosing(self._tagged(address, tag, since)) as found:
            return await anext(found, None)

    async def _tagged(
        self, address: Address, tag: str, since: float
    ) -> AsyncGenerator[tuple[str, str], None]:
        chat, oldest = await self._directory.chat_of(address), since - _CLOCK_SKEW_SECONDS
        async for message in self._api.messages(chat, address.thread, oldest=f"{oldest:.6f}"):
            if message.get("metadata", {}).get("event_payload", {}).get("tag") == tag:
                yield chat, message["ts"]

    async def _remove_copies(self, delivery: Delivery) -> None:
        """Whoever looks keeps the earliest, so two who look at once cannot remove both."""
        with suppress(Refused, RetryLater):
            found = self._tagged(delivery.address, delivery.id, delivery.created_at)
            copies = {copy async for copy in found}
            if delivery.preview:
                # It may be on its way out, so it cannot be the one that stays.
                copies.discard(_Handle.parse(delivery.preview)[1:])
            for chat, ts in sorted(copies, key=lambda copy: Decimal(copy[1]))[1:]:
                await self._remove(_Handle("message", chat, ts))

    async def _post(self, address: Address, content: Json, tag: str | None) -> tuple[str, str]:
        """Return the chat and the timestamp."""
        posted = await self._api.write(
            "chat.postMessage",
            channel=address.chat,
            thread_ts=address.thread,
            metadata=_metadata(tag, address),
            mrkdwn=False,
            unfurl_links=False,
            unfurl_media=False,
            **content,
        )
        return posted["channel"], posted["ts"]

    # Previews.

    async def _start(self, address: Address, markdown: str) -> _Handle | None:
        if address.thread and address.user:
            if not (text := await asyncio.to_thread(render.streamable, markdown)).strip():
                return None
            # Not every workspace or conversation can stream, and none at any rate.
            with suppress(Refused, RetryLater):
                if self._starts.take():
                    return await self._start_stream(address, text)
        tag, part = secrets.token_hex(8), await asyncio.to_thread(_first_part, markdown)
        try:
            posted = await self._post(address, await _content(part, address), tag)
        except MaybeSent:
            # Without its handle, a preview that did arrive would stay for ever.
            if not (found := await self._find(address, tag, time.time())):
                raise
            posted = found
        return _Handle("message", *posted)

    async def _advance(self, address: Address, markdown: str, handle: _Handle) -> None:
        if handle.kind == "stream":
            text = await asyncio.to_thread(render.streamable, markdown)
            if await self._append(handle, text) or not text.strip():
                return
            await self._stop(handle)
        if self._edits.take():
            part = await asyncio.to_thread(_first_part, markdown)
            if handle.kind == "stream":
                part = await asyncio.to_thread(render.without_links, part)
            await self._update(handle.chat, handle.ts, address, part)

    async def _finish(self, handle: _Handle, address: Address, part: ReplyPart, tag: str) -> bool:
        """Turn the preview into `part`. Where that cannot be done, remove it and return False.

        Raises RetryLater.
        """
        if handle.kind == "stream":
            await self._stop(handle)
        # Only a new message notifies, or can be told not to unfurl, and a stream never was.
        unfurls = handle.kind == "stream" and render.has_link(part)
        if not (part.file or unfurls or part.addressee is not None):
            with suppress(Refused):
                await self._update(handle.chat, handle.ts, address, part, tag)
                return True
        with suppress(Refused):
            await self._api.write("chat.delete", channel=handle.chat, ts=handle.ts)
        return False

    async def _remove(self, handle: _Handle) -> None:
        for attempt in range(_REMOVAL_ATTEMPTS):
            try:
                if handle.kind == "stream":
                    await self._stop(handle)
                with suppress(Refused):
                    await self._api.write("chat.delete", channel=handle.chat, ts=handle.ts)
                return
            except (RetryLater, MaybeSent) as error:
                await asyncio.sleep(getattr(error, "seconds", None) or 2**attempt)

    async def _start_stream(self, address: Address, text: str) -> _Handle:
        _, team, user = address.user.split(":")
        started = await self._api.write(
            "chat.startStream",
            channel=address.chat,
            thread_ts=address.thread,
            markdown_text=text,
            recipient_team_id=team,
            recipient_user_id=user,
        )
        handle = _Handle("stream", started["channel"], started["ts"])
        self._streams[handle] = _Streamed.of(text)
        return handle

    async def _append(self, handle: _Handle, text: str) -> bool:
        # It is forgotten during the call, so that an unknown outcome leaves it forgotten.
        streamed = self._streams.pop(handle, None)
        if not streamed or streamed != _Streamed.of(text[: streamed.length]):
            return False
        if addition := text[streamed.length :]:
            try:
                await self._api.write(
                    "chat.appendStream", channel=handle.chat, ts=handle.ts, markdown_text=addition
                )
            except Refused:
                return False
            except RetryLater:
                self._streams[handle] = streamed
                raise
        self._streams[handle] = _Streamed.of(text)
        return True

    async def _stop(self, handle: _Handle) -> None:
        self._streams.pop(handle, None)
        if handle not in self._stopped:
            # Slack may have closed it already.
            with suppress(Refused):
                await self._api.write("chat.stopStream", channel=handle.chat, ts=handle.ts)
            self._stopped[handle] = True


def _first_part(markdown: str) -> ReplyPart:
    return render.render(Reply(markdown[: 2 * render.MARKDOWN_LENGTH]))[0]


async def _content(part: ReplyPart, address: Address) -> Json:
    if len(part.text) > _LONG:
        return await asyncio.to_thread(render.content, part, address.user)
    return render.content(part, address.user)


def _metadata(tag: str | None, address: Address) -> Json:
    """Whom a message answers tells their exchanges from other people's when a thread is read."""
    payload = {"to": address.user.rpartition(":")[2]} | ({"tag": tag} if tag else {})
    return {"event_type": _EVENT_TYPE, "event_payload": payload}
