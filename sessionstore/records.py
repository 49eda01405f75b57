"""What is kept for a session, as plain values.

A field is sealed unless the table has a column of its name, so a new field is private by default.
Give a new field a default, and rows written before it still open.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

Json = dict[str, Any]
"""Data that the store keeps for the gateway without looking inside."""

Kind = Literal["turn", "fact", "summary", "file", "room"]
Sort = Literal["reply", "digest", "extract", "week", "month", "note", "list", "instruction"]
Span = Literal["week", "month"]
Role = Literal["user", "assistant"]


class Ref(NamedTuple):
    session_id: str
    seq: int


@dataclass(frozen=True, kw_only=True)
class Profile:
    user: str
    name: str = ""
    timezone: str | None = None
    """The person's own choice, which beats `platform_timezone`."""
    platform_timezone: str | None = None
    language: str | None = None
    """Likewise."""
    platform_language: str | None = None
    asked_platform_at: float = 0
    history: bool = True
    incognito: bool = False
    listed_facts: tuple[Ref, ...] = ()
    """As last shown, so that a number keeps its meaning until the next list."""
    listed_reminders: tuple[Ref, ...] = ()
    listed_files: tuple[str, ...] = ()
    failed_links: tuple[float, ...] = ()
    erasure_requested_from: Json | None = None


@dataclass(frozen=True, kw_only=True)
class Session:
    id: str
    sender_hash: str
    person_id: str
    platform: str
    created_at: float
    active_at: float
    revision: int
    erasure_requested_at: float | None
    profile: Profile


@dataclass(frozen=True, kw_only=True)
class Record:
    session_id: str
    seq: int = 0
    """Given when it is stored. Later rows of a session have higher numbers."""

    @property
    def ref(self) -> Ref:
        return Ref(self.session_id, self.seq)


@dataclass(frozen=True, kw_only=True)
class Waiting(Record):
    """An event in the inbox."""

    event: Json
    received_at: float
    crashes: int = 0
    at_model: bool = False
    """Its worker is only waiting for the model, so a death now is not this event's doing."""
    set_aside_at: float | None = None
    failing_since: float | None = None
    told_to_wait: bool = False
    preview: str | None = None
    redacted: tuple[str, ...] = ()
    """The kinds of secret that were taken out of it on arrival."""
    call: Json | None = None
    """For an approved call: how it ended. It is set, to an unknown end, before the call is made."""


@dataclass(frozen=True, kw_only=True)
class Outgoing(Record):
    """One part of a reply in the outbox."""

    delivery: Json
    created_at: float
    maybe_sent: bool = False
    unknown_outcomes: int = 0
    failures: int = 0
    not_before: float = 0
    drawn: Json | None = None
    """In place of `delivery`, for a reply that drew on a room: it is sealed for all its authors."""


@dataclass(frozen=True, kw_only=True)
class Memory(Record):
    kind: ClassVar[Kind]
    conversation: str
    audience: str
    at: float
    day: str
    """The date of `at` in the person's time zone."""
    text: str
    shared_summary: str = ""
    """Names the summary that its conversation shares with others. Empty if that has its own."""

    @property
    def summary_name(self) -> str:
        """The `conversation` of the summary that covers it."""
        return self.shared_summary or self.conversation


@dataclass(frozen=True, kw_only=True)
class Shareable(Memory):
    room: str | None = None
    """The room that may read it too."""
    heard: bool = False
    """It was said to the room and not to the bot, so it is no part of personal memory."""
    link: str = ""
    """Opens its message in the app."""


class Piece(NamedTuple):
    """The stretch of a turn's text that one platform message holds."""

    message_id: str
    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class Turn(Shareable):
    kind: ClassVar[Kind] = "turn"
    role: Role
    exchange: int = 0
    """Shared by a reply and the messages that it answers."""
    in_window: bool = True
    extract_at: float | None = None
    summarise_at: float | None = None
    pieces: tuple[Piece, ...] = ()
    speaker: str | None = None
    source_id: str | None = None
    imported: bool = False
    own_expense: bool = False
    """The person imported it themselves, so reading it counts against their budget."""
    own: bool = True
    """False for words that somebody else said, which never become facts."""
    spoken: bool = False
    """Some of it was transcribed from a recording."""
    notice: bool = False
    """The gateway's own words. They are a stored reply, but nothing to remember."""
    event: str | None = None
    """The type of an application's event."""
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """The handles of the files that came with it."""
    in_view: dict[str, int] | None = None
    """For a reply: the files that the model had before it, and for how many more exchanges."""
    cited: tuple[str, ...] = ()
    """For a reply: the files of which the model saw only excerpts."""
    before_gap: bool = False
    """For a reply: what followed it was forgotten, so the next message does not answer it."""
    written: int | None = None
    """For an imported turn, which has no pieces: where the descriptions of its files begin."""
    outside: bool = False
    """For a reply: the model had read a web page or a server's result."""
    stands_in: bool = False
    """For a reply that drew on a room: its words are in the `RoomText` of the same number."""
    thread: str | None = None
    """In a room, the thread or topic that it was said in."""

    @property
    def messages(self) -> tuple[str, ...]:
        return tuple(piece.message_id for piece in self.pieces)

    @property
    def own_words(self) -> str:
        """Without the descriptions of attached files, which the person did not write."""
        return self.text[: max((piece.end for piece in self.pieces), default=self.written)]


@dataclass(frozen=True, kw_only=True)
class Fact(Memory):
    kind: ClassVar[Kind] = "fact"
    category: str = "detail"
    importance: int = 5
    pinned: bool = False
    used_at: float = 0
    superseded_at: float | None = None
    slot: str | None = None
    """What it settles, such as where the person works. A newer fact takes the slot over."""
    happened_on: str | None = None
    until: str | None = None
    """The last day of a state or plan. Empty for what lasts, and None where nobody has judged."""
    read_at: float = field(default=0, compare=False)
    """Set on a copy that is read to be shown, so that it can be shown as past."""
    corrected: bool = False
    """Put right by hand, so its sources say something else."""
    sources: tuple[Ref, ...] = ()
    related: tuple[Ref, ...] = ()
    messages: tuple[str, ...] = ()
    """The platform's ids of its sources, by which a deletion finds it after they have expired."""


@dataclass(frozen=True, kw_only=True)
class Summary(Memory):
    kind: ClassVar[Kind] = "summary"
    topics: tuple[str, ...] = ()
    highlights: tuple[str, ...] = ()
    user_turns: int = 0
    assistant_turns: int = 0
    events: dict[str, int] = field(default_factory=dict)
    extractive: bool = False
    messages: tuple[str, ...] = ()
    """As for a fact."""
    imported: bool = False
    own_expense: bool = False
    """Both as for the turns that it covers."""
    span: Span | None = None
    """Set where it is made from daily summaries. `day` is then the first, and `at` the oldest's."""
    made_from: str = ""
    """Stands for those summaries, so that a change among them shows."""

    @property
    def turn_count(self) -> int:
        return self.user_turns + self.assistant_turns + sum(self.events.values())


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    name: str
    kind: str
    """In a word or two, such as "spreadsheet"."""
    media_type: str = ""
    """Of the picture or the PDF, where one is kept."""
    pages: int = 0
    text_bytes: int = 0
    outline: tuple[tuple[int, str], ...] = ()
    """Headings, each with its page."""
    note: str = ""
    """What of the original is missing."""
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class KeptFile(Record):
    handle: str
    conversation: str
    audience: str
    at: float
    day: str
    turn: int
    size: int
    info: FileInfo
    room: str | None = None


@dataclass(frozen=True, kw_only=True)
class FilePage(Shareable):
    """A stretch of a file's text."""

    kind: ClassVar[Kind] = "file"
    handle: str
    name: str
    number: int
    count: int
    heading: str = ""
    """The last one before this page."""
    columns: str = ""
    """The header of the table that this page goes on with."""


@dataclass(frozen=True, kw_only=True)
class RoomMember(Record):
    """Consent to be heard. It covers only what is numbered after it."""

    room: str
    audience: str
    since: float
    presumed: bool = False


@dataclass(frozen=True, kw_only=True)
class RoomText(Shareable):
    """Something made in a room, or from one. It lasts only while all its authors' keys do."""

    kind: ClassVar[Kind] = "room"
    sort: Sort
    authors: str
    drew_on: str
    """Both are ids with spaces between, which SQL can search without a key."""
    speaker: str = ""
    """Whose note or extract it is, or whom a reply answered."""
    thread: str | None = None
    drew_at: float = 0
    """For a reply: when a room was last read for it, or for the replies that led to it."""
    quoted_at: float = 0
    """Likewise, when words that no room holds were quoted. Its authors are then not all known."""
    number: int = 0
    """By which members name a note. It does not change while the note is shown."""
    list_key: str = ""
    """A keyed hash of a list's name. The name is one member's word, so it has a row of its own."""
    list_name: str = field(default="", compare=False)
    """Set on a copy of a note that is read to be shown."""
    done_at: float | None = None
    mentions: tuple[str, ...] = ()
    """For an extract: those of its author's terms that the day's digest has too."""
    made_from: str = ""
    """For a week or a month: as for a person's summary."""


@dataclass(frozen=True, kw_only=True)
class Imported(Record):
    """Which turns of a day were imported, so that they are known again after they expire."""

    at: float
    conversation: str
    day: str
    fingerprints: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ImportRequest(Record):
    """An import that a person has confirmed. The file itself stays on the platform."""

    order: Json
    asked_at: float
    due_at: float
    """Also the claim on it: whoever works on it keeps moving this on."""
    attempts: int = 0


@dataclass(frozen=True, kw_only=True)
class Reminder(Record):
    text: str
    due_at: float
    schedule: Json
    address: Json
    task: bool = False
    """Its text is a prompt for the model, and not words to be repeated."""
    links: tuple[str, ...] = ()
    """The addresses in a task's text that the person wrote themselves, which it may open."""
    failures: int = 0
    paused: bool = False


@dataclass(frozen=True, kw_only=True)
class Confirmation(Record):
    """A question that waits for the person's yes."""

    token: str
    conversation: str
    action: Json
    expires_at: float


@dataclass(frozen=True, kw_only=True)
class LinkCode(Record):
    code_hash: str
    address: Json
    expires_at: float


@dataclass(frozen=True, kw_only=True)
class ApiToken(Record):
    token_hash: str
    label: str
    created_at: float


@dataclass(frozen=True, kw_only=True)
class SignIn(Record):
    """One part of a sign-in to a tool server, such as its tokens, or a link that is still open."""

    key_hash: str
    server: str
    kind: str
    value: str = field(repr=False)
    created_at: float
    expires_at: float | None


@dataclass(frozen=True, kw_only=True)
class ChannelSecret(Record):
    """What a channel keeps for one person, such as a key to their encrypted chat."""

    name_hash: str
    value: str = field(repr=False)
    changed_at: float
    expires_at: float | None


@dataclass(frozen=True, kw_only=True)
class AccessRequest(Record):
    """A stranger's wish to be let in. A declined one stays, so it is not made again at once."""

    address: Json
    asked_at: float
    expires_at: float
    made_session: bool
    """Nothing was kept of them before, so everything goes when this does."""
    declined: bool = False


@dataclass(frozen=True, kw_only=True)
class Trace(Record):
    """How one reply came about."""

    at: float
    expires_at: float
    detail: Json
