"""A run on the node of its runner."""

from typing import BinaryIO

from trainmark.launch.node import NodeReport, local_site, run_here
from trainmark.launch.pairing.turns import Seat
from trainmark.launch.supervisor import Limits, Outcome
from trainmark.schema.spec import Spec
from trainmark.system.processes.process_tree import StopRequest


def start(
    spec: Spec, repeat: int, log: BinaryIO, limits: Limits, stop: StopRequest, seat: Seat | None = None
) -> tuple[Outcome, list[NodeReport]]:
    site, report = local_site(spec, repeat)
    run_here(site, report, log, limits, stop, seat=seat)
    return report.outcome, [report]
