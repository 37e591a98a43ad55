"""A user's own loop under `trainmark.timed`."""

import json
import re
import shutil
import subprocess
import sys
import textwrap
from collections import Counter

import pytest

from project import CLOCK, LOOP, RATE, Project, loops

START = "import itertools, os, time, trainmark\n"
ON_TEST_CLOCK = f"{START}from clock import advance\n"
PROGRAMS = {
    # Work is only queued, as on a GPU, and done when someone waits for it.
    "queued": """
        import sys, types
        queue = []
        def wait():
            advance(sum(queue)); queue.clear()
        cuda = types.SimpleNamespace(is_initialized=lambda: True, synchronize=wait)
        sys.modules["torch"] = types.SimpleNamespace(cuda=cuda)
        for _ in trainmark.timed(itertools.count(), samples=1):
            queue.append(0.02)
        """,
    "slow_input": """
        def batches():
            while True:
                advance(0.03); yield "abc"
        for batch in trainmark.timed(batches(), samples=len):
            advance(0.01)
        print("Throughput: 1 samples/s in total, 1 per worker", end="")
        """,
    "epochs": """
        steps = 0
        for epoch in range(100):
            for _ in trainmark.timed(range(4), samples=1):
                advance(0.01); steps += 1
            advance(0.3 if steps < 13 else 0)  # validation
        print("took", steps)
        """,
    "slow_start": """
        class Loader:
            def __iter__(self):
                advance(0.1); return iter(range(2))
        for epoch in range(9):
            for _ in trainmark.timed(Loader(), samples=1): advance(0.001)
        """,
    "breaks": """
        for epoch in range(9):
            for step in trainmark.timed(itertools.count(), samples=1):
                if step == 2: break
                advance(0.1 if step else 0.001)
        """,
    "endless": """
        step = 0
        while step < 10**6:
            for _ in trainmark.timed(range(4), samples=1):
                advance(0.01); step += 1
        """,
    "ahead": """
        def prepared(batch):
            advance(0.001); return batch
        for batch in [prepared(batch) for batch in trainmark.timed(range(99), samples=1)]:
            advance(0.05)
        """,
    "short": "for _ in trainmark.timed(range(7), samples=1): advance(0.01)",
    "shorter": "for _ in trainmark.timed(range(2), samples=1): advance(0.01)",
    "never": "print('done')",
}
LONG_EPOCH = "for _ in trainmark.timed(range(900), samples=1): advance(0.01)"
RANKS = """
    rank = int(os.environ["RANK"])
    for _ in trainmark.timed(itertools.count(), samples=10):
        advance(0.01 + 0.02 * rank); print(rank, file=open("trace", "a"))
    """
ON_REAL_CLOCK = {
    "twice": "for _ in trainmark.timed([1], samples=1): pass\nfor _ in trainmark.timed([1], samples=1): pass",
    "unannounced": "os.fork()\nfor _ in trainmark.timed(itertools.count(), samples=1): time.sleep(0.1)",
    "collected": "list(trainmark.timed(range(10**4), samples=1))",
    "sleeps": "for _ in trainmark.timed(itertools.count(), samples=1): time.sleep(0.04)",
}
# Four reads are under way at any time, and go on while the partner moves the clock.
STORAGE = """
    import sys
    latency, ready = float(sys.argv[1]), [0] * 4
    for step in trainmark.timed(itertools.count(), samples=1):
        advance(max(0, ready[step % 4] - time.perf_counter()))
        ready[step % 4] = time.perf_counter() + latency
        advance(0.005)
    """
# The ranks wait for each other after each epoch.
UNEVEN = """
    rank = int(os.environ["RANK"])
    for epoch in range(30):
        for _ in trainmark.timed(range(3 + 9 * rank), samples=1): time.sleep(0.01)
        open(f"epoch{epoch}-{rank}", "w").close()
        while not os.path.exists(f"epoch{epoch}-{1 - rank}"): time.sleep(0.001)
    """


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("timed") / "project")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / "bare"], check=True)
    shutil.copy(CLOCK, project.folder)
    one_rank = f"if os.environ['RANK'] == '0':\n  {PROGRAMS['short']}"
    for name, text in (PROGRAMS | {"ranks": RANKS, "one_rank": one_rank, "long_epoch": LONG_EPOCH}).items():
        (project / f"{name}.py").write_text(ON_TEST_CLOCK + textwrap.dedent(text))
    for name, text in (ON_REAL_CLOCK | {"uneven": UNEVEN}).items():
        (project / f"{name}.py").write_text(START + textwrap.dedent(text))
    ranks = {"launcher": "srun", "workers": 2}
    benchmarks = [
        *(
            {"name": name, "command": f"bare/bin/python {name}.py", "steps": 10}
            for name in [*PROGRAMS, "twice", "unannounced"]
        ),
        {"name": "collected", "command": "{python} collected.py", "steps": 9000},
        {"name": "one_rank", "command": "{python} one_rank.py", **ranks},
        {"name": "uneven", "command": "{python} uneven.py", "timeout": 60, "steps": 20, **ranks},
        {"name": "long_epoch", "command": "{python} long_epoch.py"},
        {"name": "saving", "command": "{python} long_epoch.py && touch saved", "timed": True},
        {"name": "ranks", "command": "{python} ranks.py", **ranks},
        {"name": "own_pattern", "command": "echo rate 7; {python} sleeps.py", "metrics": RATE},
    ]
    project.configure(
        *(each | {"warmup": 2} | ({} if "steps" in each else {"seconds": 0.5}) for each in benchmarks)
    )
    project.measure(plots=True, passes=False)
    return project


def test_outside_trainmark_it_only_yields():
    program = "import sys, trainmark; print(*trainmark.timed('abc', samples=1), 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "a b c False\n"


def test_the_clock_waits_for_the_device(measured):
    assert measured.value("step_time", benchmark="queued") == pytest.approx(20)


def test_it_counts_samples_and_the_wait_for_input_under_an_interpreter_without_trainmark(measured):
    value = {row["metric"]: float(row["value"]) for row in measured.rows("summary", benchmark="slow_input")}
    assert (value["input_time"], value["step_time"]) == pytest.approx((30, 40))
    assert value["throughput"] == pytest.approx(3000 / value["step_time"])
    assert value["throughput"] == pytest.approx(30 / value["total_training_time"], rel=1e-4)
    assert "step-times" in " ".join(path.name for path in (measured / "reports/plots").iterdir())


def test_the_measurement_goes_on_over_epochs_without_the_time_between_them(measured):
    assert "took 13\n" in measured.log(benchmark="epochs")  # the first step, the warm-up, and the timed ones
    assert measured.value("total_training_time", benchmark="epochs") == pytest.approx(0.1)
    assert measured.value("between_epochs_time", benchmark="epochs") == pytest.approx(300 / 4)
    assert "Covered: steps 4 to 13, with 3 ends of epochs" in measured.log(benchmark="epochs")


def test_a_loop_that_waits_for_more_steps_is_ended(measured):
    assert measured.value("throughput", benchmark="endless") == pytest.approx(100)
    assert "still asks for batches, so it is ended" in measured.log(benchmark="endless")


def test_all_ranks_end_at_the_same_step_and_count_at_the_pace_of_the_slowest(measured):
    steps = Counter((measured / "trace").read_text().split())
    assert steps["0"] == steps["1"] > 3
    step_time = measured.value("step_time", benchmark="ranks")
    assert step_time == pytest.approx(30)
    assert measured.value("throughput", benchmark="ranks") == pytest.approx(20_000 / step_time)
    assert measured.value("throughput_per_worker", benchmark="ranks") == pytest.approx(10_000 / step_time)
    # The first whole step after the 0.5 s that were asked for.
    assert measured.value("total_training_time", benchmark="ranks") == pytest.approx(0.51)


@pytest.mark.parametrize("name", ["slow_start", "breaks"])
def test_slow_steps_at_either_end_of_an_epoch_are_timed(measured, name):
    assert measured.value("step_time", benchmark=name) >= 49
    assert "ended before" not in measured.row("summary", benchmark=name, metric="step_time")["warnings"]


def test_ranks_with_more_batches_do_not_wait_for_one_that_waits_for_them(measured):
    assert measured.row("summary", benchmark="uneven", metric="throughput")["status"] == "ok"


def test_turns_do_not_keep_time_with_steps_that_alternate(project):
    shutil.copy(CLOCK, project.folder)
    (project / "steps.py").write_text(
        f"{ON_TEST_CLOCK}for n in trainmark.timed(itertools.count(), samples=1): advance(0.15 + n % 2 * 0.1)"
    )
    cells = {"command": "{python} steps.py", "warmup": [1, 2], "steps": 24, "paired": True}
    project.configure({"name": "alternating", **cells})
    project.measure()
    for record in project.records():
        spread = re.search(
            r"p0 (\S+) ms.*p100 (\S+) ms", (project / "results" / record / "train.log").read_text()
        )
        assert float(spread[1]) < 240 < float(spread[2])


def test_a_loader_that_waits_for_storage_gains_nothing_from_the_stops(project):
    shutil.copy(CLOCK, project.folder)
    (project / "storage.py").write_text(ON_TEST_CLOCK + textwrap.dedent(STORAGE))
    cells = {"command": "{python} storage.py {latency}", "params": {"latency": [0.08, 0.1]}}
    project.configure({"name": "storage", "seconds": 4, "paired": True, **cells})
    project.measure()
    rates = [project.value("throughput", latency=latency) for latency in ("0.08", "0.1")]
    assert rates == pytest.approx([50, 40], rel=0.02)


@pytest.mark.parametrize("paired", [True, False])
def test_loops_that_an_earlier_clock_timed_are_measured_again(project, paired):
    project.configure(loops("a 1", "b 1", seconds=0.1) | {"paired": paired})
    project.measure()
    for name, record in (before := project.records()).items():
        del record["clock_method"]
        (project / f"results/{name}/run.json").write_text(json.dumps(record))
    assert "a clock that could leave steps out" in project.trainmark("plan", "bench.yaml")
    project.measure()
    assert all(record["started"] > before[name]["ended"] for name, record in project.records().items())


def test_a_pattern_of_ones_own_comes_first(measured):
    assert measured.value("throughput", benchmark="own_pattern") == 7
    assert measured.value("step_time", benchmark="own_pattern") >= 40


def test_a_run_that_stays_within_one_epoch_says_so(measured):
    assert (
        "an epoch of about 9 s"
        in measured.row("summary", benchmark="long_epoch", metric="throughput")["warnings"]
    )


def test_under_timed_true_nothing_runs_after_the_loop(measured):
    assert measured.value("throughput", benchmark="saving") == pytest.approx(100)
    assert not (measured / "saved").exists()


def test_a_loop_that_ends_early_says_so(measured):
    row = measured.row("summary", benchmark="short", metric="throughput")
    assert "ended before the 10 steps" in row["warnings"]


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("shorter", "invalid", "ended after 1 steps of warm-up"),
        ("collected", "invalid", "steps take no time.*as by list"),
        ("ahead", "invalid", "read ahead of the training.*for 0.01 s, and the program for 0.65 s outside"),
        ("never", "invalid", "steps is for trainmark.timed, which the program never called"),
        ("twice", "failed", r"twice.py:2 and .*twice.py:3. Time the training loop alone"),
        ("unannounced", "failed", "2 processes called trainmark.timed, and 1 should"),
        ("one_rank", "failed", "only 1 of 2 ranks called trainmark.timed"),
    ],
)
def test_a_loop_that_cannot_be_timed_gives_no_number(measured, name, status, reason):
    row = measured.row("summary", benchmark=name)
    assert (row["status"], row["value"]) == (status, "")
    assert re.search(reason, row["reason"])


def test_a_silent_loop_is_no_stall(project):
    project.configure(loops("a 20", paired=False, seconds=4, stall_timeout=3))
    project.measure()
    assert project.statuses() == {"loops": "ok"}


def test_the_timing_of_the_defaults_steers_a_timed_loop_and_spares_a_plain_command(project):
    plain = {"name": "plain", "command": "echo rate 5", "metrics": RATE}
    loop = {"name": "loop", "command": f"{{python}} {LOOP} a 1"}
    project.configure(plain, loop, defaults={"device": "cpu", "steps": 7, "warmup": 2})
    project.measure()
    assert project.value("throughput", benchmark="plain") == 5
    assert "Warm-up: 2 steps" in (log := project.log(benchmark="loop"))
    assert "Timed: 7 steps" in log


def test_a_stored_plain_command_that_begins_to_call_timed_gets_the_timing_of_the_defaults(project):
    (project / "x.sh").write_text("true")
    benchmark = {"name": "b", "command": "sh x.sh {python}"}
    project.configure(benchmark)
    project.measure()
    ((name, record),) = project.records().items()
    del record["diagnostic"]  # as earlier releases stored it
    (project / f"results/{name}/run.json").write_text(json.dumps(record))
    (project / "x.sh").write_text(f"$1 {LOOP} a 1")
    project.configure(benchmark, defaults={"device": "cpu", "steps": 7, "warmup": 2})
    project.measure()
    assert project.records().keys() == {name}
    assert "Timed: 7 steps" in project.log()
    assert project.row("summary", metric="throughput")["warnings"] == ""
