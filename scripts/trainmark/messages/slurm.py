"""Slurm's reasons and states in plain words."""

# By the beginning of the reason. The first that fits is taken.
_REASONS = {
    "None": "Slurm has not looked at it yet",
    "Priority": "jobs with a higher priority come first",
    "Resources": "it is next, and the nodes are still busy",
    "DependencyNeverSatisfied": "a job that it depends on has failed",
    "Dependency": "another job has to end first",
    "BeginTime": "its earliest start has not come",
    "JobHeldUser": "you hold it, until `scontrol release`",
    "JobHeldAdmin": "an administrator holds it",
    "PartitionDown": "its partition is down, until an administrator opens it",
    "PartitionInactive": "its partition is inactive, until an administrator opens it",
    "PartitionTimeLimit": "it asks for more time than its partition allows, so it will never start",
    "PartitionNodeLimit": "its partition does not give a job this many nodes",
    "PartitionConfig": "it asks for more than its partition has, so it will never start",
    "BadConstraints": "no nodes meet its constraint",
    "InvalidAccount": "Slurm does not accept its account",
    "InvalidQOS": "Slurm does not accept its QOS",
    "ReqNodeNotAvail, Reserved for maintenance": "it would not end before the next maintenance",
    "ReqNodeNotAvail": "nodes that it needs are reserved, busy or out of service",
    "NodeDown": "a node that it needs is down",
    "Nodes required": "the nodes that it needs are out of service, or held for a more urgent partition",
    "Reservation": "its reservation has not begun",
    "Licenses": "a licence that it needs is in use",
    "Prolog": "its nodes are being prepared",
    "Cleaning": "its nodes are being cleaned after another job",
    "QOS": "it has reached a limit of its QOS",
    "Assoc": "it has reached a limit of your account",
    "Max": "it has reached a limit of your account",
}
# With these, a job only awaits its turn.
ORDINARY_REASONS = ("", "None", "Priority", "Resources", "Prolog", "Cleaning")
_ENDINGS = {
    "COMPLETED": "has finished",
    "TIMEOUT": "reached its time limit",
    "DEADLINE": "passed its deadline",
    "CANCELLED": "was cancelled",
    "PREEMPTED": "was preempted by a more urgent job",
    "NODE_FAIL": "ended because one of its nodes failed",
    "BOOT_FAIL": "ended because one of its nodes did not boot",
    "OUT_OF_MEMORY": "ran out of memory",
    "FAILED": "has failed",
}


def plain_reason(reason: str) -> str:
    """Say why a job waits. Slurm's own word follows, since the site's staff will ask for it."""
    words = next(
        (text for start, text in _REASONS.items() if reason.startswith(start)), "Slurm holds it back"
    )
    return _REASONS["None"] if reason in ("", "None") else f"{words} ({reason})"


def plain_ending(state: str, exit_status: int | None) -> str:
    """Return the words that follow "job 7"."""
    if state == "FAILED" and exit_status:
        return f"has ended with exit status {exit_status}"
    return _ENDINGS.get(state, "has left the queue, and Slurm no longer knows why")
