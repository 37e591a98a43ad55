"""The warm-up rule, against a clock that only steps advance."""

from itertools import chain, cycle, repeat
from types import SimpleNamespace

import numpy as np
import pytest

pytestmark = pytest.mark.tensorflow


class Engine:
    """Each call of `run` is one window, whose steps take the next of the given seconds."""

    def __init__(self, seconds):
        self.seconds, self.now, self.windows = iter(seconds), 0.0, []

    def run(self, steps, start, after_step):
        self.windows.append(steps)
        self.now += 1000  # before the clock starts, and so no part of the window
        start()
        each = next(self.seconds)
        for _ in range(steps):
            self.now += each
            after_step()

    def take_totals(self):
        return 0, 0, 1, 1


def settle(monkeypatch, seconds):
    from trainmark.train import timing

    engine = Engine(seconds)
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: engine.now))
    strategy = SimpleNamespace(size=1, gather=lambda *values: np.array([values], float))
    steps, settled = timing.Stopwatch(engine, strategy).settle()
    assert steps == sum(engine.windows)
    return engine.windows, settled


def test_it_ends_when_two_windows_in_a_row_are_within_five_percent(monkeypatch):
    assert settle(monkeypatch, [2, 1, 0.94, 0.9, 0.9]) == ([3, 3, 3, 3], True)


def test_a_window_lasts_a_quarter_of_a_second_and_three_steps(monkeypatch):
    assert settle(monkeypatch, chain([1 / 32], repeat(1 / 64))) == ([3, 8, 16], True)


def test_it_gives_up_after_twenty_windows(monkeypatch):
    assert settle(monkeypatch, cycle([0.1, 0.2])) == ([3] * 20, False)


def test_it_gives_up_after_a_minute(monkeypatch):
    assert settle(monkeypatch, cycle([5, 8])) == ([3] * 4, False)
