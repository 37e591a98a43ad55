"""Runs the processes that a run has on this node, or one of them, and reports on them."""

import math
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from trainmark.launch.container import surroundings_of
from trainmark.launch.launchers import launch_for
from trainmark.launch.monitors.load import LoadMeter
from trainmark.launch.monitors.memory import MemoryPeak, oom_kill_count
from trainmark.launch.node_context import NodeContext
from trainmark.launch.pairing.coordinator import Coordinator
from trainmark.launch.pairing.turns import Turns
from trainmark.launch.placement import merged, place
from trainmark.launch.process import Launch
from trainmark.launch.spawners import PARENTS, spawner_for
from trainmark.launch.supervisor import Limits, RunOutcome, supervise
from trainmark.provenance.notes import Notes, hook_variables, notes_file, read_notes
from trainmark.schema.hosts import own_name
from trainmark.schema.run import now
from trainmark.schema.spec import Spec
from trainmark.system import machine
from trainmark.system.gpus import usable_gpus
from trainmark.system.processes.process_tree import StopRequest
from trainmark.train.pacing.channel import COORDINATOR, END_MARKER

if TYPE_CHECKING:
    from trainmark.launch.monitors.gpu_health import GpuHealth
    from trainmark.launch.monitors.gpu_usage import GpuUsage


@dataclass
class NodeReport:
    """What one node, or one task of srun or mpirun, has seen of a run."""

    host: str
    hardware: dict[str, Any]
    oversubscribed: bool = False
    command: str = ""
    start: str = ""
    import_time: float | None = None
    timed: bool = False
    step_shapes: str = ""
    # The code and fields of a LoopProblem.
    refusal: dict[str, Any] | None = None
    processes: list[dict[str, Any]] = field(default_factory=list)
    outcome: RunOutcome = field(default_factory=RunOutcome)
    ended: str = ""
    killed_for_memory: bool = False
    cpu_seconds: float = 0.0
    # The keys are the names of fields of Run.
    figures: dict[str, float | None] = field(default_factory=dict)
    shared_gpus: list[str] = field(default_factory=list)
    # For each GPU that was slowed down, the cause.
    throttled_gpus: dict[str, str] = field(default_factory=dict)
    corrupted_gpus: list[str] = field(default_factory=list)
    # What its processes loaded.
    notes: Notes = field(default_factory=dict)


def local_context(spec: Spec, repeat: int, share: list[int] | None = None) -> tuple[NodeContext, NodeReport]:
    """`share` has the cores that its workers may take, if those are not all."""
    on_gpu, cores = spec.settings.on_gpu, machine.usable_cores()
    gpus = usable_gpus(granted=spec.settings.cluster) if on_gpu else []
    slots, oversubscribed = place(spec.settings, share or cores, gpus)
    hardware = machine.describe_hardware(gpus[: spec.settings.gpus_needed // spec.settings.nodes])
    physical = len(machine.physical_cores(cores))
    hardware |= {"physical_cores": physical} if oversubscribed and physical < len(cores) else {}
    return NodeContext(spec, repeat, slots, cores), NodeReport(own_name(), hardware, oversubscribed)


def run_on_node(
    context: NodeContext,
    report: NodeReport,
    log: BinaryIO,
    limits: Limits,
    stop: StopRequest,
    local_rank: int | None = None,
    turns: Turns | None = None,
) -> None:
    """Run the node's processes, or only the one of `local_rank`, and fill in `report`."""
    chosen = slice(None) if local_rank is None else slice(local_rank, local_rank + 1)
    deadline = time.monotonic() + (limits.timeout or limits.stall_timeout or math.inf)
    gives_up = partial(_is_over, stop, deadline)
    with ExitStack() as held:
        surroundings = held.enter_context(surroundings_of(context.spec, gives_up))
        launch = held.enter_context(launch_for(context))
        launch = replace(launch, processes=launch.processes[chosen])
        ranks = launch.ranks or launch.processes
        report.command = launch.command or shlex.join(ranks[0].arguments)
        report.processes = [
            {
                "name": each.name,
                "host": report.host,
                "cores": each.cores if machine.CAN_PIN else None,
                "env": each.env,
            }
            for each in ranks
        ]
        notes, is_command = held.enter_context(notes_file()), bool(launch.command)
        watched = [each.with_env(hook_variables(notes, each.env, is_command)) for each in launch.processes]
        launch = replace(launch, processes=watched)
        if is_command:
            launch = held.enter_context(_with_end_marker(launch, Path(f"{notes}.end")))
        launch = replace(launch, processes=list(map(surroundings.around, launch.processes)))
        spawner = held.enter_context(spawner_for(context.spec, launch, gives_up))
        coordinator = held.enter_context(
            _coordination(context, launch, turns, is_first=not (context.node or local_rank))
        )
        oom_kills, load = oom_kill_count(), LoadMeter(merged(context.slots).cores)
        memory = MemoryPeak(
            has_neighbours=bool(turns or os.environ.get(PARENTS)),
            imported_bytes=spawner.imported_bytes,
            helpers=surroundings.helpers,
        )
        if turns:
            turns.pauses = [load.paused, memory.paused]
        health, gpus = _gpu_monitors(merged(context.slots[chosen]).gpus, turns)
        samplers = [monitor.sample for monitor in (load, health, gpus) if monitor]

        def sample() -> None:
            for each in samplers:
                each()

        cpu_before = sum(os.times()[2:4])  # of the children that have ended
        report.outcome = supervise(launch, log, limits, stop, memory, sample, spawner, coordinator)
        report.cpu_seconds = sum(os.times()[2:4]) - cpu_before
        report.notes = read_notes(notes) | surroundings.notes
    report.ended, report.killed_for_memory = now(), oom_kill_count() > oom_kills
    report.start, report.import_time = spawner.name, spawner.import_seconds
    if coordinator and coordinator.loop:
        report.timed, report.refusal = True, coordinator.refusal
        report.step_shapes = coordinator.loop.timed.usual_shapes
    if health:
        report.throttled_gpus, report.corrupted_gpus = health.throttled(), health.corrupted()
    if gpus and not (turns and turns.has_partners):
        report.figures, report.shared_gpus = gpus.figures(), sorted(gpus.shared)
    report.figures["cpu_memory_peak"] = memory.mebibytes(spawner.peak_bytes)
    if local_rank is None:  # a rank's neighbours are no other load, but it cannot tell their time from that
        report.figures |= load.figures(spawner.cpu_seconds)
    if (
        context.settings.strategy_args.ray_address
    ):  # Ray has placed the ranks, so these are the driver's alone
        report.figures.clear()


def _is_over(stop: StopRequest, deadline: float) -> bool:
    return bool(stop.signal_name) or time.monotonic() > deadline


@contextmanager
def _with_end_marker(launch: Launch, marker: Path) -> Iterator[Launch]:
    """Give the ranks a file by which to have their program ended, since not every node has a coordinator."""
    processes = [each.with_env({END_MARKER: str(marker)}) for each in launch.processes]
    try:
        yield replace(launch, processes=processes, asks_to_be_killed=marker.exists)
    finally:
        marker.unlink(missing_ok=True)


@contextmanager
def _coordination(
    context: NodeContext, launch: Launch, turns: Turns | None, is_first: bool
) -> Iterator[Coordinator | None]:
    """Provide a coordinator where ranks may call one. The first task's coordinator serves all ranks."""
    os.environ[COORDINATOR] = ""  # this workflow may itself be the command of another
    if not (launch.command or turns):
        yield None
        return
    with closing(Coordinator(context, launch, turns)) as own:
        os.environ[COORDINATOR] = context.exchange(own.address)[0]
        yield own if is_first else None


def _gpu_monitors(uuids: list[str], turns: Turns | None) -> "tuple[GpuHealth | None, GpuUsage | None]":
    """Start to monitor the GPUs. A run with partners gets no usage, since NVML reports only on whole GPUs."""
    if not uuids:
        return None, None
    from trainmark.launch.monitors.gpu_health import GpuHealth  # slow to import
    from trainmark.launch.monitors.gpu_usage import GpuUsage

    return GpuHealth(uuids), None if turns and turns.has_partners else GpuUsage(uuids)
