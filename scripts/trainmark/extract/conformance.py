"""Reads the stored conformance runs."""

import re

from trainmark import store
from trainmark.extract.lines import read_lines
from trainmark.extract.validity import as_planned, read_facts
from trainmark.schema import catalog, labels
from trainmark.schema.handover import Conformance, Entry, Plan

_CHECK = re.compile(r"Check (.+?): (passed|failed), (.*)")
_DONE = re.compile(r"Checked: (\d+) replicas")


def read_conformance(plan: Plan) -> list[Conformance]:
    found = [_read(entry) for entry in plan.conformance]
    return found if plan.checking or any(each.measured for each in found) else []


def _read(entry: Entry) -> Conformance:
    result = Conformance(strategy=entry.benchmark, where=labels.placement(entry), status="ok")
    record, log = store.read_run(entry.cell, 1), store.log_path(entry.cell, 1)
    if record is None:
        result.status = "skipped" if entry.skip_reason else "pending"
        result.reason = entry.skip_reason or "not checked yet. Run `snakemake conformance`"
        return result
    result.measured, finished = record.started[:10], 0
    for line in read_lines(log) if log.exists() else ():
        if (check := _CHECK.match(line.text)) and result.checks.get(check[1], (True,))[0]:
            result.checks[check[1]] = check[2] == "passed", check[3]
        elif done := _DONE.match(line.text):
            finished += int(done[1])
    if record.status != "ok":
        result.status, result.reason = record.status, record.reason
        return result
    problems = [f"{name}: {seen}" for name, (passed, seen) in result.checks.items() if not passed]
    problems += as_planned(read_facts(log), entry.spec)
    if finished != catalog.replicas(entry.spec.settings):
        problems.append(f"{finished} replicas finished the checks in {log}")
    if problems:
        result.status, result.reason = "failed", "; ".join(problems)
    return result
