rule extract_metrics:
    """Applies the patterns to every log, in one job."""
    input:
        plan=invocation.plan_file,
        runs=partial(invocation.all_runs, checkpoints),
    output:
        invocation.extraction_file,
    log:
        files.JOB_LOGS / "extract_metrics.log",
    localrule: True
    conda:
        "../envs/conda.yaml"
    resources:
        machine=1,
    params:
        python=PYTHON,
        scratch=subpath(input.plan, parent=True),
    message:
        "Extracting metrics"
    shell:
        "exec {params.python:q} -m trainmark.extract {params.scratch} 2> {log}"


rule aggregate_metrics:
    """Means, intervals, speedup and scaling efficiency."""
    input:
        plan=invocation.plan_file,
        runs=invocation.extraction_file,
    output:
        report(files.RUNS_CSV, category="Tables"),
        report(files.SUMMARY_CSV, category="Tables"),
        report(files.RATIOS_CSV, category="Tables"),
    log:
        files.JOB_LOGS / "aggregate_metrics.log",
    localrule: True
    conda:
        "../envs/conda.yaml"
    resources:
        machine=1,
    params:
        python=PYTHON,
        scratch=subpath(input.plan, parent=True),
    message:
        "Aggregating metrics"
    shell:
        "exec {params.python:q} -m trainmark.analysis {params.scratch} 2> {log}"
