"""Limits and wake-ups: the same rules with and without Redis, and no failure when it goes."""

import asyncio
import hashlib
import os
import signal
from contextlib import AsyncExitStack, ExitStack

import pytest
import redis
from redis.asyncio import Redis
from structlog.testing import capture_logs

from channels.contract import Pace
from gateway.errors import BadSettings
from gateway.runtime.coordination.local import LocalCoordination
from gateway.runtime.coordination.shared import SharedCoordination
from gateway.runtime.tasks import Tasks
from tests.harness import eventually
from tests.servers import HOST
from tests.servers import Redis as RedisServer

HOUR = 3600
TWO_A_MINUTE = Pace("messages telegram:101", 2, 60)
ONE_AN_HOUR = Pace("telegram:101", 1, HOUR)


def hashed(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@pytest.fixture
async def join(redis_url):
    """Each call stands for one more process."""
    async with AsyncExitStack() as closing:

        def join(url=redis_url, hashed=hashed):
            coordination = SharedCoordination(url, hashed)
            closing.push_async_callback(coordination.close)
            return coordination

        yield join


@pytest.fixture
async def client(redis_url):
    async with Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture
async def listen(join):
    """Starts a listener, and gives the list of what it has heard."""
    listeners = Tasks()

    def listen(coordination):
        heard = []
        listeners.start(coordination.listen(heard.append))
        return heard

    yield listen
    await listeners.stop()


@pytest.fixture(params=["one process", "two processes", "Redis away"])
def pair(request):
    """Two views of the same limits."""
    if request.param == "one process":
        return [LocalCoordination()] * 2
    join = request.getfixturevalue("join")
    if request.param == "two processes":
        return [join(), join()]
    request.getfixturevalue("redis_server").stop()
    return [join()] * 2


@pytest.fixture
async def cluster():
    """The URLs of two nodes, of which the first has every slot."""
    with ExitStack() as running:
        servers = [running.enter_context(RedisServer(cluster=True)) for _ in range(2)]
        nodes = [running.enter_context(redis.from_url(server.url)) for server in servers]
        nodes[0].execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        nodes[0].execute_command("CLUSTER", "MEET", HOST, servers[1].port, servers[1].bus_port)

        async def formed():
            return all(b"state:ok" in node.execute_command("CLUSTER", "INFO") for node in nodes)

        await eventually(formed)
        yield [server.url for server in servers]


async def announce_until_heard(speaker, session_id, heard):
    async def announce():
        speaker.announce(session_id)
        return session_id in heard

    await eventually(announce)


async def until_reachable(coordination, wanted):
    async def check():
        return coordination.reachable is wanted

    await eventually(check, 30)


async def test_a_limit_counts_each_event_once(pair):
    one, other = pair
    assert await one.admit(TWO_A_MINUTE, "a", 1000)
    assert await other.admit(TWO_A_MINUTE, "a", 1000)
    assert await other.admit(TWO_A_MINUTE, "b", 1001)
    assert not await one.admit(TWO_A_MINUTE, "c", 1002)
    assert await one.admit(TWO_A_MINUTE, "b", 1001)
    assert await one.admit(Pace("messages telegram:102", 2, 60), "c", 1002)


async def test_a_refused_event_does_not_prolong_the_limit(pair):
    verdicts = [await pair[0].admit(TWO_A_MINUTE, str(at), at) for at in (0, 1, 58, 59, 60, 60.5)]
    assert verdicts == [True, True, False, False, True, False]


async def test_a_backlog_is_judged_by_when_it_was_sent(pair):
    for number in range(10):
        assert await pair[number % 2].admit(TWO_A_MINUTE, str(number), 1.8e9 + 31 * number)


async def test_calls_that_race_get_exactly_the_allowance(pair):
    pace = Pace("telegram", 30, HOUR)
    waits = await asyncio.gather(*(pair[n % 2].take(f"chat {n}", [pace]) for n in range(50)))
    assert waits.count(0) == 30
    assert max(waits) <= HOUR


async def test_a_refused_call_takes_from_no_pace(pair):
    one, other = pair
    overall = Pace("telegram", 2, HOUR)
    assert not await one.take("101", [overall, ONE_AN_HOUR])
    assert await other.take("101", [overall, ONE_AN_HOUR])
    assert not await other.take("102", [overall])
    assert await one.take("103", [overall])


async def test_several_calls_are_taken_together_or_not_at_all(pair):
    one, other = pair
    paces = [Pace("matrix", 5, HOUR)]
    assert not await one.take("room", paces, 3)
    assert await other.take("room", paces, 3)
    assert not await other.take("room", paces, 2)
    assert await one.take("room", paces)
    assert not await one.take("room", [Pace("too small for them", 2, HOUR)], 3)


async def test_a_smaller_share_counts_the_same_calls(pair):
    one, other = pair
    whole, half = Pace("group", 4, HOUR), Pace("group", 2, HOUR)
    waits = [await one.take("group", [whole]), await one.take("group", [whole])]
    assert waits == [0, 0]
    assert await other.take("group", [half])
    assert not await other.take("group", [whole])


async def test_allowance_returns_after_the_wait_that_was_named(pair):
    one, other = pair
    pace = Pace("telegram:101", 1, 0.2)
    await one.take("101", [pace])
    await asyncio.sleep(await other.take("101", [pace]) + 0.01)
    assert not await other.take("101", [pace])


async def test_a_block_holds_one_chat_and_a_shorter_one_does_not_lift_it(pair):
    one, other = pair
    await one.block("101", HOUR)
    await other.block("101", 0.001)
    await asyncio.sleep(0.01)
    assert await other.take("101", []) > HOUR / 2
    assert not await other.take("102", [])


async def test_a_flush_does_not_lift_the_wait_that_a_platform_asked_for(join, redis_server):
    one = join()
    await one.block("101", HOUR)
    redis_server.flush()
    assert await one.take("101", [])


async def test_redis_holds_no_raw_id_and_nothing_for_ever(join, client):
    one = join()
    await one.admit(TWO_A_MINUTE, "telegram:101:7", 1000)
    await one.take("telegram 101", [ONE_AN_HOUR])
    await one.block("telegram 101", 60)
    keys = await client.keys()
    assert len(keys) == 3
    for key in keys:
        members = await client.zrange(key, 0, -1) if await client.type(key) == b"zset" else []
        assert b"telegram" not in b" ".join([key, *members])
        assert await client.pttl(key) > 0


async def test_a_wake_up_reaches_the_others_and_no_other_installation(join, listen):
    one, other, stranger = join(), join(), join(hashed=lambda *parts: hashed("theirs", *parts))
    by_one, by_other, by_stranger = listen(one), listen(other), listen(stranger)
    await announce_until_heard(other, "first", by_one)
    await announce_until_heard(one, "second", by_other)
    await announce_until_heard(other, "third", by_one)
    assert set(by_one) == {"first", "third"}
    assert by_stranger == []


async def test_a_cluster_shares_limits_and_wake_ups_through_any_node(cluster, join, listen):
    one, other = map(join, cluster)
    paces = [Pace("telegram", 30, HOUR), ONE_AN_HOUR]
    assert not await one.take("101", paces)
    assert await other.take("101", paces)
    await other.block("102", HOUR)
    assert await one.take("102", [])
    admitted = [
        await each.admit(TWO_A_MINUTE, str(n), n) for n, each in enumerate([one, other] * 2)
    ]
    assert admitted == [True, True, False, False]
    await announce_until_heard(one, "hello", listen(other))


async def test_sharing_resumes_after_a_restart_of_redis(join, listen, redis_server):
    one, other = join(), join()
    heard = listen(other)
    await announce_until_heard(one, "before", heard)
    redis_server.stop()
    await until_reachable(other, False)
    redis_server.start()
    await announce_until_heard(one, "after", heard)
    await until_reachable(other, True)
    assert not await one.take("101", [ONE_AN_HOUR])
    assert await other.take("101", [ONE_AN_HOUR])


async def test_an_idle_process_notices_a_stalled_redis_and_its_return(join, listen, client):
    one = join()
    await announce_until_heard(join(), "before", listen(one))
    server = (await client.info())["process_id"]
    os.kill(server, signal.SIGSTOP)
    try:
        await until_reachable(one, False)
        assert not await one.take("101", [ONE_AN_HOUR])
    finally:
        os.kill(server, signal.SIGCONT)
    await until_reachable(one, True)


async def test_a_caller_can_be_cancelled_at_any_moment(join):
    one = join()
    for steps in range(60):
        call = asyncio.create_task(one.admit(TWO_A_MINUTE, "a", 1000))
        for _ in range(steps):
            await asyncio.sleep(0)
        unfinished = call.cancel()
        await asyncio.wait([call])
        assert call.cancelled() == unfinished
        # No answer to the abandoned call is left on the connection.
        assert await one.take("101", []) == 0


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [(("redis://", "redis://nobody:hunter2@"), "AuthenticationError"), (("/0", "/99"), "Response")],
)
async def test_a_wrong_url_is_logged_by_its_cause(join, redis_url, mistake, cause):
    with capture_logs() as logged:
        assert await join(redis_url.replace(*mistake)).admit(TWO_A_MINUTE, "a", 1000)
    assert cause in logged[0]["cause"]
    assert "hunter2" not in str(logged)


@pytest.mark.parametrize("option", ["colour=red", "socket_timeout=soon"])
def test_an_option_that_redis_does_not_know_stops_the_start(option):
    with pytest.raises(BadSettings, match="CHATKEEP_REDIS_URL"):
        SharedCoordination(f"redis://127.0.0.1:1/0?{option}", hashed)
