"""Statements in English. The first rule that matches a clause wins, so narrow ones come first."""

from gateway.memory.patterns import english_words as w
from gateway.memory.patterns.english_words import (
    DO_NOT,
    END,
    I_AM,
    I_DID,
    I_HAVE,
    ME,
    PHRASE,
    THING,
)
from gateway.memory.patterns.rules import Rule

_PLEASE = r"(?:please,?~)?"
_STANDING = rf"""(?=
    {_PLEASE} (?:I~(?:want|need)~you~to~|I'd~like~you~to~|you~(?:should|must)~)?
    (?: (?:always|never|don't~ever|stop)~{w.REPLY_VERB}
      | (?:from~now~on|going~forward|in~(?:the~)?future),?~{_PLEASE}
        (?:always~|never~|don't~|do~not~|only~)?(?:{w.REPLY_VERB}|keep~|no~)
      | (?:always~)?keep~(?:all~)?(?:your~)?(?:answers|replies|responses)~
      | (?:don't~)?{w.REPLY_VERB}.*~(?:from~now~on|going~forward)
    ))"""
# An instruction with a condition or a second part is more than a setting, and replaces nothing.
_SETTING = rf"{_STANDING}(?!.*\b(?:and|when|for|about|except|code|translate)\b)"
_NEGATION = r"(?=(?P<not>.*\b(?:never|don't|not|stop|no)\b)?)"

_INSTRUCTIONS = (
    Rule(
        rf"{_SETTING}{_NEGATION}.*~in~(?P<value>{w.LANGUAGE})", "instruction", 9, "reply:language"
    ),
    Rule(
        rf"{_SETTING}(?!.*\b(?:never|don't|not|stop)\b).*\b"
        r"(?:brief(?:ly)?|short|concise(?:ly)?|(?P<not>detail(?:ed)?|at~length))\b",
        "instruction",
        9,
        "reply:length",
    ),
    Rule(rf"{_SETTING}{_NEGATION}.*\bemojis?\b", "instruction", 9, "reply:emoji"),
    Rule(_STANDING, "instruction", 9),
)

_PLACE = (
    r"(?!(?:an?|the(?!~(?-i:\p{Lu}))|my|your|this|that|it|fear|hope|denial|constant|peace)\b)"
    rf"(?P<value>[^,;:!(]{{1,60}}?)(?:{END}|(?=~(?:with|from|as|on|and)\b))"
)
_EMPLOYER = (
    r"(?!(?:home|night|nights|free|fun|hours|weekends|least|most|times|it|this|that|them|you|\d+"
    r"|my|about|being|getting|an?~(?:living|while|bit|few|slow|fast|hour|day|week|couple))\b)"
    rf"(?P<value>[^,;:!(]{{1,60}}?)(?:{END}|(?=~(?:in|on|and)\b))"
)
_A_JOB = rf"an?~(?P<value>(?:[\w-]+~){{0,2}}{w.OCCUPATION})"
_LONG_AGO = r".*\b(?:in~\d{4}|years~ago|when~I|as~a~(?:child|kid))"

_IDENTITY = (
    Rule(
        rf"my~(?:full~)?name(?:~is|'s)~(?:actually~)?(?P<value>{w.ANY_NAME})(?:{END}|~and\b)",
        "name",
        10,
        "name",
    ),
    Rule(rf"{I_AM}(?:called~)?(?P<value>{w.NAME})(?<!'s)(?:{END}|~from\b)", "name", 10, "name"),
    Rule(
        rf"{_PLEASE}(?:(?:you~can~|just~|everyone~|friends~)?calls?~me|I~go~by)~(?P<value>{w.NAME}){END}",
        "name",
        10,
        "nickname",
    ),
    Rule(rf"{I_AM}(?P<value>\d\d?)(?:~years~old|[.!]?$)", "detail", 6, "age"),
    Rule(rf"(?:{I_AM}(?:originally~)?|I~come~)from~(?={w.CAPITAL}){_PLACE}", "detail", 6, "origin"),
    Rule(rf"(?:(?:I|we)~{w.ADVERBS}live|{I_AM}(?:living|based))~in~{_PLACE}", "detail", 8, "home"),
    Rule(
        rf"(?!{_LONG_AGO}){I_DID}(?:moved|relocated)~(?:back~|from~[\w\x20]+~)?to~"
        rf"(?={w.CAPITAL})(?!{w.SOFTWARE}){_PLACE}",
        "detail",
        8,
        "home",
    ),
    Rule(
        rf"""(?!{_LONG_AGO})
        (?: {ME}work(?:~as~an?~[\w\x20-]+?)? | {I_AM}(?:working(?=~\w+~{w.CAPITAL})|employed)
          | {I_AM}an?~(?:[\w-]+~){{0,2}}{w.OCCUPATION}(?=~at~{w.CAPITAL})
          | {I_DID}(?:started~work(?:ing)?|(?:started|got|took)~(?:a|my)~(?:new~)?job)
          | my~new~job~is
        )~(?:at|for)~{_EMPLOYER}""",
        "detail",
        8,
        "employer",
    ),
    Rule(
        rf"{ME}{DO_NOT}work~(?:at|for)~(?=.*any~?more|(?<=longer.*)){_EMPLOYER}",
        "detail",
        7,
        "employer",
        affirms=False,
    ),
    Rule(
        rf"{ME}{DO_NOT}live~in~(?=.*any~?more|(?<=longer.*)){_PLACE}",
        "detail",
        7,
        "home",
        affirms=False,
    ),
    Rule(rf"{I_DID}(?:quit|lost|left)~my~job\b", "event", 7),
    Rule(rf"{ME}work~as~an?~(?P<value>{PHRASE})", "detail", 8, "occupation"),
    Rule(rf"{I_AM}{_A_JOB}(?:{END}|~(?:at|in|and|by)\b)", "detail", 8, "occupation"),
    Rule(rf"I~used~to~(?:work~(?:at|for|as)|live~in)~{THING}", "detail", 4),
    Rule(
        rf"{ME}(?:live~(?:alone|with~my|in~an?~(?:\w+~)?(?:flat|house|apartment))|speak~(?:fluent~)?{w.LANGUAGE})",
        "detail",
        6,
    ),
    Rule(
        rf"{I_AM}(?P<value>married|single|divorced|engaged|widowed)(?:{END}|~to~{w.CAPITAL})",
        "relationship",
        7,
        "marital status",
    ),
)

_NO_LONGER = r"(?P<not>not~|no~longer~)?"
_HEALTH = (
    Rule(
        rf"{I_AM}{_NO_LONGER}(?:\w+ly~|very~)?allergic~to~(?P<key>{THING})",
        "detail",
        10,
        "allergy:{}",
    ),
    Rule(
        rf"{I_HAVE}an?~(?:\w+~)?(?:allergy|intolerance)~to~(?P<key>{THING})",
        "detail",
        10,
        "allergy:{}",
    ),
    Rule(
        rf"{I_HAVE}an?~(?:(?:severe|mild|serious|bad)~)?(?P<key>\w+(?:~\w+)?)~allergy\b",
        "detail",
        10,
        "allergy:{}",
    ),
    Rule(
        rf"(?:{I_AM}{_NO_LONGER}|{I_DID}(?:went|gone|became|been)~)(?:an?~)?(?:strict~)?(?P<value>{w.DIET})",
        "preference",
        9,
        "diet",
    ),
    Rule(rf"{ME}(?:follow|keep|eat|adhere~to)~an?~[^,;]{{1,50}}~diet\b", "preference", 8),
    Rule(
        rf"(?:{I_AM}{_NO_LONGER}|{I_HAVE})(?:type~\w+~)?(?P<key>{w.CONDITION})",
        "detail",
        9,
        "health:{}",
    ),
)

_LIKES = rf"""(?: {ME}(?:love|like|enjoy|adore|prefer) | I've~always~(?:loved|liked|enjoyed)
    | {I_AM}(?:an?~(?:big~|huge~)?fan~of|into|fond~of|keen~on|passionate~about|crazy~about)
    | {I_HAVE}a~(?:\w+~)?(?:preference|passion)~for )"""
_DISLIKES = rf"""(?: {ME}(?:hate|dislike|detest|despise|loathe|(?:can'?t|cannot)~(?:stand|bear))
    | {ME}{DO_NOT}(?:like|love|enjoy|care~for)
    | {I_AM}(?:not|no~longer)~(?:really~)?
      (?:an?~(?:big~|huge~)?fan~of|into|fond~of|keen~on|interested~in)
    | {I_AM}averse~to | {I_HAVE}no~interest~in
    | {I_HAVE}an?~(?:\w+~)?(?:dislike|aversion|distaste)~(?:for|of|to) )"""
_OBJECT = rf"~(?:to~eat~|eating~)?(?P<key>{THING})"

_TASTES = (
    Rule(
        rf"{ME}prefer~(?!{w.POINTING})(?P<key>(?P<value>[^,;]+?)~(?:over|to|rather~than)~{PHRASE})",
        "preference",
        6,
        "prefers:{}",
    ),
    Rule(_DISLIKES + _OBJECT, "preference", 6, "likes:{}", affirms=False),
    Rule(_LIKES + _OBJECT, "preference", 6, "likes:{}"),
    Rule(
        rf"(?!{w.POINTING})(?P<key>\w+(?:~\w+)?)~(?:is|are)~my~favou?rites?(?:~food|~snack)?{END}",
        "preference",
        6,
        "likes:{}",
    ),
    Rule(
        rf"my~favou?rite~(?!part|thing|one|bit)(?P<key>[\w\x20]{{1,30}}?)~(?:is|are)~(?:now~)?(?P<value>(?:the~)?{THING})",
        "preference",
        6,
        "favourite:{}",
    ),
    Rule(
        rf"{ME}(?:{DO_NOT}|can'?t~|cannot~)(?:eat|drink|consume|wear)~(?P<key>{THING})(?!~today)",
        "preference",
        7,
        "consumes:{}",
        affirms=False,
    ),
    Rule(rf"{ME}(?:eat|drink)~(?P<key>{THING})~(?:now|again)", "preference", 6, "consumes:{}"),
    Rule(rf"{ME}(?:(?:try~to~)?avoid|refuse~to)~(?P<key>{THING})", "preference", 6, "avoids:{}"),
    Rule(rf"{I_AM}(?:afraid|scared|terrified)~of~(?P<key>{THING})", "preference", 6, "fears:{}"),
    Rule(
        rf"I~(?:only|exclusively|always|never|usually)~(?:drive|buy|use|eat|drink|fly|wear)~{THING}",
        "preference",
        5,
    ),
)

_MY_RELATIVE = rf"my~(?:(?:best|older|younger|little|big|eldest|youngest)~)?{w.RELATIVE}"
_NAMED = r"(?:'s~name~is|~is~(?:called|named))"
_PEOPLE = (
    Rule(
        rf"my~(?P<key>{w.ONLY_ONE})(?:{_NAMED}|~is)~(?P<value>{w.NAME}){END}",
        "relationship",
        8,
        "my:{}:name",
    ),
    Rule(rf"{_MY_RELATIVE}(?:{_NAMED}~\w|~is~(?:Dr\.?~)?{w.NAME}{END})", "relationship", 7),
    Rule(
        rf"""{_MY_RELATIVE}(?:,?~{w.NAME},?)?~
        (?: (?:is|are)~(?:an?~(?!bit|little|lot|big|huge|great|real)
              |{w.DIET}|{w.CONDITION}|allergic|from~|\d)
          | (?:lives?|works?|stud(?:y|ies))~ | has~{w.CONDITION} | died | passed~away
          | (?:loves?|likes?|hates?|doesn't~eat)~{THING} )""",
        "relationship",
        6,
    ),
    Rule(
        rf"(?:{I_HAVE}|we~have~)(?:an?|one|two|three|four|five|\d)~(?:[\w-]+~){{0,2}}{w.RELATIVE}"
        rf"(?:{END}|~(?:named|called|and)\b)",
        "relationship",
        7,
    ),
)

_MY = r"my~(?!question|point|guess|problem|issue|error|answer|idea|concern|goal|plan)"
_NOUN = r"(?:[\w'-]+~){0,2}"
_IS = r"~(?:is|are|has~changed~to)~(?:now~|actually~)?"
_BELONGINGS = (
    Rule(
        rf"{_MY}(?P<key>{_NOUN}\w+){_IS}(?:now~|dark~|light~|bright~)?(?P<value>{w.COLOUR}){END}",
        "detail",
        4,
        "my:{}:colour",
    ),
    Rule(
        rf"{_MY}(?P<key>{_NOUN}{w.NUMBERED}){_IS}(?P<value>\S*\d[\w\x20+-]*?){END}(?<![a-z]{{4}})",
        "detail",
        6,
        "my:{}",
    ),
    Rule(
        rf"{_MY}(?P<key>{_NOUN}{w.ATTRIBUTE}){_IS}(?=.*(?:[\d@/]|(?-i:\p{{Lu}}(?![\x20']))))"
        r"(?!not|due|going|too|coming)(?P<value>.+)",
        "detail",
        6,
        "my:{}",
    ),
    Rule(rf"{_MY}{_NOUN}\w+{_IS}(?:called|named|an?(?=~(?:\d{{4}}~)?{w.CAPITAL}))~", "detail", 5),
    Rule(rf"{ME}(?:own|drive|ride)~an?~(?!lot|bit)\w", "detail", 5),
    Rule(rf"{ME}play~(?:the~\w+{END}|\w+~(?:every|on~\w+days))", "detail", 5),
    Rule(rf"{I_AM}(?:studying|learning(?=~{w.CAPITAL})|training~for)~{THING}", "detail", 5),
)

_PAST_EVENTS = (
    Rule(rf"(?:{w.PAST},?~)?{I_DID}{w.MILESTONE}", "event", 7),
    Rule(
        rf"(?=.*\b{w.PAST})(?:[\w\x20]{{0,16}}{w.PAST},?~)?{I_DID}{w.NOTABLE_DEED}~(?!(?:it|this|that|them|to~(?:bed|sleep))\b)",
        "event",
        4,
    ),
)
_PLANS = (
    Rule(
        rf"""(?=.*\b{w.FUTURE})(?:{w.FUTURE},?~)?
        (?: (?:{I_HAVE}(?:an?|my)|my)~{_NOUN}{w.OCCASION}
          | (?:{I_AM}|we're~)(?:(?:flying|moving|travell?ing|going)~to~{w.CAPITAL}|getting~married)
        )""",
        "event",
        5,
    ),
)

RULES = (
    *_INSTRUCTIONS,
    *_IDENTITY,
    *_HEALTH,
    *_TASTES,
    *_PEOPLE,
    *_BELONGINGS,
    *_PAST_EVENTS,
    *_PLANS,
)
