"""Runs that end badly."""

import pytest

from project import RATE, Project


def counted(name, command, **keys):
    return {"name": name, "command": f"echo {name} >> ran; {command}", "metrics": RATE, **keys}


def test_bad_runs_are_reported_and_only_failures_are_retried(project):
    benchmarks = [
        counted("exits", "echo last words of exits; exit 3"),
        counted("hangs", "echo last words of hangs; sleep 600", timeout="1s"),
        counted("mute", "echo last words of mute, speed 5"),
        counted("good", "echo rate 5"),
    ]
    project.configure(*benchmarks)
    output = project.run(passes=False)
    assert project.statuses() == {"exits": "failed", "hangs": "timeout", "mute": "invalid", "good": "ok"}
    for name, reason in [("exits", "status 3"), ("hangs", "running after 1 s"), ("mute", "matches nothing")]:
        row = project.row("summary", benchmark=name)
        assert (row["metric"], row["value"]) == ("", "")
        assert all(reason in text for text in (row["reason"], project.page(), output))
        assert f"<pre>last words of {name}" in project.page()
    assert output.endswith(f"Report: {project / 'reports/index.html'}\n")
    assert not project.leftovers()

    (project / "ran").unlink()
    project.measure(passes=False)
    assert sorted((project / "ran").read_text().split()) == ["exits", "hangs"]
    assert len(list(project.folder.glob("results/*/attempts/r1-1/train.log"))) == 2
    assert "earlier attempts: 1" in project.page()

    (project / "ran").unlink()
    project.configure(*benchmarks[2:])
    project.measure(passes=False)
    project.configure(benchmarks[2] | {"metrics": {"throughput": r"speed (\S+)"}})
    project.measure()
    assert project.value("throughput") == 5
    assert not (project / "ran").exists()


@pytest.fixture(scope="module")
def ended(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("endings"))
    project.configure(
        counted("stalls", "echo a; sleep 600", stall_timeout=1),
        counted("talks", "for i in $(seq 20); do echo rate 1; sleep 0.2; done", stall_timeout=3),
        counted("stubborn", "trap '' TERM; sleep 600", timeout=0.5),
        counted("oom", "{python} -c 'bytearray(2**50)'"),
        counted("cublas", "echo RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED; exit 1"),
        counted("recovers", "echo out of memory, trying less; echo rate 1"),
        counted("segfault", "kill -SEGV $$"),
        counted("killed", "kill -KILL $$"),
        counted("piped", "(echo rate 1; exit 4) | cat"),
        counted("terminated", "sh -c 'echo OSError: retrying; kill -TERM $$' | cat", expect=["failed"]),
        counted(
            "crashed_rank", "echo RuntimeError: broke; echo srun: error: n1: task 0: Exited with 1; exit 143"
        ),
        counted("absent", "no-such-program"),
        counted("daemon", "(setsid sleep 600 &); echo rate 1"),
        counted("incomplete", "echo rate 1", metrics=RATE | {"loss": r"loss (\S+)"}),
    )
    project.measure(passes=False)
    return project


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("stalls", "timeout", "no output for 1 s"),
        ("talks", "ok", ""),
        ("stubborn", "timeout", "still running"),
        ("oom", "oom", "out of memory"),
        ("cublas", "oom", "out of memory"),
        ("recovers", "ok", ""),
        ("segfault", "failed", "killed by SIGSEGV"),
        ("killed", "failed", "killed by SIGKILL"),
        ("piped", "failed", "status 4"),
        ("terminated", "interrupted", "SIGTERM"),
        ("crashed_rank", "failed", "RuntimeError"),
        ("absent", "failed", "status 127"),
        ("daemon", "ok", ""),
        ("incomplete", "invalid", "loss:"),
    ],
)
def test_every_ending_has_its_status(ended, name, status, reason):
    row = ended.row("runs", benchmark=name, metric="wall_time")
    assert row["status"] == status
    assert reason in row["reason"]


def test_no_ending_leaves_a_process(ended):
    assert not ended.leftovers()


def test_an_invalid_run_keeps_its_other_metrics_out_of_the_summary(ended):
    assert ended.row("runs", benchmark="incomplete", metric="throughput")["value"] == "1"
    assert ended.row("summary", benchmark="incomplete")["metric"] == ""
    assert not ended.rows("runs", benchmark="piped", metric="throughput")


def test_an_expected_ending_is_a_stored_result(project):
    project.configure(counted("big", "echo CUDA out of memory; exit 1", expect=["oom"]))
    project.run()
    assert project.statuses() == {"big": "oom"}
    assert "expect: [oom]" not in project.row("summary")["reason"]
    assert "Nothing to be done" in project.run()


def test_skipped_cells_fail_the_run_only_if_all_are_or_under_strict(project):
    on_gpus = counted("gpus", "echo rate 1", gpus=4096)
    project.configure(on_gpus)
    assert "every cell is skipped" in project.measure(passes=False)
    assert not (project / "results").exists()
    project.configure(on_gpus, counted("good", "echo rate 1"))
    project.measure()
    assert "strict is set" in project.measure("strict=true", passes=False)


def test_an_input_edited_during_or_before_a_run_is_not_measured_under_the_old_id(project):
    (project / "data").write_text("1")
    command = "test -e once || { touch once; echo 2 > data; }; echo rate $(cat data)"
    project.configure(counted("edits", command, inputs=["data"], repeats=2))
    project.measure(passes=False)
    during, before = project.row("runs", repeat="1", metric="wall_time"), project.row("runs", repeat="2")
    assert (during["status"], before["status"]) == ("interrupted", "interrupted")
    assert "data changed during the run" in during["reason"]
    assert "data changed after planning" in before["reason"]
    assert (project / "ran").read_text() == "edits\n"
    (project / "data").write_text("1")
    project.measure()
    assert project.value("throughput") == 1


def test_an_expected_timeout_is_due_again_under_a_higher_limit(project):
    slow = counted("slow", "test -d quick || sleep 600; echo rate 1", expect=["timeout"])
    project.configure(slow | {"timeout": 0.2})
    project.measure()
    assert project.statuses() == {"slow": "timeout"}
    project.configure(slow | {"timeout": 60})
    assert "timeout was raised since" in project.trainmark("plan", "bench.yaml")
    (project / "quick").mkdir()
    project.measure()
    assert project.statuses() == {"slow": "ok"}


def test_the_exit_status_cannot_be_switched_off(project):
    project.configure(counted("mute", "true"))
    assert "Leave out --no-hooks" in project.run("--no-hooks", passes=False)


def test_a_refused_config_starts_no_job(project):
    project.configure(counted("good", "echo rate 1"), {"name": "bad", "model": "mnist_cnn", "mode": "hybird"})
    output = project.run(passes=False)
    assert "bench.yaml:14:3: benchmarks[1].mode: unknown value 'hybird'. Did you mean 'hybrid'?" in output
    assert not (project / "ran").exists()
    assert "Did you mean 'hybrid'?" in project.trainmark("plan", "bench.yaml", passes=False)


def test_one_failing_rank_ends_the_run_and_is_named(project):
    crash = "test $RANK = 0 && sleep 600; echo 'RuntimeError: rank one broke'; false"
    project.configure(counted("ranks", crash, launcher="srun", workers=2))
    assert "rank 1 exited with status 1: RuntimeError: rank one broke" in project.measure(passes=False)
    assert not project.leftovers()
