"""`repeats: {within: ...}` through the real workflow."""

from collections import Counter

from project import RATE, loops

# The rate alternates around 1000 by `swing`.
SWINGS = {
    "name": "swings",
    "command": "test {swing} != bad && echo rate $((1000 + {swing} * ({repeat} % 2 * 2 - 1)))",
    "metrics": RATE,
}


def counts(project):
    return Counter(row["swing"] for row in project.rows("runs", metric="throughput", status="ok"))


def test_each_cell_gets_the_repeats_that_it_needs_in_one_invocation(project):
    benchmark = SWINGS | {"params": {"swing": [1, 10, 200]}}
    project.configure(benchmark, repeats={"within": "2%", "max": 9})
    output = project.run()
    assert counts(project) == {"1": 3, "10": 5, "200": 9}
    rows = {row["swing"]: row for row in project.rows("summary", metric="throughput")}
    assert float(rows["10"]["ci_high"]) <= 1.02 * float(rows["10"]["value"])
    assert "After 9 repeats the interval of its throughput is ±19.9%, and not within 2%. Raise max" in output
    assert [bool("After" in row["warnings"]) for row in rows.values()] == [False, False, True]
    assert "Nothing to be done" in project.run()

    stored = project.records()
    project.configure(benchmark, repeats={"within": "1.5%", "max": 9})
    project.measure()
    assert counts(project) == {"1": 3, "10": 7, "200": 9}
    assert stored.items() <= project.records().items()
    assert "swings" in project.trainmark("report")
    assert counts(project) == {"1": 3, "10": 7, "200": 9}


def test_a_cell_that_fails_does_not_end_the_rounds_of_the_others(project):
    project.configure(SWINGS | {"params": {"swing": ["bad", 10]}}, repeats={"within": "2%"})
    assert "Not passed: 3 runs failed" in project.run(passes=False)
    assert counts(project) == {"10": 5}


def test_paired_cells_stop_when_their_ratio_is_known(project):
    # Each repeat is slower than the one before, so that no mean would ever be known.
    command = loops()["command"].replace("$(echo {who})", "{who} $((10 * {repeat}))")
    project.configure(loops("a", "b", command=command), repeats={"within": "30%", "max": 12})
    assert "and not within" not in project.measure()
    ratio, mean = project.row("ratios"), project.rows("summary", metric="throughput")[0]
    assert float(ratio["ci_high"]) <= 1.3 * float(ratio["ratio"])
    assert float(mean["ci_high"]) > 1.3 * float(mean["value"])


def test_rounds_work_in_a_module(project):
    own = {"repeats": {"within": "2%"}, "benchmarks": [SWINGS | {"params": {"swing": 10}, "device": "cpu"}]}
    (project / "Snakefile").write_text(
        f"import trainmark\nrule all:\n    input: 'reports/index.html'\n"
        f"module bench:\n    snakefile: trainmark.snakefile()\n    config: {own}\n"
        "use rule * from bench as bench_*\n"
    )
    project.snakemake("--cores", "2")
    assert counts(project) == {"10": 5}
