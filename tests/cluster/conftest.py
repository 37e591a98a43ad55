import pytest

from slurm import running_slurm


@pytest.fixture(scope="session")
def slurm():
    """One cluster for the tests of all files. Each test leaves its nodes in service."""
    with running_slurm() as cluster:
        yield cluster
