"""What one person said, held against what the store kept and what the platform showed.

Every message is one word that occurs nowhere else, and the model echoes it. So a reply names the
messages that it answers, and anything erased can be searched for.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain

from channels.parts import REPEAT_MARK
from gateway.chat import notices
from tests.fakes.chat_service import FakeChatService, Person, Upload

WORD = re.compile(r"\bp\d+w\d+\b")
_NOTICES = {notices.CANNOT_STORE.text, notices.STILL_TRYING.text}


@dataclass
class Ledger:
    platform: FakeChatService
    person: Person
    said: list[str] = field(default_factory=list)
    """Since the last erasure, as is `imported`."""
    imported: dict[str, list[list[str]]] = field(default_factory=lambda: defaultdict(list))
    """By day, then by import: each is a conversation of its own, and has its own summary."""
    erased: set[str] = field(default_factory=set)
    words: int = 0
    files: list[str] = field(default_factory=list)
    """The word that each holds."""

    @property
    def user(self):
        return self.platform.key(self.person)

    def new_word(self):
        self.words += 1
        return f"p{self.person.number}w{self.words}"

    async def speak(self, *, with_a_file=False):
        uploads = []
        if with_a_file:
            self.files.append(self.new_word())
            uploads = [Upload("notes.txt", "text/plain", self.files[-1].encode())]
        self.said.append(self.new_word())
        return await self.platform.say(self.person, self.said[-1], attachments=uploads)

    def note_erasure(self):
        self.erased.update(self.said, self.files, *chain.from_iterable(self.imported.values()))
        for each in (self.said, self.files, self.imported):
            each.clear()

    def violations(self, export, shown, prompts=(), *, faults):
        """`shown` is the bot's side of the chat. Each fault may cause one repeat of a reply."""
        turns = [turn for turn in export["turns"] if not turn["source_id"]]
        replies = [turn["text"] for turn in turns if turn["role"] == "assistant"]
        found = [
            *self._in_the_store(turns),
            *_differences(
                "file", self.files, [page["text"].strip() for page in export["file_pages"]]
            ),
            *self._in_the_chat(replies, shown, faults),
            *self._in_the_summaries(export["summaries"]),
            *self._back_from_erasure(export, prompts),
        ]
        return [f"{self.user}: {violation}" for violation in found]

    def _in_the_store(self, turns):
        for turn in turns:
            turn["text"] = turn["text"].partition("\n[attached: ")[0]
        kept = [turn["text"] for turn in turns if turn["role"] == "user"]
        yield from _differences("stored message", self.said, kept)
        unanswered = []
        for turn in turns:
            if turn["role"] == "user":
                unanswered.append(turn["text"])
                continue
            if not unanswered or WORD.findall(turn["text"]) != unanswered:
                yield f"the stored reply {turn['text']!r} does not answer {unanswered}"
            unanswered = []
        if unanswered:
            yield f"no stored reply to {unanswered}"

    def _in_the_chat(self, replies, shown, faults):
        copies, unmarked = Counter(), Counter()
        for text in shown:
            if text not in _NOTICES and self.erased.isdisjoint(WORD.findall(text)):
                reply = text.replace(REPEAT_MARK, "").strip()
                copies[reply] += 1
                unmarked[reply] += REPEAT_MARK not in text
        # By first arrival: a process that freezes just before a send makes it when it wakes.
        yield from _differences("delivered reply", replies, list(copies))
        for reply, count in copies.items():
            if unmarked[reply] > 1:
                yield f"unmarked repeat of {reply!r}"
            if count > 1 + faults:
                yield f"{count} copies of {reply!r}"

    def _in_the_summaries(self, summaries):
        for day, imports in self.imported.items():
            texts = [summary["text"] for summary in summaries if summary["day"] == day]
            if len(texts) != len(imports):
                yield f"{len(texts)} summaries of {day}, not {len(imports)}"
            for words in imports:
                if not any(set(words) <= set(WORD.findall(text)) for text in texts):
                    yield f"each summary of {day} leaves out some of {words}"

    def _back_from_erasure(self, export, prompts):
        if back := self.erased.intersection(WORD.findall(json.dumps(export).replace("\\n", " "))):
            yield f"erased, but in the store: {sorted(back)}"
        for prompt in prompts if self.erased else ():
            words = set(WORD.findall(prompt))
            if words.intersection(self.said) and (back := words & self.erased):
                yield f"erased, but in a later prompt: {sorted(back)}"


def _differences(what, expected, found):
    if lost := Counter(expected) - Counter(found):
        yield f"missing {what}: {list(lost)}"
    if extra := Counter(found) - Counter(expected):
        yield f"extra {what}: {list(extra)}"
    if not (lost or extra) and expected != found:
        yield f"{what} out of order: {found}"


def leaks(prompts):
    """Those who keep a ledger are in no room, so their words meet nobody else's."""
    for prompt in prompts:
        owners = set(re.findall(r"\b([pr]\d+)w\d+\b", prompt))
        if len(owners) > 1 and any(owner.startswith("p") for owner in owners):
            yield f"one prompt holds the words of {sorted(owners)}"


def crowd(count, *platforms):
    """People who are spread evenly over the platforms."""
    return [
        Ledger(platforms[number % len(platforms)], Person(f"Person {number}", 1000 + number))
        for number in range(count)
    ]


async def audit(fleet, ledgers, prompts=(), *, faults):
    """Every promise that was broken, once the fleet is idle."""
    violations = [*fleet.crashes(), *leaks(prompts)]
    for ledger in ledgers:
        export = await fleet.people.export(ledger.user)
        shown = ledger.platform.texts_to(ledger.person)
        violations += ledger.violations(export, shown, prompts, faults=faults)
    return violations
