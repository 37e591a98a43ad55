"""The wording of what extraction finds in logs and runs.

A problem is part of a run's reason, and has no final full stop. A notice is a sentence of its own.
"""

from collections.abc import Sequence
from dataclasses import replace

from trainmark.messages import Message
from trainmark.schema.diagnostic import Diagnostic

_COULD_BE_EITHER = ", so it could be one worker's rate or the total of all {workers}"
_SAY_WHICH = (
    "If it is one worker's, add to the metric `per_worker: true`, and if it is the total, `per_worker: false`"
)
_REPLACED = (
    "The model's own optimizer ({own} at learning rate {own_rate:g}) was replaced by {optimizer} at {rate:g}."
)
_CARRIED = (
    "A few values carry the mean of {metric}, {mean}: the median is {median}, and the farthest is {farthest}."
)
_SKIP_THEM = "If they are warm-up or evaluation, add skip, or: reduce: median"
_THROUGH_HOST = "Gradients went through host memory (transport {transport}), which limits scaling."


class NumberProblem(Message):
    """Why the text that a pattern has captured gives no number."""

    NO_NUMBER = "'{text}' holds no number"
    SEVERAL_NUMBERS = "'{text}' holds several numbers"
    MAGNITUDE_SUFFIX = "'{text}' has a magnitude suffix", "Leave it out of the group, and set scale"
    AMBIGUOUS_NUMBER = "'{text}' is ambiguous", "Print numbers with a decimal point"
    NOT_FINITE = "{value} is not finite"
    TOOK_NO_TIME = "it took no time"
    BAR_RATE_OF_LAST_STEPS = (
        "a bar prints {rate:.3g} it/s, but its steps over its time are {by_clock:.2g}",
        "A bar with leave=False ends on the rate of its last steps. Give it leave=True, or smoothing=0",
    )
    MIXED_BAR_UNITS = "it is in {first} and in {second}", "Set unit to one of them"
    MIXED_TIME_UNITS = "it is in {first} and in {second}", "Set unit to one of them, without scale"


class MetricProblem(Message):
    """Why the matches of a metric give no value."""

    NO_MATCH = "'{pattern}' matches nothing in {log}"
    ALL_MATCHES_SKIPPED = (
        "skip: {skip} leaves none of the {matches} matches of '{pattern}' in {log}",
        "Lower skip",
    )
    ALL_HOLD_EVALUATION = (
        "each of its values in {log} holds the time of an evaluation",
        "Log more often than you evaluate, or count that time too: `metrics: {{{name}: {{skip: 1}}}}`",
    )
    TOO_MANY_MATCHES = "it has {matches} matches in {log}, and may have {most}", "Keep one run to a log"
    SEVERAL_RUNS = (
        "{log} holds {count} runs ({runs}), which are not pooled",
        "Say which one all metrics are read from: `metrics: {{{name}: {{run: last}}}}`, or --run last for "
        "trainmark extract. A run's number works too, and `all` if they are parts of one run",
    )
    FACTOR_CHANGES = (
        "it is computed from a setting that changes in {log}, from '{first}' to '{last}'",
        "Read one run at a time: in the place of `all`, give `run` a number or `last`",
    )
    NO_SUCH_RUN = (
        "run is {run}, but {runs:count run} can be told apart in {log}",
        "Lower run, or give the metric `restart`, a pattern for a line that each run prints as it starts",
    )
    PATTERN_BACKTRACKS = (
        "'{pattern}' backtracks without end on {log}, and was stopped",
        r"Remove repeats inside repeats, such as (a+)+, and a leading .*; before a leading (\S+), "
        r"put (?<!\S)",
    )
    RANGE_OF_ONE_MATCH = "a range needs two matches, and there is one"
    RATE_NOT_POSITIVE = (
        "a harmonic mean needs rates above 0, and one is {rate:g}",
        "If that is the first, add skip: 1, and if it is no rate of equal work, add reduce: average",
    )
    RESULT_NOT_FINITE = "the result is not finite ({log})"
    NUMBER_CUT_SHORT = (
        "{log} ends in '{number}' without a line end, so that number may be cut short",
        "If it is, remove the last line, and if not, end it",
    )
    MISSES_BAR_UNIT = (
        "its pattern sees only one of it/s and s/it, between which a bar switches, and so would leave out "
        "line {line} of {log}",
        "Write (?:it/s|s/it) in the pattern and give a unit, or use format: tqdm",
    )
    SEVERAL_RANKS_PRINT = (
        "{ranks} ranks print it in {log}",
        "Add across_ranks: sum if each prints its own share, or across_ranks: first if each prints the total",
    )
    SUM_LACKS_RANKS = (
        "it is a sum over {workers} workers, but {ranks} ranks print it in {log}",
        "Check workers and the rank prefixes; where one rank speaks for all, use per_worker: true",
    )
    LINES_WITH_AND_WITHOUT_RANK = (
        "it matches lines with a rank and lines without one in {log}",
        "To read only the lowest rank's, add `across_ranks: first`, and to read all lines together, "
        "`across_ranks: pool`",
    )
    MORE_SHARES_THAN_WORKERS = (
        "{ranks} ranks print their share of it in {log}, but workers is {workers}",
        "Check workers",
    )
    ONLY_NODES_TAGGED = (
        "it is one worker's rate, and {log} tells only nodes apart",
        "In the place of across_ranks: sum, write `per_worker: true`",
    )
    RATE_OF_ONE_WORKER = "{log} has the rate of one worker", "Give workers, or `per_worker: false` to keep it"
    RATE_OR_TOTAL = (
        "the run has several ranks, and {log} does not say whose rate this is" + _COULD_BE_EITHER,
        _SAY_WHICH,
    )
    LINES_MULTIPLY = (
        "its lines multiply with the workers, from {few:g} on {fewest} to {many:g}" + _COULD_BE_EITHER,
        _SAY_WHICH,
    )
    MORE_RANKS_THAN_WORKERS = (
        "the command started {ranks} ranks, and workers is {workers}",
        "Give workers, and write {{workers}} in the command; or, if this rate is the total, add to the "
        "metric `per_worker: false`",
    )
    UNCLEAR_RANK_PREFIX = (
        "in {log}, lines start with numbers from {lowest} to {highest}, which may be ranks or part "
        "of the text",
        "If they are ranks, add `rank_prefix: true`, and if not, `rank_prefix: false`",
    )


class LogProblem(Message):
    """Why a log as a whole gives no result."""

    LOG_UNREADABLE = "{log} cannot be read to its end ({error})", "Copy it again"
    LOG_NOT_TEXT = (
        "{log} is not UTF-8 text: all or part of it is UTF-32, or UTF-16 without a byte order mark",
        "Save it as UTF-8",
    )
    LOG_GONE = "{log} is gone", "Run the workflow again"
    FORMAT_MATCHES_NOTHING = "none of the patterns matches in {log}", "Check the format"
    REQUIRED_PATTERN_ABSENT = "require: '{pattern}' is not in {log}"
    FORBIDDEN_PATTERN_FOUND = "forbid: '{pattern}' is in {log}, line {line}: '{text}'"
    LOG_ENDS_IN_ERROR = "{log} ends in '{error}'"
    WORLD_SIZE_DIFFERS = "world_size is {seen:g} in {log}, and {setting} is {workers}", "Make them agree"


class LogNotice(Message):
    """How a log was read. The numbers stand."""

    # The sentences are those of the format's file.
    FORMAT_WARNING = "{text}", "{advice}"
    NO_LINE_FEED = "{log} has no line feed, so its carriage returns were read as line ends."
    OVERLONG_LINE = "Line {line} of {log} is overlong, and was read in pieces, without its longest words."
    RATES_PER_DEVICE = "The log has rates per device.", "For their total, give workers."
    DEPENDS_ON_RANK_PREFIX = "{metric} depends on whether the numbers that start its lines are ranks."
    LINES_WITHOUT_RANK_LEFT_OUT = (
        "{metric} also matches lines without a rank, which are left out.",
        "across_ranks: pool counts them.",
    )
    SUMMED_OVER_NODES = (
        "{metric} is the sum over the nodes, as across_ranks: sum says that each prints its own total."
    )
    WHOLE_NUMBER_READ = (
        "The pattern of {metric} stops inside a number; the whole number was read.",
        r"Capture it with (\S+).",
    )
    BAR_UNITS_CONVERTED = (
        "Bars print {metric} in it/s or in s/it, and all were read as {unit}.",
        "Say so with: unit: {unit}",
    )
    LAST_NUMBER_LEFT_OUT = (
        "The log ends in '{number}' without a line end, so that number may be cut short, and was left out.",
        "If it is whole, end the line.",
    )
    RESTARTED = "The log holds a restart, and all its parts were read as one run."
    RUNS_NOT_TOLD = (
        "A run was chosen, but no steps tell the log's runs apart, so all of it was read.",
        "If it holds several, give the metric `restart`, a pattern for a line with which each run starts.",
    )
    LAST_START_LEFT_OUT = "Another run starts at line {line}, but has no speed. The one before it was read."
    LAST_START_READ = (
        "The log holds a restart, and throughput is that of its last part.",
        "For another, add to the metric, for example, `run: 1`.",
    )
    AVERAGE_OF_RATES = (
        "{metric} is an average of rates, {mean}, which overstates them: work over time gives {harmonic}.",
        "For that, add: reduce: harmonic",
    )
    OUTLIERS_CARRY_MEAN = _CARRIED, _SKIP_THEM
    OUTLIERS_CARRY_MEAN_RATE = (
        _CARRIED,
        _SKIP_THEM + ". If all are rates of training, work over time gives {harmonic}. For that, add: "
        "reduce: harmonic",
    )


class RunProblem(Message):
    """Why a run has no numbers, or none that can be trusted."""

    NOT_RUN_YET = "not run yet", "Run the workflow again"
    HOROVOD_NOT_BUILT_YET = "Horovod is not built yet", "If its build failed, see {build}.log"
    DOWNLOAD_FAILED_EARLIER = "{note}"
    ENDED_AS_EXPECTED = "as expected: {cause}"
    CHANGED_BETWEEN_REPEATS = (
        "{names:list} changed between this repeat and a later one",
        "Run again to measure the new state",
    )
    RUN_IS_STALE = "{changes}", "To measure it again, {again}"
    STALE_AND_SKIPPED = "{changes}", "It cannot be measured again here: {skip_reason}"
    SEARCH_UNFINISHED = "the search for the largest batch size has not ended", "Run again to resume"
    NO_BATCH_FITS = "even a batch of {size} runs out of memory", "Search from a smaller size"
    SEARCH_STOPPED = "the search stopped: {cause}", "{advice}"
    NOT_CHECKED_YET = "not checked yet", "Run `snakemake conformance`"
    CONFORMANCE_CHECK_FAILED = "{check}: {seen}"
    CHECKS_UNFINISHED = "{replicas} replicas finished the checks in {log}"
    STRATEGY_DOES_NOT_CONFORM = (
        "{strategy} failed the conformance check '{check}', so it does not train as it should",
        "Fix that, and check again: trainmark run CONFIG conformance --config rerun={quoted}",
    )


class TrainingProblem(Message):
    """Why the lines of built-in training make a run invalid."""

    WORKERS_UNFINISHED = "{finished} of {planned} workers reported a finished training, in {log}"
    OTHER_WORLD_SIZE = (
        "{finished} of {planned} workers reported a finished training, in a world of {sizes}, in {log}"
    )
    FAULTS_NOT_REACHED = "{cause}", "Check that each fault's step is reached"
    ENDED_BEFORE_FAULTS = "the training ended before its faults", "Give them an earlier step"
    RAN_ON_OTHER_DEVICE = "worker {worker} ran on {used}, and not on {planned}", "Check env and the devices"
    RAN_WITH_OTHER_VERSION = "it ran with {package} {used}, and not {planned}", "Check PYTHONPATH"
    DIVERGED = "training diverged: the loss or the weights are not finite", "Lower learning_rate"
    WEIGHTS_DID_NOT_MOVE = "the weights did not move", "Raise learning_rate"
    WEIGHTS_DIFFER = (
        "the workers ended with different weights, so gradients were not synchronised",
        "Run `snakemake conformance`",
    )
    GRADIENTS_NOT_AVERAGED = (
        "gradients were not synchronised: they are not the workers' mean",
        "Run `snakemake conformance`",
    )
    TARGET_NOT_REACHED = "time_to_target: {goals} was not reached", "Train for longer, or aim lower"


class RunNotice(Message):
    """What the reader of a run's numbers should know."""

    WARM_UP_UNSETTLED = (
        "Step times did not settle in {steps} steps of warm-up.",
        "Free the machine, or set warmup (or --warmup) to a number of steps.",
    )
    OPTIMIZER_REPLACED = _REPLACED, "To come close to it, add: optimizer: {own}, learning_rate: {own_rate:g}"
    UNKNOWN_OPTIMIZER_REPLACED = _REPLACED, "Choose the nearest with the key optimizer: {choices:list}"
    HOROVOD_THROUGH_HOST_MEMORY = _THROUGH_HOST, "Install a Horovod with NCCL."
    THROUGH_HOST_MEMORY = _THROUGH_HOST, "Compare it with strategy: horovod."
    TIMED_WITHOUT_STOPS = (
        "It was timed in one piece, because its steps waited less in turns than before them. A loader may "
        "have read on during the stops. So the machine's drift widens the intervals of its ratios."
    )
    TIME_BETWEEN_EPOCHS = "It spends {share:.0%} of its time between epochs, which `throughput` leaves out."
    NO_EPOCH_END = (
        "It was timed within an epoch of about {seconds:.0f} s, so its figures leave out what happens "
        "between epochs, and may miss rare slow steps, such as one that saves a checkpoint.",
        "To cover both, raise seconds (or --seconds) to the length of an epoch.",
    )
    LOOP_ENDED_EARLY = (
        "Its loop ended before the {wanted:g} {unit} that were to be timed, so its figures are those of a "
        "shorter time.",
        "Give it more batches, or set {unit} lower.",
    )
    ON_ONE_MACHINE_ONLY = (
        "Only {machine} has a benchmark of this name.",
        "To compare it, run one config everywhere.",
    )
    PATTERNS_UNKNOWN = "Without {plan}, the patterns of these commands are not known."
    SEVERAL_RESULTS_UNDER_TAG = (
        "The tag {tag} has several results for {cells:count cell}, with other inputs or software.",
        "The newest is compared, and history.csv has all.",
    )


class MfuNotice(Message):
    """Why a run has no MFU, or which FLOPs it was computed from."""

    FLOPS_UNKNOWN = "It has no MFU: its FLOPs are unknown.", "Give flops_per_sample."
    FLOPS_NOT_COUNTED = "It has no MFU: its FLOPs were not counted, as {why}.", "Give flops_per_sample."
    PEAK_UNKNOWN = "It has no MFU: the peak of {device} is unknown.", "Give peak_tflops, for one worker."
    PRECISION_UNKNOWN = (
        "It has no MFU: the program's precision is unknown, and {gpu} reaches {peaks:list}.",
        "Give peak_tflops, for one worker.",
    )
    NO_PEAK_IN_PRECISION = (
        "It has no MFU: {gpu} has no peak in {precision}.",
        "Give peak_tflops, for one worker.",
    )
    PRINTED_MFU_IMPOSSIBLE = (
        "It has no MFU: it prints one over 100%.",
        "Check the peak that it computes with.",
    )
    MFU_IMPOSSIBLE = (
        "It has no MFU: that would be over 100% of {peak:g} TFLOP/s.",
        "Check peak_tflops, flops_per_sample, and that throughput counts the same samples.",
    )
    MFU_NEEDS_THROUGHPUT = (
        "It has no MFU: that needs workers, and a metric throughput in a unit like samples/s."
    )
    OWN_FLOPS_STAND = (
        "Its own count of {counted:.4g} FLOPs per sample stands, and not the flops_per_sample of "
        "{given:.4g}.",
        "Give that only to the cases that it fits.",
    )


# Each of the following adds context to a diagnostic, which keeps its code.


def at_line(problem: Diagnostic, log: str, line: int) -> Diagnostic:
    fields = problem.fields | {"log": log, "line": line}
    return replace(problem, cause=f"{problem.cause} ({log}, line {line})", fields=fields)


def with_nearest_line(problem: Diagnostic, line: str) -> Diagnostic:
    """Add the line that comes nearest to a pattern without a match. An empty log has no such line."""
    hint = f"The nearest line is '{line}'" if line else "The log is empty"
    remedy = f"{problem.remedy}. {hint}" if problem.remedy else hint
    return replace(problem, remedy=remedy, fields=problem.fields | {"nearest_line": line})


def of_metric(metric: str, problem: Diagnostic) -> Diagnostic:
    return replace(problem, cause=f"{metric}: {problem.cause}", fields=problem.fields | {"metric": metric})


def metric_left_out(metric: str, problem: Diagnostic) -> Diagnostic:
    """Turn the problem of a metric that a run can do without into a notice."""
    cause = f"{metric} has no value: {problem.cause}"
    return as_notice(replace(problem, cause=cause, fields=problem.fields | {"metric": metric}))


def as_notice(problem: Diagnostic) -> Diagnostic:
    return replace(problem, cause=f"{problem.cause}.", remedy=problem.remedy and f"{problem.remedy}.")


def as_problem(notice: Diagnostic) -> Diagnostic:
    return replace(notice, cause=notice.cause.removesuffix("."), remedy=notice.remedy.removesuffix("."))


def combined(problems: Sequence[Diagnostic]) -> Diagnostic:
    """Return the first problem, followed by the sentences and the fields of the others."""
    whole, *others = problems
    for other in others:
        if whole.remedy:
            whole = replace(whole, remedy=f"{whole.remedy}; {other}")
        else:
            whole = replace(whole, cause=f"{whole.cause}; {other.cause}", remedy=other.remedy)
    also = [each for other in others for each in (other.code, *other.fields.values())]
    return replace(whole, fields=whole.fields | {"others": also}) if others else whole
