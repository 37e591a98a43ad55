"""Tells why a cell cannot run here."""

import shutil

from trainmark import horovod
from trainmark.messages.plan import SkipMessage
from trainmark.plan.images import obstacle_in
from trainmark.plan.target import Target
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.spec import Spec
from trainmark.system import listening
from trainmark.system.interpreter import Interpreter
from trainmark.workloads import workload_of


def skip_reason(spec: Spec, target: Target) -> Diagnostic | None:
    """Return the first obstacle. Those that no other machine would lift come first."""
    settings, workload = spec.settings, workload_of(spec)
    if reason := workload.why_impossible():
        return reason
    if settings.workers % settings.nodes:
        return SkipMessage.UNEVEN_NODES(workers=settings.workers, nodes=settings.nodes)
    if reason := target.obstacle(spec):
        return reason
    if reason := _obstacle_in_environment(spec, target):
        return reason
    if spec.needs_mpirun and not (settings.cluster or shutil.which("mpirun")):
        return SkipMessage.NEEDS_MPIRUN()
    return (horovod.for_run(spec).obstacle if spec.uses_horovod else None) or listening.obstacle(spec)


def _obstacle_in_environment(spec: Spec, target: Target) -> Diagnostic | None:
    interpreter = Interpreter.of(spec.settings)
    if interpreter.image:
        return obstacle_in(interpreter.image, spec, target)
    if error := interpreter.obstacle:
        return SkipMessage.ENVIRONMENT_DOES_NOT_START(error=error)
    return workload_of(spec).missing_software()
