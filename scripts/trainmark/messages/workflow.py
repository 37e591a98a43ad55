"""What a cluster's scheduler did to a run, and why `trainmark ab` could not compare a cell."""

from trainmark.messages import Message

_RESUME = "Run again to resume"
_RAISE = "Raise {limit}, in resources or in the profile"


class ClusterMessage(Message):
    """A field `limit` names the resource that ended the run. Raising it makes the run due again."""

    JOB_PREEMPTED = "Slurm job {job} was preempted", _RESUME
    JOB_FORGOTTEN = "Slurm job {job} left the queue without a result", _RESUME
    JOB_CANCELLED = "Slurm job {job} was cancelled", _RESUME
    JOB_NODE_FAILED = "a node of Slurm job {job} failed", _RESUME
    JOB_NODE_DID_NOT_BOOT = "a node of Slurm job {job} did not boot", _RESUME
    JOB_TIME_LIMIT = "Slurm's time limit ended job {job}", _RAISE
    JOB_MEMORY_LIMIT = "Slurm ended job {job} for lack of memory", _RAISE
    JOB_DEADLINE = "job {job} passed its Slurm deadline", "Submit it again"
    JOB_ENDED_EARLY = "job {job} ended before the run began", "See {log}"
    JOB_REJECTED = "the scheduler rejected the job: {answer}", "Check partition, resources and the profile"
