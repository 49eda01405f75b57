"""Why the service refuses. No message holds content."""

from gateway.errors import ChatkeepError


class Blocked(ChatkeepError):
    def __init__(self) -> None:
        super().__init__(
            "this person is blocked: an admin can lift that with `chatkeep users allow`"
        )


class PersonErased(ChatkeepError):
    def __init__(self) -> None:
        super().__init__(
            "this person was erased, which closed their memory: open a new one only if they ask"
        )


class OfferOutdated(ChatkeepError):
    def __init__(self) -> None:
        super().__init__(
            "nothing was forgotten, as the confirmation is not for what these words match now: "
            "ask again without it, and show the person the new list"
        )
