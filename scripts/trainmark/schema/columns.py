"""Names the columns of the tables, other than the settings."""

RUN_COLUMNS = [
    "benchmark", "cell", "repeat", "status", "reason", "metric", "value", "unit",
    "started", "ended", "hosts", "log",
]  # fmt: skip
# After the settings, so that a runs.csv is all that a comparison needs.
PROVENANCE_COLUMNS = ["better", "hardware", "software"]
# A fact in the column `hardware`, which a run has if it is invalid through the load of other programs.
DISTURBED_FACT = "disturbed"
# A fact in the column `software`, which each run of a command has if our clock timed it.
STEP_SHAPES_FACT = "step shapes"
UNKNOWN_SHAPES = "unknown"
# A fact in the column `software`: the losses of a run that are not finite.
DIVERGED_FACT = "not finite"
# The column of runs.csv that says how the values of a log became one number.
REDUCE = "reduce"
# The column of runs.csv and summary.csv with all warnings of a row.
WARNINGS = "warnings"
SUMMARY_COLUMNS = [
    "benchmark", "cell", "status", "reason", "metric", "unit", "n", "value", "ci_low", "ci_high",
]  # fmt: skip
# A param or a part of a log's path cannot have one of these as its column.
RESERVED_COLUMNS = {*RUN_COLUMNS, *PROVENANCE_COLUMNS, *SUMMARY_COLUMNS, REDUCE, WARNINGS}
LAYER_COLUMNS = [
    "benchmark", "cell", "position", "layer", "type", "parameters", "unit", "n",
    "forward_time", "forward_ci_low", "forward_ci_high",
    "backward_time", "backward_ci_low", "backward_ci_high",
]  # fmt: skip
# Only in a report of several folders.
MACHINE = "machine"
CELL_KEY = ["benchmark", "cell"]
WARNINGS_SEPARATOR = " | "
WORK_COLUMNS = ("model", "dataset", "image_size")
RATIO_COLUMNS = ["benchmark", "cell", "reference", "metric", "ratio", "ci_low", "ci_high", "n", "paired"]
FORECAST_COLUMNS = [
    "benchmark", "cell", "workers", "throughput", "low", "high", "hours", "cost",
    "hours_low", "hours_high", "cost_low", "cost_high",
]  # fmt: skip
HISTORY_COLUMNS = [
    "benchmark", "cell", "tag", "started", "metric", "unit", "n", "value", "ci_low", "ci_high", "change",
    "stored_cell", "hardware",
]  # fmt: skip
