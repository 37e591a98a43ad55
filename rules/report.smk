rule render_report:
    """Plots, the HTML page and the Markdown summary."""
    input:
        plan=invocation.plan_file,
        summary=files.SUMMARY_CSV,
        plots=partial(invocation.plots_to_show, report),
    output:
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
        scratch=subpath(input.plan, parent=True),
    message:
        "Rendering the report"
    shell:
        "exec {params.python:q} -m trainmark.report {params.scratch} 2> {log}"
