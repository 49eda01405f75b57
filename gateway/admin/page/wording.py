"""The store's names and numbers, in words for somebody who is not a programmer."""

from collections.abc import Callable

from gateway.text.strings import dollars

NOTICES = {
    "allowed": "Approved. The bot now answers them.",
    "blocked": "Blocked, on all their accounts. They can still export or erase their own data.",
    "blocked, unlisted": "Blocked. They were erased, so no key is kept, and they are on no list.",
    "all allowed": "Approved, except for whoever is blocked by name. See the list below.",
    "all blocked": "Blocked, except for whoever is approved by name. See the list below.",
    "reset": "The decision is taken back.",
    "declined": "Declined. They are told, and can ask again in a week.",
    "decided": "That request was decided already, or has expired.",
    "invitation gone": "That invitation can no longer be used. The audit log says if somebody did.",
    "uninvited": "The invitation is revoked.",
    "budget": "The budget is saved.",
    "closed": "This person's content is closed.",
    "lapsed": "This person's content was closed meanwhile, so nothing was done. Open it again.",
    "corrected": "The fact is corrected, and holds from now on.",
    "corrected, in place of another": "The fact is corrected, and holds from now on. Another "
    "that contradicted it is marked as no longer true.",
    "corrected, but past": "The fact is corrected. It names a time that is over, so the bot "
    "recalls it only as past.",
    "fact gone": "That fact is gone already.",
    "redacted": "The fact is corrected. Something in it looked like a secret, and was left out.",
    "removed": "The fact is removed, with the messages that it came from.",
    "pruned": "What was held back is deleted.",
    "retried": "The message is back in the queue.",
    "retried already": "The message is no longer set aside: it was tried again, or has gone.",
    "not retried": "Its sender is blocked or not approved, so the message stays set aside.",
    "kept": "The request is declined, and the person has been told. Nothing was erased.",
    "kept, untold": "The request is declined, but the person could not be reached. Please tell "
    "them yourself.",
    "no request": "That request is no longer open.",
    "listening": "Listening is on. The bot tells the group, and stops again if it cannot.",
    "stopped": "Listening is off. What was heard is no longer used, and goes as it expires.",
    "cleared": "The room's memory is deleted.",
    "erased": "Erased. Download the receipt for your records.",
    "told": "Erased, and the person has been told. Download the receipt for your records.",
    "untold": "Erased, but the person could not be reached. Please tell them yourself.",
}

WARNINGS = {"lapsed", "not retried", "untold", "kept, untold", "corrected, but past"}
"""The notices that say that something did not go as meant."""

FACT_ROUTES = {"profile": "In the profile", "recall": "Recalled", "search": "Searched for"}

PERIODS = {"day": "24 hours", "week": "7 days", "month": "30 days"}

REASONS = {
    "support request": "They asked for help",
    "privacy request": "They asked about their data",
    "fault": "I am looking into a fault",
    "abuse report": "I am looking into a report of abuse",
}

TABLES = {
    "sessions": "Accounts, with name and settings",
    "turns": "Messages and replies",
    "files": "Files",
    "file_pages": "Pages of files",
    "facts": "Facts",
    "summaries": "Daily summaries",
    "room_members": "Consents to be heard in a room",
    "room_texts": "Notes, digests and replies made from their words",
    "reminders": "Reminders",
    "traces": "Traces of replies",
    "inbox": "Messages not yet answered",
    "outbox": "Replies not yet sent",
    "imports": "Records of imports",
    "confirmations": "Open questions",
    "access_requests": "Requests to be let in",
    "link_codes": "Link codes",
    "import_requests": "Imports under way",
    "sign_ins": "Records of sign-ins",
    "channel_secrets": "Keys and addresses of private chats",
    "api_tokens": "Application tokens",
    "access": "Approval, block or budget",
    "usage": "Daily token counts",
    "costs": "Daily costs, by model and work",
    "audit": "Audit log entries",
    "erasures": "Records of erasure",
    "withdrawals": "Opt-outs from rooms",
    "key_withdrawals": "Opt-outs from rooms, in the key store",
    "session_keys": "Markers of destroyed keys",
}

WORK = {
    "chat": "Replies",
    "descriptions": "Describing pictures",
    "facts": "Learning facts",
    "summaries": "Daily summaries",
    "digests": "Rooms' digests",
    "imports": "Reading imports",
}

VERDICTS = {
    "erased": ("good", "Verified: nothing is left"),
    "never known": ("good", "Never known here: nothing is kept"),
    "present": ("warn", "Data is kept: this person was not erased"),
    "returned": ("good", "Verified: nothing is left of what was erased"),
    "incomplete": ("bad", "Erased, but something is left"),
}

TONES = {
    **dict.fromkeys(["allowed", "working", "answered", "listening"], "good"),
    **dict.fromkeys(["not approved", "warning", "notice", "delayed", "unconfirmed"], "warn"),
    **dict.fromkeys(["blocked", "failing", "not delivered"], "bad"),
}

FAILURES = {
    403: "That was refused",
    404: "Nothing is here",
    422: "That cannot be done",
    503: "The database cannot be used just now",
}


def compact(number: float) -> str:
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return f"{number:.3g}"


def money(usd: float | None) -> str:
    return "Unpriced" if usd is None else dollars(usd)


def in_unit(unit: str) -> Callable[[float], str]:
    return dollars if unit == "dollars" else lambda tokens: f"{compact(tokens)} tokens"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if 0 < seconds < 1 else f"{round(seconds, 1):g} s"


def percent(share: float) -> str:
    return f"{share:.0%}"
