"""One round of the chaos run, and proof that each of its checks can fail."""

from types import SimpleNamespace

import pytest

from channels.parts import REPEAT_MARK
from tests.fakes.chat_service import ADA
from tests.fakes.telegram import FakeTelegram
from tests.processes import chaos, rooms
from tests.processes.ledger import Ledger, leaks

ONE, TWO, PAST, ERASED = "p101w1", "p101w2", "p101w3", "p101w4"
RE_ONE, RE_TWO = f"You said: {ONE}", f"You said: {TWO}"
AGAIN = f"{RE_ONE}\n\n{REPEAT_MARK}"


@pytest.mark.timeout(300)
async def test_every_promise_holds_through_one_round_of_faults(tmp_path):
    outcome = await chaos.run(seed=1, rounds=1, folder=tmp_path, messages=300)
    assert outcome.violations == []
    assert outcome.tally["messages kept"] > chaos.PEOPLE
    assert outcome.tally["turns erased"] and outcome.tally["days summarised"]
    assert outcome.tally["heard in rooms"] and outcome.tally["unheard or withdrawn"]
    assert outcome.tally["calls made"] and outcome.tally["files kept"]
    assert outcome.tally["messages sent"] >= 300


def violations(
    turns=(ONE, RE_ONE, TWO, RE_TWO),
    shown=(RE_ONE, AGAIN, RE_TWO),
    imports=([PAST],),
    summaries=(PAST,),
    facts=(),
    pages=(),
    prompts=(ERASED, f"{ONE} {TWO}"),
):
    ledger = Ledger(FakeTelegram(), ADA, [ONE, TWO], {"2026-03-01": imports}, {ERASED})
    export = {
        "turns": [
            {"role": "assistant" if "said" in text else "user", "text": text, "source_id": None}
            for text in turns
        ],
        "summaries": [{"day": "2026-03-01", "text": text} for text in summaries],
        "facts": facts,
        "file_pages": [{"text": text} for text in pages],
    }
    return ledger.violations(export, shown, prompts, faults=1)


def test_a_marked_repeat_is_no_violation():
    assert violations() == []


def test_two_imports_of_one_day_have_a_summary_each():
    assert violations(imports=[[PAST], ["p101w5"]], summaries=["p101w5", PAST]) == []


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ({"turns": [ONE, RE_ONE]}, "missing stored message"),
        ({"turns": [ONE, RE_ONE, ONE, RE_ONE, TWO, RE_TWO]}, "extra stored message"),
        ({"turns": [TWO, RE_TWO, ONE, RE_ONE]}, "stored message out of order"),
        ({"turns": [ONE, RE_ONE, TWO]}, "no stored reply"),
        ({"turns": [ONE, RE_ONE, RE_ONE, TWO, RE_TWO]}, "does not answer"),
        ({"turns": [ONE, TWO, RE_TWO]}, "does not answer"),
        ({"shown": [RE_ONE]}, "missing delivered reply"),
        ({"shown": [RE_ONE, RE_TWO, "Sorry."]}, "extra delivered reply"),
        ({"shown": [RE_TWO, RE_ONE]}, "delivered reply out of order"),
        ({"shown": [RE_ONE, RE_ONE, RE_TWO]}, "unmarked repeat"),
        ({"shown": [RE_ONE, AGAIN, AGAIN, RE_TWO]}, "3 copies"),
        ({"pages": [PAST]}, "extra file"),
        ({"summaries": []}, "0 summaries"),
        ({"summaries": [PAST, PAST]}, "2 summaries"),
        ({"summaries": ["a quiet day"]}, "leaves out"),
        ({"imports": [[PAST], ["p101w5"]], "summaries": [PAST, PAST]}, "leaves out"),
        ({"facts": [{"text": f"Said\n{ERASED}"}]}, "erased, but in the store"),
        ({"prompts": [f"{ERASED} {ONE}"]}, "erased, but in a later prompt"),
    ],
)
def test_each_check_can_fail(damage, complaint):
    assert any(complaint in violation for violation in violations(**damage))


def test_a_prompt_with_anothers_private_words_is_a_leak():
    assert not list(leaks([f"{ONE} {TWO}", "r101w1 r102w1"]))
    assert len(list(leaks([f"{ONE} p102w1", f"r101w1 {ONE}"]))) == 2


TALK, QUESTION, UNHEARD, UNSHARED = "r101w1", "r101w2", "r101w3", "r101w4"


def row(text, **fields):
    usual = {"kind": "turn", "session_id": "ada", "room": "room", "audience": "own"}
    usual |= {"role": "user", "heard": False, "exchange": 1, "day": "2026-03-01"}
    return SimpleNamespace(text=text, **usual | fields)


HEARD, ASKED = row(TALK, heard=True), row(QUESTION)
ANSWER = row("stand-in", role="assistant", room=None)
DIGEST = row(TALK, kind="room", sort="digest", audience="room")
OWN_REPLY = row(UNSHARED, kind="room", sort="reply")


def in_a_room(turns=(HEARD, ASKED, ANSWER), made=(DIGEST, OWN_REPLY), shown=(QUESTION,)):
    member = rooms.Member(FakeTelegram(), ADA, talked=[TALK], yesterday=[TALK], asked=[QUESTION])
    member.owed, member.unheard, member.unshared = [QUESTION], {UNHEARD}, {UNSHARED}
    return list(rooms.violations([member], {member.user: turns}, made, shown))


def test_a_room_that_kept_its_promises_has_no_violation():
    assert in_a_room() == []


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ({"turns": [ASKED, ANSWER]}, "not kept"),
        ({"turns": [HEARD, HEARD, ASKED, ANSWER]}, "kept twice"),
        ({"turns": [HEARD, row(UNHEARD, heard=True)]}, "unheard or withdrawn"),
        ({"turns": [HEARD]}, "stored 0 times"),
        ({"turns": [HEARD, ASKED]}, "0 stored replies"),
        ({"turns": [HEARD, ASKED, ANSWER, ANSWER]}, "2 stored replies"),
        ({"shown": []}, "no delivered reply"),
        ({"made": []}, "in no digest"),
        ({"made": [DIGEST, DIGEST]}, "2 digests"),
        ({"made": [row(UNHEARD, kind="room", sort="extract")]}, "unheard or withdrawn"),
        ({"made": [row(UNSHARED, kind="room", sort="reply", audience="room")]}, "but shared"),
        ({"made": [row(UNSHARED, kind="room", sort="reply", session_id="bob")]}, "but shared"),
    ],
)
def test_each_check_of_a_room_can_fail(damage, complaint):
    assert any(complaint in violation for violation in in_a_room(**damage))
