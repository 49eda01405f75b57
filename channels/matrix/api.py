"""Calls to the homeserver, each tried once.

nio builds the requests. Its client is not used, since it retries for ever, stores its place before
the events are handled, and downloads without a limit.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import aiohttp
from cachetools import TTLCache
from nio import Api
from yarl import URL

from channels.contract import ChannelError, Rejected, RetryLater
from channels.payloads import MALFORMED, Json
from channels.transport import (
    BadToken,
    Refused,
    deadline,
    network_failure,
    proxy_for,
    read_limited,
    repeatable,
    transferring,
)

TOKEN_REMEDY = "run `chatkeep init` to log in, which sets MATRIX_ACCESS_TOKEN"

Request = Callable[..., tuple[str, ...]]
"""Like the methods of nio's `Api`: from a token and more, to a method, a path and any body."""

_MEDIA = re.compile(r"mxc://([\w\[][\w.:\[\]-]{0,254})/([\w-]{1,255})", re.ASCII)
_TRANSFER_SECONDS = 120
_ATTEMPTS = 4
_DEEPEST = 200
_STRING_OR_BRACKET = re.compile(rb'"(?>(?:[^"\\]++|\\.)*)"|[\[\]{}]')


class Failing(RetryLater):
    """Something answered, but not as a working homeserver would."""


class Identity(NamedTuple):
    user: str
    device: str
    """Empty for a token that no login made, which can encrypt nothing."""


class Homeserver:
    def __init__(self, url: str, token: str, timeout: float = 20) -> None:
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._timeout = timeout
        self._session: aiohttp.ClientSession | None = None
        self._identity: Identity | None = None
        self._failures: TTLCache[tuple[Any, ...], int] = TTLCache(1000, 3600)

    async def identity(self) -> Identity:
        if not self._identity:
            me = await self.call(Api.whoami)
            self._identity = Identity(me["user_id"], me.get("device_id", ""))
        return self._identity

    async def call(self, request: Request, *args: Any, patience: float = 0, **options: Any) -> Any:
        """For what may be repeated. Raises RetryLater or Rejected."""
        with repeatable():
            return await self.perform(*request("", *args, **options), patience=patience)

    async def find(self, request: Request, *args: Any) -> Any:
        """None for what does not exist, or is hidden from the bot."""
        with suppress(Refused):
            return await self.call(request, *args)
        return None

    async def find_or_give_up(self, request: Request, *args: Any) -> Any:
        """For what a sync waits on. One event that is never served must not stop the rest."""
        try:
            return await self.find(request, *args)
        except Failing:
            self._failures[args] = self._failures.get(args, 0) + 1
            if self._failures[args] < _ATTEMPTS:
                raise
        return None

    async def perform(
        self, method: str, path: str, body: str | bytes | None = None, *, patience: float = 0
    ) -> Any:
        """Raises MaybeSent too."""
        kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        seconds = self._timeout + patience
        try:
            async with self._request(method, path, seconds, body or None, kind) as response:
                raw = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise network_failure("Matrix", error) from None
        with suppress(*MALFORMED):
            answer = _parsed(raw)
            if response.status == 200:
                return answer
            raise _failure(response.status, answer)
        raise _failure(response.status, {})

    async def upload(self, data: bytes) -> str:
        """Its mxc address."""
        method, path = Api.upload("")
        with repeatable():
            stored = await self.perform(method, path, data, patience=_TRANSFER_SECONDS)
        return str(stored["content_uri"])

    async def download(self, address: str, limit: int) -> bytes:
        if not (media := _MEDIA.fullmatch(address)):
            raise Rejected("the file is not on a homeserver")
        with transferring("Matrix"):
            method, path = Api.download(*media.groups())
            async with self._request(method, path, _TRANSFER_SECONDS) as response:
                return await read_limited(response, limit)

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    def _request(
        self, method: str, path: str, seconds: float, body: Any = None, kind: str | None = None
    ) -> Any:
        # Without a limit on connections, slow calls cannot keep the others waiting.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0)
        )
        # nio puts the token in the query, which proxies log.
        url = URL(self._url + path, encoded=True).without_query_params("access_token")
        headers = self._headers | ({"Content-Type": kind} if kind else {})
        proxy, timeout = proxy_for(self._url), deadline(seconds)
        return self._session.request(
            method, url, data=body, headers=headers, proxy=proxy, timeout=timeout
        )


def post(_token: str, path: str, body: Json) -> tuple[str, str, str]:
    """A request that nio cannot build."""
    return "POST", f"/_matrix/client/v3/{path}", json.dumps(body)


def _parsed(raw: bytes) -> Any:
    """Anybody can send the bot JSON that is too deep for Python. Its depths become null."""
    with suppress(RecursionError):
        return json.loads(raw)
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(raw):
        if token[0] in b"[{" and (depth := depth + 1) == _DEEPEST:
            kept += [raw[start : token.start()], b"null"]
        elif token[0] in b"]}" and (depth := depth - 1) == _DEEPEST - 1:
            start = token.end()
    return json.loads(b"".join([*kept, raw[start:]]))


def _failure(status: int, answer: Json) -> ChannelError:
    """Only the code is passed on. The server's words may name a person or a room."""
    code = str(answer.get("errcode"))
    code = code if re.fullmatch(r"M_[A-Z_]{1,40}", code) else ""
    if status == 429:
        return RetryLater("Matrix asks for a pause", (answer.get("retry_after_ms") or 5000) / 1000)
    if code in ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN"):
        return BadToken(f"Matrix does not accept the token: {TOKEN_REMEDY}")
    if status >= 500:
        return Failing(f"Matrix is failing (status {status})")
    if code or status == 413 or "flows" in answer:
        return Refused("Matrix", code or f"status {status}", one_chat=status == 403)
    return Failing(f"no homeserver answers (status {status}): check MATRIX_HOMESERVER")
