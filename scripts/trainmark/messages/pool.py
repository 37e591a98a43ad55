"""Why a pool of nodes cannot take a cell, what is wrong with one of its hosts, and why it ended a run."""

from trainmark.messages import Message

_RESUME = "Run again to resume"
_RESUME_ELSEWHERE = "Run or submit again, which measures only the rest"


class PoolMessage(Message):
    """`pool` is "the allocation" or "the hosts"."""

    # Why a cell is skipped.
    POOL_TOO_SMALL = (
        "needs {nodes:count node} that can run it, and finds {present} in {pool}",
        "Run it on more nodes",
    )
    POOL_NODES_UNLIKE = (
        "needs {nodes} nodes with the same hardware, and finds {present} in {pool}",
        "Run it on more nodes of one kind, or name its nodes with nodelist",
    )
    POOL_KIND_DIFFERS = (
        "it does not fit the nodes on which the rest of its benchmark runs, and other hardware would not "
        "compare",
        "Give it a benchmark of its own, or choose the nodes with nodelist, constraint or gpu_type",
    )
    POOL_LACKS_NODES = "its nodelist names {hosts:list}, which is not in {pool}", "Run it where those are"
    POOL_OTHER_PARTITION = (
        "it asks for the partition {partition}, which is not that of {pool}",
        "Run it in that partition, or remove the setting",
    )
    POOL_LACKS_FEATURES = (
        "{host} does not meet its constraint {constraint}",
        "Run it on nodes that do, or remove the setting",
    )
    POOL_CONSTRAINT_UNKNOWN = (
        "its constraint {constraint} has more than names, &, | and parentheses",
        "Simplify it, or run it with a cluster profile",
    )
    POOL_LACKS_GPUS = (
        "needs {needed:count GPU} on a node, and has {present} on {host}",
        "Run it on nodes with enough. Under Slurm, ask for them with --gpus-per-node",
    )
    POOL_LACKS_GPU_TYPE = (
        "it asks for the gpu_type {gpu_type}, which {host} does not have",
        "Run it on nodes with such GPUs, or remove the setting",
    )
    POOL_LACKS_CORES = (
        "needs {needed} cores on a node, and the allocation has {present} on {host}",
        "Ask Slurm for whole nodes with --exclusive, or for more cores",
    )

    # Why a host is missing.
    FOLDER_NOT_SHARED = (
        "{host} does not see the files in {path}",
        "Work in a folder that all hosts have mounted under the same path",
    )
    SURVEY_FAILED = "trainmark fails on {host}: {detail}", "Repair that host, or leave it out"
    STEP_FAILED = "{host} is unreachable: srun says: {detail}", "See: scontrol show node {host}"

    # Why a run gave no result.
    POOL_LOST_HOST = "it lost {hosts:list} ({cause})", "Repair or remove that host, and run again to resume"
    RUNNER_DID_NOT_START = "its runner did not start on {hosts:list}", "See {log}"
    ALLOCATION_TIME_LIMIT = "the time limit of Slurm job {job} was reached", _RESUME_ELSEWHERE
    ALLOCATION_ENDED = "Slurm job {job} has ended ({state})", _RESUME_ELSEWHERE
    SHARED_ITS_MACHINE = "it needs the processor, which runs on other hosts of this machine had too", _RESUME
