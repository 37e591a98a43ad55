rule build_horovod:
    """Builds Horovod into the user's cache, where its own log stays too."""
    output:
        touch(invocation.horovod_marker),
    log:
        files.JOB_LOGS / "build_horovod.log",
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
        "exec {params.python:q} -m trainmark.prepare 2> {log}"
