"""Starts a run on the node of its runner."""

from typing import BinaryIO

from trainmark.launch.node import NodeReport, local_context, run_on_node
from trainmark.launch.pairing.turns import Turns
from trainmark.launch.supervisor import Limits, Outcome
from trainmark.schema.spec import Spec
from trainmark.system.processes.process_tree import StopRequest


def start(
    spec: Spec, repeat: int, log: BinaryIO, limits: Limits, stop: StopRequest, turns: Turns | None = None
) -> tuple[Outcome, list[NodeReport]]:
    context, report = local_context(spec, repeat)
    run_on_node(context, report, log, limits, stop, turns=turns)
    return report.outcome, [report]
