"""Search by meaning, with the real default model. The set below is model-labelled."""

from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import func, select

from gateway.memory.recall.finder import Question
from gateway.memory.search.embedding import DEFAULT_MODEL
from sessionstore.memory.visibility import Scope
from sessionstore.tables import TURNS
from tests.benchmarks.recall import replies_and_files
from tests.benchmarks.recall_replies_and_files import half
from tests.fakes.chat_service import ADA
from tests.scenarios.test_importing import KEY, bring, said

pytestmark = pytest.mark.settings(embedding_model=DEFAULT_MODEL)

# Each statement, and a question that it answers.
BY_MEANING = {
    "Shellfish gives me a rash": "can I eat prawns?",
    "Our spaniel chews every shoe in the house": "how do I train my dog?",
    "I play the cello on Sundays": "which musical instrument did I mention?",
    "My Corolla needs new brakes": "what was wrong with the car?",
    "I get seasick on ferries": "should I book a cruise?",
    "The landlord is raising the rent again": "can I still afford my apartment?",
    "I lie awake until three most nights": "any tips for insomnia?",
    "My molar aches when I chew": "should I see a dentist?",
    "We planted tomatoes and basil by the fence": "what is growing in the garden?",
    "I am cramming Japanese verbs for an exam": "which language was I studying?",
    "Espresso after noon makes me jittery": "should I have another coffee?",
    "My niece turns six in April": "suggest a birthday present for a child",
}
BY_WORDS = {
    "The spare key is with Okonkwo next door": "who is Okonkwo?",
    "Invoice 88213 is still unpaid": "88213",
    "The router password is taped under the desk": "where was the router password?",
    "Marit recommended the Halvorsen biography": "what did Marit recommend?",
    "The boiler is a Vaillant from 2016": "which boiler was it?",
    "Choir moved to the Methodist hall": "where did choir move?",
}
CHATTER = [
    f"{opening} {subject}"
    for opening in ("I was reading about", "Tell me a joke about", "A colleague keeps on about")
    for subject in (
        *("volcanoes", "chess openings", "the Roman empire", "spreadsheets", "black holes"),
        *("elections", "origami", "tax law", "skyscrapers", "poetry", "glaciers", "typefaces"),
        *("cricket", "satellites"),
    )
]


async def live_through(bot, texts):
    """Each in a sitting of its own, so that no neighbour gives it away."""
    await bring(bot, [said(bot, text, 1 + number / 4) for number, text in enumerate(texts)])
    await bot.core.embeddings.catch_up_everyone()


def leading(claude, count=3):
    """The first few memories that the model was shown."""
    memories = "\n".join(claude.chats[-1].turns[-1].texts).partition("<memories>")[2]
    return "".join(memories.strip().splitlines()[:count])


async def test_a_chat_recalls_what_shares_no_word_with_the_message(bot, telegram, claude):
    claude.responder = lambda request: "Noted."
    await live_through(bot, CHATTER)
    await bot.ask(telegram, ADA, "Shellfish gives me a rash")
    await bot.ask(telegram, ADA, "/new")
    await bot.core.embeddings.catch_up_everyone()
    await bot.ask(telegram, ADA, "can I eat prawns?")
    assert "Shellfish gives me a rash" in leading(claude)


@pytest.mark.parametrize(("hours", "follows"), [(1, True), (4, False)])
async def test_a_follow_up_is_understood_by_the_meaning_of_a_recent_exchange(
    bot, telegram, claude, hours, follows
):
    claude.responder = lambda request: "Your car had some trouble stopping."
    await live_through(bot, sorted([*BY_MEANING, *CHATTER], key=lambda text: text[::-1]))
    await bot.ask(telegram, ADA, "Hmm")
    await bot.core.embeddings.catch_up_everyone()
    bot.clock.advance(hours * 3600)
    await bot.ask(telegram, ADA, "And when was that?")
    assert ("My Corolla needs new brakes" in leading(claude)) == follows


async def test_a_follow_up_can_point_at_an_older_message(bot, telegram, claude):
    claude.script("Choir is on tonight.", "Noted.", "Noted.", "Noted.")
    await live_through(bot, [*BY_WORDS, *CHATTER])
    await bot.ask(telegram, ADA, "Hmm")
    older = telegram.sent_to(ADA)[-1]
    await bot.ask(telegram, ADA, "/new")
    await bot.ask(telegram, ADA, "Why is that?")
    assert "Methodist" not in leading(claude, 5)
    await bot.ask(telegram, ADA, "/new")
    await bot.ask(telegram, ADA, "Why is that?", reply_to=older)
    assert "Methodist" in leading(claude, 5)


async def test_small_talk_is_answered_without_recall(bot, telegram, claude):
    await live_through(bot, CHATTER)
    await bot.ask(telegram, ADA, "Thank you!")
    assert leading(claude) == ""
    await bot.ask(telegram, ADA, "Thank you! What about volcanoes?")
    assert "volcanoes" in leading(claude)


@pytest.mark.settings(embedding_model="multilingual")
async def test_the_multilingual_model_recalls_across_languages(bot, telegram, claude):
    told = {
        "У меня аллергия на морепродукты": "Quels fruits de mer puis-je commander ?",
        "我的车需要换刹车": "What was wrong with my car?",
        "I get seasick on ferries": "هل يجب أن أحجز رحلة بحرية؟",
    }
    await live_through(bot, [*CHATTER[:20], *told, *CHATTER[20:]])
    for statement, asked in told.items():
        await bot.ask(telegram, ADA, "/new")
        await bot.ask(telegram, ADA, asked)
        assert statement in leading(claude)


async def test_recall_stays_above_its_floor(bot):
    await live_through(bot, sorted([*BY_MEANING, *BY_WORDS, *CHATTER], key=lambda text: text[::-1]))
    scope = Scope((await bot.session(KEY)).id)

    async def missed(questions, most):
        hits = {
            statement: await bot.core.recall.find(scope, Question(asked, ZoneInfo("UTC"), most))
            for statement, asked in questions.items()
        }
        return [text for text, found in hits.items() if text not in [hit.text for hit in found]]

    by_meaning = await missed(BY_MEANING, 3)
    assert len(by_meaning) <= 2, by_meaning
    assert await missed(BY_WORDS, 1) == []


async def test_replies_and_files_stay_above_their_floor():
    """On the open half, without its other chats and its large files."""
    history = half(held_out=False)
    files = [file for file in history.files if len(file.text) < 3000]
    pairs = zip(history.turns[::2], history.turns[1::2], strict=True)
    turns = [turn for pair in pairs if not pair[0]["id"].startswith("S") for turn in pair]
    known = {turn["id"] for turn in turns} | {file.name for file in files}
    questions = [asked for asked in history.questions if asked.evidence <= known]
    figures = await replies_and_files(
        replace(history, turns=turns, files=files, questions=questions)
    )
    assert figures["replies"].at_ten >= 0.85
    assert figures["files, answer shown"].at_ten >= 0.8


@pytest.mark.settings(embedding_model="")
@pytest.mark.parametrize("exact", [False, True])
async def test_a_reply_gets_its_vectors_in_its_own_commit_unless_they_are_exact(
    bot, telegram, claude, exact
):
    await bot.restart(embed_replies=exact)
    claude.script("Knead the dough, let it rise, and put the loaf in a hot oven.", "Wear a coat.")
    for question in ("Go on.", "And then?"):
        await bot.ask(telegram, ADA, question)
    await bot.core.embeddings.catch_up_everyone()
    assert (
        bool(await bot.store.read(lambda tx: tx.run(select(func.max(TURNS.c.vector_seq))).scalar()))
        == exact
    )
    assert "loaf" in (await bot.ask(telegram, ADA, "/recall baking bread")).splitlines()[0]
