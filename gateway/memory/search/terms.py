"""Text to search terms.

A two-word query is too short to tell its language, so nothing here tries. A word's term depends on
that word alone, which makes a query and a stored sentence agree whatever surrounds them.
"""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from gateway.memory.search.lexicon import BASE_FORMS, STOP_WORDS

_HIRAGANA = "\u3041-\u309f"
_UNSPACED = f"{_HIRAGANA}\u30a1-\u30fa\u30fc\u3005\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_KANA_ENDING = re.compile(f"[{_HIRAGANA}]")
# Forty characters tell any word from any other, and a pasted key or hash is cut there.
_WORD = re.compile(r"([^\W_]{1,40}(?:'[a-z]{1,2}\b)?)[^\W_]*")
_CYRILLIC = re.compile("[а-я]")
# The breve stays: without it, Russian й would turn into и and defeat the stemmer.
_ACCENT = re.compile("[\u0300-\u0305\u0307-\u036f]")
_QUESTION_MARK = re.compile(r"[?？¿](?!\w+=)")
_QUESTION_WORDS = re.compile(
    r"\W*(?:(?:what|when|where|which|who|whose|why|how)(?:'s| (?:is|are|was|were|do|does|did"
    r"|has|have|can|should|would|will|many|much|long))"
    r"|(?:do|did|can|could|should|would|will|have|are) (?:i|you|we)"
    r"|cual|cuales|wann|warum|wieso|welche[rsnm]?|почему|сколько|где|кто)\b"
    r"|.*(?:[吗呢]|[でま]すか)\W*$"
)

_SHORTEST_FOREIGN_STEM = 4

_STEMMERS = {name: Stemmer.Stemmer(name, 0) for name in ("english", "german", "spanish", "russian")}
_stemmers_in_use = threading.Lock()


def fold(text: str) -> str:
    """Drop the differences that people do not type reliably: case, accents, ё, and width."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.replace("’", "'")).casefold()
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning, with repeats."""
    text = fold(text)
    grams: list[str] = []
    if not text.isascii():
        grams = [gram for run in _UNSPACED_RUN.findall(text) for gram in _grams(run)]
        text = _UNSPACED_RUN.sub(" ", text)
    return [*filter(None, map(_term, _WORD.findall(text))), *grams]


def is_question(text: str) -> bool:
    """Whether the text asks something, with or without a question mark."""
    return bool(_QUESTION_MARK.search(text) or _QUESTION_WORDS.match(fold(text[:200])))


def _grams(run: str) -> list[str]:
    """Pairs stand in for words in scripts without spaces; singles find one-character words."""
    singles = [character for character in run if not _KANA_ENDING.match(character)]
    pairs = [run[start : start + 2] for start in range(len(run) - 1)]
    return [gram for gram in singles + pairs if gram not in STOP_WORDS]


@lru_cache(maxsize=16_384)
def _term(word: str) -> str | None:
    if word.endswith("n't"):
        return None
    word = word.partition("'")[0]
    if word in STOP_WORDS:
        return None
    with _stemmers_in_use:
        return _stem(BASE_FORMS.get(word, word))


def _stem(word: str) -> str:
    if _CYRILLIC.match(word):
        return str(_STEMMERS["russian"].stemWord(word))
    # The Latin alphabet does not tell its languages apart, so each stemmer takes off the endings
    # that it knows. The floor keeps the later ones from wearing short English words down.
    stem: str = _STEMMERS["english"].stemWord(word)
    for language in ("spanish", "german"):
        shorter = _STEMMERS[language].stemWord(stem)
        if len(shorter) >= _SHORTEST_FOREIGN_STEM:
            stem = shorter
    return stem
