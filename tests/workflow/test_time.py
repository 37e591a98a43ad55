"""`trainmark time`, as a user calls it."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

import guides
from project import BIN, ROOT, Project, finish, wait_until
from trainmark.store.log_tail import ANSI

SECRET = "sk0a1b2c3d4e5f6"
# Its steps take the milliseconds of its first argument, on a clock that lies outside the user's folder.
SCRIPT = f"""
import itertools, json, os, sys, tempfile
variables = [os.environ.get(name) for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "CUDA_VISIBLE_DEVICES")]
print("seen", json.dumps([os.getcwd(), sorted(os.sched_getaffinity(0)), variables, sys.argv[2:]]))
os.chdir(tempfile.mkdtemp(dir=os.environ["CLOCKS"]))
sys.path.append("{ROOT}/tests")
import clock, trainmark
for step in trainmark.timed(itertools.count(), samples=10):
    if step == 50 and sys.argv[2:3] == ["crash"]:
        sys.exit("the end " + sys.argv[3])
    clock.advance(float(sys.argv[1]) / 1000)
"""
TRAIN = f"{sys.executable} train.py"
# Tests run side by side, and so are each other's load.
QUICK = "--seconds", "1", "--other-load", "100%"


def users_folder(place):
    """Return a project whose folder has files by the names that trainmark uses, and none of them ours."""
    project = Project(place / "user")
    for name in ("config.yaml", "results/plan.json", "reports/index.html"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("the user's own: [")
    (project / "train.py").write_text(SCRIPT)
    for name in ("clocks", "tmp"):
        (place / name).mkdir()
    project.env = {"CLOCKS": str(place / "clocks"), "TMPDIR": str(place / "tmp")}
    project.before = contents(project)
    return project


def contents(project):
    return {path: path.stat().st_mtime_ns for path in [project.folder, *project.folder.rglob("*")]}


def assert_nothing_is_left(project):
    assert contents(project) == project.before
    assert not list((project.folder.parent / "tmp").glob("trainmark*"))
    assert not project.leftovers()


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    project = users_folder(place := tmp_path_factory.mktemp("mixed"))
    project.env |= {"MKL_NUM_THREADS": "7", "CUDA_VISIBLE_DEVICES": "3", "WORD": "word"}
    braces = """${WORD} '{"a": {"b": 1}}' {seed} {python} "$(echo x y | awk '{print $2}')" """
    ranks = f"export WORLD_SIZE=2; RANK=0 {TRAIN} 20 & RANK=1 {TRAIN} 20; wait"
    project.ended = project.call(
        "time", f"{TRAIN} {{steps}} --api-key {SECRET}", f"{TRAIN} 20 {braces}", ranks,
        f"{TRAIN} 20 crash {SECRET}", "echo no training",
        "--param", "steps=20,10", *QUICK, "--json", place / "result.json", "--output", place / "kept",
    )  # fmt: skip
    project.result, project.kept = json.loads((place / "result.json").read_text()), Project(place / "kept")
    return project


def test_it_closes_with_each_ratio_over_the_first_command(mixed):
    assert mixed.ended.stdout.splitlines()[-3:] == [
        "B is 2.000x as fast as A (2.000 to 2.000)",
        "No difference to be seen: C is 1.000x as fast as A (1.000 to 1.000)",
        "D is 2.000x as fast as A (2.000 to 2.000)",
    ]
    assert re.findall(r"^Round (\d)", mixed.ended.stderr, re.MULTILINE) == ["1", "2", "3"]
    assert "\x1b" not in mixed.ended.stderr


def test_the_json_has_each_command_with_the_total_rate_of_its_ranks(mixed):
    cells = mixed.result["cells"]
    assert cells[1]["name"].startswith(f"{TRAIN} 10 --api-key")
    assert [cell["value"] for cell in cells] == pytest.approx([500, 1000, 500, 1000, None, None])
    assert [cell["ratio"] for cell in cells] == pytest.approx([1, 2, 1, 2, None, None])
    assert [cell["samples_per_step"] for cell in cells] == [10, 10, 10, 20, None, None]
    assert [cell["verdict"] for cell in cells] == [None, "faster", "same", "faster", "broken", "missing"]


def test_commands_without_a_rate_show_why_and_run_only_once(mixed):
    assert mixed.ended.returncode == mixed.result["exit_status"] == 1
    assert re.search(r"E failed: .*status 1.*\n.*\n.*\n  \| the end .*\n\n", mixed.ended.stdout)
    assert re.search(r"F could not be timed: .*trainmark\.timed.*\n.*\n  \| no training", mixed.ended.stdout)
    assert {row["repeat"] for tag in "EF" for row in mixed.kept.rows("runs", tag=tag)} == {"1"}


def test_a_command_runs_as_typed_and_as_in_the_shell(mixed):
    folder, cores, variables, arguments = json.loads(re.search("seen (.*)", mixed.kept.log(tag="C"))[1])
    assert (folder, set(cores)) == (str(mixed.folder), os.sched_getaffinity(0))
    assert variables == [os.environ.get("OMP_NUM_THREADS"), "7", "3"]
    assert arguments == ["word", '{"a": {"b": 1}}', "{seed}", "{python}", "y"]
    assert_nothing_is_left(mixed)


def test_the_kept_folder_has_a_report_and_knows_what_the_runs_read(mixed):
    assert f"Report: {mixed.kept / 'reports/index.html'}" in mixed.ended.stdout
    assert mixed.kept.value("throughput", tag="B") == pytest.approx(1000, rel=1e-3)
    assert all("train.py" in record["code"] for record in mixed.kept.records().values() if record["turns"])


def test_no_output_has_the_secret(mixed):
    files = [path.read_text(errors="replace") for path in (mixed.kept / "reports").rglob("*.*")]
    assert SECRET not in "".join([mixed.ended.stdout, mixed.ended.stderr, json.dumps(mixed.result), *files])


def test_why_names_the_part_of_a_step_that_differs(tmp_path):
    project = users_folder(tmp_path)
    output = project.trainmark("time", f"{TRAIN} 20", f"{TRAIN} 25", "--why", "--json", "../why.json", *QUICK)
    first, second = json.loads((tmp_path / "why.json").read_text())["cells"]
    assert (first["why"], second["verdict"]) == ([], "slower")
    assert (second["why"][0]["kind"], second["why"][0]["ms"]) == ("phase", pytest.approx(5, rel=1e-3))
    assert re.search(r"In B, .* takes 5.00 ms more for each step than in A", output)


def test_commands_that_need_the_same_port_run_one_after_the_other(tmp_path):
    project = users_folder(tmp_path)
    with socket.socket() as reserved:  # bound and not listening, so that no other test is given this port
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        listening = f"import socket\nserver = socket.create_server({reserved.getsockname()})"
        (project / "train.py").write_text(listening + SCRIPT)
        output = project.trainmark("time", f"{TRAIN} 20", f"{TRAIN} 10", *QUICK)
    assert "a port that it needs was in use" in output
    assert output.endswith("B is 2.000x as fast as A (2.000 to 2.000)\n")


def test_a_command_that_never_trains_ends_with_the_budget(tmp_path):
    project = users_folder(tmp_path)
    output = project.trainmark("time", "sleep 600", "--budget", "1.5", *QUICK, passes=False)
    assert project.exit_status == 2
    assert "A could not be timed: the time was up before its first run had ended" in output
    assert_nothing_is_left(project)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing_behind(tmp_path, number):
    project = users_folder(tmp_path)
    process = project.spawn(BIN / "trainmark", "time", f"{TRAIN} 20", "touch ../started; sleep 600", *QUICK)
    wait_until((tmp_path / "started").exists)
    os.killpg(process.pid, number)
    finish(process, passes=False)
    assert process.returncode == 128 + number
    assert_nothing_is_left(project)


def test_a_terminal_sees_the_figures_so_far_and_the_same_command_twice_is_two(tmp_path):
    project, (ours, theirs), seen = users_folder(tmp_path), pty.openpty(), b""
    command = [BIN / "trainmark", "time", f"{TRAIN} 20", f"{TRAIN} 20", *QUICK]
    env = os.environ | project.env | {"TERM": "xterm", "COLUMNS": "150", "HOME": str(tmp_path / "absent")}
    env.pop("XDG_CACHE_HOME", None)  # as in a container, where our cache needs another place
    with subprocess.Popen(command, cwd=project.folder, env=env, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with suppress(OSError):  # when the other end closes
            while more := os.read(ours, 4096):
                seen += more
    os.close(ours)
    screen = ANSI.sub("", seen.decode())
    assert process.returncode == 0, screen
    assert re.search(r"B .* 500 samples/s +2 .*\s+Round 3: \d+ s of at most 300 s", screen)
    assert screen.strip().endswith("No difference to be seen: B is 1.000x as fast as A (1.000 to 1.000)")
    assert seen.rindex(b"\x1b[?25h") > seen.rindex(b"\x1b[?25l")  # the cursor is back
    assert_nothing_is_left(project)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--within", "0"], "--within: '0' is no percentage"),
        (["--seconds", "0"], "--seconds: give a value above 0"),
        (["--param", "lr"], "--param lr=0.1,0.01"),
        (["--output", "results"], "results exists, and time replaces nothing"),
        (["--json", "absent/result.json"], "its folder does not exist"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(tmp_path, options, message):
    project = users_folder(tmp_path)
    assert message in project.trainmark("time", "touch ran", *options, passes=False)
    assert project.exit_status == 2
    assert_nothing_is_left(project)


@pytest.mark.torch
def test_the_guide_and_the_readme_lead_to_a_ratio_and_ctrl_c_keeps_the_finished_rounds(project):
    example = re.search(r"^trainmark time .*\n", (ROOT / "README.md").read_text(), re.MULTILINE)[0]
    assert guides.read("faster.md")[0].text == example
    steps = guides.read(
        "faster.md",
        {
            "trainmark time": "trainmark time --seconds 0.2 --warmup 2 --other-load 100%",
            "--budget 2m": "--budget 1h --within 99%",
            "--budget 90s": "--budget 1h",
        },
    )
    for step in steps[1:]:
        step.interrupt_at = "Round 1"  # the shortest budget that a busy machine cannot miss
    project.env = {"OMP_NUM_THREADS": "1"}
    assert [step.status for step in guides.follow(steps, project)] == [0, 130, 130], steps
    # Such short runs settle no verdict and no cause, and their intervals are wide or absent.
    verdicts = "^Too few rounds to tell:", "^No difference to be seen:"
    causes = "^In B, .*", r".*\(in \w+\) .*", "^not explained.*"
    causes += ("^between_epochs.*",)  # nor do they reach the end of an epoch
    intervals = r"\(from one round\)", r"\([\d.,]+ to [\d.,]+\)", r"(?<=\d) to ", r"\[.*\]", "±"
    for step in steps:
        guides.assert_shown(step, (*verdicts, *causes, *intervals))
    for step in steps[1:]:
        assert re.search(r"It was interrupted before .*\n.*B is [\d.]+x as fast as A", step.output)
