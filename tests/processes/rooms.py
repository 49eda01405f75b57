"""A room that talks on through the faults, held against what the store kept of it.

As in the ledger, every message is one word that occurs nowhere else. The model repeats every such
word that it is shown, so whatever it makes holds the words of all who were in its prompt.
"""

import re
import time
from collections import Counter
from dataclasses import dataclass, field

from sessionstore import sessions
from sessionstore.rooms import rooms, texts
from sessionstore.tables import ROOM_TEXTS, TURNS
from tests.fakes.chat_service import TEAM, FakeChatService, Person
from tests.fakes.telegram import FakeTelegram
from tests.harness import slash

ROOM_WORD = re.compile(r"\br\d+w\d+\b")
_YESTERDAY = int(time.time()) - 86_400


@dataclass
class Member:
    platform: FakeChatService
    person: Person
    heard: bool = True
    talked: list[str] = field(default_factory=list)
    """While heard, as is `yesterday`, which is the part of it that should have a digest."""
    yesterday: list[str] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)
    unheard: set[str] = field(default_factory=set)
    """Talk that must be nowhere."""
    unshared: set[str] = field(default_factory=set)
    """Questions that must be nowhere but with their sender."""
    owed: list[str] = field(default_factory=list)
    """Questions that must be stored, heard or not."""
    words: int = 0

    @property
    def user(self):
        return self.platform.key(self.person)

    async def command(self, text, *, yesterday=False):
        await self._say(slash(self.platform) + text, mention=True, yesterday=yesterday)

    async def talk(self, *, yesterday):
        word = self._new_word()
        if self.heard:
            self.talked.append(word)
            self.yesterday += [word] * (yesterday and self._can_backdate)
        else:
            self.unheard.add(word)
        return await self._say(word, mention=False, yesterday=yesterday)

    async def ask(self):
        word = self._new_word()
        self.owed.append(word)
        (self.asked.append if self.heard else self.unshared.add)(word)
        return await self._say(word, mention=True, yesterday=False)

    def note_withdrawal(self):
        """A question that was still waiting is answered, but for its sender alone."""
        self.heard = False
        self.unheard.update(self.talked)
        self.unshared.update(self.asked)
        self.talked, self.yesterday, self.asked, self.owed = [], [], [], []

    @property
    def _can_backdate(self):
        """On Slack a message's time is its id."""
        return isinstance(self.platform, FakeTelegram)

    async def _say(self, text, *, mention, yesterday):
        late = {"date": _YESTERDAY} if yesterday and self._can_backdate else {}
        return await self.platform.say(self.person, text, group=TEAM, mention=mention, **late)

    def _new_word(self):
        self.words += 1
        return f"r{self.person.number}w{self.words}"


class Room:
    """Three stay, of whom one is never heard. In each round one opts out and one is erased."""

    def __init__(self, platform, rounds, first_number):
        self.platform = platform
        numbers = range(first_number, first_number + 3 + 2 * rounds)
        self.members = [Member(platform, Person(f"Member {n}", n)) for n in numbers]
        self.admin, _, self.outsider, *going = self.members
        self.quitters, self.leavers = going[:rounds], going[rounds:]

    def talks_in(self, round_, member):
        """Those who go talk only around their round, so a longer run makes no busier room."""
        for going in (self.quitters, self.leavers):
            if member in going:
                return abs(going.index(member) - round_) <= 1
        return True

    async def open(self):
        """As of yesterday, so that a finished day can still be written to, and digested."""
        await self.platform.hear_everything(TEAM)
        await self.platform.make_admin(self.admin.person, TEAM)
        await self.admin.command("listen on", yesterday=True)
        await self.platform.shown(TEAM, "From now on", timeout=90)
        self.outsider.heard = False
        for member in self.members:
            # Slack's own members are heard without a word.
            if not member.heard or isinstance(self.platform, FakeTelegram):
                await member.command("optin" if member.heard else "optout", yesterday=True)
        await self.platform.acknowledged(90)

    async def audit(self, fleet):
        def read(tx):
            chat = self.platform.chat_id(TEAM)
            (room,) = (each for each in rooms.every(tx) if each.chat == chat)
            found = {m.user: sessions.find(tx, m.user) for m in self.members}
            turns = {user: TURNS.intact(tx, each.id) for user, each in found.items() if each}
            made = texts.where(tx, texts.drawing_on(room.id))
            rows = tx.run(ROOM_TEXTS.select.where(texts.drawing_on(room.id))).all()
            return turns, made, len(rows) - len(made)

        turns, made, unreadable = await fleet.store.read(read)
        shown = self.platform.texts_to(TEAM)
        found = list(violations(self.members, turns, made, shown))
        found += [f"{unreadable} texts outlived an author's key"] * bool(unreadable)
        return [f"{self.platform.group_key(TEAM)}: {violation}" for violation in found]


def violations(members, turns, made, shown):
    """`turns` are by user, `made` is all that drew on the room, and `shown` the bot's posts."""
    every_turn = [turn for some in turns.values() for turn in some]
    for member in members:
        own = turns.get(member.user, [])
        yield from _in_the_turns(member, own, _words(shown))
        ids = {turn.session_id for turn in own}
        rows = [*every_turn, *made]
        if back := member.unheard & _words(row.text for row in rows):
            yield f"unheard or withdrawn, but kept: {sorted(back)}"
        public = (r for r in rows if r.session_id not in ids or _is_shared(r))
        if back := member.unshared & _words(row.text for row in public):
            yield f"its sender's alone, but shared: {sorted(back)}"
    yield from _in_the_digests(members, [text for text in made if text.sort == "digest"])


def _in_the_turns(member, own, delivered):
    expected = Counter([*member.talked, *member.asked])
    shared = Counter(turn.text for turn in own if turn.room)
    if lost := expected - shared:
        yield f"not kept: {list(lost)}"
    if extra := shared - expected:
        yield f"kept twice, or without consent: {list(extra)}"
    questions = [turn for turn in own if turn.role == "user" and not turn.heard]
    replies = Counter(turn.exchange for turn in own if turn.role == "assistant")
    stored = Counter(turn.text for turn in questions)
    for word in {*stored, *member.owed}:
        if stored[word] != 1:
            yield f"the question {word} is stored {stored[word]} times"
    for turn in questions:
        if replies[turn.exchange] != 1:
            yield f"{replies[turn.exchange]} stored replies to {turn.text}"
        if turn.text not in delivered:
            yield f"no delivered reply to {turn.text}"


def _in_the_digests(members, digests):
    for day, count in Counter(digest.day for digest in digests).items():
        if count > 1:
            yield f"{count} digests of {day}"
    due = {word for member in members for word in member.yesterday}
    if missing := due - _words(digest.text for digest in digests):
        yield f"in no digest: {sorted(missing)}"


def _is_shared(row):
    return row.room and (row.kind == "turn" or row.audience == row.room)


def _words(texts):
    return {word for text in texts for word in ROOM_WORD.findall(text)}
