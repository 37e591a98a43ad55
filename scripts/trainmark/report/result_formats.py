"""The result of `time`, `ab` or `compare` for other programs: as JSON, and as JUnit's XML."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any

from trainmark.analysis.compare.comparison import ExitStatus
from trainmark.system.printable import printable


@dataclass
class Cause:
    """A phase or an operator, and how many milliseconds longer it takes in each step."""

    kind: str
    name: str
    ms: float
    ci_low: float | None = None
    ci_high: float | None = None


@dataclass
class CellResult:
    """One cell. What is not known is None."""

    name: str
    verdict: str | None
    metric: str | None = None
    unit: str | None = None
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    # Its value over that of the reference, or of the old side.
    ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None
    samples_per_step: float | None = None
    tokens_per_step: float | None = None
    # The largest difference comes first.
    why: list[Cause] = field(default_factory=list)
    # What qualifies the verdict or the value, in words.
    reason: str | None = None
    # What the command would exit with if this were its only cell.
    exit_status: int = ExitStatus.PASSED


@dataclass
class Result:
    verdict: str | None
    exit_status: int
    cells: list[CellResult]
    # Why the command ended without a result.
    error: str | None = None
    # Further keys, which only some calls have.
    extra: dict[str, Any] = field(default_factory=dict)


def as_json(result: Result) -> str:
    data = asdict(result)
    data |= data.pop("extra")
    return json.dumps(_with_nulls(data), indent=2, allow_nan=False) + "\n"


def _with_nulls(data: Any) -> Any:
    """Replace each number that JSON cannot hold by None."""
    if isinstance(data, dict):
        return {key: _with_nulls(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(_with_nulls, data))
    return None if isinstance(data, float) and not math.isfinite(data) else data


def as_junit(result: Result) -> str:
    """Make each cell a test case. It has a failure where it gives the status 1, and an error for 2."""
    from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

    cells = list(result.cells)
    if result.exit_status and all(cell.exit_status != result.exit_status for cell in cells):
        reason = result.error or "no cell was compared"
        cells.append(CellResult("trainmark", result.verdict, reason=reason, exit_status=result.exit_status))
    suite = TestSuite("trainmark")
    for cell in cells:
        case, summary = TestCase(printable(cell.name), "trainmark"), printable(_summary(cell))
        if cell.exit_status:
            kind = Failure if cell.exit_status == ExitStatus.FAILED else Error
            case.result = [kind(summary, cell.verdict and str(cell.verdict))]
        elif cell.value is None:
            case.result = [Skipped(summary)]
        causes = (f"{cause.kind} {cause.name}: {cause.ms:+.3g} ms for each step" for cause in cell.why)
        case.system_out = "\n".join([summary, *map(printable, causes)])
        suite.add_testcase(case)
    document = JUnitXml("trainmark")
    document.add_testsuite(suite)
    document.update_statistics()  # type: ignore[no-untyped-call]
    return str(document.tostring().decode()) + "\n"  # type: ignore[no-untyped-call]


def _summary(cell: CellResult) -> str:
    figures = []
    if cell.value is not None:
        figures.append(f"{cell.metric} {cell.value:.6g} {cell.unit or ''}".strip())
    if cell.ratio is not None:
        figures.append(f"{cell.ratio - 1:+.1%}")
    if cell.ratio_low is not None and cell.ratio_high is not None:
        figures.append(f"({cell.ratio_low - 1:+.1%} to {cell.ratio_high - 1:+.1%})")
    return ": ".join(filter(None, [cell.verdict, " ".join(figures), cell.reason]))
