"""Waiting for the machine lock counts neither against a budget nor as the length of a round."""

import fcntl
import os
import sys
from pathlib import Path
from types import SimpleNamespace

from trainmark.launch import machine_lock
from trainmark.schema.run import Run
from trainmark.schema.status import Status
from trainmark.workflow import budget_clock, direct
from trainmark.workflow.rounds import trials

# Stands in for a runner. It notes whether it is told to take the lock, and whether that is held.
RUNNER = """
import fcntl, os, sys
try:
    fcntl.flock(open(sys.argv[1]), fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    open("locked", "w").write(os.environ["TRAINMARK_MACHINE_LOCK"])
"""


def test_a_job_that_waits_an_hour_for_the_lock_still_has_its_budget(tmp_path, monkeypatch):
    monkeypatch.setenv(machine_lock.VARIABLE, lock := str(tmp_path / "lock"))
    now, said, clock = [0.0], [], budget_clock._Clock()
    monkeypatch.setattr(budget_clock, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(direct, "budget_clock", clock)
    monkeypatch.setattr(direct, "_PYTHON", (sys.executable, "-c", RUNNER, lock))
    monkeypatch.setattr(direct, "write_members", lambda *_: None)
    monkeypatch.setattr(direct.Store, "read_run", lambda *_: "a run")
    run = SimpleNamespace(folder=tmp_path, member=SimpleNamespace(cell="c", repeat=1, folder=tmp_path))
    with Path(lock).open("w") as other:
        fcntl.flock(other, fcntl.LOCK_EX)

        def an_hour_passes(message):
            now[0] += 3600
            said.append((message, clock.now()))
            other.close()

        monkeypatch.setattr(machine_lock, "to_stderr", an_hour_passes)
        direct.run_job([run], "call", deadline=60)
    ((message, meanwhile),) = said
    now[0] += 5
    assert (message.startswith("Another workflow is timing"), meanwhile, clock.now()) == (True, 0, 5)
    assert ((tmp_path / "locked").read_text(), os.environ[machine_lock.VARIABLE]) == ("", lock)
    with Path(lock).open() as free:
        fcntl.flock(free, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_search_counts_an_ordinary_pause_in_place_of_a_long_wait():
    runs = [
        trials._Ended(("c", n), Run(Status.OK, started=f"{at}0", ended=f"{at}9"), Status.OK, {})
        for n, at in enumerate(f"2026-01-01T{time}" for time in ("10:00:0", "10:00:1", "11:00:0"))
    ]
    assert [attempt.seconds for attempt in trials._with_times(runs).values()] == [9, 10, 10]
