"""The names of trainmark's files, relative to the folder in which it runs."""

from pathlib import Path

RESULTS = Path("results")
# The plan of the latest report, from which `trainmark report` renders it again.
STORED_PLAN = RESULTS / "plan.json"
REPORTS = Path("reports")
RUNS_CSV = REPORTS / "runs.csv"
SUMMARY_CSV = REPORTS / "summary.csv"
RATIOS_CSV = REPORTS / "ratios.csv"
HISTORY_CSV = REPORTS / "history.csv"
FORECAST_CSV = REPORTS / "forecast.csv"
FASTEST_CSV = REPORTS / "fastest.csv"
LAYERS_CSV = REPORTS / "layers.csv"
NODES_CSV = REPORTS / "nodes.csv"
# The bad hosts of nodes.csv, for `sbatch --exclude`.
EXCLUDE_TXT = REPORTS / "exclude.txt"
SUMMARY_MD = REPORTS / "summary.md"
INDEX_HTML = REPORTS / "index.html"
PLOTS = REPORTS / "plots"
# The outputs of the rule `render_report`, which Snakemake deletes before it starts that job.
REPORT_OUTPUTS = (RUNS_CSV, SUMMARY_CSV, RATIOS_CSV, INDEX_HTML, SUMMARY_MD)
# Nothing here is a result: losing it costs one rendering of the report.
SCRATCH = Path(".snakemake/trainmark")
JOB_LOGS = SCRATCH / "logs"


def spec_path(cell: str) -> Path:
    return RESULTS / cell / "spec.json"


def run_dir(cell: str, repeat: int) -> Path:
    return RESULTS / cell / f"r{repeat}"


def log_path(cell: str, repeat: int) -> Path:
    return run_dir(cell, repeat) / "train.log"


def record_path(cell: str, repeat: int) -> Path:
    return run_dir(cell, repeat) / "run.json"


def runs_table(place: Path) -> Path:
    """Return the path of runs.csv, given that file, a reports/ folder, or a folder with reports/ in it."""
    return next((path for path in (place / RUNS_CSV, place / RUNS_CSV.name) if path.is_file()), place)
