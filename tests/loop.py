"""A user's loop under `trainmark.timed`: `python loop.py NAME MS [TROUBLE]`. A step sleeps for MS.

With TEST_CLOCK set, a step is timed as MS, give or take 4%, however long it took.
"""

import os
import random
import sys
import threading
import time
from itertools import count
from pathlib import Path

import trainmark

if has_test_clock := "TEST_CLOCK" in os.environ:
    import clock

name, ms, trouble = sys.argv[1], float(sys.argv[2]), "".join(sys.argv[3:])
rank = os.environ.get("RANK", "0")
trace = Path("trace").open("a", buffering=1)  # noqa: SIM115


def in_the_background():
    while True:
        trace.write(f"{name} background\n")
        time.sleep(0.01)


def has_company():
    others = [path for path in Path().glob("pid-*") if not path.name.startswith(f"pid-{name}-")]
    return any(Path("/proc", path.read_text()).exists() for path in others)


if trouble == "background":
    threading.Thread(target=in_the_background, daemon=True).start()
held = b"x" * 2**28 if trouble == "large" else b""
Path(f"pid-{name}-{rank}").write_text(str(os.getpid()))
for step in trainmark.timed(count(), samples=10):
    trace.write(f"{name} {rank} {step}\n")
    time.sleep(ms / 1000)
    if has_test_clock:
        clock.advance(ms / 1000 * random.uniform(0.96, 1.04))
    if step == 12 and trouble == "crash":
        raise RuntimeError("it broke")
    if step == 12 and trouble == "hang":
        time.sleep(600)
    if step == 12 and (trouble == "oom" or (trouble == "greedy" and has_company())):
        sys.exit("MemoryError: no room")
