"""Turns the extracted runs of an acceptance into the readings from which its nodes are judged."""

from trainmark.extract.result import Extraction, RunDetail
from trainmark.schema import probes
from trainmark.schema.nodes import Reading, Trial, Work
from trainmark.schema.status import Status

# A run that ends so was never made, or was cut off by something other than its hosts.
_BLAMELESS = (Status.PENDING, Status.SKIPPED, Status.INTERRUPTED)
SPEEDS = [name for name, figure in probes.FIGURES.items() if figure.better == "higher"]


def readings_of(extraction: Extraction) -> list[Reading]:
    """Return a reading for each cell of the plan that is a trial of its acceptance."""
    if not (acceptance := extraction.plan.acceptance):
        return []
    rates = extraction.runs[extraction.runs["metric"] == "throughput"]
    throughputs = dict(zip(rates["cell"], rates["value"], strict=True))
    return [
        _reading(acceptance.trials[run.cell], run, throughputs.get(run.cell)) for run in extraction.details
    ]


def _reading(trial: Trial, run: RunDetail, throughput: float | None) -> Reading:
    found = run.findings or probes.ProbeFindings()
    faults = tuple(fault for of_a_probe in found.faults.values() for fault in of_a_probe)
    # A fault that the probes have found makes their run invalid, and is a result all the same.
    if run.status is not Status.OK and not faults:
        is_disturbed = bool(
            run.record and run.record.status is Status.INVALID and not run.record.corrupted_gpus
        )
        return Reading(trial, failure=run.diagnostic, is_blameless=is_disturbed or run.status in _BLAMELESS)
    if trial.work in (Work.TRAINING, Work.COST):
        return Reading(trial, {str(trial.work): throughput} if throughput else {})
    speeds = {name: found.values[name] for name in SPEEDS if name in found.values}
    if trial.work is Work.LINK:
        speeds = {str(trial.work): value for value in speeds.values()}
    return Reading(trial, speeds, bits=found.digest or None, health=faults)
