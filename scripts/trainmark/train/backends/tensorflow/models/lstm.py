"""The word-level language model of Zaremba, Sutskever and Vinyals (2014)."""

import keras
from keras import layers

from trainmark.train.backends.shared.architectures import LSTM_INITIAL_RANGE
from trainmark.train.backends.shared.workload import ModelRequest


def build(request: ModelRequest) -> keras.Model:
    args = request.args
    tokens = keras.Input(batch_shape=(request.batch_size, None), dtype="int32")
    embedding = layers.Embedding(request.classes, args["embedding_size"], embeddings_initializer=_uniform())
    x = layers.Dropout(args["dropout"])(embedding(tokens))
    for _ in range(args["layers"]):
        lstm = layers.LSTM(
            args["hidden_size"],
            return_sequences=True,
            # The state lives in variables, so it carries over while the gradient stops at the batch.
            stateful=request.carry_state,
            kernel_initializer=_uniform(),
            recurrent_initializer=_uniform(),
            unit_forget_bias=False,
        )
        x = layers.Dropout(args["dropout"])(lstm(x))
    if args["tied_weights"]:
        return keras.Model(tokens, TiedOutput(embedding)(x), name=request.name)
    return keras.Model(
        tokens, layers.Dense(request.classes, kernel_initializer=_uniform())(x), name=request.name
    )


class TiedOutput(layers.Layer):
    """Scores words with the embedding's own matrix."""

    def __init__(self, embedding: layers.Embedding, use_bias: bool = True) -> None:
        super().__init__()
        self.embedding = embedding
        self.bias = self.add_weight(shape=(embedding.input_dim,), initializer="zeros") if use_bias else None

    def call(self, x: keras.KerasTensor) -> keras.KerasTensor:
        scores = keras.ops.einsum("bth,vh->btv", x, self.embedding.embeddings)
        return scores if self.bias is None else scores + self.bias


def _uniform() -> keras.Initializer:
    # A new one for each weight: one instance would give all of them the same numbers.
    return keras.initializers.RandomUniform(-LSTM_INITIAL_RANGE, LSTM_INITIAL_RANGE)
