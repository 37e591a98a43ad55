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
    JOB_NODES_OUT_OF_SERVICE = (
        "Slurm job {job} was withdrawn, because it needs nodes that are out of service: {nodes}",
        "Run again when they are back, or choose other nodes",
    )
    JOB_REJECTED = "the scheduler rejected the job: {answer}", "Check partition, resources and the profile"


_ON_BOTH_SIDES = "Make it run on both sides."


class AbMessage(Message):
    """`side` is the name of a revision or a folder, and `cell` the label of a cell."""

    # Why a cell is not tested. These stand beside its label.
    AB_NO_SUCH_CELL = "{side} has no such cell", _ON_BOTH_SIDES
    AB_BENCHMARK_REMOVED = (
        "the config of {side} has it, and {config} does not",
        "Put it back into the config.",
    )
    AB_SKIPPED_ON_ONE_SIDE = "it is skipped in {side}: {reason}", _ON_BOTH_SIDES
    AB_RUNS_ON_NEITHER_SIDE = "it runs on neither side, and now is {status}: {reason}", _ON_BOTH_SIDES
    AB_CANNOT_RUN_IN_FOLDER = "it cannot run in {side}: {reason}", _ON_BOTH_SIDES
    AB_CANNOT_RUN_IN_REVISION = (
        "it cannot run in {side}: {reason}",
        "Make it run on both sides. "
        "A revision has only its tracked files, so name data and a .venv by absolute paths.",
    )
    AB_DISTURBED = (
        "other programs took its cores",
        "Stop them and run again, or accept their load with other_load: 100% in the config.",
    )
    AB_NO_TIME_FOR_A_ROUND = (
        "the budget ran short before it had run once on both sides",
        "Raise --budget, or shorten the runs with seconds. If a run hangs, give it a timeout.",
    )

    # Notes below the table.
    AB_READS_LOGS = "A cell of {benchmark} is not compared: it reads existing logs."
    AB_SKIPPED = "A cell of {benchmark} is not compared: {reason}."
    AB_NEW_CELL = "{cell} is not compared, since it is new in {side}."
    AB_EXPECTED_FAILURE = "{cell} is not compared, since it is {status} in {side}."
    AB_NO_TIME_FOR_A_VERDICT = (
        "The budget ran short before {cells:count cell} had a verdict",
        "Raise --budget.",
    )
    AB_NO_TURNS = "The two sides of {benchmark} took no turns, because {reason}."
    AB_SAME_FILES = "No file that {benchmark} is known to read differs between the sides."

    # Each of these follows the words "took no turns, because".
    AB_INSTALLS_ITSELF = "each installs its package over the other's"
    AB_NOT_TIMED = "its program does not call trainmark.timed on both, and it lacks timed: true"
