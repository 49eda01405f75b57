from datetime import date
from itertools import combinations

import pytest

from gateway.memory.patterns import find_facts, same_claim


def slot(text: str) -> str | None:
    (fact,) = find_facts(text, date(2026, 5, 10))
    return fact.slot


@pytest.mark.parametrize(
    "wordings",
    [
        [
            "I love olives",
            "I really like olives!",
            "I'm a big fan of olives",
            "Olives are my favourite",
            "I enjoy eating olives so much",
        ],
        ["My name is Ada", "I'm Ada"],
        ["I work at Birch", "I work for Birch now", "I got a job at Birch"],
        ["I'm allergic to peanuts", "I have a peanut allergy"],
        ["Always answer briefly", "Keep your replies short"],
        ["My brother is vegan", "my brother is actually a vegan."],
    ],
)
def test_other_words_make_the_same_claim(wordings):
    assert all(same_claim(a, b) for a, b in combinations(wordings, 2))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I love olives", "I can't stand olives now"),
        ("I work at Alder", "I work at Birch now"),
        ("I live in York", "I moved to New York"),
        ("I'm vegan", "I'm not vegan anymore"),
        ("I prefer tea to coffee", "I prefer coffee over tea"),
        ("My bicycle is turquoise", "My bicycle is red now"),
        ("My locker code is 4471", "my locker code is now 9902"),
        ("My favourite colour is blue", "My favorite colour is green"),
        ("Always answer briefly", "Always answer in detail"),
        ("Always use emojis", "Never use emojis"),
        ("Me encantan las aceitunas", "Ya no me gustan las aceitunas"),
        ("Ich mag Oliven", "Ich mag keine Oliven mehr"),
        ("Я люблю оливки", "Я больше не люблю оливки"),
        ("我喜欢吃橄榄", "我不喜欢橄榄了"),
        ("私は納豆が好きです", "納豆が嫌いです"),
    ],
)
def test_a_change_takes_the_same_slot_and_is_no_repeat(old, new):
    assert slot(old) == slot(new) is not None
    assert not same_claim(old, new)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("I love olives", "I love olive oil"),
        ("I like coffee with sugar", "I hate coffee without sugar"),
        ("I'm allergic to cats", "I love cats"),
        ("I'm allergic to nuts", "I'm allergic to nuts, eggs and soy"),
        ("I'm allergic to nuts", "I'm allergic to nuts, eggs, and soy"),
        ("Ich mag Oliven", "Ich mag Oliven, Käse und Wein"),
        ("My bicycle is turquoise", "My car is turquoise"),
        ("My locker code is 4471", "My door code is 4471"),
    ],
)
def test_facts_that_can_both_hold_have_different_slots(a, b):
    assert slot(a) != slot(b)
    assert not same_claim(a, b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("My brother is vegan", "My brother is not vegan"),
        ("My brother is vegan", "My brother was vegan"),
        ("My brother is vegan", "I am vegan"),
        ("I know Ann owes Bob 20", "I know Bob owes Ann 20"),
        ("Take the pill before lunch", "Take the pill after lunch"),
        ("it is", "so be it"),
    ],
)
def test_a_small_word_can_change_a_claim(a, b):
    assert not same_claim(a, b)
