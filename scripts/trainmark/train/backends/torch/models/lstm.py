"""The word-level language model of Zaremba, Sutskever and Vinyals (2014)."""

import torch
from torch import nn

from trainmark.train.backends.shared.architectures import LSTM_INITIAL_RANGE
from trainmark.train.backends.shared.workload import ModelRequest


def build(request: ModelRequest) -> nn.Module:
    return LanguageModel(request)


class LanguageModel(nn.Module):
    def __init__(self, request: ModelRequest) -> None:
        super().__init__()
        args, hidden, layers = request.args, request.args["hidden_size"], request.args["layers"]
        self.embedding = nn.Embedding(request.classes, args["embedding_size"])
        self.dropout = nn.Dropout(args["dropout"])
        between_layers = args["dropout"] if layers > 1 else 0
        self.lstm = nn.LSTM(args["embedding_size"], hidden, layers, batch_first=True, dropout=between_layers)
        self.output = nn.Linear(hidden, request.classes)
        if args["tied_weights"]:
            self.output.weight = self.embedding.weight
        for layer in range(layers):  # PyTorch has two biases where Keras has one, so the second stays zero
            delattr(self.lstm, name := f"bias_hh_l{layer}")
            self.lstm.register_buffer(name, torch.zeros(4 * hidden), persistent=False)
        for weight in self.parameters():
            limit = LSTM_INITIAL_RANGE if weight.ndim > 1 else 0
            nn.init.uniform_(weight, -limit, limit)
        self._carries_state = request.carry_state
        self._state: tuple[torch.Tensor, ...] | None = None

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        outputs, state = self.lstm(self.dropout(self.embedding(tokens)), self._state)
        if self._carries_state:  # the state carries over, while the gradient stops at the batch
            self._state = tuple(part.detach() for part in state)
        return self.output(self.dropout(outputs))

    def reset_recurrent_state(self) -> None:
        """Set the state to zeros. None would have the next step compiled again."""
        self._state = self._state and tuple(map(torch.zeros_like, self._state))
