"""The peak of host memory counts each page once, however a program starts its processes."""

import subprocess
import sys

import pytest

from project import Project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells which pages are shared")

# Samples are a second apart on a machine with many processes, so each peak lasts for three or more.
PROGRAM = """\
import mmap, os, subprocess, sys, time

def hold():
    return bytearray(b"x") * 200 * 2**20

def in_a_fork(work):
    if os.fork() == 0:
        work()
        os._exit(0)

def alone(seconds=3):
    held = hold()
    time.sleep(float(seconds))

def orphan():
    held = hold()
    os.mkdir("holding")
    time.sleep(600)

def beside_the_orphan():
    while not os.path.exists("holding"):
        time.sleep(0.05)
    alone()

def shared():
    held = hold()
    for _ in range(3):
        in_a_fork(lambda: time.sleep(3))
    time.sleep(3)

def spawning():
    # The pipe keeps the child in the state that every child of `subprocess` passes through.
    held = hold()
    os.mkfifo("pipe")
    subprocess.Popen("sleep 3; : > pipe", shell=True)
    os.posix_spawnp("true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, "pipe", os.O_RDONLY, 0)])

def rewriting():
    # As a data loader's worker does by counting references. No process grows by it.
    def rewrite():
        time.sleep(1)
        held[::4096] = bytes(len(held) // 4096)
        time.sleep(4)
    held = hold()
    in_a_fork(rewrite)
    os.wait()

def growing_later():
    held = hold()
    for _ in range(2):
        in_a_fork(lambda: time.sleep(1))
    time.sleep(1.5)
    subprocess.run([sys.executable, __file__, "alone", "4"])

def queueing():
    # As a data loader's worker leaves its batches: filled, open and not mapped. Its fork has them open too.
    for _ in range(4):
        os.posix_fallocate(os.memfd_create("batch"), 0, 50 * 2**20)
    in_a_fork(lambda: time.sleep(3))
    time.sleep(3)

def naming():
    # The same under PyTorch's sharing strategy file_system, which closes them.
    names = [f"/dev/shm/torch_{os.getpid()}_1_{number}" for number in range(4)]
    for name in names:
        with open(name, "wb") as batch:
            os.posix_fallocate(batch.fileno(), 0, 50 * 2**20)
    time.sleep(3)
    for name in names:
        os.remove(name)

def mapping():
    os.ftruncate(segment := os.memfd_create("batch"), 400 * 2**20)
    held = mmap.mmap(segment, 0)
    held[: 200 * 2**20 : 4096] = bytes(200 * 256)
    time.sleep(3)

globals()[sys.argv[1]](*sys.argv[2:])
"""
HELD = {"orphan": 400, "shared": 200, "spawning": 200, "rewriting": 400, "growing_later": 400}
HELD |= {"queueing": 200, "naming": 200, "mapping": 200}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("memory") / "project")
    (project / "hold.py").write_text(PROGRAM)
    commands = {name: f"{{python}} hold.py {name}" for name in HELD}
    commands["orphan"] = "({python} hold.py orphan &); {python} hold.py beside_the_orphan"
    project.configure(*({"name": name, "command": command} for name, command in commands.items()))
    project.measure()
    return project


@pytest.mark.parametrize(("name", "mebibytes"), HELD.items())
def test_the_peak_is_what_the_whole_tree_holds(measured, name, mebibytes):
    assert mebibytes < measured.value("cpu_memory_peak", benchmark=name) < mebibytes + 60


# Takes a sample after each of a fork's moves, on a machine where a count is so slow that no other falls due.
SLOW_COUNTS = """\
import mmap, os, sys
from trainmark.launch.monitors import memory

def rewrite(move):
    held[move * 2**21 : (move + 1) * 2**21 : 4096] = bytes(512)

def allocate_and_free(move):
    with mmap.mmap(-1, 2**21, mmap.MAP_PRIVATE) as pages:
        pages[::4096] = bytes(512)

(orders, order), (answers, answer) = os.pipe(), os.pipe()
if os.fork() == 0:
    os.close(order)
    held = bytearray(b"x") * 100 * 2**20
    if os.fork() == 0:
        os.write(answer, b".")
        while move := os.read(orders, 1):
            globals()[sys.argv[1]](move[0])
            os.write(answer, b".")
    else:
        os.wait()
    os._exit(0)

class Counting(memory.MemoryPeak):
    counts = 0
    def _bytes_held(self, *arguments):
        self.counts += 1
        return super()._bytes_held(*arguments)

memory._CPU_SHARE, peak = 1e-9, Counting()
for move in range(51):
    os.read(answers, 1)
    peak._due = 0
    peak.sample()
    if move < 50:
        os.write(order, bytes([move]))
print(peak.mebibytes(), peak.counts)
"""


def peak_and_counts(move):
    return map(float, subprocess.check_output([sys.executable, "-c", SLOW_COUNTS, move], text=True).split())


def test_pages_that_a_fork_copies_are_seen_however_slow_a_count_is():
    peak, _ = peak_and_counts("rewrite")
    assert 200 < peak < 260


def test_page_faults_that_add_no_memory_cause_few_counts():
    peak, counts = peak_and_counts("allocate_and_free")
    assert 100 < peak < 160
    assert counts < 10
