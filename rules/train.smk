rule train:
    """One repeat of one cell. `exec` lets the runner notice when Snakemake dies."""
    input:
        invocation.prerequisites,
    output:
        touch(invocation.run_marker),
    log:
        files.JOB_LOGS / "{cell}-r{repeat}.log",
    priority: invocation.priority
    conda:
        "../envs/conda.yaml"
    resources:
        machine=WHOLE_MACHINE,
    params:
        python=PYTHON,
        invocation=invocation.id,
    message:
        "Running {wildcards.cell} r{wildcards.repeat}"
    shell:
        "exec {params.python:q} -m trainmark.launch {wildcards.cell} {wildcards.repeat} {params.invocation} 2> {log}"
