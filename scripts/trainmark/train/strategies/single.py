"""One worker, and no communication."""

from trainmark.train.strategies import BaseStrategy


class Strategy(BaseStrategy):
    pass
