"""Why an acceptance cannot test a node."""

from trainmark.messages import Message


class HostProblem(Message):
    WITHHELD = "Slurm gives it to no job ({state})", "Repair it, and have it resumed with scontrol update"
