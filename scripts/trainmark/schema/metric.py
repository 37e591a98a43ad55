"""How one number is read from a log."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from trainmark.schema.formula import names_in


class Computed(NamedTuple):
    """A metric that is measured by the runner, or derived from others, and so is never read from a log."""

    unit: str
    # For docs/reference/metrics.md, in Markdown. Links are relative to docs/.
    meaning: str


RUNNER_METRICS = {
    "wall_time": Computed(
        "s", "The time of the whole run, including its start-up, but not its waits for a turn."
    ),
    "cpu_memory_peak": Computed(
        "MiB",
        "The [peak memory](method.md#memory) of all the run's processes, with shared pages counted once.",
    ),
    "gpu_memory_peak": Computed(
        "MiB", "The most memory in use on any one of the run's GPUs, sampled through NVML every 0.25 s."
    ),
    "gpu_utilization": Computed("%", "The mean utilization of the run's GPUs, over the whole run."),
    "energy": Computed("J", "The energy that all the run's GPUs used, over the whole run."),
}
DERIVED_METRICS = {
    "speedup": Computed(
        "x", "The cell's throughput divided by that of the same settings with the fewest workers."
    ),
    "scaling_efficiency": Computed(
        "%", "The speedup as a share of the ideal. Twice the workers at twice the throughput is 100%."
    ),
}
LARGEST_BATCH_SIZE = "largest_batch_size"
SEARCH_METRICS = {
    LARGEST_BATCH_SIZE: Computed(
        "", "With `batch_size: {search: [LOW, HIGH]}`: the largest batch of one worker that fits into memory."
    ),
}
# These follow from a run's throughput, unless the config has a metric of that name.
UTILIZATION_METRICS = {
    "flops_per_sample": Computed(
        "FLOP", "The arithmetic of the forward and backward pass for one sample, such as one sequence."
    ),
    "tflops": Computed(
        "TFLOP/s", "The arithmetic that one worker does in a second: `flops_per_sample` times its throughput."
    ),
    "mfu": Computed(
        "%",
        "Model FLOPs utilization: `tflops` as a share of the device's peak. A value over 100 "
        "cannot be right, and is left out. So is `tflops` then, if it rests on your own "
        "`flops_per_sample`.",
    ),
}
FAULT_METRICS = {
    "throughput_before": Computed(
        "samples/s",
        "The throughput until the number of workers first changed, including the time for commits.",
    ),
    "throughput_after": Computed(
        "samples/s", "The throughput after the last change, including the time for commits."
    ),
}
RUNNER_UNITS = {name: each.unit for name, each in RUNNER_METRICS.items()}
DERIVED_UNITS = {name: each.unit for name, each in DERIVED_METRICS.items()}
UTILIZATION_UNITS = {name: each.unit for name, each in UTILIZATION_METRICS.items()}


@dataclass(frozen=True)
class Metric:
    """A pattern, and how its matches become one number. config/metrics/keys.py describes each key."""

    pattern: str
    reduce: str = "average"
    unit: str = ""
    scale: float = 1.0
    better: str | None = None
    skip: int = 0
    # More matches than this mean that the log is not what the pattern expects.
    most: int | None = None
    optional: bool = False
    across_ranks: str | None = None
    # None leaves it to the log whether a throughput is one worker's or the total.
    per_worker: bool | None = None
    rank_prefix: bool | None = None
    # Which of several runs in a log is read: its number, `last` or `all`.
    run: str | None = None
    # A pattern for a line that the program prints whenever it starts.
    restart: str | None = None
    # Only the first line that matches after each line with this pattern counts.
    after: str | None = None
    # A column, key or tag. The pattern then reads the lines that extract/tables/ makes of its values.
    field: str | None = None
    # NAME=VALUE: only the records with this value count.
    where: str | None = None
    # A file that the run writes, which is read in the place of its log.
    file: str | None = None
    # Whether trainmark chose the reduction, and chose something other than the plain average.
    reduce_is_default: bool = False
    # Whether slow values at the start are left out, after those of `skip`.
    finds_warm_up: bool = False
    # A dl_benchmark task says by its compute method how it is read, and has no keys to answer a question.
    of_task: bool = False
    # The rest is for formats, which docs/formats.md explains. A config cannot give it.
    of_format: bool = False
    # Whether that format is a file of the user's.
    of_own_format: bool = False
    # A pattern for a line that tells of an evaluation, whose time is in the next value. That is left out.
    evaluation: str | None = None
    # A pattern whose groups stay the same within a run. Where they change, another run begins.
    setting: str | None = None
    # The group with the time that the work in `value` took. Without that group, the work is 1.
    divide_by: str | None = None
    # A pattern for a factor that stands elsewhere in the log.
    times: str | None = None
    # The group with the step or epoch. Of matches in a row that agree in it, `keep` says which counts.
    one_per: str | None = None
    keep: str = "first"
    # Whether the states of a progress bar that were drawn over count too.
    redraws: bool = False
    # Whether the number is captured with its unit of time, and so converted as it is read.
    captures_unit: bool = False
    # Formulas over the groups of a match: its value, the work behind it, and whether it counts.
    formula: str | None = None
    work: str | None = None
    only_if: str | None = None
    # The group that counts the steps of a bar or an epoch. `first` is the match at which it began to count.
    counter: str | None = None
    # Formulas over the format's quantities: a factor for the result, and whether this variant applies.
    factor: str | None = None
    applies_if: str | None = None
    # Those that the variants' formulas need, by name. One without a pattern is a formula over the others.
    quantities: "tuple[tuple[str, Metric], ...]" = ()
    if_log_has: str | None = None
    unless_log_has: str | None = None
    # What is read instead, where this does not match or does not apply.
    otherwise: "Metric | None" = None

    @property
    def alternatives(self) -> list["Metric"]:
        """Return this metric and its variants, in the order in which they are tried."""
        return [self, *(self.otherwise.alternatives if self.otherwise else ())]

    @property
    def is_built_in(self) -> bool:
        """Tell whether we wrote the pattern, so that it misses no `nan` and knows whose rate it reads."""
        return self.of_format and not self.of_own_format

    @property
    def has_formulas(self) -> bool:
        """Tell whether formulas make the value of each match."""
        return bool(self.pattern and (self.formula or self.work or self.only_if or self.counter))

    @property
    def quantities_for_matches(self) -> set[str]:
        """Return the names in these formulas that are no groups of the pattern."""
        if not self.has_formulas:
            return set()
        formulas = filter(None, (self.formula or "value", self.work, self.only_if))
        return {name for each in formulas for name in names_in(each)} - set(
            re.compile(self.pattern).groupindex
        )

    def changed(self, **keys: Any) -> "Metric":
        """Return the metric with these keys changed in each of its variants."""
        return replace(self, **keys, otherwise=self.otherwise and self.otherwise.changed(**keys))


class Logged(NamedTuple):
    """A metric that trainmark prints and reads. Its meaning stands apart, since plans store a `Metric`."""

    metric: Metric
    # For docs/reference/metrics.md, in Markdown. Links are relative to docs/.
    meaning: str


@dataclass(frozen=True)
class LogWarning:
    """What a format says about a log that has a line with the pattern `when`."""

    when: str
    # In these two, `{line}` is the last such line.
    text: str
    remedy: str = ""
    # A line with this pattern, from that one on, takes the warning back.
    until: str | None = None
    # Only if the number in `when` is not always the same.
    if_it_varies: bool = False
    by_more_than: float = 0
    # Only if the number in the group `step` of `when` does not always rise.
    if_it_repeats: bool = False
    # Only if this formula holds, over these quantities of the format.
    applies_if: str | None = None
    quantities: tuple[tuple[str, Metric], ...] = ()
    # The format's metrics that would be wrong in such a log, and so get no value.
    voids: tuple[str, ...] = ()
    # Whether such a log shows that training has diverged. The first of `voids` is named as the lost loss.
    diverged: bool = False
