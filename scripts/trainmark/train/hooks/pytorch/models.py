"""What a module's layers tell about its inputs."""

from __future__ import annotations

import weakref
from typing import Any

from torch import nn

from trainmark.train.hooks.pytorch.ranks import data_parallel_size

# These say which dimension of their input is the batch.
SEQUENCE_LAYERS = (nn.RNNBase, nn.RNNCellBase, nn.MultiheadAttention)


class Model:
    """The facts about a module that the script itself calls, found once."""

    def __init__(self, module: Any) -> None:
        self.module = weakref.ref(module)
        layers = list(module.modules())
        sequence_layers = [layer for layer in layers if isinstance(layer, SEQUENCE_LAYERS)]
        # A loss or a transform has none, and says nothing of the batch.
        self.has_weights = any(layer._parameters for layer in layers)
        self.has_sequence_layers = bool(sequence_layers)
        self.may_be_sequence_first = not all(getattr(each, "batch_first", False) for each in sequence_layers)
        self.is_embedding = isinstance(module, nn.Embedding)
        self.has_embedding = any(isinstance(layer, nn.Embedding) for layer in layers)
        self.has_two_sequences = any(map(_reads_two_sequences, layers))
        self.data_parallel_size = data_parallel_size(layers)
        # Some scripts train in eval mode, as a pretrained model comes. For those, the mode tells nothing.
        self.trains_in_train_mode = False


def batch_size_at(layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> int | None:
    """Return how many sequences one of the SEQUENCE_LAYERS is called with."""
    sequences = args[0] if args else kwargs.get("input", kwargs.get("query"))
    if isinstance(sequences, nn.utils.rnn.PackedSequence):
        return int(sequences.batch_sizes[0])
    if sequences is None or sequences.is_nested:
        return None
    if isinstance(layer, nn.RNNCellBase):
        return int(sequences.shape[0]) if sequences.ndim == 2 else 1
    return int(sequences.shape[0 if layer.batch_first else 1]) if sequences.ndim == 3 else 1


def _reads_two_sequences(layer: Any) -> bool:
    config = vars(layer).get("config")  # of transformers
    return (
        isinstance(layer, nn.TransformerDecoderLayer) or getattr(config, "is_encoder_decoder", None) is True
    )
