"""Joining two accounts into one memory.

A code alone links nothing: somebody could be talked into typing one. So each side is shown the
other account's name and must agree.
"""

import re
import secrets
from dataclasses import asdict, replace
from functools import partial

from channels.contract import Address
from gateway.chat import confirmations, notices
from gateway.chat.commands.handler import Answer, Handler
from gateway.chat.confirmations import Link, ProposeLink
from gateway.chat.job import Change, Job, Result
from gateway.memory.conversations import Conversation
from gateway.people import languages, relaying
from gateway.settings import Settings
from gateway.text.strings import one_line
from gateway.text.translation import Translator
from sessionstore import sessions
from sessionstore.accounts import links
from sessionstore.errors import Erased, Stale
from sessionstore.records import Session
from sessionstore.store import Store
from sessionstore.transaction import Transaction

CODE_SECONDS = 600
ATTEMPTS_AN_HOUR = 5
# Without the letters and digits that are mistaken for each other.
_ALPHABET = "ABCDEFGHJKMNPQRSTWXYZ23456789"


class Linking:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self.handlers: dict[str, Handler] = {"link": self.link, "unlink": self.unlink}

    async def link(self, job: Job, argument: str) -> Answer:
        if argument:
            return await self._store.read(_redeem, job, re.sub(r"\W", "", argument).upper())
        code = "".join(secrets.choice(_ALPHABET) for _ in range(10))
        shown = f"{code[:5]}-{code[5:]}"
        return Result.of(
            job.tr(
                "Your link code is {code}\n"
                "From your other account, send me /link and the code in a direct message (on "
                "Slack and Matrix, !link). It works once, for 10 minutes. Give it to nobody else.",
                code=shown,
            ),
            lambda tx: links.offer(tx, job.session.id, code, asdict(job.address), CODE_SECONDS),
        )

    async def unlink(self, job: Job, _: str) -> Answer:
        if len(await self._store.read(sessions.linked, job.session.id)) == 1:
            return job.tr("This account isn't linked to another.")
        said = job.tr("Unlinked. Each account keeps what I first learnt through it.")
        return Result.of(said, lambda tx: links.part(tx, job.session.id))

    async def confirmed(self, job: Job, action: ProposeLink | Link) -> Answer:
        try:
            other = await self._store.read(sessions.get, action.other_session)
        except Erased:
            return notices.failure(job.tr("The other account no longer exists."))
        there, theirs = action.other_address, languages.for_person(other, self._settings)
        if isinstance(action, Link):
            told = Result.of(
                _linked(job.session, theirs), lambda tx: links.join(tx, job.session.id, other.id)
            )
            return Result.of(_linked(other, job.tr), _through(other, there, told))
        conversation = Conversation.at(there, other, job.keys, self._settings)
        ask = Link(other_session=job.session.id, other_address=job.address)
        question = _question(job.session, theirs)
        asked = confirmations.ask_at(job.keys, conversation, there, question, ask, theirs)
        said = job.tr(
            "Now confirm from {account}, where I've asked the same.", account=_named(other)
        )
        return Result.of(said, _through(other, there, asked))


def _redeem(tx: Transaction, job: Job, code: str) -> Answer:
    failed = tuple(at for at in job.session.profile.failed_links if at > tx.now - 3600)
    if len(failed) >= ATTEMPTS_AN_HOUR:
        return notices.failure(job.tr("Too many wrong codes. Please try again in an hour."))
    if not (offered := links.find(tx, code)):
        wrong = notices.failure(
            job.tr("That code is wrong, used or expired. Please make a new one.")
        )
        return Result.of(wrong, job.set_profile(failed_links=(*failed, tx.now)))
    other, used = sessions.get(tx, offered.session_id), partial(_use, code=code)
    if other.person_id == job.session.person_id:
        same = notices.failure(
            job.tr("That code is from this memory already. Use another account.")
        )
        return Result.of(same, used)
    action = ProposeLink(other_session=other.id, other_address=Address(**offered.address))
    asked = confirmations.ask(job, _question(other, job.tr), action)
    return replace(asked, changes=[used, *asked.changes])


def _use(tx: Transaction, code: str) -> None:
    if not links.redeem(tx, code):
        raise Stale("the code was used meanwhile")


def _through(other: Session, address: Address, result: Result) -> Change:
    """By the other session's inbox, since this process may not have its channel."""

    def relay(tx: Transaction) -> None:
        try:
            for change in result.changes:
                change(tx)
            relaying.relay(tx, other.id, address, result.replies[0])
        except Erased:
            raise Stale("the other account was erased meanwhile") from None

    return relay


def _question(other: Session, tr: Translator) -> str:
    return tr(
        "Link this account with {account}? Each could then read and erase everything that I keep "
        "for the other. Agree only if both are yours.",
        account=_named(other),
    )


def _linked(other: Session, tr: Translator) -> str:
    return tr(
        "Linked with {account}: you have one memory. {slash}unlink parts them.",
        account=_named(other),
    )


def _named(session: Session) -> str:
    profile = session.profile
    return f"{one_line(profile.name, 80)} ({profile.user})" if profile.name else profile.user
