"""The clock of a user's loop and its runner's steering, joined in one process, on loops of known speed."""

import atexit
import json
import random
import time
from itertools import count
from types import SimpleNamespace

import pytest

from trainmark.launch.pairing.timed_loop import TimedLoop
from trainmark.launch.pairing.timed_part import of_all_ranks
from trainmark.schema.log_lines import LONGER_TURNS, OWN_LOOP
from trainmark.schema.settings import CommandSettings
from trainmark.train.pacing import clock, interval
from trainmark.train.pacing.interval import Interval
from trainmark.train.pacing.prefetching import Prefetching
from trainmark.train.pacing.report import Report
from trainmark.train.pacing.turn_length import TurnLength


class Simulation:
    """A rank with its runner. Time passes only through `compute`, `wait` and the stops between turns."""

    def __init__(self, in_turns, seed, **settings):
        self.now = self.busy = 0.0
        self.random, self.turns, self.stop_seconds = random.Random(seed), 0, 0.2
        settings = CommandSettings(command="x", device="cpu", **{"seconds": 2} | settings)
        self.loop = TimedLoop(settings, time.monotonic() - 1, self._stop if in_turns else None)

    def compute(self, seconds):
        self.now, self.busy = self.now + seconds, self.busy + seconds

    def wait(self, seconds):
        self.now += max(0, seconds)

    def ask(self, is_new_epoch):
        return self.loop.next_order()

    def tell(self, report, is_epoch_over):
        self.loop.add([Report.from_json(json.loads(json.dumps(report)))])

    def _stop(self, progress):
        self.now, self.turns = self.now + self.stop_seconds, self.turns + 1
        return 0.2 * self.random.uniform(0.6, 1.4) if progress < 1 else None

    @property
    def step_seconds(self):
        return self.loop.timed.seconds / self.loop.timed.steps

    @property
    def longer_turns(self):
        found = filter(None, map(OWN_LOOP[LONGER_TURNS].parse, self.loop.summary()))
        return next(found, {}).get("length")


@pytest.fixture
def simulate(monkeypatch):
    def make(in_turns=True, seed=0, **settings):
        made = Simulation(in_turns, seed, **settings)
        for module in (clock, interval):
            monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: made.now))
        monkeypatch.setattr(interval, "_busy_seconds", lambda: (made.busy, made.busy))
        monkeypatch.setattr(clock, "Channel", lambda _: made)
        monkeypatch.setattr(atexit, "register", lambda _: None)
        made.clock = clock.Clock(sync=lambda: None)
        made.clock.start()
        return made

    return make


def train(made, step):
    for number in count():
        step(number)
        if not made.clock.end_step(1):
            return


@pytest.mark.parametrize("in_turns", [False, True])
@pytest.mark.parametrize("work", ["compute", "wait"])
@pytest.mark.parametrize(
    ("light", "period", "heavy"),
    [(0.05, 4, 0.2), (0.01, 2, 0.1), (0.01, 16, 0.05), (0.01, 60, 0.6), (0.01, 170, 1.7), (0.02, 95, 0.3)],
)
def test_heavy_steps_have_their_true_share(simulate, in_turns, work, light, period, heavy):
    for seed in range(5):
        made = simulate(in_turns, seed)
        spend = getattr(made, work)
        train(made, lambda n, spend=spend: spend(light + heavy * (n % period == period - 1)))
        assert made.step_seconds == pytest.approx(light + heavy / period, rel=1e-3)


def test_saves_that_go_by_the_time_have_about_their_true_share(simulate):
    for seed in range(10):
        made = simulate(seed=seed)
        saves = {number * 80 + made.random.randint(-4, 4) for number in range(1, 50)}
        train(made, lambda n, made=made, saves=saves: made.compute(0.01 + 0.4 * (n in saves)))
        assert made.step_seconds == pytest.approx(0.015, rel=0.03)


def test_a_step_that_was_slow_once_counts_and_the_run_ends(simulate):
    made = simulate(in_turns=False)
    train(made, lambda n: made.compute(0.01 + 0.5 * (n == 100)))
    assert made.loop.timed.seconds == pytest.approx(0.01 * made.loop.timed.steps + 0.5)
    assert made.loop.timed.steps < 2.2 * 101


@pytest.mark.parametrize("in_turns", [False, True])
@pytest.mark.parametrize(("epoch", "is_stated"), [(3, True), (7, False), (130, False), (450, True)])
def test_epochs_are_timed_whole_and_the_time_between_them_apart(simulate, in_turns, epoch, is_stated):
    made = simulate(in_turns)

    def step(number):
        if number % epoch == 0:
            made.compute(0.01 * epoch)
            made.clock.begin_epoch(epoch * is_stated)
            made.compute(0.3)
        made.compute(0.01)

    train(made, step)
    assert made.step_seconds == pytest.approx(0.01 + 0.3 / epoch, rel=1e-3)
    lines = "\n".join(made.loop.summary())
    assert "Between epochs: 10 ms for each step" in lines
    assert f"with {made.loop.timed.steps // epoch} ends of epochs" in lines


@pytest.mark.parametrize("warmup", ["auto", 2])
@pytest.mark.parametrize(
    ("workers", "latency", "step"), [(4, 0.08, 0.005), (1, 0.02, 0.01), (2, 0.04, 0.018)]
)
def test_a_loader_that_reads_on_during_the_stops_gains_nothing(simulate, warmup, workers, latency, step):
    for seed in range(5):
        made = simulate(seed=seed, warmup=warmup)
        ready = [latency] * workers

        def load_and_train(number, made=made, ready=ready):
            made.wait(ready[number % workers] - made.now)
            ready[number % workers] = made.now + latency
            made.compute(step)

        train(made, load_and_train)
        assert made.step_seconds == pytest.approx(latency / workers, rel=0.025)


@pytest.mark.parametrize("in_turns", [False, True])
@pytest.mark.parametrize("first_step", [0, 4])
@pytest.mark.parametrize("step", [0.02, 0.04, 0.05, 0.055, 0.08])
def test_a_full_queue_does_not_hide_a_slow_loader(simulate, monkeypatch, in_turns, first_step, step):
    """Eight workers take 0.48 s for a batch, and each has four on order, as in a DataLoader."""
    made = simulate(in_turns)
    ready_at = [0.48 * (1 + number // 8) for number in range(32)]

    def state(_):
        unfinished = sum(each > made.now for each in ready_at)
        return Prefetching(8, unfinished, 32 - unfinished)

    def load_and_train(number):
        made.wait(ready_at.pop(0) - made.now)
        ready_at.append(max(made.now, ready_at[-8]) + 0.48)
        made.compute(step if number else first_step)

    monkeypatch.setattr(clock, "prefetching_of", state)
    train(made, load_and_train)
    assert made.step_seconds == pytest.approx(max(0.06, step), rel=0.03)


def test_a_backlog_that_a_server_built_up_during_the_stops_is_not_timed(simulate):
    made = simulate()
    made.stop_seconds = 1.5

    def step(number):
        made.wait(0.02 * number - made.now)
        made.compute(0.01)

    train(made, step)
    assert made.step_seconds == pytest.approx(0.02)


def test_a_small_gain_lengthens_the_turns_and_a_large_one_ends_them(simulate):
    found = []
    for gain in (0.008, 0.1):
        made, last_turn = simulate(seconds=10), [0]

        def step(_, made=made, last_turn=last_turn, gain=gain):
            made.wait(0.1 - gain * (last_turn[0] != made.turns))
            last_turn[0] = made.turns

        train(made, step)
        found.append(made.longer_turns)
    assert found == ["0.78 s", "the whole run"]


def test_the_drift_of_the_machine_does_not_end_the_turns(simulate):
    made = simulate()
    train(made, lambda _: (made.compute(0.007 if made.turns else 0.01), made.wait(0.002)))
    assert (made.longer_turns, made.turns > 5) == (None, True)


def test_a_first_step_that_takes_no_time_does_not_lengthen_the_warm_up(simulate):
    made = simulate(in_turns=False)
    train(made, lambda n: made.compute(0.125 if n else 0))
    assert "trainmark.timed: Warm-up: 6 steps, settled" in made.loop.summary()


def test_a_step_that_is_left_by_break_adds_no_wait_for_input(simulate):
    made = simulate(in_turns=False)
    while not made.clock.is_over:
        made.clock.begin_epoch()
        for is_left in (False, True):
            made.wait(0.01)
            made.clock.add_input(0.01)
            made.compute(0.01)
            made.clock.end_epoch(at_last_step=True) if is_left else made.clock.end_step(1)
    assert made.loop.timed.input_seconds == pytest.approx(made.loop.timed.seconds / 2)


def test_a_thread_that_waits_less_for_other_threads_has_gained_nothing():
    length = TurnLength()
    length.add_unbroken(Interval(50, 1.0, thread_seconds=0.72, process_seconds=1.3))
    length.add_turn(Interval(55, 1.0, thread_seconds=0.85, process_seconds=1.3))
    assert not length.lengthen_if_needed(timed_seconds=2, is_last=True)


@pytest.mark.parametrize(("last_step", "between_ms"), [(0.04, 40), (0, 44.44444)])
def test_a_step_that_ran_before_its_break_belongs_to_the_epoch(simulate, last_step, between_ms):
    made = simulate(in_turns=False)
    while not made.clock.is_over:
        made.clock.begin_epoch()
        for _ in range(9):
            made.compute(0.04)
            made.clock.end_step(1)
        made.compute(last_step)
        made.clock.end_epoch(at_last_step=True)
        made.compute(0.4)
    assert f"trainmark.timed: Between epochs: {between_ms} ms for each step" in made.loop.summary()


@pytest.mark.parametrize("every", [2, 4, 7])
def test_validation_after_every_few_epochs_has_its_true_share(simulate, every):
    made = simulate()

    def step(number):
        if number % 30 == 0:
            made.compute(0.3 * every * (number % (30 * every) == 0))
            made.clock.begin_epoch(30)
        made.compute(0.01)

    train(made, step)
    assert "trainmark.timed: Between epochs: 10 ms for each step" in made.loop.summary()


def test_given_steps_are_timed_exactly(simulate):
    made = simulate(steps=41, seconds=0, warmup=3)
    train(made, lambda n: made.compute(0.01 + 0.1 * (n % 4 == 3)))
    assert "trainmark.timed: Covered: steps 5 to 45, with 0 ends of epochs" in made.loop.summary()


def test_one_uncertain_count_withholds_only_that_rate(simulate):
    made = simulate(in_turns=False)
    for number in count():
        made.compute(0.02)
        if not made.clock.end_step(None if number == 70 else 4, tokens=64, updates=2):
            break
    lines = "\n".join(made.loop.summary())
    assert "Tokens: 3200 per second" in lines
    assert "Step rate: 100 per second" in lines
    assert "Throughput" not in lines
    assert "Input time" not in lines


def test_a_restart_drops_what_was_timed(simulate):
    made = simulate(in_turns=False)
    train(made, lambda n: (made.compute(0.01 if n < 100 else 0.03), n == 100 and made.clock.restart()))
    assert made.step_seconds == pytest.approx(0.03)


def test_the_wait_for_a_rank_that_validates_is_time_between_epochs():
    validating = Report(Interval(2, 0.2), [0.1, 0.1], pauses=[(1, 3.0, 0)], paused_seconds=3.0)
    waiting = Report(Interval(2, 3.2), [0.1, 3.1], pauses=[(1, 0.0, 0)])
    both = of_all_ranks([waiting, validating])
    assert (both.interval.seconds, both.pauses) == (pytest.approx(0.2), [(1, 3.0, 0)])
