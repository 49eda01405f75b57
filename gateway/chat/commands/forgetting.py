"""Commands that correct memory, or take things out of it."""

from channels.contract import Reply
from gateway.chat import confirmations, notices
from gateway.chat.commands.outcome import (
    Change,
    Handler,
    Outcome,
    first_word,
    number_in,
    numbered,
)
from gateway.chat.confirmations import Forget
from gateway.chat.visit import Visit
from gateway.memory import forgetting
from gateway.memory.embeddings import Embeddings
from gateway.memory.forgetting import Plan, Target
from gateway.memory.learning import MAX_FACT_BYTES
from gateway.memory.redaction import redact
from gateway.text import shorten
from sessionstore import facts
from sessionstore.records import Ref
from sessionstore.store import Store
from sessionstore.transaction import Transaction
from sessionstore.visibility import PRIVATE, Scope

# Words that match more messages than this may be vaguer than the person meant.
_MESSAGES_WITHOUT_ASKING = 3


class Forgetting:
    def __init__(self, store: Store, embeddings: Embeddings) -> None:
        self._store = store
        self._embeddings = embeddings
        self.handlers: dict[str, Handler] = {"forget": self.forget, "correct": self.correct}

    async def forget(self, visit: Visit, argument: str) -> Outcome:
        if not argument:
            return notices.failure(
                f"Say what: {visit.slash}forget 3 for a fact in {visit.slash}memory, or "
                f"{visit.slash}forget locker code. {visit.slash}forgetme erases everything."
            )
        number = number_in(argument)
        fact = await self._fact_numbered(visit, number) if number else None
        if number is not None and number < 100 and not fact:
            return _no_such_fact(visit)
        target = Target(facts=(fact,)) if fact else Target(words=argument)
        plan = await self._store.read(forgetting.plan, visit.conversation.scope, target)
        if plan.empty:
            return _no_such_fact(visit) if fact else "I keep nothing that holds all those words."
        messages = sum(turn.role == "user" for turn in plan.turns)
        wide = not fact and (len(plan.facts) > 1 or messages > _MESSAGES_WITHOUT_ASKING)
        if not (plan.lost or wide):
            return _carry_out(plan)
        action = Forget(target=target, audience=PRIVATE)
        return lambda tx: confirmations.ask(
            tx, visit.conversation, visit.address, plan.describe(), action
        )

    async def confirmed(self, visit: Visit, action: Forget) -> Outcome:
        scope = Scope(visit.session.id, action.audience)
        plan = await self._store.read(forgetting.plan, scope, action.target)
        return "That is already gone." if plan.empty else _carry_out(plan)

    async def correct(self, visit: Visit, argument: str) -> Outcome:
        word, text = first_word(argument)
        if not (number := number_in(word)) or not text:
            return notices.failure(
                f"Give the fact's number and what is right: {visit.slash}correct 2 I live in Lyon"
            )
        fact = await self._fact_numbered(visit, number)
        safe = redact(shorten(text, MAX_FACT_BYTES))

        def change(tx: Transaction) -> Reply | str:
            if not fact or not forgetting.correct(tx, visit.conversation.scope, fact, safe.text):
                return _no_such_fact(visit)
            told = f"\n{notices.redacted(safe.kinds)}" if safe.kinds else ""
            return f"Fact {number} is now: {safe.text}{told}"

        self._embeddings.note(visit.session.id)
        return change

    def clear(self, visit: Visit) -> Change:
        def clear(tx: Transaction) -> str:
            forgetting.clear(tx, visit.session.id)
            return "Your memory is cleared. Your settings and reminders are as they were."

        return clear

    async def _fact_numbered(self, visit: Visit, number: int) -> Ref | None:
        """By the last list shown, so removing fact 3 does not renumber fact 4."""
        listed = visit.session.profile.listed_facts
        if not listed:
            known = await self._store.read(facts.readable, visit.conversation.scope)
            listed = tuple(fact.ref for fact in known)
        return numbered(listed, number)


def _carry_out(plan: Plan) -> Change:
    def forget(tx: Transaction) -> str:
        forgetting.carry_out(tx, plan)
        return f"Forgotten: I removed {plan.totals()}."

    return forget


def _no_such_fact(visit: Visit) -> Reply:
    return notices.failure(f"There is no fact with that number. {visit.slash}memory lists them.")
