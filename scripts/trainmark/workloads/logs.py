"""Logs that exist already: nothing runs, and each file is one repeat of a cell."""

from trainmark.schema.settings import LogSettings
from trainmark.workloads.interface import Workload


class Logs(Workload[LogSettings]):
    key = "logs"
    starts_runs = False
