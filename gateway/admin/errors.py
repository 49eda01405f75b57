"""Ways in which an admin's request is refused. Each message names cause and remedy."""

import math

from gateway.errors import ChatkeepError


class NotAdmitted(ChatkeepError):
    """No token, a wrong one, or a log-in that has ended."""


class TooManyTries(ChatkeepError):
    def __init__(self, seconds: float) -> None:
        self.seconds = math.ceil(seconds)
        super().__init__(f"too many wrong tokens: try again in {self.seconds} seconds")


class Forged(ChatkeepError):
    def __init__(self) -> None:
        super().__init__("this form is out of date or from another site: reload it and try again")


class NotOpened(ChatkeepError):
    def __init__(self, user: str) -> None:
        self.user = user
        super().__init__(
            "this person's content is closed: POST /api/users/{key}/open, "
            "and send the pass that it returns as X-Content-Pass"
        )


class NotFound(ChatkeepError):
    pass
