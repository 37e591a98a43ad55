"""The lines of the built-in log, for the worker that prints them and for all that read them.

Stored logs are read again for every report, so a line can gain an optional part, and nothing else may change.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from trainmark.schema.metric import Logged, Metric

_PART = re.compile(r"\{(\w+)(?::([^}]*))?\}|(\[)|(\])|([^{\[\]]+)")
_OPTIONAL = re.compile(r"\[([^\]]*\{(\w+)[^\]]*)\]")
_NUMBER = r"[^\s,]+"


@dataclass(frozen=True)
class LogLine:
    """The template of one line, which both prints and parses it.

    A field with a format is a number, and any other is text. A part in brackets is optional.
    """

    template: str

    def __call__(self, **values: object) -> str:
        given = _OPTIONAL.sub(lambda part: "" if values.get(part[2]) is None else part[1], self.template)
        return given.format(**values)

    def parse(self, text: str) -> dict[str, Any] | None:
        """Return the fields of a text, or None if it is not this line."""
        if not (match := self._compiled.match(text)):
            return None
        kinds = {
            name: int if spec == "d" else float for name, spec, *_ in _PART.findall(self.template) if spec
        }
        try:
            return {name: kinds.get(name, str)(each) for name, each in match.groupdict().items() if each}
        except ValueError:  # the user's own code may print something like it
            return None

    def pattern(self, wanted: str | None = None) -> str:
        """Return a regex with a named group for each field, or one that ends on a group for `wanted`."""
        template = _OPTIONAL.sub(lambda part: part[1] if part[2] == wanted else part[0], self.template)
        template = re.sub(rf"(\{{{wanted}\b[^}}]*\}}[^{{\[]*).*", r"\1", template)
        pieces = ["^"]
        for name, spec, opening, closing, text in _PART.findall(template):
            value = _NUMBER if spec else ".+" if template.rstrip("]").endswith(f"{{{name}}}") else ".+?"
            if name:
                pieces.append(f"({value})" if name == wanted else value if wanted else f"(?P<{name}>{value})")
            else:
                pieces.append("(?:" if opening else ")?" if closing else re.sub(r"([().+*?])", r"\\\1", text))
        return "".join(pieces)

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern())


_QUALITY = " loss {loss:.7g}[, accuracy {accuracy:.6g}][, perplexity {perplexity:.7g}], on {labels:d} {what}"
STEP_PERCENTILES = (0, 5, 25, 50, 75, 95, 100)

SOFTWARE = LogLine("Software: {versions}")
WORKER = LogLine("Worker {number:d}: {kind} on {place}")
PARAMETERS = LogLine("Parameters: {count:d}")
REPLACED_OPTIMIZER = LogLine("Replaced optimizer: {name} at learning rate {rate:g}")
TUNED = LogLine("Tuned: {switch}, {effect}")
INITIAL_WEIGHTS = LogLine("Initial weights: {fingerprint} on replica {replica:d} of {size:d}")
FINAL_WEIGHTS = LogLine("Final weights: {fingerprint} on replica {replica:d} of {size:d}")
REPLICAS_APART = LogLine("Last replica from the first: {share:.3g} of the distance moved")
STARTUP = LogLine("Startup time: {seconds:.3f} s")
WARM_UP = LogLine("Warm-up: {steps:d} steps, {outcome}")
UNSETTLED = "did not settle"
NOT_FINITE = "not-finite"
INTERVAL = LogLine(
    "Step {step:d} at {end:.6f} s: {rate:.6g} samples/s on {workers:d} workers for {seconds:.6f} s, "
    "loss {loss:.4g}"
)
EPOCH = LogLine("Epoch {number:d}: {seconds:.6f} s")
QUALITY = {
    "train": LogLine(f"Training{_QUALITY}"),
    "validation": LogLine(f"Validation{_QUALITY}"),
    "test": LogLine(f"Test{_QUALITY}"),
}
TARGET_REACHED = LogLine("Target: reached after {seconds:.6f} s")
RECOVERED = LogLine(
    "Recovered: from {before:d} to {after:d} workers at {end:.6f} s, in {seconds:.6f} s, "
    "losing {lost:.0f} steps"
)
TIMED = LogLine("Timed: {steps:d} steps[, {samples:d} samples], {seconds:.6f} s")
COVERED = LogLine(
    "Covered: steps {first:d} to {last:d}, with {epoch_ends:d} ends of epochs[ of {epoch:d} steps]"
)
LONGER_TURNS = LogLine("Turns: lengthened to {length}")
WHOLE_RUN = "the whole run"
STEP_TIME = LogLine("Step time: {ms:.7g} ms")
STEP_SPREAD = LogLine("Step percentiles: " + ", ".join(f"p{p} {{p{p}:.5g}} ms" for p in STEP_PERCENTILES))
THROUGHPUT = LogLine("Throughput: {total:.7g} samples/s in total, {each:.7g} per worker")
TOKENS = LogLine("Tokens: {total:.7g} per second in total")
ENERGY = LogLine("Energy: {joules:.6g} J per sample")
FLOPS = LogLine("FLOPs: {count:d} per sample")
UNCOUNTED = LogLine("FLOPs not counted: {reason}")
REDUCTION = LogLine("Reduced gradients from the workers' mean: {share:.3g} of their size")
STALE_WEIGHTS = LogLine("Gathered weights that differ from their shards: {count:d}")
INPUT_TIME = LogLine("Input time: {ms:.7g} ms")
EMPTY_STEPS = LogLine("Empty steps: {count:d}")
BETWEEN_EPOCHS = LogLine("Between epochs: {ms:.7g} ms for each step")
STEP_RATE = LogLine("Step rate: {rate:.7g} per second")
SAMPLES_OF_A_STEP = LogLine("Samples of a step: {count:.7g}")
TOKENS_OF_A_STEP = LogLine("Tokens of a step: {count:.7g}")
AFTERWARDS = LogLine("After the loop: {seconds:.3f} s")
ALLOCATOR_PEAK = LogLine("Allocator peak: {mebibytes:.1f} MiB")
WHOLE_NET = LogLine("Whole net: forward {forward:.6g} ms, backward {backward:.6g} ms")
LAYER = LogLine(
    "Layer {position:d}: {layer} ({type}), {parameters:d} weights, "
    "forward {forward_time:.6g} ms, backward {backward_time:.6g} ms"
)
BREAKDOWN = LogLine(
    "Breakdown: input {input:.6g} ms, compute {compute:.6g} ms, communication {communication:.6g} ms, "
    "waiting {waiting:.6g} ms"
)
SLOWEST_RANK = LogLine("Slowest rank: {rank:d}")
GRADIENT_SIZE = LogLine("Gradient size: {mebibytes:.6g} MiB")
ALL_REDUCE = LogLine("All-reduce alone: {ms:.6g} ms, bus bandwidth {bandwidth:.6g} GB/s")
CHECKPOINT = LogLine("Checkpoint: {size:.7g} MiB, on a file system of type {file_system}")
CHECKPOINT_SAVE = LogLine(
    "Checkpoint saved: {seconds:.6g} s, {rate:.6g} MiB/s, with a stall of {stall:.6g} s"
)
CHECKPOINT_LOAD = LogLine("Checkpoint loaded: {seconds:.6g} s, {rate:.6g} MiB/s")
CHECKPOINT_DIFFERENCES = LogLine("Loaded tensors that differ from the saved ones: {count:d}")
CHECK = LogLine("Check {name}: {outcome}, {seen}")
CHECKED = LogLine("Checked: {replicas:d} replicas")


def _metric(
    line: LogLine, name: str, unit: str = "", better: str | None = "lower", *, meaning: str, **keys: Any
) -> Logged:
    metric = Metric(line.pattern(name), "last", unit, better=better, optional=True, per_worker=False)
    return Logged(replace(metric, **keys), meaning)


def _quality(split: str, name: str) -> Logged:
    what = "accuracy, from 0 to 1," if name == "accuracy" else name
    when = (
        "over the last epoch, or else over all timed steps"
        if split == "train"
        else f"on the {split} data, after the last step"
    )
    is_optional = (split, name) != ("train", "loss")
    return _metric(
        QUALITY[split],
        name,
        better="higher" if name == "accuracy" else "lower",
        optional=is_optional,
        meaning=f"The {what} {when}.",
    )


OF_TRAINING = {
    "throughput": _metric(
        THROUGHPUT,
        "total",
        "samples/s",
        "higher",
        optional=False,
        meaning="The samples of all workers, divided by the timed seconds.",
    ),
    "throughput_per_worker": _metric(
        THROUGHPUT,
        "each",
        "samples/s",
        "higher",
        optional=False,
        meaning="`throughput` divided by the number of workers.",
    ),
    "step_time": _metric(
        STEP_TIME,
        "ms",
        "ms",
        optional=False,
        meaning="The mean time of a step, which is one update of the weights.",
    ),
    "total_training_time": _metric(
        TIMED,
        "seconds",
        "s",
        optional=False,
        meaning="The length of the timed part, without start-up, warm-up and validation.",
    ),
    "startup_time": _metric(
        STARTUP,
        "seconds",
        "s",
        optional=False,
        meaning="The time from the launch to the end of the first step: imports, loading data, "
        "tracing and compiling. The imports count even if a [warm start](method.md#warm-starts) "
        "spared them.",
    ),
    "parameters": _metric(
        PARAMETERS,
        "count",
        better=None,
        optional=False,
        meaning="The number of the model's weights, trainable or not.",
    ),
    "train_loss": _quality("train", "loss"),
    "train_accuracy": _quality("train", "accuracy"),
    "validation_loss": _quality("validation", "loss"),
    "validation_accuracy": _quality("validation", "accuracy"),
    "train_perplexity": _quality("train", "perplexity"),
    "validation_perplexity": _quality("validation", "perplexity"),
    "test_loss": _quality("test", "loss"),
    "test_accuracy": _quality("test", "accuracy"),
    "test_perplexity": _quality("test", "perplexity"),
    "epoch_time": _metric(EPOCH, "seconds", "s", reduce="average", meaning="The mean time of an epoch."),
    "time_to_target": _metric(
        TARGET_REACHED, "seconds", "s", meaning="With `target`: the timed seconds until it was reached."
    ),
}
OF_PROFILES = {
    "forward_time": _metric(
        WHOLE_NET, "forward", "ms", meaning="With `layers`: the forward pass of the whole model."
    ),
    "backward_time": _metric(
        WHOLE_NET, "backward", "ms", meaning="With `layers`: the backward pass of the whole model."
    ),
    "input_time": _metric(
        BREAKDOWN, "input", "ms", meaning="The time that reading real data adds to a step."
    ),
    "compute_time": _metric(
        BREAKDOWN,
        "compute",
        "ms",
        meaning="The time that a typical rank needs for a batch that is already there.",
    ),
    "communication_time": _metric(
        BREAKDOWN,
        "communication",
        "ms",
        meaning="How much longer the whole step takes than its slowest rank. This is the part of the "
        "gradient exchange that computing does not hide.",
    ),
    "waiting_time": _metric(
        BREAKDOWN, "waiting", "ms", meaning="How much longer the slowest rank takes than the typical one."
    ),
    "slowest_rank": _metric(
        SLOWEST_RANK,
        "rank",
        better=None,
        meaning="The rank that took at least 25% and 2 ms longer than the typical one in every round. "
        "A cell names a rank only if most of its repeats do.",
    ),
    "gradient_size": _metric(
        GRADIENT_SIZE,
        "mebibytes",
        "MiB",
        better=None,
        meaning="The gradients that each replica contributes to a step.",
    ),
    "allreduce_time": _metric(
        ALL_REDUCE,
        "ms",
        "ms",
        meaning="The time of the all-reduce alone, which is the exchange that averages the gradients.",
    ),
    "allreduce_bus_bandwidth": _metric(
        ALL_REDUCE,
        "bandwidth",
        "GB/s",
        "higher",
        meaning="The speed of the all-reduce, to compare with the speed of your link. For n replicas "
        "it is bytes / time × 2(n-1)/n.",
    ),
}
OF_FAULTS = {
    "recovery_time": _metric(
        RECOVERED,
        "seconds",
        "s",
        reduce="max",
        meaning="The time from the last step before a change of workers to the end of the first step "
        "after it. For a join, it includes the newcomer's start. Of several changes, the worst "
        "counts.",
    ),
    "lost_steps": _metric(
        RECOVERED,
        "lost",
        reduce="max",
        meaning="The steps since the last commit, which had to be taken again. Of several changes, "
        "the worst counts.",
    ),
}
OF_WORK = {
    "gpu_allocator_peak": _metric(
        ALLOCATOR_PEAK,
        "mebibytes",
        "MiB",
        across_ranks="max",
        meaning="The peak memory on one GPU, as the framework itself counts it.",
    ),
    "tokens_per_second": _metric(
        TOKENS,
        "total",
        "tokens/s",
        "higher",
        meaning="For text: the tokens of all workers in a second, without padding.",
    ),
    "flops_per_sample": _metric(
        FLOPS,
        "count",
        "FLOP",
        better=None,
        meaning="The arithmetic of one sample's forward and backward pass, as trainmark [counts it](mfu.md).",
    ),
    "energy_per_sample": _metric(
        ENERGY,
        "joules",
        "J",
        meaning="The energy of the run's GPUs during the timed part, divided by its samples.",
    ),
}
OF_CHECKPOINTS = {
    "checkpoint_stall": _metric(
        CHECKPOINT_SAVE,
        "stall",
        "s",
        meaning="The training time that one save costs. For `sync`, this is the whole save. For "
        "`async`, it is the wait for the copy to host memory, plus the time by which the steps "
        "during the save are slower than those before and after it.",
    ),
    "checkpoint_save_time": _metric(
        CHECKPOINT_SAVE,
        "seconds",
        "s",
        meaning="The time from the call until the last worker's file has been flushed to the disk.",
    ),
    "checkpoint_save_rate": _metric(
        CHECKPOINT_SAVE, "rate", "MiB/s", "higher", meaning="The size divided by the time to save."
    ),
    "checkpoint_load_time": _metric(
        CHECKPOINT_LOAD,
        "seconds",
        "s",
        meaning="The time until the last worker has its shards on its device. The files are first "
        "dropped from each node's page cache, but a file server may still have them in its own.",
    ),
    "checkpoint_load_rate": _metric(
        CHECKPOINT_LOAD, "rate", "MiB/s", "higher", meaning="The size divided by the time to load."
    ),
    "checkpoint_size": _metric(
        CHECKPOINT,
        "size",
        "MiB",
        better=None,
        meaning="The size of all its files. Weights that several workers hold are saved once.",
    ),
}
# Rank 0 prints these, for all workers together. Their order is that of the tables.
METRICS = {
    name: each.metric
    for name, each in (OF_TRAINING | OF_PROFILES | OF_FAULTS | OF_WORK | OF_CHECKPOINTS).items()
}


def _of_own_loop(line: LogLine) -> LogLine:
    return LogLine(f"trainmark.timed: {line.template}")


# The runner prints these for a user's loop, apart from whatever the command prints.
OWN_LOOP = {
    line: _of_own_loop(line)
    for line in (
        *(STARTUP, WARM_UP, LONGER_TURNS, TIMED, COVERED, AFTERWARDS),
        *(STEP_TIME, STEP_SPREAD, INPUT_TIME, EMPTY_STEPS, BETWEEN_EPOCHS),
        *(STEP_RATE, SAMPLES_OF_A_STEP, THROUGHPUT, TOKENS_OF_A_STEP, TOKENS, ENERGY),
    )
}
OF_OWN_LOOP = {
    "throughput": _metric(
        OWN_LOOP[THROUGHPUT],
        "total",
        "samples/s",
        "higher",
        meaning="The samples of all ranks, divided by the timed seconds.",
    ),
    "throughput_per_worker": _metric(
        OWN_LOOP[THROUGHPUT],
        "each",
        "samples/s",
        "higher",
        meaning="`throughput` divided by the number of workers.",
    ),
    "tokens_per_second": _metric(
        OWN_LOOP[TOKENS],
        "total",
        "tokens/s",
        "higher",
        meaning="The tokens of all ranks in a second, where an unedited script shows them.",
    ),
    "steps_per_second": _metric(
        OWN_LOOP[STEP_RATE], "rate", "steps/s", "higher", meaning="The steps in a second."
    ),
    "step_time": _metric(OWN_LOOP[STEP_TIME], "ms", "ms", meaning="The mean time of a step."),
    "input_time": _metric(
        OWN_LOOP[INPUT_TIME],
        "ms",
        "ms",
        meaning="The part of a step that went to waiting for the data loader.",
    ),
    "between_epochs_time": _metric(
        OWN_LOOP[BETWEEN_EPOCHS],
        "ms",
        "ms",
        meaning="The time between two epochs, such as for validation, divided by the steps of an "
        "epoch. The rates and `step_time` leave this time out.",
    ),
    "epoch_ends": _metric(
        OWN_LOOP[COVERED],
        "epoch_ends",
        better=None,
        meaning="How many ends of epochs the timed part covered. With none, the time between epochs "
        "is unknown.",
    ),
    "samples_per_step": _metric(
        OWN_LOOP[SAMPLES_OF_A_STEP], "count", better=None, meaning="The samples of all ranks in one step."
    ),
    "tokens_per_step": _metric(
        OWN_LOOP[TOKENS_OF_A_STEP], "count", better=None, meaning="The tokens of all ranks in one step."
    ),
    "total_training_time": _metric(OWN_LOOP[TIMED], "seconds", "s", meaning="The length of the timed part."),
    "startup_time": _metric(
        OWN_LOOP[STARTUP], "seconds", "s", meaning="The time from the launch to the end of the first step."
    ),
    "energy_per_sample": _metric(
        OWN_LOOP[ENERGY],
        "joules",
        "J",
        meaning="The energy of the run's GPUs during the timed part, divided by its samples.",
    ),
}
OWN_LOOP_METRICS = {name: each.metric for name, each in OF_OWN_LOOP.items()}
