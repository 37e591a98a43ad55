"""Sums up what the ranks of a user's loop report of the timed steps, and makes the log's lines from that."""

import math
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from trainmark.schema import log_lines
from trainmark.schema.log_lines import OWN_LOOP
from trainmark.train.pacing.energy import SHORTEST_SECONDS
from trainmark.train.pacing.report import Report


def of_all_ranks(reports: list[Report]) -> Report:
    """Combine the ranks' reports of one interval. It lasts as long as the slowest took."""
    # While one rank validates, the others wait for it within their next step.
    paused = max(each.paused_seconds for each in reports)
    seconds = max(each.interval.seconds + each.paused_seconds for each in reports) - paused
    slowest = max(reports, key=lambda each: (each.interval.steps, each.paused_seconds, each.interval.seconds))
    waits = [each.input_seconds for each in reports if each.input_seconds is not None]
    return Report(
        replace(slowest.interval, seconds=seconds),
        slowest.durations,
        samples=sum(each.samples for each in reports),
        tokens=sum(each.tokens for each in reports),
        input_seconds=max(waits, default=None),
        empty_steps=max(each.empty_steps for each in reports),
        shapes=sum((Counter(each.shapes) for each in reports), Counter()),
        # By GPU, since ranks may report the same one.
        joules={gpu: joules for each in reports for gpu, joules in each.joules.items()},
        pauses=max((each.pauses for each in reports), key=lambda pauses: sum(s for _, s, _ in pauses)),
        epoch_steps=max(each.epoch_steps for each in reports),
        prefetching=max(each.prefetching for each in reports),
        restarts=any(each.restarts for each in reports),
    )


@dataclass
class TimedPart:
    """The sums over all ranks. One that lacks a part is NaN."""

    seconds: float = 0.0
    samples: float = 0.0
    tokens: float = 0.0
    input_seconds: float | None = None
    joules: float = 0.0
    empty_steps: int = 0
    durations: "array[float]" = field(default_factory=lambda: array("f"))
    shapes: Counter[str] = field(default_factory=Counter)
    # For each end of an epoch, the seconds until the next began, and the steps of the one that ended.
    pauses: list[tuple[float, int]] = field(default_factory=list)

    @property
    def steps(self) -> int:
        return len(self.durations)

    @property
    def usual_shapes(self) -> str:
        """The shapes of the inputs that most steps had, or nothing if they vary."""
        return next((shapes for shapes, count in self.shapes.items() if count > self.shapes.total() / 2), "")

    def add(self, report: Report, gpus: int) -> None:
        """Add an interval. Its energy counts only if it is that of this many GPUs."""
        self.seconds += report.interval.seconds
        self.samples += report.samples
        self.tokens += report.tokens
        self.empty_steps += report.empty_steps
        if report.input_seconds is not None:
            self.input_seconds = (self.input_seconds or 0) + report.input_seconds
        self.joules += sum(report.joules.values()) if gpus and len(report.joules) == gpus else math.nan
        self.durations.extend(report.durations)
        self.shapes.update(report.shapes)

    def lines(self, steps_before: int, stated_epoch: int, workers: int) -> Iterator[str]:
        steps, seconds, ordered = self.steps, self.seconds, sorted(self.durations)
        samples = round(self.samples) if math.isfinite(self.samples) else None
        yield OWN_LOOP[log_lines.TIMED](steps=steps, samples=samples, seconds=seconds)
        yield OWN_LOOP[log_lines.COVERED](
            first=steps_before + 1,
            last=steps_before + steps,
            epoch_ends=len(self.pauses),
            epoch=stated_epoch or None,
        )
        yield OWN_LOOP[log_lines.STEP_TIME](ms=1000 * seconds / steps)
        yield OWN_LOOP[log_lines.STEP_SPREAD](
            **{f"p{p}": 1000 * ordered[round(p / 100 * (steps - 1))] for p in log_lines.STEP_PERCENTILES}
        )
        if self.input_seconds is not None:
            yield OWN_LOOP[log_lines.INPUT_TIME](ms=1000 * self.input_seconds / steps)
        if self.empty_steps:
            yield OWN_LOOP[log_lines.EMPTY_STEPS](count=self.empty_steps)
        if self.pauses:
            paused, of_epochs = map(sum, zip(*self.pauses, strict=True))
            yield OWN_LOOP[log_lines.BETWEEN_EPOCHS](ms=1000 * paused / of_epochs)
        if seconds:
            yield from self._rates(workers)

    def _rates(self, workers: int) -> Iterator[str]:
        yield OWN_LOOP[log_lines.STEP_RATE](rate=self.steps / self.seconds)
        if self.tokens > 0:
            yield OWN_LOOP[log_lines.TOKENS_OF_A_STEP](count=self.tokens / self.steps)
            yield OWN_LOOP[log_lines.TOKENS](total=self.tokens / self.seconds)
        if self.samples > 0:
            if math.isfinite(self.joules) and self.seconds >= SHORTEST_SECONDS:
                yield OWN_LOOP[log_lines.ENERGY](joules=self.joules / self.samples)
            yield OWN_LOOP[log_lines.SAMPLES_OF_A_STEP](count=self.samples / self.steps)
            rate = self.samples / self.seconds
            yield OWN_LOOP[log_lines.THROUGHPUT](total=rate, each=rate / workers)
