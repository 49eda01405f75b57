from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.memory.patterns import Found, find_facts

SUNDAY = date(2026, 5, 10)


def only(text: str) -> Found:
    (fact,) = find_facts(text, SUNDAY)
    return fact


@pytest.mark.parametrize(
    ("text", "category", "slot"),
    [
        ("My name is Ada Lovelace", "name", "name"),
        ("my name is ada", "name", "name"),
        ("I’m Ada", "name", "name"),
        ("Please call me Addie", "name", "nickname"),
        ("I live in São Paulo", "detail", "home"),
        ("We just moved to Leeds", "detail", "home"),
        ("I work at Alder", "detail", "employer"),
        ("Now I work at Birch", "detail", "employer"),
        ("I started a new job at Birch", "detail", "employer"),
        ("I no longer work at Alder", "detail", "employer"),
        ("I used to work at Alder", "detail", None),
        ("I'm a software engineer", "detail", "occupation"),
        ("I'm vegan", "preference", "diet"),
        ("I can't stand olives now", "preference", "likes:oliv"),
        ("My brother is vegan", "relationship", None),
        ("My wife's name is Grace", "relationship", "my:wife:name"),
        ("I have a dog named Rex", "relationship", None),
        ("Always answer briefly", "instruction", "reply:length"),
        ("From now on, reply in German", "instruction", "reply:language"),
        ("Never suggest recipes with pork", "instruction", None),
        ("I got married", "event", None),
        ("Me llamo Ana", "name", "name"),
        ("Vivo en Madrid", "detail", "home"),
        ("Trabajo en Telefónica", "detail", "employer"),
        ("Ich heiße Jörg", "name", "name"),
        ("Ich wohne jetzt in Köln", "detail", "home"),
        ("Ich arbeite bei Siemens", "detail", "employer"),
        ("Меня зовут Ольга", "name", "name"),
        ("Я живу в Казани", "detail", "home"),
        ("Я работаю в Яндексе", "detail", "employer"),
        ("我叫李明", "name", "name"),
        ("我住在上海", "detail", "home"),
        ("我在华为工作", "detail", "employer"),
        ("私の名前は田中です", "name", "name"),
        ("東京に住んでいます", "detail", "home"),
        ("私はソニーで働いています", "detail", "employer"),
    ],
)
def test_a_statement_is_kept_in_the_persons_words(text, category, slot):
    fact = only(text)
    assert (fact.text, fact.category, fact.slot) == (text, category, slot)


@pytest.mark.parametrize(
    "text",
    [
        "I'm allergic to peanuts",
        "I'm allergic to cats and can't be around them",
        "I have a severe shellfish allergy",
        "Soy alérgica a los cacahuetes",
        "Ich bin gegen Nüsse allergisch",
        "У меня аллергия на орехи",
        "我对花生过敏",
        "私は卵アレルギーです",
    ],
)
def test_an_allergy_matters_most(text):
    fact = only(text)
    assert fact.importance == 10
    assert fact.slot.startswith("allergy:")


@pytest.mark.parametrize(
    "text",
    [
        "I'm tired",
        "I'm Tired",
        "I'm German",
        "I'm Ada's friend",
        "My name is not important",
        "Call me tomorrow",
        "I love it!",
        "I like your idea",
        "I love the second one",
        "I'd like a pizza",
        "I work at night",
        "I work for an hour, then rest",
        "Bo: I work at Alder",
        "I live in fear of Mondays",
        "I moved to Linux",
        "My bicycle is broken",
        "My code is 300 lines long",
        "Do I like olives?",
        "I live in Paris?",
        "If I move, I live in Paris",
        "I wish I lived in Rome",
        "My friend said, I love olives",
        'The sign reads "Hello. I live in Paris. Welcome."',
        "Translate into French. I live in Paris.",
        "She sent me this:\nI work at Alder.",
        "> I work at Alder",
        "```\nMy name is Ada\n```",
        "Answer briefly",
        "Never mind",
        "Remember that time we got lost?",
        "Remember to buy milk",
        "When I type make, it fails",
        "Me gusta tu idea",
        "Ich mag das",
        "Я люблю тебя",
        "我喜欢你",
        "你住在哪里？",
        "兄は東京に住んでいます",
    ],
)
def test_what_states_nothing_lasting_yields_nothing(text):
    assert find_facts(text, SUNDAY) == []


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("Hi, I'm Ada and I live in Leeds.", ["I'm Ada", "I live in Leeds"]),
        ("I love olives but hate capers", ["I love olives", "I hate capers"]),
        ("I'm vegan, what should I cook?", ["I'm vegan"]),
        ("I work at Birch. I no longer work at Alder.", ["I work at Birch"]),
        ("I left Alder and now work at Birch", ["I now work at Birch"]),
        ("I changed jobs: I work at Birch", ["I work at Birch"]),
        ("My parents are retired and live in Bath", []),
        ("我叫李明，我住在上海。", ["我叫李明", "我住在上海"]),
    ],
)
def test_each_clause_is_a_fact_of_its_own(text, facts):
    assert [fact.text for fact in find_facts(text, SUNDAY)] == facts


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("I ran a race yesterday", date(2026, 5, 9)),
        ("Three days ago I bought a piano", date(2026, 5, 7)),
        ("I visited Bath last Sunday", date(2026, 5, 3)),
        ("I met Grace on Friday", date(2026, 5, 8)),
        ("I have a dentist appointment on Friday", date(2026, 5, 15)),
        ("I went camping last month", None),
    ],
)
def test_a_relative_day_is_resolved(text, day):
    fact = only(text)
    assert (fact.category, fact.happened_on) == ("event", day)


def test_a_routine_keeps_its_whole_template():
    routine = 'When I say "standup", use this format:\n- Done.\n- Next?\n- I love blockers'
    assert only(routine) == Found(routine, "instruction", 9, "routine:standup")
    assert only("when I say standup, list my tasks").slot == "routine:standup"


def test_what_the_person_asks_to_be_remembered_is_kept():
    assert only("Remember that the spare key is under the mat.") == Found(
        "the spare key is under the mat", "detail", 8
    )
    assert only("Can you remember that I live in Leeds?").slot == "home"


@given(st.text())
def test_any_text_is_safe_to_read(text):
    assert all(fact.text for fact in find_facts(f"Remember: {text} I love {text}", SUNDAY))
