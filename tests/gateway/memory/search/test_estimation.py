"""Estimated vectors, with the real model."""

import numpy as np
import pytest

from gateway.memory.search.embedding import DEFAULT_MODEL, Embedder
from gateway.memory.search.estimation import Estimator

REPLIES = {
    "what should I bake?": "Knead the dough, let it rise, and put the loaf in a hot oven.",
    "my car makes a noise": "A squeal from the engine usually means that a belt has worn out.",
    "how do I save for old age?": "Pay into your pension early, and let index funds do the rest.",
}


@pytest.fixture(scope="module")
def model():
    return Embedder.load(DEFAULT_MODEL)


def test_a_real_question_finds_its_reply_without_a_shared_word(model):
    estimator = Estimator(model.tokenize, model.run, model.dimensions)
    replies = np.concatenate([estimator.estimate(estimator.read([r])) for r in REPLIES.values()])
    assert (model.embed_queries(list(REPLIES)) @ replies.T).argmax(axis=1).tolist() == [0, 1, 2]
    assert (np.sum(replies * model.embed(list(REPLIES.values())), axis=1) > 0.4).all()


def test_the_model_sees_each_token_once(model):
    seen = []

    def run(rows):
        seen.extend(rows)
        return model.run(rows)

    estimator = Estimator(model.tokenize, run, model.dimensions)
    estimator.estimate(estimator.read(["slate roof"]))
    seen.clear()
    estimator.estimate(estimator.read(["roof", "slate gutter", "gutter"]))
    assert sorted(row[1] for row in seen) == sorted(model.tokenize("gutter")[1:-1])


def test_a_passage_without_tokens_has_a_finite_vector(model):
    estimator = Estimator(model.tokenize, model.run, model.dimensions)
    assert np.isfinite(estimator.estimate(estimator.read(["\u200b", "\ud800"]))).all()
