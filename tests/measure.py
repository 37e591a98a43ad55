"""`python measure.py CONFIG plots|no-plots [KEY=VALUE...]`: the workflow's stages, without Snakemake."""

import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from trainmark import horovod
from trainmark.analysis.analyse import analyse
from trainmark.extract.extraction import extract
from trainmark.launch.spawners import can_fork
from trainmark.launch.spawners.parents import warm_parents
from trainmark.plan.availability import dataset_to_fetch
from trainmark.plan.build import make_plan
from trainmark.plan.schedule.partners import note_partner_runs
from trainmark.report import render, text
from trainmark.schema.job import Member
from trainmark.store import Store
from trainmark.store.jobs import write_members
from trainmark.store.reports import check_room_for_report, write_report
from trainmark.store.tables.frames import write_tables
from trainmark.system.printable import printable
from trainmark.system.terminal import exit_on_user_error
from trainmark.workflow.command_line import to_measure_again
from trainmark.workflow.rounds import Rounds


def start(stage, *arguments):
    return subprocess.call([sys.executable, "-P", "-m", f"trainmark.{stage}", *map(str, arguments)])


def run_job(job, store, invocation):
    for spec in (run.spec for run in job):
        if spec.uses_horovod and horovod.for_run(spec).needs_build and start("prepare", "horovod", spec.cell):
            return
        if (dataset := dataset_to_fetch(spec)) and start("prepare", dataset):
            return
    if len(job) > 1:
        write_members(store, invocation, [Member(run.spec.cell, run.repeat, run.is_partner) for run in job])
    start("launch", job[0].spec.cell, job[0].repeat, invocation)


def run_rounds(rounds):
    invocation, jobs = secrets.token_hex(4), rounds.next_round()
    rounds.prepare(jobs)
    with ExitStack() as held:
        if any(can_fork(run.spec) for job in jobs for run in job):
            held.enter_context(warm_parents())
        while jobs:
            for job in jobs:
                run_job(job, rounds.store, invocation)
            if not rounds.is_open_ended:
                break
            rounds.prepare(jobs := rounds.next_round())


def measure(config, plots, *settings):
    overrides = dict(setting.split("=", 1) for setting in settings)
    rerun = overrides.pop("rerun", "")
    plan = make_plan(Path(config), overrides, store=(store := Store()))
    plan.command = to_measure_again(["trainmark", "run", config], overrides)
    check_room_for_report(store, plan)
    run_rounds(Rounds(plan, store, rerun))
    analysis = analyse(extract(plan, Store()))
    write_tables(store, analysis)
    if plots == "no-plots":
        assert render.draw_pictures
        render.draw_pictures = lambda charts: ({}, {})
    write_report(store, render.render(analysis))
    if analysis.exit_status == 0:
        note_partner_runs(plan, store)
    print(printable(text.terminal(analysis)))
    return analysis.exit_status


if __name__ == "__main__":
    with exit_on_user_error():
        sys.exit(measure(*sys.argv[1:]))
