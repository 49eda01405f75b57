"""The commonest statements in Spanish, German, Russian, Chinese and Japanese."""

from typing import NamedTuple

from gateway.memory.patterns.rules import Rule


class _Language(NamedTuple):
    """Each form is a pattern in which `@` stands for what is named, liked and so on."""

    thing: str
    name: str
    home: str
    employer: str
    allergy: str
    dislikes: str
    likes: str

    def rules(self) -> tuple[Rule, ...]:
        value, key = f"(?P<value>{self.thing})", f"(?P<key>{self.thing})"
        return (
            Rule(self.name.replace("@", value), "name", 10, "name"),
            Rule(self.home.replace("@", value), "detail", 8, "home"),
            Rule(self.employer.replace("@", value), "detail", 8, "employer"),
            Rule(self.allergy.replace("@", key), "detail", 10, "allergy:{}"),
            Rule(self.dislikes.replace("@", key), "preference", 6, "likes:{}", affirms=False),
            Rule(self.likes.replace("@", key), "preference", 6, "likes:{}"),
        )


def _words(*, never: str, until: str) -> str:
    """A few words, none of which points at the conversation or negates it."""
    word = rf"(?!(?:{never})\b)[\w'&-]+"
    return rf"{word}(?:~{word}){{0,5}}?(?=~?(?:[^\w\s'&-]|$)|~(?:{until})\b)"


_SPANISH = _Language(
    thing=_words(
        never="est[oae]s?|es[oae]s?|tus?|que|cómo|lo|ello|casa|mucho|nada",
        until="porque|pero|desde|ahora|como|con",
    ),
    name=r"(?:yo~)?(?:me~llamo|mi~nombre~es)~@",
    home=r"(?:ahora~)?(?:yo~)?(?:vivo~en|me~(?:mudé|he~mudado)~a)~(?!una?\b)@",
    employer=r"(?:ahora~)?(?:yo~)?trabajo~(?:en|para)~(?=(?-i:\p{Lu})|una?~(?!proyecto))@",
    allergy=r"(?:soy~al[eé]rgic[oa]|tengo~alergia)~al?~@",
    dislikes=r"(?:ahora~)?(?:(?:a~mí~)?(?:ya~)?no~me~gustan?(?:~nada)?|odio|detesto|no~soporto)~@",
    likes=r"(?:ahora~)?(?:a~mí~)?(?:me~(?:gustan?(?:~mucho)?|encantan?)|adoro|prefiero)~@",
)

_NOW = r"(?:(?:jetzt|nun|inzwischen|sehr|wirklich)~)?"
_GERMAN = _Language(
    thing=_words(
        never="das|es|dich|sie|ihn|dein\\w*|dies\\w*|nicht|kein\\w*|wie|hause",
        until="weil|aber|seit|als|mit|mehr|sehr|gerne?|allergisch|(?:gar~|überhaupt~)?nicht",
    ),
    name=r"(?:ich~hei(?:ß|ss)e|mein~name~ist)~@(?!~nicht)",
    home=rf"ich~(?:wohne|lebe)~{_NOW}in~(?!eine[mr]\b|angst)@(?!~nicht)",
    employer=rf"ich~arbeite~{_NOW}(?:als~\w+~)?(?:bei|für)~@(?!~nicht)",
    allergy=r"ich~(?:bin~(?:allergisch~|(?=.*allergisch)(?!.*nicht))|habe~eine~allergie~)gegen~@",
    dislikes=rf"ich~(?:hasse~{_NOW}|mag~{_NOW}keine?n?~|mag~(?=.*\bnicht\b))@",
    likes=rf"ich~(?:mag|liebe|(?:esse|trinke)~gerne?)~{_NOW}@",
)

_I = r"(?:теперь~)?я~(?:(?:теперь|сейчас|очень|больше)~)?"
_RUSSIAN = _Language(
    thing=_words(
        never="эт\\w+|тебя|вас|его|е[её]|их|тво\\w+|ваш\\w*|как|когда|что|не|страхе|основном",
        until="потому|но|уже|теперь|с",
    ),
    name=r"(?:меня~зовут|мо[её]~имя)~@",
    home=rf"(?:{_I})?(?:живу|переехала?)~во?~@",
    employer=rf"(?:{_I})?работаю~(?:\w+[ое]м~)?(?:в|на)~(?=(?-i:\p{{Lu}})|компании|банке|школе)@",
    allergy=r"у~меня~аллергия~на~@",
    dislikes=rf"(?:(?:{_I})?(?:не~люблю|ненавижу|терпеть~не~могу)|мне~(?:больше~)?не~нрав[ия]тся)~@",
    likes=rf"(?:(?:{_I})?(?:люблю|обожаю)|мне~(?:очень~)?нрав[ия]тся)~@",
)

_CLOSE = r"(?=[，。！,.!]|$)"
_CHINESE = _Language(
    thing=r"(?![的了])[^\W你您这這那它他她谁誰什哪吗嗎]{1,12}?",
    name=rf"我(?:叫|的名字[是叫])(?![了车外])(?=\p{{Han}}{{1,4}}{_CLOSE}|~?[a-z])~?@{_CLOSE}",
    home=rf"我(?:现在|現在|目前)?(?:住在|搬到了?)@了?{_CLOSE}",
    employer=rf"我(?:现在|現在|目前)?在(?!家|努力|认真|找)~?@~?(?:工作|上班){_CLOSE}",
    allergy=r"我[对對]@(?<![不没])(?:过敏|過敏)",
    dislikes=rf"我(?:现在|現在)?(?:很|最|非常)?(?:不再?喜[欢歡]|讨厌|討厭|不[爱愛])[吃喝]?@了?{_CLOSE}",
    likes=rf"我(?:现在|現在)?(?:很|最|非常|特别)?(?:喜[欢歡]|[爱愛](?=[吃喝]))[吃喝]?@{_CLOSE}",
)

_WATASHI = r"(?:(?:私|わたし|僕|俺)は、?)?(?:今は?)?"
_DESU = r"(?:です|だ)?よ?(?=[。！.!]|$)"
_JAPANESE = _Language(
    # A topic marker inside would make the sentence about someone else.
    thing=r"(?![こそあ][れの]|あなた|君|彼)[^\Wはがも]{1,16}?",
    name=rf"(?:(?:私|わたし|僕)の)?名前は@{_DESU}|{_WATASHI}@と申します",
    home=rf"{_WATASHI}@に(?:住んで(?:います|いる|ます|る)|引っ越しました){_DESU}",
    employer=rf"{_WATASHI}(?!家|自宅)@(?:で働いて|に勤めて)(?:います|いる|ます|る){_DESU}",
    allergy=rf"{_WATASHI}@の?アレルギー(?:があります|がある)?{_DESU}",
    dislikes=rf"{_WATASHI}@が(?:大?嫌い|苦手|好き(?:では|じゃ)(?:ない|ありません)){_DESU}",
    likes=rf"{_WATASHI}@が大?好き{_DESU}",
)

RULES = tuple(
    rule
    for language in (_SPANISH, _GERMAN, _RUSSIAN, _CHINESE, _JAPANESE)
    for rule in language.rules()
)
