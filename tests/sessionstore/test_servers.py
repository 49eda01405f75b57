"""The throwaway servers, on which the fault tests rely."""

import pytest
import redis

from tests.servers import program


def test_redis_comes_back_empty_at_the_same_address(redis_server, redis_url):
    with redis.from_url(redis_url) as client:
        client.set("name", "value")
        redis_server.stop()
        with pytest.raises(redis.ConnectionError):
            client.ping()
        redis_server.start()
        assert client.get("name") is None


@pytest.mark.parametrize(
    ("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)]
)
def test_a_missing_program_skips_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome, match="install the absent package"):
        program("no-such-server", "absent")
