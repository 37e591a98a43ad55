"""Reads what a run of probes has found, and judges the run by it."""

import json
import os
from contextlib import suppress

from trainmark.extract.logs.lines import read_lines
from trainmark.extract.runs.training_log import TrainingLog
from trainmark.extract.runs.validity import other_versions
from trainmark.messages.probes import ProbeFault, ProbeProblem
from trainmark.schema import probes
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.probes import ProbeFindings
from trainmark.schema.run import Run
from trainmark.schema.settings import ProbeSettings
from trainmark.schema.spec import Spec
from trainmark.store.text import NotText

_FIGURE_LINES = {name: figure.line for name, figure in probes.FIGURES.items()}


def read_findings(log: os.PathLike[str], record: Run) -> ProbeFindings:
    """Read a run of any status, since the fault that ended or voided it is what acceptance is looking for."""
    found = ProbeFindings()
    with suppress(FileNotFoundError, NotText):
        for line in read_lines(log):
            _add_line(line.text, found)
    # The runner watches the GPUs of every run.
    for gpu in record.throttled_gpus:
        _add_fault(probes.HEALTH, ProbeFault.THROTTLED(gpu=gpu), found)
    for gpu in record.corrupted_gpus:
        _add_fault(probes.HEALTH, ProbeFault.NEW_ECC_ERRORS(device=gpu), found)
    return found


def probe_problems(found: ProbeFindings, spec: Spec, log: os.PathLike[str]) -> list[Diagnostic]:
    """Return why a run that ended well is invalid."""
    assert isinstance(spec.settings, ProbeSettings)
    if found.faults:
        return [fault for faults in found.faults.values() for fault in faults]
    unprinted = {figure.probe for name, figure in probes.FIGURES.items() if name not in found.values}
    if missing := [name for name in spec.settings.probes if name in unprinted]:
        return [ProbeProblem.FIGURES_MISSING(log=str(log), probes=missing)]
    return list(dict.fromkeys(other_versions(TrainingLog(log), spec)))


def _add_line(text: str, found: ProbeFindings) -> None:
    if digest := probes.DIGEST.parse(text):
        found.digest = digest["digest"]
    elif fault := probes.FAULT.parse(text):
        with suppress(KeyError, ValueError):  # a line that was cut short
            _add_fault(
                fault["probe"], ProbeFault[fault["code"].upper()](**json.loads(fault["fields"])), found
            )
    for name, line in _FIGURE_LINES.items():
        if figure := line.parse(text):
            found.values[name] = figure["value"]
            found.where |= {name: figure["where"]} if "where" in figure else {}


def _add_fault(probe: str, fault: Diagnostic, found: ProbeFindings) -> None:
    if fault not in (known := found.faults.setdefault(probe, [])):
        known.append(fault)
