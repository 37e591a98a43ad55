"""`python measure.py CONFIG plots|no-plots [KEY=VALUE...]`: the workflow's stages, without Snakemake."""

import sys
from pathlib import Path

from trainmark.report import render
from trainmark.store import Store
from trainmark.system.printable import printable
from trainmark.system.terminal import exit_on_user_error
from trainmark.workflow import direct
from trainmark.workflow.command_line import to_measure_again
from trainmark.workflow.reporting import report_on


def measure(config, plots, *settings):
    if plots == "no-plots":
        assert render.draw_pictures, "the name that this replaces"
        render.draw_pictures = lambda charts: ({}, {})
    overrides = dict(setting.split("=", 1) for setting in settings)
    rerun = overrides.pop("rerun", "")
    plan = direct.measure(Path(config), overrides, rerun)
    plan.command = to_measure_again(["trainmark", "run", config], overrides)
    text, exit_status = report_on(plan, Store())
    print(printable(text))
    return exit_status


if __name__ == "__main__":
    with exit_on_user_error():
        sys.exit(measure(*sys.argv[1:]))
