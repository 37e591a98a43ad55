"""The warnings, refusals and objections that the analysis raises."""

from trainmark.messages import Message

_FROM_THOSE = "ok, and its numbers come from those alone"
_FIX = "Fix the cause, and then {again}"
_MEASURE_BOTH = "To measure both again, {again}"
_NOT_RANKED = "so there is no ratio or ranking across them"
_NETWORK_RISK = "The network between nodes can cost more than the range allows, so measure two nodes."
_MORE_ROUNDS = "Raise --budget."
_MORE_REPEATS = "Measure more repeats, as with: --config repeats={repeats}"
_TOO_NOISY = "too noisy to tell, and its mean or median is over {percent:g}% worse"
_REDUCED_DIFFERENTLY = "the two sides were reduced in different ways"
_ENDS_EARLY = "it ends after {after:.2g} s instead of {before:.3g} s"
_NEEDS_A_METRIC = "If it does, give it a metric that both sides print after training"
_FIX_FAILURES = "Fix what fails, and measure again."
_WIDE_INTERVAL = (
    "After {repeats} repeats the interval of its {figure} is ±{margin:.1%}, and not within {percent:g}%"
)
_FEW_REPEATS = "Its {figure} rests on {repeats} repeats, and min is {least}"
_RAISE_MAX = "Raise max, or time each run for longer."


class CellMessage(Message):
    """Why a cell is not ok, although some of its repeats are."""

    SOME_REPEATS_OK = "{good} of {total} repeats are ok; repeat {repeat} is {status}: {cause}", "{remedy}"
    TOO_FEW_REPEATS_OK = (
        "{good} of {total} repeats are ok, too few for a value; repeat {repeat} is {status}: {cause}",
        "{remedy}",
    )
    SHARE_OF_RUNS_OK = "only {good} of {tried} runs ok"
    SHARE_OF_ATTEMPTS_OK = "only {good} of {tried} attempts ok"


class CellWarning(Message):
    """What the reader of a cell's numbers should know."""

    # A file had it as a sentence: a runs.csv, or the run.json of an earlier release.
    STORED_WARNING = "{text}"

    OTHER_PROGRAMS_RAN = "Other programs took up to {percent:.0f}% of its time", "Stop them, and then {again}"
    HYPERVISOR_KEPT_TIME = (
        "The hypervisor kept up to {percent:.0f}% of its cores' time",
        "Use dedicated cores, or more repeats.",
    )
    GPU_WAS_SHARED = "Someone else used {gpus:list} during a run", "Free it, and then {again}"
    GPU_WAS_THROTTLED = "A GPU was slowed down during a run: {gpus:list}", "Cool it, and then {again}"
    CORES_OVERSUBSCRIBED = (
        "Oversubscribed: {threads} threads shared {cores} {kind}, so it is left out of scaling figures",
        "Use fewer workers or threads.",
    )

    OTHER_RUNS_FAILED = "Only {good} of {tried} runs " + _FROM_THOSE, _FIX
    OTHER_RUNS_UNFINISHED = (
        "Only {good} of {tried} runs " + _FROM_THOSE,
        "Run the workflow again for the others.",
    )
    OTHER_LOGS_UNUSABLE = (
        "Only {good} of {tried} runs " + _FROM_THOSE,
        "Replace or remove the logs of the others.",
    )
    OTHER_ATTEMPTS_FAILED = (
        "Only {good} of {tried} attempts "
        + _FROM_THOSE
        + ". {retried} failed and were tried again: see attempts/ in its folder",
        _FIX,
    )
    REPEATS_ON_OTHER_HARDWARE = (
        "Only the {counted} of {good} repeats on the newest run's hardware count",
        "To measure all again, {again}",
    )

    WIDE_SPREAD = (
        "Its {metric} spreads by {spread:.0%} between runs",
        "An interval of ±5% needs {repeats} repeats, or a quieter machine.",
    )
    OUTLIER_REPEAT = "Repeat {repeat} is an outlier ({metric} {value:.4g}), and is kept", "Check its log."
    WIDE_INTERVAL = _WIDE_INTERVAL, "Run again."
    WIDE_INTERVAL_AT_MAX = _WIDE_INTERVAL, _RAISE_MAX
    FEW_REPEATS = _FEW_REPEATS, "Run again."
    FEW_REPEATS_AT_MAX = _FEW_REPEATS, _RAISE_MAX

    TOOK_NO_TURNS = "It took no turns, because {why}."
    MISSED_SOME_TURNS = "It took no turns in {alone} of {total} repeats, because {why}."
    NO_TURNS_WITH_REFERENCE = (
        "No turns link it to the reference, so drift is part of its ratio",
        "To pair them, {again}",
    )

    CELLS_ON_OTHER_HARDWARE = (
        "Its cells ran on {count} kinds of hardware ({kinds}), " + _NOT_RANKED,
        "On a cluster, set constraint. To measure them again, {again}",
    )
    CELLS_OF_OTHER_REVISIONS = (
        "Its cells were measured by different revisions of trainmark's method, " + _NOT_RANKED,
        "Measure all with one release of trainmark.",
    )
    SLOW_NODE = "Node {node} is {share:.0%} slower than its peers", "Check its clocks, cooling and links."
    SLOW_NODE_IN_ONE_RUN = (
        "Node {node} is {share:.0%} slower than its peers, in a single run",
        "Check its clocks, cooling and links.",
    )


class WhyUnpaired(Message):
    """Why a cell that could take turns ran alone. Each completes `CellWarning.TOOK_NO_TURNS`."""

    NO_POSSIBLE_PARTNER = "no other cell that could has the same model, data and place"
    PROGRAM_IS_NOT_TIMED = "its program does not call trainmark.timed"
    NO_PARTNER_PRESENT = "no partner was there to take them with"


class ScalingWarning(Message):
    """Why a cell has no speedup, or how to read the one that it has."""

    BASELINE_HALF_STALE = "Only one of it and its baseline is stale, so it has no speedup", _MEASURE_BOTH
    BASELINE_ON_OTHER_HARDWARE = "Its baseline ran on other hardware, so it has no speedup", _MEASURE_BOTH
    BASELINE_IS_LARGER = (
        "Its speedup and efficiency are against {baseline}, since {smallest} gave no baseline."
    )
    BASELINE_MEASURED_APART = (
        "It was not measured together with its baseline, so drift of the machine is part of its speedup",
        _MEASURE_BOTH,
    )
    BASELINE_IS_PARTIAL = "The baseline of its speedup has {share}."
    SPEEDUP_OF_A_TIME = (
        "Its throughput is a time, so speedup is the baseline's time over its own",
        "If each worker adds its own batch to a step, add to the metric: per_worker: true",
    )


class ForecastRefusal(Message):
    FORECAST_FROM_STALE = "its results are stale", "Measure them again"
    FORECAST_FROM_FEW_COUNTS = (
        "it needs the throughput of at least {least} worker counts that ran on the same hardware and were "
        "not oversubscribed",
        "Measure more, as in: workers: [1, 2, 4]",
    )
    FORECAST_OF_A_TIME = "its throughput is a time", "Give a metric `throughput` that is a rate"
    FORECAST_TOO_FAR = (
        "{workers} workers are over {factor} times the {measured} that were measured",
        "Ask for at most {most}, or measure more workers",
    )
    FORECAST_PAST_THE_PEAK = (
        "throughput is highest at {best} workers and lower at {largest}, so nothing says that more "
        "would help",
        "Find the cause with: profile: breakdown",
    )
    FORECAST_WITHIN_A_FALL = (
        "throughput falls between {below} and {above} workers, and nothing says at which count",
        "Measure a count between them",
    )
    FORECAST_BELOW_MEASURED = (
        "the smallest measured count is {smallest}, and {workers} is below it",
        "Measure that",
    )
    FORECAST_BEYOND_THE_BATCH = "{workers} workers cannot share a global batch of {batch}", "Ask for fewer"


class ForecastWarning(Message):
    FORECAST_WITHOUT_HOURS = "It has no hours, since {unit} is no total rate over time."
    FORECAST_FROM_PARTIAL = "It rests on a cell with {share}."
    FORECAST_FROM_UNKNOWN_NODES = "The logs may all come from one node", _NETWORK_RISK
    FORECAST_FROM_ONE_NODE = (
        "All counts were measured on one node, and {workers} workers may need several",
        _NETWORK_RISK,
    )


class CheckObstacle(Message):
    """Why a check failed without a value being held against its bound."""

    CHECK_OF_SKIPPED_CELL = "the cell is skipped, and the check names none that tests it"
    CHECK_OF_BASELINE = "the cell is the baseline, and the check names none that tests it"
    CHECK_OF_STALE_CELL = "the result is stale"


class Breakage(Message):
    """How the new cell of a comparison fails where the old one did not."""

    NOW_FAILS = "was ok, and now is {trouble}"
    FAILS_MORE_OFTEN = (
        "{old_good} of {old_total} repeats ok before, and {good} of {total} repeats ok now; {trouble}"
    )
    LOST_ITS_VALUE = "it had a {metric}, and has none now"
    LOST_ITS_VALUE_TO_FAILURES = "it had a {metric}, and has none now, with {good} of {total} repeats ok"
    FELL_TO_ZERO = "it has fallen to zero"
    EXITS_WITHOUT_A_METRIC = "it had a {metric}, and now exits with 0 without one, so it seems not to train"
    ENDS_EARLY_WITHOUT_A_METRIC = (
        _ENDS_EARLY + ", and it no longer prints {metric}, so it seems not to train",
        _NEEDS_A_METRIC,
    )
    ENDS_EARLY_WITHOUT_ANY_METRIC = (
        _ENDS_EARLY + ", and it has no metric that shows its work, so it seems not to train",
        _NEEDS_A_METRIC,
    )


class Untested(Message):
    """Why a comparison cannot tell whether a cell became slower."""

    NO_MATCHING_CELL = "no single new cell matches it", "Run one config for both sides."
    NOT_IN_LATEST_CONFIG = (
        "the latest config has no cell with its settings",
        "Run its config again under the new tag.",
    )
    NOT_MEASURED_ANEW = "both sides are the same runs", "Measure again under a new tag: --config tag=TEXT"
    OLD_SIDE_LACKS_METRIC = "the old cell has no {metric}", "Measure the old side again."
    BOTH_SIDES_LACK_METRIC = "neither side has a {metric}", "Give it that metric, or compare another."
    OLD_SIDE_FAILED = "the old cell has no {metric}, with {good} of {total} repeats ok", _FIX_FAILURES
    BOTH_SIDES_FAILED = "neither side has a {metric}, with {good} of {total} repeats ok", _FIX_FAILURES

    SIDE_IS_STALE = (
        "the {side} result is stale",
        "Measure the {side} side again, with: --config rerun_stale=true",
    )
    NEW_SIDE_DISTURBED = "other programs disturbed the new side", "Stop them, and measure the new side again."
    REDUCED_DIFFERENTLY = (
        _REDUCED_DIFFERENTLY,
        "{metric} was reduced as '{old}' on the old side, and as '{new}' on the new. To renew the old side, "
        "give its config the same metrics, check out its code, and take the reports/runs.csv of: "
        "trainmark run CONFIG",
    )
    REDUCED_BY_EARLIER_RELEASE = (
        _REDUCED_DIFFERENTLY,
        "{metric} is now reduced as '{way}', and an earlier release reduced the {side} side another way. To "
        "renew that side, go to its folder, and take the reports/runs.csv of: trainmark report. If other "
        "code has run there since, check out that side's code, and use: trainmark run CONFIG",
    )
    UNIT_CHANGED = "the unit changed from {old} to {new}", "Give the metric the same unit on both sides."
    METHOD_CHANGED = (
        "trainmark's method changed from revision {old} to {new}",
        "Measure both sides with one release of trainmark.",
    )
    HARDWARE_CHANGED = (
        "the hardware changed from {old} to {new}",
        "Measure both sides on the same hardware. To compare the machines themselves, run: "
        "trainmark compare OLD NEW --across-hardware",
    )

    NEEDS_MORE_ROUNDS = "needs {rounds} rounds", _MORE_ROUNDS
    NEEDS_TWO_REPEATS = "needs two repeats on each side", _MORE_REPEATS
    ROUNDS_TOO_NOISY = _TOO_NOISY, _MORE_ROUNDS
    REPEATS_TOO_NOISY = _TOO_NOISY, _MORE_REPEATS
    VALUES_NOT_POSITIVE = "it has values that are not above zero", "Compare a metric that has none."


class ComparisonNote(Message):
    """What qualifies the result of a comparison."""

    SIDE_IS_PARTIAL = "{side}: {good} of {total} repeats ok"
    SETTINGS_CHANGED = "{names} changed"
    WARNING_OF_A_SIDE = "{sides}: {warning} ({cells})"
    WARNING_FOR_EXAMPLE = "{sides}: {warning} ({cells}; the figures vary, and these are the largest)"


class ComparisonObstacle(Message):
    """Why a comparison in a report has no cells."""

    COMPARISON_FAILED = "{error}"
    NOTHING_HAS_CHANGED = "both sides are the same runs, since nothing that they used has changed"
    GATE_WITHOUT_SIDES = "no cell has run in two environments", "Give them the same cells, or give a baseline"


class MachineRefusal(Message):
    """Why a cell has no ratio to its twin in another folder."""

    FOLDERS_SHARE_RUNS = (
        "both folders hold the same runs, as after a copy",
        "Delete results/ in one, and measure there.",
    )
    FOLDER_IS_STALE = "one of them has stale results", "Measure these again."
    FOLDERS_DIFFER_IN_METHOD = (
        "trainmark's method has changed between them",
        "Measure both with one release of trainmark.",
    )


class Objection(Message):
    """Why the workflow's exit status is not zero."""

    RUNS_NOT_OK = "{runs:count run} {status}"
    SEARCH_FOUND_NOTHING = "a search found no batch size that fits"
    ALL_CELLS_SKIPPED = "every cell is skipped"
    SKIPPED_UNDER_STRICT = "cells are skipped, and strict is set"
    CHECKS_FAILED = "{checks:count check} failed"
    CONFORMANCE_NOT_PASSED = "conformance of {strategy} {status}"
    GATE_FOUND_REGRESSIONS = "the gate found {regressions:count regression}"
    GATE_COULD_NOT_COMPARE = "the gate could not compare"
    GATE_COULD_NOT_TEST = "the gate could not test {cells:count cell}"
    GATE_MISSED_CELLS = (
        "the gate could not test {cells:count cell} (to drop what is missing: --config allow_missing=true)"
    )
