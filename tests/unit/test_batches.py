"""The order of examples that all frameworks share."""

import numpy as np
import pytest
from scipy import stats

from trainmark.train.batches import PADDING, BatchOrder, WorkerShare
from trainmark.train.batches.text import bucketed_text, running_text
from trainmark.train.datasets import END, Text


@pytest.mark.parametrize("buckets", [None, [3, 6]])
def test_text_shards_are_disjoint_and_validation_covers_all(buckets):
    tokens = np.array([END if i % 5 == 0 or i % 13 == 0 else i for i in range(1, 401)], np.int32)
    corpus = Text({"training": tokens, "validation": tokens[:95]}, 401)
    shares = [WorkerShare(rank, 3, 2, seed=1) for rank in range(3)]
    parts = [bucketed_text(corpus, s, buckets) if buckets else running_text(corpus, s, 4) for s in shares]

    def words(batches):
        labels = np.concatenate([pairs[..., 1].ravel() for pairs in batches])
        return sorted(labels[labels != PADDING])

    assert words(batch for part in parts for batch in part.held_out["validation"]) == sorted(tokens[:95])
    trained = [w for w in words(part.training[part.order.examples(3)] for part in parts) if w != END]
    assert len(trained) == len(set(trained)) > 250
    lengths = np.concatenate([part.lengths[part.order.examples(3)] for part in parts], axis=1)
    assert (lengths == lengths[:, :1]).all()


def test_each_epoch_has_every_example_once_in_an_order_of_its_own():
    order = BatchOrder(np.zeros(1000, np.int64), np.arange(1000).reshape(100, 10), seed=7)
    epochs = np.array([order.examples(epoch).ravel() for epoch in range(200)])
    assert (np.sort(epochs) == np.arange(1000)).all()
    places = np.argsort(epochs)
    # By chance a correlation has a standard deviation of 0.032.
    assert np.abs(np.corrcoef(places) - np.eye(200)).max() < 0.17
    batch_mates = places[:2, :, None] // 10 == places[:2, None] // 10
    assert (batch_mates[0] & batch_mates[1]).sum() < 1000 + 200
    assert stats.chisquare(np.bincount(places[:, 0] // 200)).pvalue > 0.001
