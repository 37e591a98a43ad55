"""A user's working directory, driven through the real commands."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import yaml

import forks

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
# Real data, logs and task files that are too large, or not ours, to keep in the repository.
SHARED = Path(os.environ.get("TRAINMARK_TEST_FILES", ROOT.parent / "shared"))
RATE = {"throughput": {"pattern": r"rate (\S+)", "unit": "samples/s"}}
LOOP = ROOT / "tests/loop.py"
CLOCK = ROOT / "tests/clock.py"
SNAKEMAKE = [BIN / "snakemake", "-s", ROOT / "Snakefile", "--configfile", "bench.yaml", "--cores", "8"]


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.env = {}
        folder.mkdir(exist_ok=True)

    def __truediv__(self, name):
        return self.folder / name

    def configure(self, *benchmarks, **top):
        # Tests run side by side, and so are each other's load.
        top = {"repeats": 1, "defaults": {"device": "cpu"}, "other_load": "100%"} | top
        config = top | {"benchmarks": list(benchmarks)}
        (self / "bench.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    def start(self, *options):
        """Start Snakemake as a process of its own, for a test that watches or signals it."""
        return self.spawn(*SNAKEMAKE, *options)

    def spawn(self, *command):
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=os.environ | {forks.FORKS: forks.shortcuts()[forks.FORKS]} | self.env,  # for the report
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *options, passes=True):
        """Run the whole workflow under Snakemake. Where Snakemake plays no part, `measure` is faster."""
        return self._output_of(*SNAKEMAKE, *options, passes=passes)

    def measure(self, *settings, config="bench.yaml", plots=False, passes=True):
        """Run what is due and write the report, without Snakemake. A setting is a KEY=VALUE of --config."""
        plots = "plots" if plots else "no-plots"
        return self._output_of(ROOT / "tests/measure.py", config, plots, *settings, passes=passes)

    def trainmark(self, *arguments, passes=True):
        return self._output_of(BIN / "trainmark", *arguments, passes=passes)

    def snakemake(self, *arguments, passes=True):
        return self._output_of(BIN / "snakemake", *arguments, passes=passes)

    def shell(self, script):
        """Run a script of `sh` that calls `trainmark`."""
        env = os.environ | forks.shortcuts() | {"PATH": f"{BIN}:{os.environ['PATH']}"} | self.env
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return finish(subprocess.Popen(["sh", script], cwd=self.folder, env=env, **streams), passes=True)

    def call(self, *arguments):
        """Run `trainmark`, and return the `CompletedProcess`, with stdout and stderr apart."""
        env = os.environ | self.env
        return forks.run(BIN / "trainmark", *arguments, cwd=self.folder, env=env, stderr=subprocess.PIPE)

    def _output_of(self, *command, passes):
        ended = forks.run(*command, cwd=self.folder, env=os.environ | self.env)
        self.exit_status = ended.returncode
        return checked(ended.stdout, ended.returncode, passes)

    def rows(self, table, **where):
        with (self / "reports" / f"{table}.csv").open(newline="") as file:
            return [row for row in csv.DictReader(file) if where.items() <= row.items()]

    def row(self, table, **where):
        (only,) = self.rows(table, **where)
        return only

    def value(self, metric, **where):
        return float(self.row("summary", metric=metric, **where)["value"])

    def statuses(self):
        return {row["benchmark"]: row["status"] for row in self.rows("summary")}

    def records(self):
        paths = sorted(self.folder.glob("results/*/r*/run.json"))
        return {f"{p.parts[-3]}/{p.parts[-2]}": json.loads(p.read_text()) for p in paths}

    def log(self, **where):
        return (self / self.rows("runs", **where)[0]["log"]).read_text()

    def page(self):
        return (self / "reports/index.html").read_text()

    def copy_to(self, folder):
        shutil.copytree(self.folder, folder)
        return Project(folder)

    def leftovers(self):
        """Live processes that work in this folder."""
        found = psutil.process_iter(["cwd", "cmdline"])
        return [
            p.info["cmdline"] for p in found if p.info["cwd"] == str(self.folder) and p.pid != os.getpid()
        ]


def finish(process, passes):
    try:
        output, _ = process.communicate(timeout=forks.LONGEST_SECONDS)
    finally:
        process.kill()
    return checked(output, process.returncode, passes)


def checked(output, exit_status, passes):
    assert (exit_status == 0) == passes, output
    assert "Traceback" not in output, output
    return output


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs {name} in the folder that TRAINMARK_TEST_FILES names")
    return SHARED / name


def private_network():
    """A prefix that runs a command with nothing but loopback."""
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    works = shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    require(works, "unshare, ip, and the right to make a network namespace")
    return prefix


def printed(project, fact, **where):
    return re.findall(rf"\[rank\d\]: {fact}: (.+)", project.log(**where))


def require(available, what):
    """Skips elsewhere, but CI must run everything."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def loops(*cells, **keys):
    """A paired benchmark of tests/loop.py. Each cell is its arguments."""
    command = f"exec {{python}} {LOOP} $(echo {{who}})"
    benchmark = {"name": "loops", "command": command, "params": {"who": list(cells)}, "inputs": [str(LOOP)]}
    return benchmark | {"paired": True, "warmup": 2, "seconds": 0.6} | keys
