"""What the gateway may rely on from any platform.

Events and replies are plain data that survives a round trip through JSON, because they wait in the
inbox and the outbox. No error's text holds a token or anything that a person wrote.
"""

from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Coroutine,
    Mapping,
    Sequence,
)
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar, runtime_checkable

from channels.phrases import Phrasebook
from channels.state import Checkpoint, State


@dataclass(frozen=True)
class Address:
    """Where a reply goes."""

    platform: str
    chat: str
    """The same for every message of one group, and unique on the platform."""
    user: str
    """The user key of the person being answered, such as `telegram:12345`. Empty for a group."""
    private: bool = True
    """True only where that person alone can read the reply."""
    thread: str | None = None
    first_chat: str | None = None
    """The id that the group had before it moved. The gateway fills it in."""
    other_user: str | None = None
    """Another key of the same account, under which it may be stored already."""
    question: str | None = field(default=None, compare=False)
    """The id of the message being answered, where a reply has to point at it to be understood."""
    language: str | None = field(default=None, compare=False)
    """A tag such as `pt-BR`: on an event, the platform's for the person, and else the reply's."""


@dataclass(frozen=True)
class Attachment:
    kind: Literal["image", "pdf", "text", "voice", "unsupported", "file"]
    """Whatever is neither a voice nor unsupported is fetched, and judged by its content."""
    name: str
    """The file's name, or a plain word such as "photo" or "sticker"."""
    media_type: str = ""
    size: int | None = None
    """What the platform claims, in bytes."""
    locator: str = ""
    """Whatever the channel needs to download it."""
    own: bool = False
    """The sender recorded it in the app. Any other recording may be of somebody else."""


@dataclass(frozen=True)
class Quote:
    """Somebody's earlier message, given to the model as context."""

    author: str
    text: str
    attachments: tuple[Attachment, ...] = ()
    user: str | None = None
    """The author's user key, where a person wrote it."""


@dataclass(frozen=True)
class Message:
    """Something said to the bot. A command's text is `/verb arguments` on every platform."""

    id: str
    """Unique across platforms, bots and chats, and the same on every redelivery."""
    address: Address
    text: str
    sent_at: float
    name: str = ""
    attachments: tuple[Attachment, ...] = ()
    quote: Quote | None = None
    expects_more: bool = False
    """There is evidence that the rest is on its way: an album, a split paste, a bare photo."""
    anonymous: bool = False
    """Sent in a chat's name. `address.user` is then no person, and must get no memory."""
    forwarded: bool = False
    """The words are somebody else's, and say nothing of the sender."""
    type: Literal["message"] = "message"
    unprompted: bool = False
    """It addresses nobody, and is for the bot only if the sender is talking with it there."""
    link: str = ""
    """Opens a group's message in the app, where the platform has such links."""
    insider: bool = False
    """The sender is a full member of the organisation that installed the bot."""


@dataclass(frozen=True)
class Edit:
    id: str
    address: Address
    message_id: str
    text: str
    sent_at: float
    type: Literal["edit"] = "edit"
    unprompted: bool = False
    """It bears on a message that was `unprompted`, or may have been."""


@dataclass(frozen=True)
class Deletion:
    id: str
    address: Address
    message_id: str
    sent_at: float
    type: Literal["deletion"] = "deletion"
    unprompted: bool = False
    """It bears on a message that was `unprompted`, or may have been."""


@dataclass(frozen=True)
class Press:
    """A button was pressed by `address.user`, who may not be the person it was meant for."""

    id: str
    address: Address
    value: str
    sent_at: float
    type: Literal["press"] = "press"
    name: str = ""


@dataclass(frozen=True)
class Moved:
    """A group goes on under a new id, `address.chat`. Its memory follows it."""

    id: str
    address: Address
    former_chat: str
    sent_at: float
    type: Literal["moved"] = "moved"


@dataclass(frozen=True)
class Overheard:
    """Talk in a group that is not for the bot. It gets no answer, and is kept only by consent."""

    event: Message | Edit | Deletion
    type: Literal["overheard"] = "overheard"

    @property
    def id(self) -> str:
        return f"overheard:{self.event.id}"

    @property
    def address(self) -> Address:
        return self.event.address

    @property
    def sent_at(self) -> float:
        return self.event.sent_at


@dataclass(frozen=True)
class Presence:
    """The bot was added to a group or removed from it, or `address.user` joined or left.

    A platform may report one change twice, under two ids.
    """

    id: str
    address: Address
    change: Literal["added", "removed", "joined", "left"]
    sent_at: float
    type: Literal["presence"] = "presence"


Inbound = Message | Edit | Deletion | Press | Moved | Overheard | Presence

ROOM_VERBS = frozenset({"listen", "optin", "optout", "catchup", "notes", "instructions"})
"""Commands that are about the group in which they are typed."""

ROOM_BUTTON = "room:"
"""Begins the value of a button that is for every member of a group, and stays after a press."""

Accept = Callable[[Sequence[Inbound | Checkpoint]], Awaitable[None]]
"""Stores events durably, in order. If it raises, the platform must not be acknowledged.

A checkpoint can only come last. Where it raises Conflict, the batch is to be read again.
"""


@dataclass(frozen=True)
class Button:
    label: str
    value: str
    """At most 64 ASCII characters."""


@dataclass(frozen=True)
class File:
    name: str
    content: str


@dataclass(frozen=True)
class Reply:
    text: str
    markdown: bool = True
    """False shows the text exactly as it is, which is how people's own words are quoted."""
    buttons: tuple[Button, ...] = ()
    file: File | None = None
    failure: bool = False
    """It reports that the request failed."""
    mention: bool = False
    """In a group it names and notifies `address.user`, and still nobody else."""
    mention_name: str = ""
    """What to call them, on a platform that does not fill in the name by itself."""


@dataclass(frozen=True)
class ReplyPart:
    """As much of a reply as one platform message holds."""

    text: str
    formatting: Any = None
    """JSON data that only the channel which rendered the part understands."""
    buttons: tuple[Button, ...] = ()
    file: File | None = None
    addressee: str | None = None
    """Set, to their name if it is known, on the part that notifies the person answered."""


@dataclass(frozen=True)
class Delivery:
    id: str
    """Random, and the same on every attempt."""
    address: Address
    part: ReplyPart
    created_at: float
    preview: str | None = None
    """The handle of a preview that this part replaces, perhaps left by a process that died."""
    maybe_sent: bool = False
    """An earlier attempt may have arrived: look for it, or else mark this one as a repeat."""


@dataclass(frozen=True)
class Pace:
    """At most `count` calls in `seconds`, among all the calls that share `key`."""

    key: str
    count: int
    seconds: float


@dataclass(frozen=True)
class Profile:
    name: str = ""
    timezone: str | None = None
    language: str | None = None


@dataclass(frozen=True)
class GroupInfo:
    key: str
    """As an operator names it: `telegram:-100123`. It ends with the chat's id."""
    title: str = ""
    obstacle: str = ""
    """Why the bot cannot hear everything there, and what its admin can do about that."""


@dataclass(frozen=True)
class Finding:
    """The result of one set-up check."""

    subject: str
    level: Literal["ok", "warning", "fault"]
    detail: str
    remedy: str = ""


class ChannelError(Exception):
    pass


class RetryLater(ChannelError):
    """Nothing was sent, and a later attempt may pass."""

    def __init__(self, cause: str, seconds: float | None = None, *, chat_wide: bool = True) -> None:
        super().__init__(cause)
        self.seconds = seconds
        """Set where the platform named a wait."""
        self.chat_wide = chat_wide
        """False where only this kind of call has met its limit, and others to the chat may pass."""


class Rejected(ChannelError):
    """Nothing was sent, and no later attempt will pass: the bot was blocked, say."""

    one_chat = False
    """The reason lies with this chat, and says nothing of the others."""


class MaybeSent(ChannelError):
    """The outcome is unknown."""


class TooLarge(ChannelError):
    """A download passed its limit."""

    megabytes: int = 0
    """Set where the limit was the platform's own."""


class Channel(Protocol):
    platform: str
    finds_own_messages: bool
    """It can tell whether a part arrived, so sending one again never shows it twice."""

    @property
    def exclusive(self) -> bool:
        """Whether only one process at a time may run `receive`."""

    async def receive(self, accept: Accept) -> None:
        """Receive until cancelled, recovering from every fault. May be called again afterwards."""

    def problem(self) -> str | None:
        """Why messages cannot flow, or None while they can."""

    def render(self, reply: Reply) -> list[ReplyPart]:
        """At least one part. No text is lost, no text pings, and buttons go on the last."""

    def paces(self, address: Address) -> Sequence[Pace]:
        """The platform's limits on calls to this address. The caller keeps them."""

    async def send(self, delivery: Delivery) -> None:
        """Try once. Raises RetryLater, Rejected, or MaybeSent where the outcome is unknown."""

    async def typing(self, address: Address) -> None:
        """Show for some seconds that a reply is coming. Raises ChannelError."""

    async def preview(self, address: Address, markdown: str, handle: str | None) -> str | None:
        """Show the whole reply so far, and return the handle to pass next time.

        The text usually grows, but starts afresh after a retry. Raises ChannelError.
        """

    async def close(self) -> None: ...


@runtime_checkable
class Downloads(Protocol):
    async def download(self, attachment: Attachment, limit: int) -> bytes:
        """Raises TooLarge as soon as `limit` bytes are passed, RetryLater or Rejected."""


@runtime_checkable
class KnowsContext(Protocol):
    async def profile(self, user: str) -> Profile:
        """Raises ChannelError."""

    async def thread(self, message: Message) -> Sequence[Quote]:
        """The parent and the latest messages before this one, oldest first. Raises ChannelError.

        The sender's own exchanges with the bot are left out. Where the thread is cut or cannot
        be read, a quote says so.
        """


@runtime_checkable
class KnowsGroups(Protocol):
    """What listening needs. A channel that has it also reports `Overheard` and `Presence`."""

    async def group(self, chat: str) -> GroupInfo:
        """Raises RetryLater. Where the platform will not describe it, there is only the key."""

    async def is_admin(self, chat: str, user: str) -> bool:
        """Whether they may decide for the group. Raises ChannelError where that is unknown."""

    async def groups_of(self, user: str, among: Collection[str]) -> Collection[str]:
        """The chats of which the platform confirms, just now, that this user is a member."""


@runtime_checkable
class KeepsHistory(Protocol):
    """For a platform that soon gives up delivering an event, but can be asked what was said."""

    def missed(self, place: Address, since: float, until: float) -> AsyncIterator[Inbound]:
        """What people wrote there between those times, oldest first, under its usual ids.

        A private `place` names only the `user`, and a group only the `chat`. This keeps to the
        platform's limits, however long that takes. Raises RetryLater or Rejected.
        """


@runtime_checkable
class KeepsState(Protocol):
    """For a platform that leaves it to the bot to remember its place, or its keys."""

    def use_state(self, state: State) -> None:
        """Called before anything is received or sent."""


@runtime_checkable
class TakesInvitations(Protocol):
    """For a platform on which the bot is in a chat only once it agrees to be."""

    def use_approval(self, is_approved: Callable[[Address], Awaitable[bool]]) -> None:
        """It tells whether that user may use the bot in that chat, or raises RetryLater."""


@runtime_checkable
class CountsEvents(Protocol):
    """For a platform whose `paces` limit what is posted, too tightly for any preview.

    Typing counts for nothing, and is shown until the reply is whole.
    """

    def events_in(self, part: ReplyPart) -> int: ...


@runtime_checkable
class OpensByLink(Protocol):
    async def start_link(self, argument: str) -> str:
        """Opens the private chat with the bot, and sends `/start argument`. Raises ChannelError."""


@runtime_checkable
class Speaks(Protocol):
    """For a channel that has words of its own, such as a menu."""

    def use_phrasebook(self, phrasebook: Phrasebook) -> None:
        """Called before anything is received."""


@runtime_checkable
class Webhooks(Protocol):
    async def webhook(
        self, headers: Mapping[str, str], body: bytes, accept: Accept
    ) -> tuple[int, str]:
        """Verify, store and only then return 200, with a body. Header names are lower-case."""


T = TypeVar("T")

Variables = Mapping[str, str]
"""The values of those of a platform's variables that are set, by name."""

Menu = Sequence[tuple[str, str]]
"""Each command's verb and purpose."""


@dataclass(frozen=True)
class Variable:
    """A setting of a platform. In lower case, its name is a field of `Settings`."""

    name: str
    kind: Literal["secret", "url", "flag"] = "secret"
    """A flag is given as `true` or `false`."""
    shape: tuple[str, str] | None = None
    """A secret's pattern, and the same in words. By default, one word of ASCII."""
    needs: tuple[str, ...] = ()
    """Where this is set, one of these must be too."""
    purpose: str = ""
    """Shown where it is one of several that would meet a need."""


@dataclass(frozen=True)
class CheckedToken(Generic[T]):
    value: str
    identity: T | None
    """What the service said of it, or None where it could not be asked."""


class Interview(Protocol):
    """The person who runs `chatkeep init`, and their answers so far."""

    def say(self, text: str, colour: str | None = None) -> None: ...

    def ask(self, question: str) -> str:
        """The answer, in lower case."""

    def ask_exactly(self, question: str, *, hidden: bool = False) -> str:
        """The answer, as it was typed."""

    def confirm(self, question: str, *, default: bool = True) -> bool: ...

    def get(self, variable: str) -> str | None: ...

    def set(self, variable: str, value: str) -> bool:
        """False, and the person is told, where the variable cannot have that value."""

    def discard(self, variable: str) -> None:
        """Take back an answer."""

    def token(
        self,
        variable: str,
        label: str,
        url_variable: str,
        identify: Callable[[str, str | None], Awaitable[T]],
    ) -> CheckedToken[T] | None:
        """Ask until the service accepts it, or the person keeps it. None if they skip it.

        `identify` takes the token and the service's URL. Only what it returns is timed, so it can
        first import an SDK.
        """

    def call(self, request: Awaitable[T]) -> T:
        """Raises ChannelError, also where no answer comes in time."""

    def needs_approval(self, prefix: str) -> bool:
        """Whether nobody whose key begins so is let in yet."""

    def allow(self, key: str, *, workspaces: bool = False) -> bool:
        """False, and the person is told, where it is no user key."""


@dataclass(frozen=True, kw_only=True)
class Platform:
    """All that the gateway knows of a platform. Only its functions may import an SDK."""

    name: str
    """In lower case. It begins user keys, and so can never change."""
    title: str
    token: Variable
    """The platform is in use where this is set."""
    api_url: Variable
    options: tuple[Variable, ...] = ()
    key_pattern: str
    key_example: str
    id_hint: str
    """What a person's id is: "a number"."""
    workspace_pattern: str | None = None
    """Keys that stand for many people."""
    group_pattern: str | None = None
    """The keys of groups."""
    normalise_id: Callable[[str], str] = str
    """Turns what was typed after `name:` into what is stored."""
    id_in: Callable[[str], str] = lambda key: key.rpartition(":")[2]
    """The platform's own id in a person's or a group's key. It serves as an address's `chat`."""
    missing: Callable[[], str | None] = lambda: None
    """Where its SDK is an extra that is not installed, how to install it."""
    prefix: str = "/"
    """What a person types before a command's verb."""
    help_note: str = ""
    connect: Callable[[Variables, Menu], Channel]
    uses_webhook: Callable[[Variables], bool] = lambda _: False
    diagnose: Callable[[Variables], Coroutine[None, None, list[Finding]]]
    """Changes nothing. Only what it returns is timed, so it can first import an SDK."""
    notes: tuple[Finding, ...] = ()
    """What `doctor` adds, but cannot check."""
    set_up: Callable[[Interview], None]

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.token, self.api_url, *self.options
