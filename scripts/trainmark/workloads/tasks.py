"""Tasks: commands and their patterns come from a task file of dl_benchmark."""

from trainmark.workloads.command import Command


class Tasks(Command):
    key = "task"
    # The task's command is rewritten for each number of GPUs and epochs.
    derived_columns = ("command",)
