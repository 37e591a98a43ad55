"""Secrets are masked in every part of a diagnostic."""

import pytest

from trainmark.extract.redaction import Redactor
from trainmark.extract.result import RunDetail
from trainmark.messages.extract import LogProblem, RunProblem, combined, with_nearest_line
from trainmark.plan.stored.from_results import plan_of
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.status import Status

SECRET = "correct-horse"
ABSENT = LogProblem.REQUIRED_PATTERN_ABSENT(pattern="done", log="x.log")


@pytest.mark.parametrize(
    ("diagnostic", "printed"),
    [
        (LogProblem.LOG_ENDS_IN_ERROR(log="x.log", error=f"KeyError: {SECRET}"), [SECRET]),
        (with_nearest_line(ABSENT, f"password={SECRET}"), []),
        (combined([RunProblem.NOT_RUN_YET(), with_nearest_line(ABSENT, SECRET)]), [SECRET]),
        (RunProblem.CHANGED_BETWEEN_REPEATS(names=["a.py", f"{SECRET}.py"]), [SECRET]),
        # Only the sentence shows that this field is a secret.
        (RunProblem.CONFORMANCE_CHECK_FAILED(check="password", seen=SECRET), []),
        # Elsewhere, a value under this name is kept as it is.
        (Diagnostic("code", SECRET, fields={"strategy": SECRET}), [SECRET]),
        (Diagnostic("code", f"it printed {SECRET}", "battery"), [f"{SECRET}. battery"]),
    ],
)
def test_no_part_of_a_diagnostic_keeps_a_secret(diagnostic, printed):
    detail = RunDetail("b", "cell", 1, Status.INVALID, diagnostic)
    masked = Redactor(plan_of([]), printed).masked(detail)
    assert SECRET not in repr(masked)
    assert "<secret " in masked.reason
    assert (masked.status, masked.diagnostic.code) == (Status.INVALID, diagnostic.code)
    assert SECRET in repr(detail)


def test_a_diagnostic_without_a_secret_stays_as_it_is():
    diagnostic = LogProblem.WORLD_SIZE_DIFFERS(seen=2.0, log="x.log", setting="workers", workers=4)
    assert Redactor(plan_of([]), [SECRET]).masked(diagnostic) == diagnostic
