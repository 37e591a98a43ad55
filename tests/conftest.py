import os
import runpy
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

# Tests may time side by side, and must not wait for the user's own benchmarks.
os.environ["TRAINMARK_MACHINE_LOCK"] = ""
# A crash must show, and not pass for a refusal.
os.environ["TRAINMARK_TRACEBACK"] = "1"
# Idle threads would spin on the cores that the other tests need.
os.environ |= {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_NUM_THREADS": "1"}

# Hugging Face's libraries must not call their Hub.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

# The frameworks spend a tenth of their time on page faults. Other tests keep small pages, as some count them.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
os.environ.pop("GLIBC_TUNABLES", None)

# For this process, and through startup.pth for all that it starts.
os.environ["PYTEST_STARTUP"] = str(Path(__file__).with_name("startup.py"))
runpy.run_path(os.environ["PYTEST_STARTUP"])

pytest.register_assert_rewrite("project")

from project import Project, require  # noqa: E402


def pytest_itemcollected(item):
    if item.get_closest_marker("trainers"):
        item.add_marker("torch")


def pytest_collection_modifyitems(items):
    """Long and waiting files start first, so that no worker is left alone with one at the end."""
    folders = ["cluster", "gpu", "training", "workflow", "unit"]
    # These come last in their folder, since Horovod may still be building.
    with_horovod = {item.path for item in items if "built_horovod" in item.fixturenames}

    def place(item):
        folder = item.path.relative_to(Path(__file__).parent).parts[0]
        is_longest = item.path.name == "test_slurm.py"
        return not is_longest, folders.index(folder) if folder in folders else 0, item.path in with_horovod

    items.sort(key=place)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    os.environ.update(HUGE_PAGES)  # the workers train too


def pytest_runtest_setup(item):
    os.environ.pop("GLIBC_TUNABLES", None)
    if item.get_closest_marker("torch") or item.get_closest_marker("tensorflow"):
        os.environ.update(HUGE_PAGES)
    if item.get_closest_marker("torch"):
        require(find_spec("torch"), "PyTorch, which `make test` installs")
    if item.get_closest_marker("trainers"):
        for library in ("transformers", "accelerate", "lightning"):
            require(find_spec(library), f"{library}, which `make test` installs")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def built_horovod():
    """The folder of our build, which is made now if this user has none; None if Horovod is installed."""
    from trainmark import horovod

    # The build with MPI has Gloo too, so one serves all tests.
    transport = "mpi" if shutil.which("mpicxx") else "gloo"
    subprocess.run([sys.executable, "-m", "trainmark.prepare", "horovod", transport], check=True)
    return horovod.find().folder


@pytest.fixture(scope="module")
def browser():
    from browser import chromium  # an installation for the GPU tests has no Playwright

    with chromium() as started:
        yield started
