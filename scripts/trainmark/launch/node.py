"""Runs one node's part of a run, or one rank's, and reports on it."""

import math
import os
import shlex
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, BinaryIO

from trainmark.launch import endings
from trainmark.launch.launchers import launch_for
from trainmark.launch.monitors.load import LoadMeter
from trainmark.launch.monitors.memory import MemoryPeak
from trainmark.launch.node_context import Site
from trainmark.launch.pairing.coordinator import Coordinator
from trainmark.launch.pairing.turns import Seat
from trainmark.launch.placement import joined, place
from trainmark.launch.process import Launch
from trainmark.launch.spawners import PARENTS, spawner_for
from trainmark.launch.supervisor import Limits, Outcome, supervise
from trainmark.provenance.notes import Notes, hook_variables, notes_file, read_notes
from trainmark.schema.run import now
from trainmark.schema.spec import Spec
from trainmark.system import machine
from trainmark.system.gpus import usable_gpus
from trainmark.system.processes.process_tree import StopRequest
from trainmark.train.channel import COORDINATOR

if TYPE_CHECKING:
    from trainmark.launch.monitors.gpu_usage import GpuUsage


@dataclass
class NodeReport:
    host: str
    hardware: dict[str, Any]
    oversubscribed: bool = False
    command: str = ""
    start: str = ""
    import_time: float | None = None
    timed: bool = False
    processes: list[dict[str, Any]] = field(default_factory=list)
    outcome: Outcome = field(default_factory=Outcome)
    ended: str = ""
    killed_for_memory: bool = False
    # By the names of the fields of a run.
    figures: dict[str, float | None] = field(default_factory=dict)
    shared_gpus: list[str] = field(default_factory=list)
    # What its processes loaded.
    notes: Notes = field(default_factory=dict)


def local_site(spec: Spec, repeat: int) -> tuple[Site, NodeReport]:
    on_gpu, cores = spec.settings.on_gpu, machine.usable_cores()
    gpus = usable_gpus(granted=spec.settings.cluster) if on_gpu else []
    slots, oversubscribed = place(spec.settings, cores, gpus)
    hardware = machine.describe_hardware(gpus[: spec.settings.gpus_needed // spec.settings.nodes])
    physical = len(machine.physical_cores(cores))
    hardware |= {"physical_cores": physical} if oversubscribed and physical < len(cores) else {}
    return Site(spec, repeat, slots, cores), NodeReport(socket.gethostname(), hardware, oversubscribed)


def run_here(
    site: Site,
    report: NodeReport,
    log: BinaryIO,
    limits: Limits,
    stop: StopRequest,
    only: int | None = None,
    seat: Seat | None = None,
) -> None:
    """With `only`, that local rank alone."""
    chosen = slice(None) if only is None else slice(only, only + 1)
    patience = time.monotonic() + (limits.timeout or limits.stall_timeout or math.inf)
    with ExitStack() as held:
        launch = held.enter_context(launch_for(site))
        launch = replace(launch, processes=launch.processes[chosen])
        ranks = launch.ranks or launch.processes
        report.command = launch.shown or shlex.join(ranks[0].arguments)
        report.processes = [
            {
                "name": each.name,
                "host": report.host,
                "cores": each.cores if machine.CAN_PIN else None,
                "env": each.env,
            }
            for each in ranks
        ]
        notes, is_command = held.enter_context(notes_file()), bool(site.spec.command)
        watched = [each.with_env(hook_variables(notes, each.env, is_command)) for each in launch.processes]
        launch = replace(launch, processes=watched)
        spawner = held.enter_context(
            spawner_for(site.spec, launch, lambda: bool(stop.signal_name) or time.monotonic() > patience)
        )
        coordinator = held.enter_context(_coordination(site, launch, seat, is_first=not (site.node or only)))
        oom_kills, load = endings.oom_kill_count(), LoadMeter(joined(site.slots).cores)
        memory = MemoryPeak(
            has_neighbours=bool(seat or os.environ.get(PARENTS)), imported_bytes=spawner.imported_bytes
        )
        if seat:
            seat.pauses = [load.paused, memory.paused]
        gpus = _gpu_usage(joined(site.slots[chosen]).gpus, seat)

        def sample() -> None:
            load.sample()
            if gpus:
                gpus.sample()

        report.outcome = supervise(launch, log, limits, stop, memory, sample, spawner, coordinator)
        report.notes = read_notes(notes)
    report.ended, report.killed_for_memory = now(), endings.oom_kill_count() > oom_kills
    report.start, report.timed = (
        spawner.name,
        bool(coordinator and coordinator.loop),
    )
    report.import_time = spawner.import_seconds
    if gpus and not (seat and seat.has_company):
        report.figures, report.shared_gpus = gpus.figures(), sorted(gpus.shared)
    report.figures["cpu_memory_peak"] = memory.mebibytes(spawner.peak_bytes)
    if only is None:  # a rank's neighbours are no other load, but it cannot tell their time from that
        report.figures |= load.figures(spawner.cpu_seconds)
    if site.settings.strategy_args.ray_address:  # Ray has placed the ranks, so these are the driver's alone
        report.figures.clear()


@contextmanager
def _coordination(
    site: Site, launch: Launch, seat: Seat | None, is_first: bool
) -> Iterator[Coordinator | None]:
    """Of a run's parts, the first coordinates all ranks."""
    os.environ[COORDINATOR] = ""  # this workflow may itself be the command of another
    if not (site.spec.command or seat):
        yield None
        return
    with closing(Coordinator(site, len(launch.processes), seat)) as own:
        os.environ[COORDINATOR] = site.exchange(own.address)[0]
        yield own if is_first else None


def _gpu_usage(uuids: list[str], seat: Seat | None) -> "GpuUsage | None":
    """NVML speaks of a whole GPU, and so cannot tell a run from its partners."""
    if not uuids or (seat and seat.has_company):
        return None
    from trainmark.launch.monitors.gpu_usage import GpuUsage  # slow to import

    return GpuUsage(uuids)
