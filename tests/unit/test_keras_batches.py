"""Samples and tokens in the batches of Keras' `fit` are counted rightly, or not at all."""

import numpy as np
import pytest

from trainmark.train.hooks.keras_fit.batches import arrays_in, samples_in, tokens_in

IDS, LABELS = np.zeros((4, 7), "int32"), np.zeros(4, "int64")
BATCHES = {
    "no labels": (IDS, 4, 28),
    "labels for each token": ((IDS, IDS, None), 4, 28),
    "named tokens with a mask": (({"token_ids": IDS, "padding_mask": IDS}, LABELS), 4, 28),
    "a decoder too": (({"input_ids": IDS, "decoder_input_ids": IDS}, LABELS), 4, None),
    "several inputs without names": (([IDS, IDS], LABELS), 4, None),
    "one category for each sample": ((IDS[:, :1], LABELS), 4, None),
    "pixels": ((IDS.astype("uint8"), LABELS), 4, None),
    "a scalar beside the features": (([np.zeros((4, 3)), np.float32(1)], LABELS), 4, None),
    "sequence first": ((IDS.T, LABELS), None, None),
    "nodes and edges": (({"nodes": np.zeros((9, 3)), "edges": np.zeros((5, 2), "int32")},), None, None),
    "no arrays": ((["some", "text"],), None, None),
}


@pytest.mark.parametrize(("batch", "samples", "tokens"), BATCHES.values(), ids=BATCHES)
def test_samples_and_tokens(batch, samples, tokens):
    arrays = arrays_in(batch)
    assert (samples_in(arrays), tokens_in(arrays)) == (samples, tokens)
