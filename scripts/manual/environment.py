"""docs/reference/environment.md. tests/unit/test_reference.py holds these lists against the code."""

from manual.markdown import code, page, paragraph, table

# A key may have several names, with spaces between them.
READ = {
    "TRAINMARK_MACHINE_LOCK": "The lock file through which all workflows on a machine [wait for each "
    "other](method.md#isolation). The default is `/tmp/trainmark-timing.lock`. An empty value turns "
    "the lock off.",
    "TRAINMARK_INTERFACE": "The network interface for runs on [several nodes](clusters.md), such as "
    "`ib0`. NCCL uses it too, unless the cell's `env` has `NCCL_SOCKET_IFNAME`. It also works in "
    "`env`.",
    "TRAINMARK_PRIVATE_NETWORK": "With `off`, local runs get no network namespace of their own, and a "
    "strategy starts even if its servers would [listen on every "
    "interface](security.md#what-listens).",
    "TRAINMARK_CHECKPOINT_DIR": "The folder to which `checkpoint` [saves](pytorch.md#checkpoints). "
    "The default is the run's own folder. Give it in the cell's `env`.",
    "TRAINMARK_DATA_MIRROR": "Download the built-in [data sets](training.md#data) from "
    "`MIRROR/NAME/FILE` instead of their usual addresses.",
    "TRAINMARK_TRACEBACK": "With `1`, an internal error of trainmark prints its traceback.",
    "CUDA_VISIBLE_DEVICES": "Limits the GPUs that trainmark hands out. A cell's `env` may not set it.",
    "XDG_CACHE_HOME": "The folder that holds the cache `trainmark/`, with data sets and builds. The "
    "default is `~/.cache`.",
    "HF_HUB_OFFLINE": "With `1`, the configs of [`hf:` models](language-models.md) come only from the "
    "local cache.",
    "CXX": "The C++ compiler for [building Horovod](install.md#horovod).",
    "CUDA_HOME HOROVOD_CUDA_HOME": "The CUDA toolkit for building Horovod with NCCL.",
    "HOROVOD_NCCL_HOME": "The NCCL for that build. The default is the one in TensorFlow's CUDA wheels.",
    "HOROVOD_GLOO_TIMEOUT_SECONDS": "How long a rank of Horovod waits for the others.",
    "SBATCH_PARTITION": "The partition for `trainmark submit` and `trainmark accept`, if nothing else "
    "names one.",
    "DEEPLEARNING_WORKERS_COUNT": "The number of workers of a [dl_benchmark task](logs.md).",
}
SET = {
    "PYTHONUNBUFFERED": "`1`, so that each line reaches the log at once.",
    "PYTHONPATH": "Your own value, with folders added for `import trainmark` and for trainmark's hooks.",
    "CUDA_VISIBLE_DEVICES": "The GPUs of this process. It is empty for a cell on the CPU.",
    "OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS GOTO_NUM_THREADS "
    "NUMEXPR_NUM_THREADS VECLIB_MAXIMUM_THREADS": "The setting `threads`.",
    "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE": "With the launchers `srun`, `horovod` and "
    "`torchrun`: the rank and the number of ranks, in all and on this node. Under the first two, a "
    "rank that sees only its own GPU is local rank 0 of 1.",
    "MASTER_ADDR MASTER_PORT": "With the same launchers: the first node's address, and a free port on it.",
    "SLURM_PROCID SLURM_NTASKS SLURM_LOCALID SLURM_NODEID": "With `launcher: srun`: the values that "
    "`srun` would give, even without Slurm.",
    "HOROVOD_RANK HOROVOD_SIZE HOROVOD_LOCAL_RANK": "With `launcher: horovod`: these and the other "
    "variables that `horovodrun` would give.",
    "GLOO_SOCKET_IFNAME NCCL_SOCKET_IFNAME": "Where ranks talk to each other: the run's network "
    "interface, which is loopback on one node.",
    "LD_PRELOAD": "Your own value, with a library that keeps a server on `MASTER_PORT` from "
    "[listening on every interface](security.md#what-listens).",
}
# By these, trainmark's own processes talk to each other. One that ends in an underscore is a prefix.
INTERNAL = {f"TRAINMARK_{name}" for name in (
    "COORDINATOR", "END_MARKER", "FIRST_IMPORTS", "GPUS", "HOST", "HOST_PROBLEMS", "IMPORT_FRAMEWORK",
    "IMPORT_HOROVOD", "INSIDE_A_RUN", "LAUNCHED_AT", "LEASE", "LISTEN_ON", "LISTEN_PORTS", "LOADED",
    "NEW_HOSTS", "OF_CELL_", "OF_IMAGE_", "PARENTS", "PRELOAD", "PROBE_LAYOUT", "PROGRESS",
    "REMOTE_EXPORTS", "ROLE", "SECRET_", "SUBMITTED_DEFAULTS", "TASK", "TASK_VARIABLE", "TYPED_COMMAND",
    "WARM_RUNNER", "WATCH", "WORKER", "WORKER_HOSTS", "WORKFLOW_VARIABLES",
)}  # fmt: skip

_ABOUT_READ = """Set these in the shell that starts trainmark, as in `XDG_CACHE_HOME=/shared/cache trainmark
    run config.yaml`. To give a variable to the runs of one benchmark only, use the setting `env`."""
_ABOUT_SET = """[Your command](commands.md) inherits your variables, and gets these as well. `trainmark time`
    leaves the threads and the GPUs as your shell has them."""
_ABOUT_INTERNAL = """Any other variable that starts with `TRAINMARK_` is internal. Do not set it or rely on
    it. If your script starts Python with a cleared environment, pass these variables and `PYTHONPATH` on."""


def text() -> str:
    blocks = [
        *("## Variables that you can set", paragraph(_ABOUT_READ), _table("Meaning", READ)),
        *("## Variables that trainmark sets", paragraph(_ABOUT_SET), _table("Value", SET)),
        paragraph(_ABOUT_INTERNAL),
    ]
    return page(
        "reference/environment.md", "Environment variables", "`scripts/manual/environment.py`", blocks
    )


def _table(heading: str, variables: dict[str, str]) -> str:
    rows = ([", ".join(map(code, names.split())), meaning] for names, meaning in variables.items())
    return table(["Variable", heading], rows)
