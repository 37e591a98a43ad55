rule build_horovod:
    """Builds Horovod into the user's cache, where its own log stays too."""
    output:
        touch(invocation.horovod_marker),
    log:
        files.JOB_LOGS / "build_horovod-{cell}.log",
    priority: invocation.before_all_runs
    localrule: True
    conda:
        "../envs/conda.yaml"
    resources:
        machine=1,
    params:
        python=PYTHON,
    message:
        "Building Horovod"
    shell:
        "exec {params.python:q} -m trainmark.prepare horovod {wildcards.cell} 2> {log}"


rule fetch_dataset:
    """Fetches what the user's cache lacks of a data set, and verifies the rest."""
    output:
        touch(invocation.dataset_marker),
    log:
        files.JOB_LOGS / "fetch-{dataset}.log",
    priority: invocation.before_all_runs
    localrule: True
    conda:
        "../envs/conda.yaml"
    resources:
        machine=1,
    params:
        python=PYTHON,
    message:
        "Preparing {wildcards.dataset}"
    shell:
        "exec {params.python:q} -m trainmark.prepare {wildcards.dataset} 2> {log}"
