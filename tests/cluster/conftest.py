import tempfile
from pathlib import Path

import pytest

from slurm import Slurm


@pytest.fixture(scope="session")
def slurm():
    """One cluster for the tests of all files. Each test leaves its nodes in service."""
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket
        cluster = Slurm(Path(folder))
        try:
            cluster.wait_until_up()
            yield cluster
        finally:
            cluster.stop()
