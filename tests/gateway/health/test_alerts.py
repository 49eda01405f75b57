"""The operator hears once of a failure and once of its end, whatever the servers go through."""

import pytest

from gateway.chat.operator import address_of
from gateway.health import board
from sessionstore.accounts import usage
from tests.fakes.chat_service import ADA, BOB, Person, ServerError
from tests.gateway.health.looking import REVOKED, doctor, fail_sends, troubled
from tests.harness import Bot, eventually, without_matrix

OLGA = Person("Olga", 900)
QUICK = {"alert_after": 0.2, "recovered_after": 0.3, "tick": 0.1}

pytestmark = pytest.mark.settings(operator="telegram:900", timing=QUICK)


def headlines(platform):
    """Alerts that fall due together share a message."""
    alerts = [alert for text in platform.texts_to(OLGA) for alert in text.split("\n\n")]
    return [alert.split(":")[0] for alert in alerts]


async def all_is_told(bot):
    async def check():
        return not (await bot.store.read(board.read)).incidents

    await eventually(check)


@without_matrix
async def test_a_key_alone_reaches_the_private_chat(bot, platform, claude):
    assert address_of(platform.key(OLGA)).private
    await bot.restart(operator=f"{platform.key(OLGA)},api:nobody")
    claude.outage = REVOKED
    await bot.ask(platform, ADA, "my locker code is 4471")
    alert = await platform.shown(OLGA, "Model is failing: the API key was not accepted")
    assert "Check ANTHROPIC_API_KEY" in alert.text and "4471" not in alert.text
    assert await bot.session(platform.key(OLGA)) is None
    assert "warning Operator: api:nobody cannot be told" in await doctor(bot)


async def test_on_matrix_a_key_alone_gets_an_invitation(bot, matrix, claude):
    await bot.restart(operator=matrix.key(OLGA))
    claude.outage = REVOKED
    await bot.ask(matrix, ADA, "hello")
    alerts = await matrix.until(lambda: [p for p in matrix.sent if "Model is failing" in p.text])
    matrix.use_room(OLGA, alerts[0].chat)
    matrix.act(OLGA, OLGA, "POST", "join", json={})
    joined = matrix.act(OLGA, OLGA, "GET", "joined_members")["joined"]
    assert set(joined) == {matrix.bot.user, matrix.login(OLGA).user}


async def test_several_servers_and_restarts_tell_it_once(
    database_urls, bot, home, telegram, claude
):
    async with Bot(home, *bot.fakes, **bot.options) as other:
        claude.outage = REVOKED
        await bot.ask(telegram, ADA, "hello")
        await telegram.shown(OLGA, "Model is failing")
        for server in (bot, other, bot):
            await server.restart()
            await server.ask(telegram, ADA, "hello")
        claude.outage = None
        await telegram.shown(OLGA, "Model has recovered.")
        await all_is_told(bot)
    assert headlines(telegram) == ["Model is failing", "Model has recovered."]


@pytest.mark.parametrize("database_urls", ["postgresql"], indirect=True)
@pytest.mark.settings(timing=QUICK | {"lease": 2})
@pytest.mark.parametrize("stop_meanwhile", [False, True])
async def test_a_failing_store_is_told_once_too(
    database_urls, bot, home, telegram, postgresql, stop_meanwhile
):
    async with Bot(home.with_name("other"), *bot.fakes, **bot.options, **key_of(home)) as other:
        await other.ask(telegram, ADA, "hello")
        postgresql.stop()
        await telegram.shown(OLGA, "Database is failing")
        await troubled(other, "store")
        if stop_meanwhile:
            await bot.stop()
            await other.stop()
        postgresql.start()
        if stop_meanwhile:
            await bot.start()
            await other.start()
        await telegram.shown(OLGA, "Database has recovered.")
        await all_is_told(bot)
    told = [line for line in headlines(telegram) if line.startswith("Database")]
    assert told == ["Database is failing", "Database has recovered."]


def key_of(home):
    return {"master_key": (home / "master.key").read_text().strip()}


async def test_the_budget_warns_and_then_fails_and_is_new_at_midnight(bot, telegram):
    await bot.ask(telegram, ADA, "hello")
    spent = await bot.store.read(usage.spent, "")
    await bot.restart(daily_usd=f"{spent.everyone_usd / 0.9:.9f}")
    await telegram.shown(OLGA, "% of today's budget of dollars")
    await bot.ask(telegram, BOB, "hello")
    await telegram.shown(OLGA, "Raise CHATKEEP_DAILY_USD")
    await telegram.shown(OLGA, "nobody gets an answer")
    bot.clock.advance(days=1)
    await telegram.shown(OLGA, "recovered")
    told = ["Budget needs a look", "Budget is failing", "Budget has recovered."]
    assert [line for line in headlines(telegram) if line.startswith("Budget")] == told


async def test_an_operator_on_the_failing_platform_hears_of_it_afterwards(bot, telegram, slack):
    await bot.restart(operator=f"telegram:900,{slack.key(OLGA)}")
    fail_sends(telegram, ServerError())
    await telegram.say(ADA, "hello")
    await slack.shown(OLGA, "Telegram is failing")
    # Ada's reply goes out, while Olga's chat stays out of reach until the news is of the end.
    telegram.heal()
    telegram.fail("sendMessage", ServerError(), float("inf"), chat=OLGA)
    await slack.shown(OLGA, "Telegram has recovered.")
    telegram.heal()
    await telegram.shown(OLGA, "Telegram has recovered. I could not reach you about this")
    await all_is_told(bot)
    assert (len(telegram.texts_to(OLGA)), len(slack.texts_to(OLGA))) == (1, 2)
