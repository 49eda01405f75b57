"""Coordination through Redis, which sees only keyed hashes and random ids.

While Redis is away, each process keeps the limits by itself and finds work by polling SQL.

In a cluster, one script may only use keys of one slot. So all limits share a slot, and are kept on
whichever node has it. Wake-ups reach every node.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NoReturn

import structlog
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.client import PubSub
from redis.exceptions import MovedError

from channels.contract import Pace
from gateway.errors import BadSettings
from gateway.runtime.coordination.local import LocalCoordination, full_at
from gateway.runtime.tasks import Tasks

log = structlog.get_logger()

_TIMEOUT_SECONDS = 1
_REST_SECONDS = 2
_QUIET_SECONDS = 2

_ADMIT = """
local count, seconds, event, at = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%.3f', at - seconds))
if not redis.call('ZSCORE', KEYS[1], event) and redis.call('ZCARD', KEYS[1]) >= count then
    return 0
end
redis.call('ZADD', KEYS[1], ARGV[4], event)
redis.call('EXPIRE', KEYS[1], math.ceil(seconds * 2))
return 1
"""

# KEYS are the chat's block and then each pace's calls. ARGV is an id, the number of calls, and
# then each pace's count and milliseconds.
_TAKE = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local wait = math.max(0, redis.call('PTTL', KEYS[1]))
for i = 2, #KEYS do
    local count, window = tonumber(ARGV[2 * i - 1]), tonumber(ARGV[2 * i])
    redis.call('ZREMRANGEBYSCORE', KEYS[i], '-inf', now - window)
    local limiting = redis.call('ZRANGE', KEYS[i], -count, -count, 'WITHSCORES')[2]
    if limiting and redis.call('ZCARD', KEYS[i]) >= count then
        wait = math.max(wait, limiting + window - now)
    end
end
if wait == 0 then
    for i = 2, #KEYS do
        for call = 1, tonumber(ARGV[2]) do
            redis.call('ZADD', KEYS[i], now, ARGV[1] .. call)
        end
        redis.call('PEXPIRE', KEYS[i], ARGV[2 * i])
    end
end
return wait
"""

# A short wait that one process was given must not end the long one that another was.
_BLOCK = """
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then
    redis.call('SET', KEYS[1], 1, 'PX', ARGV[1])
end
"""


class SharedCoordination:
    def __init__(self, url: str, hashed: Callable[..., str]) -> None:
        self._url = url
        self._redis = _client(url)
        self._nodes: dict[tuple[str, int], Redis] = {}
        self._keeper = self._redis
        """The node that has the limits."""
        self._hashed = hashed
        self._wake_ups = f"chatkeep:wake:{hashed('wake', '')}"
        self._admit = self._redis.register_script(_ADMIT)
        self._take = self._redis.register_script(_TAKE)
        self._block = self._redis.register_script(_BLOCK)
        self._alone = LocalCoordination()
        self._me = secrets.token_hex(4)
        self._announcing = Tasks()
        self._rest_until = 0.0
        self.reachable = True

    async def admit(self, limit: Pace, event: str, at: float) -> bool:
        arguments: list[str | float] = [
            limit.count,
            limit.seconds,
            self._hashed("event", event),
            at,
        ]
        keys = [self._key("rate", limit.key)]
        admitted = await self._ask(lambda node: self._admit(keys, arguments, node))
        return await self._alone.admit(limit, event, at) if admitted is None else bool(admitted)

    async def take(self, chat: str, paces: Sequence[Pace], calls: int = 1) -> float:
        # A platform's own wait is kept here too, so that a flushed Redis does not lift it.
        if blocked := await self._alone.take(chat, ()):
            return blocked
        keys = [self._key("block", chat), *(self._key("pace", pace.key) for pace in paces)]
        arguments: list[str | int] = [secrets.token_hex(8), calls]
        for pace in paces:
            arguments += [full_at(pace, calls), round(pace.seconds * 1000)]
        wait = await self._ask(lambda node: self._take(keys, arguments, node))
        return await self._alone.take(chat, paces, calls) if wait is None else float(wait) / 1000

    async def block(self, chat: str, seconds: float) -> None:
        await self._alone.block(chat, seconds)
        milliseconds = max(1, round(seconds * 1000))
        await self._ask(lambda node: self._block([self._key("block", chat)], [milliseconds], node))

    def announce(self, session_id: str) -> None:
        message = f"{self._me} {session_id}"
        self._announcing.start(self._ask(lambda node: node.publish(self._wake_ups, message)))

    async def listen(self, on_wake: Callable[[str], None]) -> None:
        while True:
            try:
                async with self._redis.pubsub() as subscription:
                    async with asyncio.timeout(_TIMEOUT_SECONDS):
                        await subscription.subscribe(self._wake_ups)
                    await self._relay(subscription, on_wake)
            except (RedisError, OSError) as error:
                self._note(error)
                await asyncio.sleep(_REST_SECONDS)

    async def close(self) -> None:
        await self._announcing.stop(_TIMEOUT_SECONDS)
        for node in (self._redis, *self._nodes.values()):
            await node.aclose()

    def _key(self, kind: str, name: str) -> str:
        return f"chatkeep:{{limits}}:{kind}:{self._hashed(kind, name)}"

    async def _relay(self, subscription: PubSub, on_wake: Callable[[str], None]) -> NoReturn:
        """A dead connection looks like a quiet one, so a silence is followed by a ping."""
        while True:
            async with asyncio.timeout(2 * _QUIET_SECONDS):
                while not (message := await subscription.get_message(timeout=_QUIET_SECONDS)):
                    await subscription.ping()
            self._note(None)
            if message["type"] == "message":
                sender, _, session_id = message["data"].decode().partition(" ")
                if sender != self._me:
                    on_wake(session_id)

    async def _ask(self, command: Callable[[Redis], Awaitable[Any]]) -> Any:
        """None if Redis does not answer. It then gets a rest, so no message waits on it twice."""
        if time.monotonic() < self._rest_until:
            return None
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                try:
                    answer = await command(self._keeper)
                except MovedError as moved:
                    self._keeper = self._node(moved.host, moved.port)
                    answer = await command(self._keeper)
        except (RedisError, OSError) as error:
            # After a failover, the node of the URL knows who has the slot.
            self._keeper = self._redis
            self._rest_until = time.monotonic() + _REST_SECONDS
            self._note(error)
            return None
        self._note(None)
        return answer

    def _node(self, host: str, port: int) -> Redis:
        if (host, port) not in self._nodes:
            node = self._nodes[host, port] = _client(self._url)
            address = node.connection_pool.connection_kwargs
            # A cluster that names no host means the one that was asked.
            address.update(host=host or address.get("host"), port=port)
        return self._nodes[host, port]

    def _note(self, error: Exception | None) -> None:
        if error and self.reachable:
            self.reachable = False
            # Its message may quote the command.
            log.warning("redis_is_away", cause=type(error).__name__)
        elif not (error or self.reachable) and time.monotonic() >= self._rest_until:
            self.reachable = True
            log.info("redis_is_back")


def _client(url: str) -> Redis:
    try:
        pool = BlockingConnectionPool.from_url(url, max_connections=32)
        # Its own timeout uses `asyncio.wait_for`, which on Python 3.11 can swallow the caller's
        # cancellation: a poller that was told to stop would then poll for ever.
        pool.connection_kwargs["socket_timeout"] = None
        # This connects to nothing, but finds an unknown option now instead of at every message.
        pool.make_connection()  # type: ignore[no-untyped-call]
    except (TypeError, ValueError, RedisError):
        raise BadSettings(
            "CHATKEEP_REDIS_URL: has an unknown or malformed option; check what follows the ?"
        ) from None
    return Redis.from_pool(pool)
