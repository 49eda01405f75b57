from hypothesis import given
from hypothesis import strategies as st

from gateway.memory.search.passages import PASSAGE_BYTES, passages_of

PIECES = ["word ", "A sentence ends. ", "\n\n", "牙医。", "😀" * 50, " " * 300, "x" * 500, "1. "]


def test_a_short_text_is_one_passage():
    assert passages_of(" Hello. Goodbye. ") == [" Hello. Goodbye. "]
    assert passages_of("") == [""]


def test_paragraphs_are_kept_whole():
    paragraphs = [f"{number}. " + "This is a sentence. " * 14 + "Done." for number in range(4)]
    assert passages_of("\n\n".join(paragraphs)) == paragraphs


def test_prose_is_cut_between_sentences_and_leaves_no_scrap():
    found = passages_of("The roof needs new tiles. " * 19)
    assert len(found) == 2
    assert all(text.endswith("tiles.") and len(text) > 100 for text in found)


@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join))
def test_passages_fit_and_lose_only_white_space(text):
    found = passages_of(text)
    assert found
    assert all(len(passage.encode()) <= PASSAGE_BYTES for passage in found)
    assert "".join("".join(found).split()) == "".join(text.split())
