"""One worker, and no communication."""

from trainmark.train.backends.tensorflow.strategies import BaseStrategy


class Strategy(BaseStrategy):
    pass
