rule train:
    """One repeat of one cell, or of cells that take turns. `exec` lets the runner notice when Snakemake dies."""
    input:
        invocation.prerequisites,
    output:
        touch(invocation.run_marker),
    log:
        files.JOB_LOGS / "{invocation}" / "{cell}-r{repeat}.log",
    priority: invocation.priority
    conda:
        "../envs/conda.yaml"
    resources:
        **invocation.resources,
        machine=WHOLE_MACHINE,
    params:
        python=PYTHON,
        partners=invocation.partners,
    message:
        "Running {wildcards.cell} r{wildcards.repeat}{params.partners}"
    shell:
        "exec {params.python:q} -m trainmark.launch {wildcards.cell} {wildcards.repeat} {wildcards.invocation} 2> {log}"


rule adopt_job:
    """Takes the place of `train` for a run whose Slurm job has outlived the workflow that submitted it."""
    output:
        touch(invocation.adopted_marker),
    log:
        files.JOB_LOGS / "{cell}-r{repeat}-adopted.log",
    localrule: True
    conda:
        "../envs/conda.yaml"
    resources:
        machine=1,
    params:
        python=PYTHON,
    message:
        "Waiting for the earlier job of {wildcards.cell} r{wildcards.repeat}"
    shell:
        "exec {params.python:q} -m trainmark.workflow.jobs.adopt {wildcards.cell} {wildcards.repeat} 2> {log}"


checkpoint end_round:
    """Under a precision, a search or `expect: [oom]`, the results of a round decide which runs come next."""
    input:
        invocation.plan_file,  # newer than any report, or Snakemake would skip the round
        invocation.runs_of_round,
    output:
        touch(invocation.round_marker),
    log:
        files.JOB_LOGS / "round{number}.log",
    localrule: True
    resources:
        machine=1,
    message:
        "Deciding which runs come next"
