from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from gateway.memory.search.dates import possible_ranges

TOKYO = ZoneInfo("Asia/Tokyo")
# A Wednesday in Tokyo, while it is still Tuesday in UTC.
NOW = datetime(2023, 5, 10, 0, 30, tzinfo=TOKYO).timestamp()

READINGS = {
    ("2023-05-10", 1): ["today", "heute", "今日"],
    ("2023-05-09", 1): ["yesterday", "ayer", "gestern", "вчера", "我昨天说了什么", "昨日の話"],
    ("2023-05-08", 1): [
        *("two days ago", "the day before yesterday", "on Monday", "hace dos días"),
        *("vor 2 Tagen", "два дня назад", "两天前", "2日前", "一昨日"),
    ],
    ("2023-05-03", 1): [
        *("on 3 May 2023", "May 3rd, 2023", "the 3rd of May", "2023-05-03", "3.5.2023"),
        *("el 3 de mayo", "am 3. Mai", "3 мая", "2023年5月3日", "last Wednesday"),
    ],
    ("2023-05-02", 1): ["Tuesday last week", "上周二"],
    ("2023-05-01", 7): ["last week", "a week ago", "la semana pasada", "на прошлой неделе", "先週"],
    ("2023-05-06", 2): ["last weekend"],
    ("2023-05-07", 4): ["in the last 3 days"],
    ("2023-04-01", 30): ["last month", "上个月"],
    ("2023-03-01", 31): ["in March", "en marzo", "im März", "в марте", "三月", "March 2023"],
    ("2022-03-01", 31): ["in March last year"],
    ("2022-12-01", 31): ["in December"],
    ("2022-08-11", 5): ["between August 11 and August 15, 2022"],
    ("2022-01-01", 365): ["in 2022", "last year"],
    ("2020-02-29", 1): ["on 29 February"],
}


@pytest.mark.parametrize(
    ("question", "first", "days"),
    [(question, *period) for period, questions in READINGS.items() for question in questions],
)
def test_named_days_follow_the_askers_calendar(question, first, days):
    start, end = (
        datetime.fromtimestamp(at, TOKYO) for at in possible_ranges(question, NOW, TOKYO)[0]
    )
    assert (start.date(), start.hour) == (date.fromisoformat(first), 0)
    assert end - start == timedelta(days=days)


@pytest.mark.parametrize(
    "question",
    [
        *("", "may I ask", "what did June say", "in April's garden", "my code is 2019"),
        *("on 31 February 2023", "2023-13-45"),
    ],
)
def test_no_date(question):
    assert possible_ranges(question, NOW, TOKYO) == []


def test_a_day_on_which_clocks_change_has_its_true_length():
    berlin = ZoneInfo("Europe/Berlin")
    now = datetime(2023, 3, 27, 12, tzinfo=berlin).timestamp()
    start, end = possible_ranges("yesterday", now, berlin)[0]
    assert end - start == 23 * 3600
