"""One worker's life. It prints facts; extraction reads the numbers and judges the run from those lines."""

import platform
import time
from importlib import import_module

import keras
import tensorflow as tf

from trainmark.train.catalog import Settings
from trainmark.train.feeding import Feed, make_feed
from trainmark.train.learner import Learner
from trainmark.train.strategies import Strategy
from trainmark.train.timing import Stopwatch, Tally

# Keeps the streams of one repeat's ranks apart from those of the next repeat.
_RANK_SEED_STRIDE = 1_000_003


class Worker:
    def __init__(self, settings: Settings, seed: int) -> None:
        _configure_devices(settings)
        self.settings = settings
        self.strategy: Strategy = import_module(f"trainmark.train.strategies.{settings['strategy']}").connect(
            settings
        )
        own_seed = (seed + self.strategy.rank * _RANK_SEED_STRIDE) % 2**31
        self.feed: Feed = make_feed(settings, self.strategy.rank, self.strategy.size, own_seed)
        keras.utils.set_random_seed(own_seed)
        self.learner = Learner(settings, self.feed, self.strategy)
        step = import_module(f"trainmark.train.modes.{settings['mode']}").compile_step(self.learner.step)
        self.stopwatch = Stopwatch(step, self.feed.training(), self.strategy)

    def run(self, launched_at: float) -> None:
        self._introduce()
        print(f"Initial weights: {self.learner.fingerprint()}")
        with self.learner.without_learning():
            self.stopwatch.stretch(1)
            self._say(f"Startup time: {time.time() - launched_at:.3f} s")
            self._warm_up()
        self.stopwatch.batches = self.feed.training()
        self.stopwatch.on_progress = self._show_progress
        self._show_speed(self._train())
        print(f"Final weights: {self.learner.fingerprint()}")

    def _introduce(self) -> None:
        versions = {
            "python": ".".join(platform.python_version_tuple()[:2]),
            "tensorflow": tf.__version__,
            "keras": keras.__version__,
            **self.strategy.software,
        }
        print(f"Worker: rank {self.strategy.rank} of {self.strategy.size} on {self.learner.device()}")
        print("Software: " + ", ".join(f"{name} {version}" for name, version in versions.items()))
        print(f"Data: {self.feed.description}")
        self._say(f"Model: {self.settings['model']}, input {'x'.join(map(str, self.feed.shape))}")
        self._say(f"Parameters: {self.learner.model.count_params()}")
        self._say(f"Optimizer: {self.settings['optimizer']} at learning rate {self.learner.learning_rate:g}")

    def _warm_up(self) -> None:
        if self.settings["warmup"] == "auto":
            steps, settled = self.stopwatch.settle()
            self._say(f"Warm-up: {steps} steps, {'settled' if settled else 'did not settle'}")
        else:
            self._say(f"Warm-up: {self.stopwatch.run(steps=self.settings['warmup']).steps} steps, as given")

    def _train(self) -> Tally:
        if "epochs" not in self.settings:
            total = self.stopwatch.run(
                **{k: self.settings[k] for k in ("steps", "seconds") if k in self.settings}
            )
            self._show_quality("", total)
            return total
        total = Tally()
        for number in range(1, self.settings["epochs"] + 1):
            epoch = self.stopwatch.run(steps=self.feed.steps_per_epoch)
            self._show_quality(f"Epoch {number}: ", epoch)
            total += epoch
            if total.diverged:
                break
        return total

    def _show_progress(self, stretch: Tally) -> None:
        rate = stretch.samples / stretch.seconds
        self._say(f"  {stretch.steps} steps at {rate:.1f} samples/s, loss {stretch.loss:.4g}")

    def _show_quality(self, heading: str, tally: Tally) -> None:
        if self.feed.validation is None:
            self._say(f"{heading}Training loss {tally.loss:.6g}")
            return
        self._say(f"{heading}Training loss {tally.loss:.6g}, accuracy {tally.accuracy:.6g}")
        loss, accuracy, examples = self.learner.evaluate(self.feed.validation)
        self._say(f"{heading}Validation loss {loss:.6g}, accuracy {accuracy:.6g}, on {examples} examples")

    def _show_speed(self, total: Tally) -> None:
        rate = total.samples / total.seconds
        self._say(f"Timed: {total.steps} steps, {total.samples} samples, {total.seconds:.6f} s")
        self._say(f"Step time: {1000 * total.seconds / total.steps:.7g} ms")
        self._say(f"Throughput: {rate:.7g} samples/s in total, {rate / self.strategy.size:.7g} per worker")

    def _say(self, line: str) -> None:
        """For what holds of the whole run."""
        if self.strategy.rank == 0:
            print(line)


def _configure_devices(settings: Settings) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(settings["threads"])
    tf.config.threading.set_inter_op_parallelism_threads(min(2, settings["threads"]))
    gpus = tf.config.list_physical_devices("GPU")
    if settings["device"] == "cpu":
        tf.config.set_visible_devices([], "GPU")
    elif not gpus:
        raise RuntimeError(
            "TensorFlow sees no GPU. Install tensorflow[and-cuda], and check the NVIDIA driver"
        )
    else:
        tf.config.experimental.set_memory_growth(gpus[0], True)
