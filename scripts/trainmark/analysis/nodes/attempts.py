"""The runs of one host or pair for one speed, with those that failed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from trainmark.messages.nodes import NodeMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import Reading, Work


class Attempt(NamedTuple):
    round: int
    # The logarithm of the speed. An attempt has either this or a failure.
    value: float | None
    failure: Diagnostic | None = None
    is_blameless: bool = False


def attempt_of(reading: Reading, probe: str) -> Attempt:
    number, value = reading.trial.round, reading.values.get(probe, 0)
    # The faults of a single host have rows of their own. One of a pair has two suspects, like a failure.
    if reading.faults and reading.trial.work is not Work.PROBES and (fault := first_fault(reading)):
        return Attempt(number, None, fault)
    if reading.failure:
        return Attempt(number, None, reading.failure, reading.is_blameless)
    if 0 < value < math.inf:
        return Attempt(number, math.log(value))
    return Attempt(number, None, NodeMessage.PROBE_GAVE_NO_VALUE())


def first_fault(reading: Reading) -> Diagnostic | None:
    return next((fault for faults in reading.faults.values() for fault in faults), None)


def blamed_failures(attempts: Sequence[Attempt]) -> list[Diagnostic]:
    return [each.failure for each in attempts if each.failure and not each.is_blameless]


def not_measured(attempts: Sequence[Attempt]) -> Diagnostic:
    """Say why these attempts gave no value."""
    failure = next((each.failure for each in reversed(attempts) if each.failure), None)
    if not failure:
        return NodeMessage.ACCEPTANCE_UNFINISHED()
    return NodeMessage.PROBE_NOT_MEASURED(cause=failure.cause, advice=failure.remedy)


def failure_note(attempts: Sequence[Attempt]) -> Diagnostic | None:
    if not (failures := blamed_failures(attempts)):
        return None
    return NodeMessage.PROBE_FAILED_AT_TIMES(
        failures=len(failures), runs=len(attempts), cause=failures[-1].cause
    )
