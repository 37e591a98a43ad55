"""What `trainmark run` and `trainmark plan` say."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

import pytest

import forks
from project import BIN, RATE, Project, finish, wait_until
from trainmark.store.log_tail import ANSI


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("mixed"))
    (project / "train.py").write_text("import no_such_module")
    project.configure(
        {"name": "good", "command": "echo rate {size}", "params": {"size": [10, 20]}},
        {
            "name": "bad",
            "command": "{python} train.py {size}",
            "params": {"size": [1, 2]},
            "inputs": ["train.py"],
        },
        {"name": "large", "command": "echo {gpus}", "device": "gpu", "gpus": [512, 1024]},
        repeats=2,
        defaults={"device": "cpu", "metrics": RATE},
    )
    project.output = project.trainmark("run", "bench.yaml", passes=False)
    return project


def test_without_a_terminal_each_run_has_one_plain_line(mixed):
    lines = re.findall(r"^\[(\d)/8\] (.+)", mixed.output, re.MULTILINE)
    assert [count for count, _ in lines] == list("12345678")
    assert "good: size=20, 1 CPU worker, repeat 2: 20.00 samples/s" in [text for _, text in lines]
    assert not re.search(r"\x1b|Reason:|Building DAG|Error in rule|RuleException", mixed.output)
    assert len(mixed.output.splitlines()) < 30


def test_a_cause_is_shown_once_with_the_end_of_one_log_and_its_path(mixed):
    (path,) = re.findall(r"The end of (\S+):", mixed.output)
    assert "no_such_module" in (mixed / path).read_text()
    assert mixed.output.count("  | ModuleNotFoundError: No module named 'no_such_module'") == 1
    assert len(re.findall(r"^\* .*skipped", mixed.output, re.MULTILINE)) == 1


def test_cells_that_took_no_turns_have_their_ratio_beside_a_benchmark_that_failed(mixed):
    assert re.search(r"^size=10, .* reference$", mixed.output, re.MULTILINE)
    assert re.search(r"^size=20, .* 2\.000$", mixed.output, re.MULTILINE)
    assert "The cells took no turns" in mixed.output


def test_verbose_brings_back_snakemakes_own_text(project):
    project.configure({"name": "a", "command": "true"})
    output = project.trainmark("run", "bench.yaml", "--verbose")
    assert "Reason: Missing output files" in output
    assert "[1/1]" not in output


def run_on_a_terminal(project, columns=80):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command, seen = [BIN / "trainmark", "run", "bench.yaml"], b""
    env = os.environ | forks.shortcuts() | {"TERM": "xterm", "COLUMNS": ""}
    with subprocess.Popen(command, cwd=project.folder, env=env, **streams) as run:
        os.close(theirs)
        with suppress(OSError):  # when the other end closes
            while more := os.read(ours, 4096):
                seen += more
    os.close(ours)
    assert run.returncode == 0, seen.decode()
    return seen


def test_a_terminal_gets_a_bar_with_the_time_left_and_the_numbers_so_far(project):
    project.configure({"name": "a", "command": "echo rate $(({repeat} * 10))", "metrics": RATE}, repeats=3)
    seen = run_on_a_terminal(project)
    screen = ANSI.sub("", seen.decode())
    assert re.search(r"a: 1 CPU worker +15.00 samples/s +2 of 3\s+\S+ +2 of 3 runs, about \d+ s left", screen)
    assert "[1/3]" not in screen
    assert seen.rindex(b"\x1b[?25h") > seen.rindex(b"\x1b[?25l")  # the cursor is back


def test_a_wide_table_continues_below_and_has_no_figure_twice(project):
    line = "step: {}  loss: 3.9  memory: 36.20GiB(81.50%)  tps: 5,000  tflops: 339.16  mfu: 34.29%\n"
    for workers in (1, 2):
        (project / f"{workers}.log").write_text(line.format(1) + line.format(2))
    (project / "bench.yaml").write_text(
        "benchmarks: [{name: old, logs: '{workers}.log', format: torchtitan}]"
    )
    screen = ANSI.sub("", run_on_a_terminal(project, columns=70).decode())
    rows = re.findall(r"^2 workers .*\S", screen, re.MULTILINE)
    assert len(rows) > 1
    assert max(map(len, rows)) <= 70
    figures = [word for row in rows for word in row.split()[2:]]
    assert figures == ["ok", "1", "10,000", "5,000", "339.2", "2.00", "100.0", "34.29"]


def test_advice_to_measure_again_can_be_pasted_and_keeps_what_was_typed(project):
    (script := project / "train.sh").write_text("echo rate 1")
    project.configure({"name": "a", "command": "sh train.sh", "metrics": RATE})
    project.measure("tag=it's")
    script.write_text("echo rate 2")
    typed = ("run", "bench.yaml", "--config", "tag=it's", "rerun_stale=false")
    (advice,) = set(re.findall(r"run: (.+)", project.trainmark(*typed)))
    assert project.value("throughput") == 1
    (project / "advice.sh").write_text(advice)
    project.shell("advice.sh")
    assert project.value("throughput", tag="it's") == 2


def test_plan_calls_a_live_run_running_and_estimates_the_time_from_stored_runs(project):
    project.configure({"name": "a", "command": "touch began; until test -e go; do sleep 0.1; done; sleep 2"})
    assert "is not known" in project.trainmark("plan", "bench.yaml")
    workflow = project.start()
    try:
        wait_until((project / "began").exists)
        assert "running r1" in project.trainmark("plan", "bench.yaml")
    finally:
        (project / "go").touch()
        finish(workflow, passes=True)
    plan = project.trainmark("plan", "bench.yaml", "--config", "repeats=3")
    estimate = int(re.search(r"should take about (\d+) s", plan)[1])
    assert estimate == pytest.approx(2 * project.value("wall_time"), abs=1, rel=0.2)
