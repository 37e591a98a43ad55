"""Whether the report shows the current plan and results. Snakemake's own triggers cannot tell."""

import contextlib
import json
from dataclasses import replace
from pathlib import Path

from trainmark.schema import files
from trainmark.schema.files import REPORT_OUTPUTS, log_path, record_path
from trainmark.schema.plan import Plan
from trainmark.store.records import to_json
from trainmark.store.reports import OPTIONAL_TABLES
from trainmark.system.file_contents import digest, write_atomically
from trainmark.system.folders import PACKAGE

STAMP = files.SCRATCH / "report.json"


def current_summary(plan: Plan) -> str | None:
    """Return the terminal's summary, if the report passed and nothing that it shows has changed since."""
    with contextlib.suppress(OSError, ValueError, KeyError):
        stamp = json.loads(STAMP.read_text())
        if stamp["fingerprint"] == _fingerprint(plan):
            return str(stamp["summary"])
    return None


def outside_files(plan: Plan) -> list[object]:
    """Return the state of the logs and the baseline, which others may write while we read them."""
    logs = [path for planned in plan.cells for path in planned.files.values()]
    return [_state(path) for path in filter(None, [*logs, plan.baseline])]


def stamp_report(plan: Plan, summary: str, outside_before: list[object]) -> None:
    """Note that the report is current, unless an outside file has changed while it was made."""
    STAMP.unlink(missing_ok=True)
    if outside_files(plan) == outside_before:
        write_atomically(STAMP, json.dumps({"fingerprint": _fingerprint(plan), "summary": summary}))


def _fingerprint(plan: Plan) -> str:
    """Return a hash of the plan, and of the sizes and times of its results, its report and our code."""
    runs = [
        (planned.id, repeat)
        for planned in plan.cells + plan.conformance
        for repeat in [*range(1, planned.repeats + 1), *planned.partner_repeats]
    ]
    results = [locate(*run) for run in runs for locate in (record_path, log_path)]
    stored = sorted(path.name for path in files.RESULTS.glob("*"))  # for the history
    report = [*REPORT_OUTPUTS, files.HISTORY_CSV, *OPTIONAL_TABLES, *sorted(files.PLOTS.glob("*"))]
    code = [
        path
        for path in sorted(PACKAGE.rglob("*.*"))
        if path.suffix in (".py", ".toml", ".html", ".css", ".js")
    ]
    cells = [replace(planned, awaited_build=None) for planned in plan.cells]
    return digest(
        [
            to_json(replace(plan, cells=cells, rerun_stale=False, command=""), indent=None),
            stored,
            outside_files(plan),
            [_state(path) for path in results + report + code],
        ]
    )


def _state(path: Path) -> tuple[str, int, int] | None:
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    return str(path), stat.st_size, stat.st_ctime_ns
