"""Coordination within one process."""

import time
from collections import deque
from collections.abc import Callable, Sequence

from cachetools import TTLCache

from channels.contract import Pace

_KEYS = 200_000
_LONGEST_WINDOW = 3600


def full_at(pace: Pace, calls: int) -> int:
    """How many recent calls leave no room for these. With none, there is room for any number."""
    return max(pace.count - calls + 1, 1)


class LocalCoordination:
    reachable = True

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._events: TTLCache[str, dict[str, float]] = TTLCache(_KEYS, _LONGEST_WINDOW)
        self._calls: TTLCache[str, deque[float]] = TTLCache(_KEYS, _LONGEST_WINDOW)
        self._blocked: TTLCache[str, float] = TTLCache(_KEYS, 24 * _LONGEST_WINDOW)

    async def admit(self, limit: Pace, event: str, at: float) -> bool:
        known = self._events.get(limit.key, {})
        recent = {name: when for name, when in known.items() if when > at - limit.seconds}
        if event not in recent and len(recent) >= limit.count:
            return False
        self._events[limit.key] = recent | {event: at}
        return True

    async def take(self, chat: str, paces: Sequence[Pace], calls: int = 1) -> float:
        now = self._clock()
        free_at = self._blocked.get(chat, now)
        logs = [self._calls.get(pace.key, deque()) for pace in paces]
        for pace, log in zip(paces, logs, strict=True):
            while log and log[0] <= now - pace.seconds:
                log.popleft()
            if len(log) >= (full := full_at(pace, calls)):
                free_at = max(free_at, log[-full] + pace.seconds)
        if free_at > now:
            return free_at - now
        for pace, log in zip(paces, logs, strict=True):
            log.extend([now] * calls)
            self._calls[pace.key] = log
        return 0

    async def block(self, chat: str, seconds: float) -> None:
        self._blocked[chat] = max(self._clock() + seconds, self._blocked.get(chat, 0))

    def announce(self, session_id: str) -> None:
        """There is nobody else to tell."""

    async def listen(self, on_wake: Callable[[str], None]) -> None:
        """There is nobody else to hear."""

    async def close(self) -> None:
        """Nothing is held open."""
