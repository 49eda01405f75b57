"""How six languages speak of dates, spelled as `terms.fold` leaves them."""

import re
from collections.abc import Mapping
from typing import Generic, Literal, TypeVar

Unit = Literal["day", "week", "weekend", "month", "year"]

_Meaning = TypeVar("_Meaning")


class Phrases(Generic[_Meaning]):
    """Meanings, each with its spellings separated by commas."""

    def __init__(self, spellings: Mapping[_Meaning, str]) -> None:
        self._meanings = {
            phrase.strip(): meaning
            for meaning, phrases in spellings.items()
            for phrase in phrases.split(",")
        }
        self.pattern = "|".join(sorted(self._meanings, key=len, reverse=True))
        # Not \b, because Chinese and Japanese put no space around a word.
        self._whole = re.compile(f"(?<![a-zа-я])(?:{self.pattern})(?![a-zа-я])")

    def __getitem__(self, phrase: str) -> _Meaning:
        return self._meanings[phrase]

    def find(self, text: str) -> _Meaning | None:
        """The meaning of the first of these phrases in the text."""
        match = self._whole.search(text)
        return self[match[0]] if match else None


MONTHS = Phrases(
    {
        1: "january, jan, enero, januar, январь, января, январе",
        2: "february, feb, febrero, februar, февраль, февраля, феврале",
        3: "march, mar, marzo, marz, maerz, март, марта, марте",
        4: "april, apr, abril, апрель, апреля, апреле",
        5: "may, mayo, mai, май, мая, мае",
        6: "june, jun, junio, juni, июнь, июня, июне",
        7: "july, jul, julio, juli, июль, июля, июле",
        8: "august, aug, agosto, август, августа, августе",
        9: "september, sep, sept, septiembre, сентябрь, сентября, сентябре",
        10: "october, oct, octubre, oktober, октябрь, октября, октябре",
        11: "november, nov, noviembre, ноябрь, ноября, ноябре",
        12: "december, dec, diciembre, dezember, декабрь, декабря, декабре",
    }
)
BEFORE_A_MONTH = (
    "in|during|last|this|early|mid|late|(?:start|beginning|middle|end|week|weekend|month) of"
    "|en|(?:principios|mediados|finales) de|im|anfang|mitte|ende|letzten|в|начале|середине|конце"
)
BEFORE_A_YEAR = "in|during|of|spring|summer|autumn|fall|winter|en|jahr|в"

WEEKDAYS = Phrases(
    {
        0: "monday, lunes, montag, понедельник, 周一, 星期一, 月曜",
        1: "tuesday, martes, dienstag, вторник, 周二, 星期二, 火曜",
        2: "wednesday, miercoles, mittwoch, в среду, прошлую среду, 周三, 星期三, 水曜",
        3: "thursday, jueves, donnerstag, четверг, 周四, 星期四, 木曜",
        4: "friday, viernes, freitag, пятницу, 周五, 星期五, 金曜",
        5: "saturday, sabado, samstag, субботу, 周六, 星期六, 土曜",
        6: "sunday, domingo, sonntag, воскресенье, 周日, 星期天, 星期日, 日曜",
    }
)

NUMBERS = Phrases(
    {
        1: "a, one, un, una, einem, einer, один, одну, 一",
        2: "two, a couple of, dos, zwei, два, две, пару, 二, 两",
        3: "three, a few, tres, drei, три, 三",
        4: "four, cuatro, vier, четыре, 四",
        5: "five, cinco, funf, пять, 五",
        6: "six, seis, sechs, шесть, 六",
        7: "seven, siete, sieben, семь, 七",
        8: "eight, ocho, acht, восемь, 八",
        9: "nine, nueve, neun, девять, 九",
        10: "ten, diez, zehn, десять, 十",
        11: "eleven, once, elf, одиннадцать, 十一",
        12: "twelve, doce, zwolf, двенадцать, 十二",
    }
)

UNITS = Phrases[Unit](
    {
        "day": "day, days, dia, dias, tag, tage, tagen, день, дня, дней, 天, 日",
        "week": """week, weeks, semana, semanas, woche, wochen, неделю, недели, недель,
            周, 星期, 週間""",
        "weekend": "weekend, weekends",
        "month": "month, months, mes, meses, monat, monate, monaten, месяц, месяца, месяцев, 月",
        "year": "year, years, ano, anos, jahr, jahre, jahren, год, года, лет, 年",
    }
)

# Each is a unit, and how many of them lie between then and today.
RELATIVE = Phrases[tuple[Unit, int]](
    {
        ("day", 0): "today, this morning, hoy, heute, сегодня, 今天, 今日, 今朝",
        ("day", 1): "yesterday, last night, ayer, anoche, gestern, вчера, 昨天, 昨晚, 昨日, 昨夜",
        ("day", 2): """day before yesterday, anteayer, antes de ayer, vorgestern, позавчера,
            前天, 一昨日, おととい""",
        ("week", 0): "this week, esta semana, diese woche, этой неделе, 这周, 本周, 今週",
        ("week", 1): """last week, semana pasada, letzte woche, letzten woche, vorige woche,
            прошлой неделе, 上周, 上星期, 上个星期, 先週""",
        ("weekend", 1): """last weekend, over the weekend, fin de semana pasado,
            letztes wochenende, letzten wochenende, прошлых выходных, 上周末, 先週末""",
        ("month", 0): "this month, este mes, diesen monat, этом месяце, 这个月, 本月, 今月",
        ("month", 1): "last month, mes pasado, letzten monat, прошлом месяце, 上个月, 先月",
        ("year", 0): "this year, este ano, dieses jahr, этом году, 今年",
        ("year", 1): """last year, ano pasado, letztes jahr, letzten jahr, прошлом году,
            прошлого года, 去年, 昨年""",
    }
)

_LONGEST_WORDS = frozenset(
    max(phrase.split(), key=len)
    for phrases in (MONTHS, WEEKDAYS, UNITS, RELATIVE)
    for phrase in phrases.pattern.split("|")
)
_WORD = re.compile("[a-zа-я]+")
_YEAR_OR_CJK = re.compile(r"(?:19|20)\d\d|[\u3041-\u9fff]")


def might_name_a_date(text: str) -> bool:
    """Most messages do not, and this settles it faster than a dozen patterns would."""
    return bool(_YEAR_OR_CJK.search(text)) or not _LONGEST_WORDS.isdisjoint(_WORD.findall(text))
