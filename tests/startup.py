"""Each Python process of the tests runs this first, through startup.pth. It only saves time."""

import atexit
import gc
import os
import sys

# With the default thresholds, half of the time to import a framework goes to searching it for garbage.
gc.set_threshold(100_000, 20, 50)
atexit.register(gc.freeze)

# Each job on Slurm starts Snakemake twice, which would import pandas for a report that no job writes.
if sys.orig_argv[1:3] == ["-m", "snakemake"]:
    unused = sys.modules["snakemake_executor_plugin_slurm.efficiency_report"] = type(sys)("efficiency_report")
    unused.create_efficiency_report = None

if sys.orig_argv[1:3] == ["-P", "-m"] and "PYTEST_FORKS" in os.environ:
    sys.path.append(os.path.dirname(os.environ["PYTEST_STARTUP"]))  # noqa: PTH120
    import fork_client

    sys.path.pop()
    del sys.modules["fork_client"]
    fork_client.leave_to_a_fork(*sys.orig_argv[3:])
