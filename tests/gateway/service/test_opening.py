"""The Python API as a program uses it, with no server."""

import pytest

from gateway.service import BadInput, open_memories, open_memory
from tests.gateway.memory.search.tiny_model import write_model
from tests.gateway.service.client import ADA
from tests.harness import environment_for, settings_from


async def test_memory_outlives_the_program_and_is_compacted_on_request(tmp_path, clock):
    settings = settings_from(environment_for(tmp_path / "home"))
    async with open_memories(settings, clock) as memories:
        memory = await memories.of(ADA)
        await memory.retain("I live in Lyon. The boiler is a Vaillant.")
        clock.advance(days=31)
        assert await memories.compact() == []
    async with open_memories(settings, clock) as memories:
        recalled = await (await memories.of(ADA)).recall("boiler")
    assert "Lyon" in recalled.profile[0]
    assert [hit.kind for hit in recalled.hits] == ["summary"]


async def test_what_is_retained_has_its_vector_on_return(tmp_path):
    model = write_model(tmp_path / "model")
    settings = settings_from(environment_for(tmp_path / "home", embedding_model=model))
    async with open_memory(ADA, settings) as memory:
        await memory.retain("cat")
        # With no word in common, only a vector can find it.
        assert [hit.text for hit in (await memory.recall("dog")).hits] == ["cat"]


async def test_a_bad_key_opens_nothing(tmp_path):
    with pytest.raises(BadInput, match="not a user key"):
        async with open_memory("ada", settings_from(environment_for(tmp_path / "home"))):
            pass
    assert not (tmp_path / "home").exists()
