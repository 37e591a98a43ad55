"""Turns the extracted runs of an acceptance into the readings from which its nodes are judged."""

from trainmark.extract.result import Extraction, RunDetail
from trainmark.messages.launch import RunMessage
from trainmark.schema import probes
from trainmark.schema.nodes import Reading, Trial, Work
from trainmark.schema.status import Status


def readings_of(extraction: Extraction) -> list[Reading]:
    """Return a reading for each cell of an acceptance's plan, whatever has become of its run."""
    if not (acceptance := extraction.plan.acceptance):
        return []
    rates = extraction.runs[extraction.runs["metric"] == "throughput"]
    throughputs = dict(zip(rates["cell"], rates["value"], strict=True))
    return [
        _reading(acceptance.trials[run.cell], run, throughputs.get(run.cell)) for run in extraction.details
    ]


def _reading(trial: Trial, run: RunDetail, throughput: float | None) -> Reading:
    found = run.findings or probes.ProbeFindings()
    # A fault that the probes have found makes their run invalid, and is a result all the same.
    if run.status is not Status.OK and not found.faults:
        return Reading(trial, failure=run.diagnostic, is_blameless=_is_blameless(run))
    if trial.work in (Work.TRAINING, Work.COST):
        return Reading(trial, {str(trial.work): throughput} if throughput else {})
    speeds = {name: found.values[name] for name in probes.RATES if name in found.values}
    if trial.work is Work.LINK:
        speeds = {str(trial.work): value for value in speeds.values()}
    return Reading(trial, speeds, bits=found.digest or None, faults=found.faults)


def _is_blameless(run: RunDetail) -> bool:
    """Tell whether a run was never made, or was stopped or disturbed by something other than its hosts."""
    if run.status is Status.INTERRUPTED:  # two hosts that cannot reach each other end so, too
        return not RunMessage.COULD_NOT_RUN.matches(run.diagnostic)
    disturbances = (RunMessage.OTHER_LOAD, RunMessage.GPUS_SHARED)
    is_disturbed = any(each.matches(run.diagnostic) for each in disturbances)
    return is_disturbed or run.status in (Status.PENDING, Status.SKIPPED)
