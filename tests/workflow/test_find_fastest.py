"""`find_fastest` from the config to the report."""

import shutil
import textwrap

import yaml

from project import RATE

# It runs out of memory from a batch of 4. Trials, which it knows by their folder, print twice the truth.
SCRIPT = """\
[ $1 -ge 4 ] && echo "torch.OutOfMemoryError: CUDA out of memory." && exit 1
case $2 in *trial-*) echo rate $((2 * ({rate})));; *) echo rate $(({rate}));; esac
"""
GRID = {
    "name": "grid",
    "command": "sh train.sh {batch_size} {run_dir}",
    "metrics": RATE,
    "batch_size": [8, 4, 2, 1],
    "checks": [{"metric": "throughput", "min": 100}],
    "find_fastest": {"budget": "10m"},
}


def test_a_search_from_its_first_trial_to_a_gate(project):
    (project / "train.sh").write_text(SCRIPT.format(rate="100 * $1"))
    project.configure(GRID, repeats=2, strict=True)
    output = project.run()
    winner, second = project.rows("fastest")
    assert list(winner)[:7] == ["benchmark", "cell", "rank", "value", "ci_low", "ci_high", "tied"]
    assert (winner["rank"], winner["batch_size"], float(winner["value"])) == ("1", "2", 200)
    assert (second["rank"], second["value"], second["tied"]) == ("2", "", "false")
    statuses = {row["batch_size"]: row["status"] for row in project.rows("summary")}
    assert statuses == {"1": "skipped", "2": "ok", "4": "oom", "8": "skipped"}
    assert "as much memory as batch_size=4" in project.row("summary", batch_size="8")["reason"]
    for table in ("runs", "history"):
        assert {float(row["value"]) for row in project.rows(table, metric="throughput")} <= {200}
    for text in (output, (project / "reports/summary.md").read_text(), project.page()):
        assert "is the fastest, at 200 samples/s in 2 fresh runs" in text and "    batch_size: 2" in text
    assert "Cells: 4, of which skipped: 2." in project.trainmark("plan", "bench.yaml")

    # Nothing runs again, and an interrupted search takes only the step that it lacks.
    records = project.records()
    shutil.rmtree(project / f"results/{winner['cell']}/r2")
    project.measure()
    assert [key for key, run in project.records().items() if run != records[key]] == [f"{winner['cell']}/r2"]

    # After an edit, no stale trial counts. The former winner is not measured, which is no regression.
    shutil.copy(project / "reports/runs.csv", project / "old.csv")
    (project / "train.sh").write_text(SCRIPT.format(rate="1000 / $1"))
    project.configure(GRID, repeats=2, rerun_stale=False, baseline="old.csv", gate=True)
    output = project.measure(passes=False)
    assert (project.exit_status, float(project.row("fastest", rank="1")["value"])) == (2, 1000)
    assert "find_fastest has not chosen it this time" in output


def test_the_pasted_settings_are_the_winner(project):
    cases = [{"params": {"rate": "0100", "flag": "a: b"}}, {"params": {"rate": 1, "flag": "c"}, "threads": 2}]
    benchmark = {"name": "grid", "command": "echo rate {rate} {flag}", "metrics": RATE}
    project.configure(benchmark | {"cases": cases, "find_fastest": {"budget": 600}})
    pasted = project.measure().partition("of find_fastest:\n")[2].partition("\n\n")[0]
    project.configure(benchmark | yaml.safe_load(textwrap.dedent(pasted)))
    listing = project.trainmark("plan", "bench.yaml")
    assert project.row("fastest", rank="1")["cell"] in listing and "Runs due: 0" in listing


def test_the_workers_with_the_highest_total_win(project):
    metrics = {"tok": {"pattern": r"rate (\S+)", "unit": "tokens/s"}}
    keys = {"name": "grid", "command": "echo rate $((1000 / {workers} + 200))", "workers": [1, 2]}
    project.configure(keys | {"metrics": metrics, "find_fastest": {"budget": 600}}, repeats=2)
    assert "`per_worker: true`" in project.measure(passes=False)
    metrics["tok"]["per_worker"] = True
    project.configure(keys | {"metrics": metrics, "find_fastest": {"budget": 600}}, repeats=2)
    output = project.measure()
    assert "2 CPU workers is the fastest, at 1,400 tokens/s in 2 fresh runs" in output
    assert output.partition("of find_fastest:\n")[2].partition("\n\n")[0].strip() == "workers: 2"


def test_a_crash_and_an_unfair_rate_leave_no_winner(project):
    keys = {"metrics": RATE, "find_fastest": {"budget": 600}}
    lengths = {"name": "lengths", "command": "echo rate {seq_len}", "params": {"seq_len": [64, 128]}}
    project.configure(lengths | keys, {"name": "crash", "command": "echo broken; exit 3"} | keys)
    output = project.measure(passes=False)
    assert "Add a metric tokens_per_second" in output and "in a short trial, the command exited" in output
    assert project.statuses() == {"lengths": "skipped", "crash": "failed"}
    assert not (project / "reports/fastest.csv").exists()


def test_a_trial_that_the_budget_stops_asks_for_more_budget(project):
    project.configure({"name": "slow", "command": "sleep 60", "find_fastest": {"budget": 1.5}})
    plan = project.trainmark("plan", "bench.yaml")
    assert "Its budget has about 2 s left, or up to 0.000417 node-hours." in plan
    assert "They should take" not in plan
    said = project.trainmark("run", "bench.yaml", passes=False)
    assert "repeat 1: timeout: its trial was stopped after" in said and "Raise timeout" not in said
