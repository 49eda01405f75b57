"""Events, commands and presses, through Bolt: in Socket Mode or over HTTP.

Bolt acknowledges only when a listener has returned, and a listener returns only once its event is
stored. Envelopes are handled side by side, but all take the same way to their chat's lock, which is
fair. So one chat's events are stored in the order of arrival.
"""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from uuid import uuid4
from weakref import WeakValueDictionary

import structlog
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.middleware.async_middleware import AsyncMiddleware
from slack_bolt.response import BoltResponse
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from channels import payloads, transport
from channels.contract import Accept, Address, Inbound, RetryLater
from channels.payloads import Json
from channels.phrases import phrase
from channels.reception import Errands, Reception, cause_of, store
from channels.slack.api import WebApi
from channels.slack.completion import LOOKUP_SECONDS, Completion
from channels.slack.content import Reading
from channels.slack.directory import Directory
from channels.slack.groups import NOT_INVITED, Groups
from channels.slack.parse import Parser
from channels.slack.people import People
from channels.slack.send import Sender

log = structlog.get_logger(__name__)

_STORE_ATTEMPTS = 3
_DISCONNECTS = {
    "link_disabled": "Socket Mode is off: turn it on in the app's settings",
    "too_many_websockets": "Slack allows ten sockets an app: stop some of its other processes",
}

# Bolt's Socket Mode adapter has no way to hand a listener anything but the payload.
_accept: ContextVar[Accept] = ContextVar("accept")


class SlackApp:
    """From a payload, however it came, to a stored event."""

    def __init__(
        self,
        api: WebApi,
        people: People,
        directory: Directory,
        groups: Groups,
        sender: Sender,
        secret: str,
        pause: float,
    ) -> None:
        self._api = api
        self._people = people
        self._directory = directory
        self._groups = groups
        self._sender = sender
        self._pause = pause
        self._lines: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._taking: dict[str, asyncio.Task[Inbound]] = {}
        self._errands = Errands()
        # Bolt logs whole payloads.
        silent = logging.Logger(__name__, logging.CRITICAL)
        silent.disabled = True
        self._bolt = AsyncApp(
            name=__name__,
            logger=silent,
            process_before_response=True,
            signing_secret=secret,
            before_authorize=_Parsing(api),
            authorize=_authorize,
            # This would answer before the signature is checked.
            ssl_check_enabled=False,
            # Ours are left out in parsing, and no listener needs Bolt's ways to reply.
            ignoring_self_events_enabled=False,
            attaching_conversation_kwargs_enabled=False,
        )
        self._bolt.event(re.compile(".*"))(self._on_event)
        self._bolt.command(re.compile(".*"))(self._on_command)
        self._bolt.action(re.compile(".*"))(self._on_press)
        self._bolt.error(self._on_error)

    async def listen(
        self, accept: Accept, reception: Reception, app_token: str, heartbeat: float
    ) -> None:
        """Keep a socket open until cancelled."""
        _accept.set(accept)
        socket = _Socket(app_token, heartbeat, self._pause, reception.working)
        adapter = _Adapter(self._bolt, socket)

        async def attempt() -> None:
            await self._api.identity()
            await socket.serve(await self._api.socket_url(app_token))

        try:
            await reception.sustain(attempt)
        finally:
            await adapter.client.close()  # type: ignore[no-untyped-call]
            await socket.envelopes.cancel()

    async def answer(
        self, headers: Mapping[str, str], body: bytes, accept: Accept
    ) -> tuple[int, str]:
        _accept.set(accept)
        try:
            request = AsyncBoltRequest(body=body.decode(), headers=dict(headers))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return 400, "unreadable body"
        response = await self._bolt.async_dispatch(request)
        return response.status, response.body

    async def close(self) -> None:
        await self._errands.cancel()

    async def _on_event(self, context: AsyncBoltContext) -> None:
        await self._take(context)

    async def _on_command(self, context: AsyncBoltContext, ack: AsyncAck) -> None:
        if await self._cannot_answer(context["inbound"].address):
            await ack(self._worded(NOT_INVITED, context["inbound"].address))
            return
        event = await self._take(context)
        elsewhere = context.channel_id != event.address.chat
        said = phrase("I will answer in our direct messages.")
        await ack(self._worded(said, event.address) if elsewhere else "")

    def _worded(self, text: str, address: Address) -> str:
        """An acknowledgement cannot wait for a lookup, so it goes by what Slack said earlier."""
        member = self._people.known(address.user.rpartition(":")[2])
        return self._sender.phrasebook.translate(text, member.profile.language if member else None)

    async def _on_press(self, context: AsyncBoltContext, ack: AsyncAck, body: Json) -> None:
        await self._take(context)
        self._errands.start(self._sender.settle_press(payloads.scrub(body)))
        await ack()

    async def _on_error(self, error: Exception) -> BoltResponse:
        log.warning("event not taken", platform="slack", cause=cause_of(error))
        return BoltResponse(status=503, body="try again")

    async def _cannot_answer(self, address: Address) -> bool:
        """A slash command can be typed in a channel to which the bot was never added."""
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOKUP_SECONDS / 2):
                return not address.private and await self._groups.is_outside(address.chat)
        return False

    async def _take(self, context: AsyncBoltContext) -> Inbound:
        """Return the event as it was stored. Raises ChannelError.

        Slack repeats an event that has waited three seconds. The copy shares the first one's fate,
        or a chat that had fallen behind would get more work the longer it took.
        """
        name = context["delivery"]
        if name not in self._taking:
            self._taking[name] = asyncio.create_task(self._store_in_order(context))
            self._taking[name].add_done_callback(lambda _: self._taking.pop(name))
        return await self._taking[name]

    async def _store_in_order(self, context: AsyncBoltContext) -> Inbound:
        parsed, address = context["inbound"], context["inbound"].address
        completion = Completion(
            self._people, self._directory, parsed, context["reading"], context["read"]
        )
        line = address.user.rpartition(":")[2] if address.private else address.chat
        async with self._lines.setdefault(line, asyncio.Lock()):
            event = await completion.event()
            # Slack's own retry would arrive behind the chat's later messages.
            for _ in range(_STORE_ATTEMPTS - 1):
                with suppress(RetryLater):
                    await store(_accept.get(), [event])
                    return event
                await asyncio.sleep(self._pause)
            await store(_accept.get(), [event])
        return event


class _Parsing(AsyncMiddleware):
    """Acknowledges whatever holds nothing for us, before Bolt can trip over an odd event."""

    def __init__(self, api: WebApi) -> None:
        self._api = api

    async def async_process(
        self,
        *,
        req: AsyncBoltRequest,
        resp: BoltResponse,
        next: Callable[[], Awaitable[BoltResponse]],
    ) -> BoltResponse:
        if req.body.get("type") == "url_verification":
            # Bolt would answer in JSON, but the public listener labels every answer as plain text.
            return BoltResponse(status=200, body=payloads.clean(str(req.body.get("challenge", ""))))
        me = await self._api.identity()
        parser = Parser(me.team_id, me.bot_user_id, Reading(), me.url)
        read = partial(payloads.read, parser.parse, req.body)
        if not (events := read()):
            return BoltResponse(status=200)
        delivery = str(req.body.get("event_id") or uuid4())
        req.context.update(inbound=events[0], reading=parser.reading, read=read, delivery=delivery)
        return await next()


async def _authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
    """Bolt's own asks Slack, and acknowledges the event unstored if Slack refuses."""
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)


class _Socket(SocketModeClient):
    """The SDK's client, made to say why a connection ended and to leave the next to its caller.

    Its own reconnection names no cause, and tries one address for ever, though each is good once.
    """

    def __init__(
        self, app_token: str, heartbeat: float, pause: float, on_hello: Callable[[], None]
    ) -> None:
        logger = logging.Logger(__name__, logging.ERROR)
        logger.addFilter(self._note_failure)
        super().__init__(app_token, logger, auto_reconnect_enabled=False, ping_interval=heartbeat)
        # Envelopes outlive their connection: what was read is still stored, in order.
        self.envelopes = Errands()
        self._pause = pause
        self._on_hello = on_hello

    async def serve(self, url: str) -> None:
        """Hold one connection. Returns when Slack asks for a fresh one, and else raises."""
        # The SDK's own choice of proxy ignores NO_PROXY.
        self.wss_uri, self.proxy = url, transport.proxy_for(url)
        self._ended: asyncio.Future[str | None] = asyncio.Future()
        self._hello_due: float | None = time.monotonic() + self.ping_interval
        self._connecting = asyncio.create_task(self.connect())  # type: ignore[no-untyped-call]
        try:
            # No listener is told when a connection drops.
            while not (await asyncio.wait([self._ended], timeout=self._pause))[0]:
                if self._connecting.done() and (session := self.current_session) and session.closed:
                    silent = isinstance(session.exception(), TimeoutError)
                    self._end(f"the socket {'went silent' if silent else 'closed'}: reconnecting")
                elif self._hello_due and time.monotonic() > self._hello_due:
                    self._end(str(transport.network_failure("Slack", TimeoutError())))
        finally:
            self._end(None)
            self._connecting.cancel()
            await self.disconnect()
        if problem := self._ended.result():
            raise RetryLater(problem)

    async def run_message_listeners(self, message: Json, raw_message: str) -> None:
        if message.get("type") == "disconnect":
            self._end(_DISCONNECTS.get(str(message.get("reason"))))
        elif message.get("type") == "hello" and not self._ended.done():
            self._hello_due = None
            self._on_hello()
        elif not self.closed:
            self.envelopes.start(super().run_message_listeners(message, raw_message))

    async def disconnect(self) -> None:
        # A silent peer would hold up a stop for ten seconds.
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await super().disconnect()  # type: ignore[no-untyped-call]

    def _end(self, problem: str | None) -> None:
        if not self._ended.done():
            self._ended.set_result(problem)

    def _note_failure(self, record: logging.LogRecord) -> bool:
        """The SDK tells only its log that it cannot connect. Its records may quote anything."""
        if record.exc_info and asyncio.current_task() is self._connecting:
            self._end(str(transport.network_failure("Slack", record.exc_info[1])))
        return False


class _Adapter(AsyncSocketModeHandler):
    """Bolt's adapter, whose constructor takes no client."""

    def __init__(self, app: AsyncApp, client: SocketModeClient) -> None:
        self.app, self.client = app, client
        client.socket_mode_request_listeners.append(self.handle)  # type: ignore[arg-type]
