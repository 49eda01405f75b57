"""The Bot API through aiogram's methods, with plain data out and the contract's errors.

Results skip aiogram's models. One update that does not fit them would fail the whole batch, on
every poll, and a sent message that does not fit would be sent again.
"""

from functools import cached_property
from typing import Any, cast

import aiohttp
from aiogram import Bot, exceptions, methods
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import PRODUCTION, TelegramAPIServer
from aiogram.methods import GetFile, Response, TelegramMethod
from aiogram.utils.token import TokenValidationError

from channels import transport
from channels.contract import Attachment, ChannelError, RetryLater, TooLarge
from channels.transport import BadToken, Refused

NOT_MODIFIED = "message is not modified"
TOO_BIG = "file is too big"
_DOWNLOAD_MEGABYTES = 20
BAD_CONTENT = "bad request"
TOPIC_GONE = ("thread not found", "topic_closed", "topic_deleted", "topic_id_invalid")
# Telegram's descriptions can quote the message, so errors name only phrases that are known here.
_REASONS = (
    NOT_MODIFIED,
    TOO_BIG,
    "bad webhook",
    "secret token",
    "chat not found",
    *TOPIC_GONE,
    "not enough rights",
    "message to edit not found",
    "message can't be edited",
)

TOKEN_REMEDY = "set TELEGRAM_BOT_TOKEN to the token that @BotFather gave you"
WEBHOOK_REMEDY = (
    "set TELEGRAM_WEBHOOK_URL, or remove the webhook by opening "
    "https://api.telegram.org/bot<token>/deleteWebhook"
)


class _AnyMethod(TelegramMethod[Any]):
    __returning__ = Any
    __api_method__ = ""


class _Session(AiohttpSession):
    """aiogram's own takes no proxy from the environment, and sleeps as it closes."""

    async def create_session(self) -> aiohttp.ClientSession:
        if not self._session or self._session.closed:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(**self._connector_init),
                proxy=transport.proxy_for(self.api.base),
            )
        return self._session

    def build_form_data(self, bot: Bot, method: TelegramMethod[Any]) -> Any:
        """As JSON where there is no file, since percent-encoding a reply is slow."""
        if isinstance(method, methods.SendDocument):
            return super().build_form_data(bot, method)
        body = method.model_dump_json(exclude_unset=True, exclude_none=True, warnings=False)
        return aiohttp.StringPayload(body, content_type="application/json")

    def check_response(
        self, bot: Bot, method: TelegramMethod[Any], status_code: int, content: str
    ) -> Response[Any]:
        return super().check_response(bot, _AnyMethod(), status_code, content)

    async def close(self) -> None:
        if self._session:
            await self._session.close()


class BotApi:
    def __init__(self, token: str, url: str | None, timeout: float = 20) -> None:
        self._token = token
        self._server = TelegramAPIServer.from_base(url) if url else PRODUCTION
        self._timeout = timeout
        self._moved: dict[str, str] = {}

    async def call(self, name: str, *, patience: float = 0, **params: Any) -> Any:
        """`request`, by the method's name in the Bot API."""
        return await self.request(getattr(methods, name[0].upper() + name[1:])(**params), patience)

    async def request(self, method: TelegramMethod[Any], patience: float = 0) -> Any:
        """`patience` is how much longer than usual the answer may take."""
        # Message ids mean something else in a group's new supergroup, so edits do not follow it,
        # and a reply no longer points at its question.
        movable, chat = not hasattr(method, "message_id"), str(getattr(method, "chat_id", ""))
        if movable and chat in self._moved:
            chat = self._moved[chat]
            method = method.model_copy(update={"chat_id": chat, "reply_parameters": None})
        # aiogram hands the timeout on to aiohttp, which also takes this richer kind.
        timeout = cast(int, transport.deadline(self._timeout + patience))
        try:
            return await self._session.make_request(self._bot, method, timeout)
        except exceptions.TelegramMigrateToChat as error:
            if not movable or chat in self._moved.values():
                raise Refused("Telegram", "the group became a supergroup", one_chat=True) from None
            self._moved[chat] = str(error.migrate_to_chat_id)
        except (exceptions.AiogramError, TokenValidationError) as error:
            raise _translate(error) from None
        return await self.request(method, patience)

    async def download(self, attachment: Attachment, limit: int, seconds: float) -> bytes:
        transport.check_size(attachment.size, limit)
        try:
            with transport.repeatable():
                file = await self.request(GetFile(file_id=attachment.locator))
        except Refused as refusal:
            if refusal.reason == TOO_BIG:
                error = TooLarge(f"Telegram lets bots download at most {_DOWNLOAD_MEGABYTES} MB")
                error.megabytes = _DOWNLOAD_MEGABYTES
                raise error from None
            raise
        transport.check_size(file.get("file_size"), limit)
        if "file_path" not in file:
            raise Refused("Telegram", "the file is not available")
        url = self._server.file_url(self._token, file["file_path"])
        http = await self._session.create_session()
        with transport.transferring("Telegram"):
            async with http.get(url, timeout=transport.deadline(seconds)) as response:
                return await transport.read_limited(response, limit)

    async def aclose(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    @cached_property
    def _session(self) -> _Session:
        # No pool limit: time spent queueing for a connection would count as an unknown outcome.
        return _Session(api=self._server, limit=0)

    @cached_property
    def _bot(self) -> Bot:
        return Bot(self._token, self._session)


def _translate(error: Exception) -> ChannelError:
    match error:
        case exceptions.TelegramRetryAfter():
            return RetryLater("Telegram asks for a pause", error.retry_after)
        case exceptions.TelegramEntityTooLarge():
            return Refused("Telegram", TOO_BIG, one_chat=True)
        case exceptions.TelegramNetworkError():
            return transport.network_failure("Telegram", error.__cause__)
        case TokenValidationError() | exceptions.TelegramUnauthorizedError():
            return BadToken(f"Telegram does not accept the token: {TOKEN_REMEDY}")
        case exceptions.TelegramNotFound():
            return BadToken(f"Telegram answered 404: check TELEGRAM_API_URL and {TOKEN_REMEDY}")
        case exceptions.TelegramConflictError() if "webhook" in error.message.lower():
            return RetryLater(f"409, a webhook blocks polling: {WEBHOOK_REMEDY}")
        case exceptions.TelegramConflictError():
            return RetryLater("409, another program polls with this token: stop it")
        case exceptions.TelegramForbiddenError():
            return Refused("Telegram", "the bot was blocked or removed", one_chat=True)
        case exceptions.TelegramBadRequest():
            said = error.message.lower()
            reason = next((r for r in _REASONS if r in said), BAD_CONTENT)
            return Refused("Telegram", reason, one_chat=reason != BAD_CONTENT)
    return RetryLater(f"Telegram is failing ({type(error).__name__})")
