"""Both routes against a real llama.cpp server that has a text model. See docs/models.md."""

import os

import pytest

from gateway.model.claude import Claude
from gateway.model.compatible import Compatible
from gateway.model.contract import BadOutput, RequestRefused, Said
from tests.gateway.model.samples import PDF, PHOTO, Pet, answer, closing, prompt, turns

URL = os.environ.get("CHATKEEP_TEST_LLAMA_URL", "").rstrip("/")

pytestmark = pytest.mark.skipif(not URL, reason="CHATKEEP_TEST_LLAMA_URL names no llama.cpp server")


@pytest.fixture
async def claude():
    async with closing(Claude("local", api_key="none", base_url=URL, max_tokens=40)) as model:
        yield model


@pytest.fixture
async def compatible():
    model = Compatible("local", api_key=None, base_url=f"{URL}/v1", max_tokens=40)
    async with closing(model):
        yield model


@pytest.fixture(params=["claude", "compatible"])
def model(request):
    return request.getfixturevalue(request.param)


async def test_an_answer_is_streamed_and_counted(model):
    await model.check()
    pieces = []
    asked = prompt("What is the capital of France?", window=[Said("assistant", "Good morning!")])
    step = await model.converse(asked).step(pieces.append, allow_tools=False)
    assert "Paris" in step.text == "".join(pieces)
    assert len(pieces) > 1
    assert step.usage.total > step.usage.output > 0


async def test_a_prompt_beyond_the_context_is_refused(model):
    with pytest.raises(RequestRefused, match="too large"):
        await answer(model, window=turns(400))


async def test_the_openai_route_enforces_a_shape(compatible):
    pet, _ = await compatible.fill(Pet, "Describe the pet.", ["My dog Rex has 4 legs."])
    assert pet.name


async def test_the_anthropic_route_spells_the_shape_out_if_the_server_ignores_it(claude):
    try:
        pet, _ = await claude.fill(Pet, "Describe the pet.", ["My dog Rex has 4 legs."])
    except BadOutput:
        assert not claude.shows_schema
    else:
        assert pet.name


async def test_the_openai_route_does_without_files(compatible):
    assert (await answer(compatible, PHOTO, PDF, "What are these?")).text
    assert compatible.refused == {"images", "files"}
