from snakemake.utils import min_version

min_version("9.27")

import sys
from functools import partial

from trainmark.schema import files
from trainmark.workflow.invocation import invocation_of
from trainmark.workflow.options import refuse_prefix

IS_MODULE = workflow.snakefile != workflow.main_snakefile
# Checks the whole config. It plans when a rule first asks for its inputs, and then sets the exit status.
invocation = invocation_of(workflow, config, logger, IS_MODULE)

# A timed run takes the whole machine and every other job a part of it, whatever --cores says.
WHOLE_MACHINE = 100
workflow.register_resource("machine", WHOLE_MACHINE)


resource_scopes:
    machine="local",


# -P keeps files in the working directory from shadowing modules.
PYTHON = [sys.executable, "-P"]


include: "rules/prepare.smk"
include: "rules/train.smk"
include: "rules/report.smk"


if IS_MODULE:
    refuse_prefix(rules.render_report.output)


rule all:
    input:
        invocation.targets,
    resources:
        machine=1,


rule conformance:
    """Checks that each strategy computes what it should, on this hardware."""
    input:
        invocation.conformance_targets,
    resources:
        machine=1,
