import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def built_horovod():
    """The folder of our build, which is made now if this user has none; None if Horovod is installed."""
    from trainmark.common import horovod

    subprocess.run([sys.executable, "-m", "trainmark.prepare"], check=True)
    return horovod.find().folder
