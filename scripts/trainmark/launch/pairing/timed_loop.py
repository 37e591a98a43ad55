"""Steers a loop that runs under `trainmark.timed`: its warm-up, its intervals, and its end on all ranks."""

import math
import random
import time
from array import array
from dataclasses import dataclass
from typing import Any

from trainmark.schema import log_lines
from trainmark.schema.log_lines import OWN_LOOP
from trainmark.schema.settings import SECONDS, Settings
from trainmark.train.pacing.energy import SHORTEST_SECONDS
from trainmark.train.pacing.warm_up import WINDOW_SECONDS, WINDOW_STEPS, WarmUp

_INTERVAL_SECONDS = 2.0
_MOST_STEPS_OF_AN_INTERVAL = 20_000


@dataclass
class _Totals:
    steps: int = 0
    samples: float = 0.0
    seconds: float = 0.0
    input_seconds: float = 0.0
    joules: float = 0.0


class TimedLoop:
    def __init__(self, settings: Settings, launched_at: float) -> None:
        self._settings, self._launched_at = settings, launched_at
        self._steps = settings.steps or math.inf
        self._seconds = settings.seconds or (math.inf if settings.steps else SECONDS)
        self._startup_seconds = self._input_in_warm_up = 0.0
        self._warm_up, self._timed, self._durations = WarmUp(), _Totals(), array("f")
        self._step_seconds = math.inf

    @property
    def is_warm(self) -> bool:
        given = self._settings.warmup
        is_over = self._warm_up.steps >= given if isinstance(given, int) else self._warm_up.is_over
        return bool(self._startup_seconds) and is_over

    @property
    def progress(self) -> float:
        """The share of the timed part that is done, from 0 to 1."""
        return min(1.0, max(self._timed.steps / self._steps, self._timed.seconds / self._seconds))

    def add(self, reports: list[dict[str, Any]]) -> None:
        """Count one interval of steps, given each rank's report. It lasts as long as the slowest took."""
        slowest = max(reports, key=lambda report: report["seconds"])
        if not (steps := max(len(report["durations"]) for report in reports)):
            return
        if not self._startup_seconds:
            self._startup_seconds = time.monotonic() - self._launched_at
        elif not self.is_warm:
            self._warm_up.add_window(steps, slowest["seconds"])
            self._input_in_warm_up += max(report["input_seconds"] for report in reports)
        else:
            self._timed.steps += steps
            self._timed.samples += sum(report["samples"] for report in reports)
            self._timed.seconds += slowest["seconds"]
            self._timed.input_seconds += max(report["input_seconds"] for report in reports)
            # By GPU, since ranks may report the same one.
            by_gpu = {gpu: joules for report in reports for gpu, joules in report["joules"].items()}
            is_whole = by_gpu and len(by_gpu) == self._settings.gpus_needed
            self._timed.joules += sum(by_gpu.values()) if is_whole else math.nan
            self._durations.extend(slowest["durations"])
        timed = self._timed
        self._step_seconds = timed.seconds / timed.steps if timed.steps else slowest["seconds"] / steps

    def next_order(self, turn_seconds: float | None) -> dict[str, int]:
        """Return the steps that the ranks do next, or nothing at the end.

        A turn's first step is untimed, because caches are cold and a loader has caught up.
        """
        steps = self._next_steps(turn_seconds)
        return {"steps": steps, "untimed": int(turn_seconds is not None)} if steps else {}

    def _next_steps(self, turn_seconds: float | None) -> int:
        if not self._startup_seconds:
            return 1
        if not self.is_warm:
            window, given = max(WINDOW_STEPS, self._steps_in(WINDOW_SECONDS)), self._settings.warmup
            return min(window, given - self._warm_up.steps) if isinstance(given, int) else window
        if self.progress == 1:
            return 0
        steps = self._steps_in(min(turn_seconds or _INTERVAL_SECONDS, self._seconds - self._timed.seconds))
        if turn_seconds:  # by chance, or the untimed step could always be the one that applies the gradients
            steps += random.getrandbits(1)
        return int(min(steps, self._steps - self._timed.steps))

    def _steps_in(self, seconds: float) -> int:
        return min(_MOST_STEPS_OF_AN_INTERVAL, max(1, math.ceil(seconds / self._step_seconds)))

    def summary(self) -> list[str]:
        """Return the lines for the log, as far as the loop has come."""
        timed, warm_up = self._timed, self._warm_up
        state = "settled" if warm_up.has_settled else log_lines.UNSETTLED
        lines = [
            OWN_LOOP[log_lines.STARTUP](seconds=self._startup_seconds),
            OWN_LOOP[log_lines.WARM_UP](
                steps=warm_up.steps, outcome=state if self._settings.warmup == "auto" else "as given"
            ),
        ]
        if not timed.steps:
            return lines
        rate, ordered = timed.samples / timed.seconds, sorted(self._durations)
        spread = {
            f"p{p}": 1000 * ordered[round(p / 100 * (len(ordered) - 1))] for p in log_lines.STEP_PERCENTILES
        }
        if math.isfinite(timed.joules) and timed.samples and timed.seconds >= SHORTEST_SECONDS:
            lines.append(OWN_LOOP[log_lines.ENERGY](joules=timed.joules / timed.samples))
        return [
            *lines,
            OWN_LOOP[log_lines.TIMED](steps=timed.steps, samples=round(timed.samples), seconds=timed.seconds),
            OWN_LOOP[log_lines.STEP_TIME](ms=1000 * timed.seconds / timed.steps),
            OWN_LOOP[log_lines.STEP_SPREAD](**spread),
            OWN_LOOP[log_lines.INPUT_TIME](
                ms=1000 * timed.input_seconds / timed.steps,
                warm=1000 * self._input_in_warm_up / max(1, warm_up.steps),
            ),
            OWN_LOOP[log_lines.THROUGHPUT](total=rate, each=rate / self._settings.workers),
        ]
