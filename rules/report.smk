rule check_report_folder:
    """Waits for all runs, and then makes sure that the report would replace no file of the user's."""
    input:
        invocation.plan_file,
        partial(invocation.all_runs, checkpoints),
    output:
        touch(invocation.checked_marker),
    log:
        files.JOB_LOGS / "check_report_folder.log",
    localrule: True
    conda:
        "../envs/conda.yaml"
    resources:
        machine=1,
    params:
        python=PYTHON,
    message:
        "Checking the report's folder"
    shell:
        "exec {params.python:q} -m trainmark.workflow.jobs.check_folder 2> {log}"


rule render_report:
    """Extracts the metrics from every log, aggregates them into tables, and renders the plots and the page."""
    input:
        plan=invocation.plan_file,
        checked=invocation.checked_marker,
        plots=partial(invocation.plots_to_show, report),
    output:
        report(files.RUNS_CSV, category="Tables"),
        report(files.SUMMARY_CSV, category="Tables"),
        report(files.RATIOS_CSV, category="Tables"),
        report(files.INDEX_HTML, category="Report"),
        report(files.SUMMARY_MD, category="Report"),
    log:
        files.JOB_LOGS / "render_report.log",
    localrule: True
    conda:
        "../envs/conda.yaml"
    resources:
        machine=1,
    params:
        python=PYTHON,
        scratch=subpath(input.checked, parent=True),
    message:
        "Rendering the report"
    shell:
        "exec {params.python:q} -m trainmark.workflow.jobs.report {params.scratch} 2> {log}"
