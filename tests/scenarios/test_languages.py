"""The bot's own words are in the language of whoever reads them."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from gateway.chat.commands.catalogue import CATALOGUE
from gateway.chat.reminders import firing
from gateway.text.languages import LANGUAGES
from gateway.text.translation import Translator
from tests.fakes.chat_service import ADA, BOB, CAROL, TEAM, Person, Upload
from tests.fakes.model_server import Call
from tests.harness import slash, without_matrix
from tests.rooms import Room

OLGA, IVAN = Person("Ольга", 201, language="ru-RU"), Person("Иван", 202, language="ru-RU")
HANS = Person("Hans", 203, language="de-DE")
RUSSIAN, GERMAN = Translator("ru"), Translator("de")
STOPPED = {code: Translator(code)("Stopped.") for code in LANGUAGES}

# What is typed, or is a name.
_TYPED = re.compile(
    r"""[/!]\w+ | https?://\S+ | (?:telegram|slack):[\w:-]+ | \w+/\w+ | \b[A-Z\d_-]{3,}\b
    | chatkeep[\w .-]* | claude[\w-]+ | \b[0-9a-f]{12,}\b | Telegram | Slack | Matrix | Anthropic
    | \[attached:  # Stored with a message, for the model.
    | \b(?:auto|off|add|done|cancel|move|files?|recent|responses|stats|summaries|view|summarize
      |clear|json|page|days|yesterday|Monday)\b""",
    re.VERBOSE,
)


def english_in(platform, *chats):
    """Whatever of the bot's was left in Latin letters, in a talk that was all in Russian."""
    posts = [post for chat in chats for post in platform.sent_to(chat)]
    lines = [line for post in posts for line in [*post.text.splitlines(), *post.buttons]]
    assert lines
    return [line for line in lines if re.search("[A-Za-z]{3}", _TYPED.sub("", line))]


async def speaks(bot, platform, person, **where):
    said = await bot.ask(platform, person, f"{slash(platform)}stop", **where)
    return next(code for code, text in STOPPED.items() if text == said)


@without_matrix
async def test_the_platform_names_the_language(bot, platform):
    tags = {"pt-BR": "pt", "zh-hans": "zh", "ar": "ar", "en-US": "en", "ja-JP": "en", "": "en"}
    for number, (tag, code) in enumerate(tags.items(), 300):
        assert await speaks(bot, platform, Person("P", number, language=tag)) == code


@pytest.mark.settings(language="Français")
async def test_the_default_is_for_a_language_that_is_unknown(bot, telegram):
    people = ADA, replace(BOB, language="ja"), replace(CAROL, language="en")
    assert [await speaks(bot, telegram, person) for person in people] == ["fr", "fr", "en"]
    assert await speaks(bot, telegram, replace(CAROL, language="es")) == "es"
    assert telegram.commands[0]["description"] == Translator("fr").text(CATALOGUE[0].purpose)


async def test_a_choice_beats_the_platform_until_it_is_taken_back(bot, telegram):
    for typed, code in (("pt_BR", "pt"), ("español", "es"), ("Chinese", "zh"), ("ZH-Hans", "zh")):
        assert LANGUAGES[code][0] in await bot.ask(telegram, OLGA, f"/language {typed}")
        assert await speaks(bot, telegram, OLGA) == code
    assert "/language uk" in await bot.ask(telegram, OLGA, "/language {klingon}")
    await bot.restart()
    assert await speaks(bot, telegram, OLGA) == "zh"
    account = (await bot.people.export(telegram.key(OLGA)))["user"]
    assert (account["language"], account["platform_language"]) == ("zh", "ru")
    await bot.ask(telegram, OLGA, "/language auto")
    assert "Русский" in (await bot.ask(telegram, OLGA, "/language")).splitlines()[0]
    await bot.ask(telegram, OLGA, "/language немецкий")
    assert await speaks(bot, telegram, OLGA) == "de"


async def test_telegram_has_a_menu_for_each_language(bot, telegram):
    await telegram.until(lambda: telegram.menus.keys() == LANGUAGES.keys())
    assert telegram.menus["en"] == telegram.commands
    for entries in zip(*telegram.menus.values(), strict=True):
        assert len({entry["command"] for entry in entries}) == 1
        assert len({entry["description"] for entry in entries}) > len(LANGUAGES) - 2


@without_matrix
async def test_nothing_in_a_private_chat_stays_english(bot, platform, claude):
    async def send(*lines):
        for line in lines:
            await bot.ask(platform, OLGA, line.replace("/", slash(platform), 1))

    # The list of languages has their own names.
    await send(*(f"/{entry.verb}" for entry in CATALOGUE if entry.verb != "language"))
    await send("/no", "/yes", "/incognito off", "/start", "/nonsense", "/approve 1", "/history off")
    await send("/remember Я держу пчёл", "/correct 1 Я держу кур", "/memory", "/recall кур")
    claude.script("Хорошо.")
    await platform.say(OLGA, "Прочти", attachments=[Upload("а.б", "text/plain", "Мёд".encode())])
    await bot.idle()
    await send("/memory files", "/memory stats", "/memory x", "/usage", "/timezone Москва")
    await send("/forget file 1", "/no", "/forget 1", "/forget ничего", "/memory clear", "/yes")
    await send("/forgetme", "/yes")
    assert english_in(platform, OLGA) == []


async def test_a_refused_file_is_explained_and_the_model_is_told_in_english(bot, telegram, claude):
    claude.script("Нет.")
    broken = Upload("{отчёт}", "application/pdf", b"%PDF-1.7 broken")
    assert "{отчёт}" in await bot.ask(telegram, OLGA, attachments=[broken])
    await bot.ask(telegram, OLGA, "Прочти", attachments=[broken])
    assert english_in(telegram, OLGA) == []
    assert "I couldn't read {отчёт}: it is damaged." in claude.chats[-1].text


async def test_a_persons_words_are_never_a_format_or_translated(bot, telegram):
    for words in ("{slash} {0} {fact.__class__} %s {", "Stopped."):
        said = await bot.ask(telegram, HANS, f"/remember {words}")
        assert said.endswith(words) and "Remembered" not in said
        assert words in await bot.ask(telegram, HANS, "/memory")


async def test_a_yes_or_no_is_typed_in_ones_own_language_or_in_english(bot, telegram):
    async def clears(person, word):
        await bot.ask(telegram, person, "/remember bees")
        await bot.ask(telegram, person, "/memory clear")
        assert not (await bot.ask(telegram, person, word)).startswith("You said")
        return not await bot.texts(telegram.key(person), "facts")

    words = {
        "es": ("¡Sí!", "No"),
        "pt": ("sim", "não"),
        "fr": ("Oui !", "non"),
        "de": ("Ja.", "nein"),
        "ru": ("Да", "нет"),
        "uk": ("Так", "ні"),
        "zh": ("是。", "取消"),
        "ar": ("نعم", "لا"),
    }
    for number, (code, (yes, no)) in enumerate(words.items(), 300):
        person = Person("P", number, language=code)
        assert not await clears(person, no) and await clears(person, yes)
    assert await clears(OLGA, "yes") and await clears(ADA, "да")
    await bot.ask(telegram, OLGA, "/memory clear")
    assert await bot.ask(telegram, OLGA, "так") == "You said: так"


async def test_a_reminder_comes_in_the_language_of_that_day(bot, telegram, claude):
    await bot.ask(telegram, OLGA, "/timezone UTC")
    start = datetime(datetime.now(UTC).year + 1, 3, 1, 9, tzinfo=UTC)
    when = {"start": f"{start:%Y-%m-%dT%H:%M}", "repeat": "FREQ=WEEKLY"}
    claude.script(Call("set_reminder", {"text": "полить", **when}), "Хорошо.")
    said = await bot.ask(telegram, OLGA, "напомни")
    assert re.findall(r"(\d+) мар", said) == ["1", "8", "15"]
    assert "set: полить, every " in claude.chats[-1].tool_results[0]
    await bot.ask(telegram, OLGA, "/reminders")
    await bot.ask(telegram, OLGA, "/timezone Токио")
    assert english_in(telegram, OLGA) == []

    await bot.ask(telegram, OLGA, "/language de")
    bot.clock.advance((start + timedelta(hours=1)).timestamp() - bot.clock())
    await firing.fire_due(bot.store, bot.gateway.dispatcher.wake)
    await bot.idle()
    assert re.fullmatch(r"⏰ Erinnerung.*полить.*1\. März 18:00.*", telegram.texts_to(OLGA)[-1])


@without_matrix
async def test_a_room_has_one_language_and_each_member_their_own(bot, platform):
    room = await Room(bot, platform).open(OLGA, IVAN, admin=OLGA)
    await room.say(IVAN, "Встречаемся в пять")
    for command in ("listen", "notes", "notes add мёд", "notes done 1", "notes", "instructions"):
        await room.command(OLGA, command)
    for command in ("catchup 3h", "catchup когда", "listen off", "language de", "optout"):
        await room.command(IVAN, command)
    assert english_in(platform, TEAM) == []
    assert await speaks(bot, platform, HANS, group=TEAM, mention=True) == "de"
    assert await speaks(bot, platform, ADA, group=TEAM, mention=True) == "ru"

    await room.command(OLGA, "language de")
    await platform.join(BOB, TEAM)
    await bot.idle()
    welcome = platform.sent_to(TEAM)[-1]
    assert list(welcome.buttons) == [GERMAN("Count me in"), GERMAN("Leave me out")]
    assert await speaks(bot, platform, OLGA) == "ru"
    await room.command(OLGA, "language auto")
    await room.command(HANS, "listen")
    assert RUSSIAN("Count me in") in platform.sent_to(TEAM)[-1].buttons


async def test_a_group_is_greeted_in_the_language_of_whoever_added_the_bot(bot, telegram):
    await telegram.add_bot(TEAM, by=OLGA)
    await bot.idle()
    assert english_in(telegram, TEAM) == []


@without_matrix
async def test_a_stranger_and_the_operator_each_read_their_own(bot, platform):
    await bot.ask(platform, HANS, "hallo")
    await bot.restart(access="approved", operator=platform.key(HANS), allow=platform.key(HANS))
    await bot.ask(platform, OLGA, "привет")
    assert await bot.session(platform.key(OLGA)) is None
    await platform.press(OLGA, platform.sent_to(OLGA)[-1], RUSSIAN("Ask to be let in"))
    await bot.idle()
    request = platform.sent_to(HANS)[-1]
    assert "Ольга" in request.text and "asks to use" not in request.text
    await platform.press(HANS, request, GERMAN("Let in"))
    await bot.idle()
    assert f"{slash(platform)}start" in platform.texts_to(OLGA)[-1]
    assert english_in(platform, OLGA) == []


@pytest.mark.settings(self_erasure=False)
async def test_an_admins_answer_to_an_erasure_is_in_the_chosen_language(bot, telegram):
    for line in ("/language ru", "/forgetme", "да"):
        await bot.ask(telegram, HANS, line)
    await bot.people.decline_erasure(telegram.key(HANS))
    for line in ("/forgetme", "да"):
        await bot.ask(telegram, HANS, line)
    receipt = await bot.people.erase(telegram.key(HANS))
    assert receipt["receipt"] in telegram.texts_to(HANS)[-1]
    assert english_in(telegram, HANS) == []


@pytest.mark.settings(user_daily_tokens=1)
async def test_a_notice_is_translated_for_the_person_and_not_in_the_trace(bot, telegram, claude):
    claude.script("Да.")
    for _ in range(2):
        await bot.ask(telegram, OLGA, "привет")
    assert english_in(telegram, OLGA) == []
    assert "You've used your budget" in str((await bot.people.export(telegram.key(OLGA)))["traces"])
