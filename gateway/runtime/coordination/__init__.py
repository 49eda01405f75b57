"""What processes share and can afford to lose: rate limits, send pacing and wake-ups."""

from collections.abc import Callable, Sequence
from typing import Protocol

from channels.contract import Pace


class Coordination(Protocol):
    """No method raises: at worst a limit holds for each process apart, and work starts later."""

    reachable: bool

    async def admit(self, limit: Pace, event: str, at: float) -> bool:
        """Count an event against a limit, unless that would pass it. A repeat counts once.

        `at` is when the event happened, so a backlog that arrives all at once is not a flood.
        """

    async def take(self, chat: str, paces: Sequence[Pace], calls: int = 1) -> float:
        """Take the calls from every pace and return 0, or take nothing and return the wait."""

    async def block(self, chat: str, seconds: float) -> None:
        """Make `take` refuse this chat for a time."""

    def announce(self, session_id: str) -> None:
        """Tell the other processes that a session has a new event."""

    async def listen(self, on_wake: Callable[[str], None]) -> None:
        """Hear the others' announcements, until cancelled."""

    async def close(self) -> None: ...
