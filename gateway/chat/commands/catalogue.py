"""The chat commands, as /help and Telegram's menu list them."""

from dataclasses import dataclass

from channels.phrases import phrase


@dataclass(frozen=True)
class Verb:
    verb: str
    arguments: str
    purpose: str
    private: bool = False
    """It shows or changes private memory, so it answers only in a private chat."""


CATALOGUE = (
    # Translators: from here on, what each command takes and does, for /help and the menu.
    Verb("new", "", phrase("Start a fresh conversation; memory stays")),
    Verb("stop", "", phrase("Stop the reply that is being written")),
    Verb("memory", "", phrase("List the facts I know about you, and more"), private=True),
    Verb("recall", phrase("QUESTION"), phrase("Search your memory, with dates"), private=True),
    Verb("remember", phrase("TEXT"), phrase("Keep a fact")),
    Verb("correct", phrase("N TEXT"), phrase("Correct fact number N"), private=True),
    Verb(
        "forget",
        phrase("N or TEXT"),
        phrase("Forget a fact, or whatever holds these words"),
        private=True,
    ),
    Verb("incognito", "[off]", phrase("Start or end a talk of which nothing is kept")),
    Verb("history", "off|on", phrase("Answer from memory alone, or with the recent messages")),
    Verb(
        "language",
        phrase("[CODE|auto]"),
        phrase("Choose the language of my own messages; in a group, an admin does"),
    ),
    Verb("timezone", phrase("CITY or ZONE"), phrase("Set your time zone")),
    Verb(
        "reminders",
        "[cancel N|move]",
        phrase("List or cancel reminders, or move them to your zone"),
        private=True,
    ),
    Verb(
        "listen",
        "[on|off]",
        phrase("In a group: say what I keep there; an admin starts or ends it"),
    ),
    Verb("optin", "", phrase("Agree to be heard in this group")),
    Verb("optout", "", phrase("Stop being heard in this group, and remove what you said")),
    Verb("catchup", phrase("[SINCE]"), phrase("Say what you missed in this group")),
    Verb("notes", phrase("[add TEXT|done N]"), phrase("List or change this group's shared notes")),
    Verb(
        "instructions",
        phrase("[TEXT|off]"),
        phrase("Show this group's standing instructions; an admin sets them"),
    ),
    Verb(
        "link",
        phrase("[CODE]"),
        phrase("Share one memory between your accounts"),
        private=True,
    ),
    Verb("unlink", "", phrase("Part this account from those linked to it"), private=True),
    Verb(
        "connect",
        phrase("[SERVER]"),
        phrase("Sign in to a service, so that I can use it for you"),
        private=True,
    ),
    Verb("disconnect", phrase("SERVER"), phrase("Sign out of a service"), private=True),
    Verb("usage", "", phrase("Show what you've used today"), private=True),
    Verb("privacy", "", phrase("Say what I keep, for how long, and who can read it")),
    Verb("export", "", phrase("Get everything I keep about you, as a file"), private=True),
    Verb(
        "import",
        "[cancel]",
        phrase("Bring your history from another app: send its export with this command"),
        private=True,
    ),
    Verb("forgetme", "", phrase("Erase everything I keep about you")),
    Verb("help", "", phrase("List these commands")),
)

MENU = tuple((entry.verb, entry.purpose) for entry in CATALOGUE)
PRIVATE_VERBS = frozenset(entry.verb for entry in CATALOGUE if entry.private)
# Somebody who is no longer allowed may still take their data away, or have it erased.
PRIVACY_VERBS = {
    "privacy",
    "forgetme",
    "export",
    "optout",
    "disconnect",
    "yes",
    "no",
    "confirm",
    "cancel",
}
