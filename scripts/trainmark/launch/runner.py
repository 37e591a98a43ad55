"""The one runner: starts a run from its spec.json, and records how it ended."""

import platform
import shlex
import socket
from dataclasses import replace

import filelock

from trainmark import __version__
from trainmark.common import machine, software, store
from trainmark.common.errors import UserError, exit_on_user_error, to_log_and_terminal
from trainmark.common.inputs import InputHasher
from trainmark.launch import endings, network
from trainmark.launch.launchers import launch_for, launcher_name
from trainmark.launch.placement import place
from trainmark.launch.site import Site
from trainmark.launch.supervisor import supervise
from trainmark.launch.tree import StopRequest
from trainmark.train import catalog

# Stands in run.json while the run lasts, and so is what remains after a power cut.
_UNFINISHED = "the run has not finished: it is still going, or its runner was killed. Run again to resume"


def run_once(cell: str, repeat: int, invocation: str, stop: StopRequest) -> int:
    with exit_on_user_error(to_log_and_terminal):
        spec = store.read_spec(cell)
        with filelock.FileLock(store.spec_path(cell).with_name(f".r{repeat}.lock")):
            # Another workflow may have finished this run since ours was planned.
            if store.is_settled(store.read_run(cell, repeat), spec.expect):
                return 0
            if stop.signal_name:
                return 1
            store.set_attempt_aside(cell, repeat)
            run = _measure(spec, repeat, invocation, stop)
            store.write_run(cell, repeat, replace(run, ended=store.now()))
        ending = f"finished in {run.wall_time:.1f} s" if run.status == "ok" else f"{run.status}: {run.reason}"
        to_log_and_terminal(f"{store.log_path(cell, repeat)}: {ending}")
    return 0 if store.is_settled(run, spec.expect) else 1


def _measure(spec: store.Spec, repeat: int, invocation: str, stop: StopRequest) -> store.Run:
    _leave_the_network(spec)
    gpus = machine.usable_gpus() if spec.settings["device"] == "gpu" else []
    run = store.Run(
        "interrupted",
        _UNFINISHED,
        started=store.now(),
        invocation=invocation,
        hosts=[socket.gethostname()],
        hardware=machine.describe_hardware(gpus[: catalog.gpus_needed(spec.settings)]),
        software={"trainmark": __version__, "system": platform.platform(), **spec.software},
        inherited_env=machine.inherited_env(),
    )
    store.write_run(spec.cell, repeat, run)
    log = store.log_path(spec.cell, repeat)
    log.touch()
    try:
        _check_still_as_planned(spec)
        slots, run.oversubscribed = place(spec.settings, machine.usable_cores(), gpus)
    except UserError as error:
        # Not `failed`, which `expect` could turn into a stored result.
        return replace(run, reason=f"not started: {error}")
    with launch_for(Site(spec, repeat, slots, machine.usable_cores())) as launch:
        ranks = launch.ranks or launch.processes
        run.command = launch.shown or shlex.join(ranks[0].arguments)
        run.processes = [
            {"name": process.name, "cores": process.cores if machine.CAN_PIN else None, "env": process.env}
            for process in ranks
        ]
        oom_kills = endings.oom_kill_count()
        outcome = supervise(launch, log, spec.timeout, spec.stall_timeout, stop)
    run.status, run.reason = endings.classify(outcome, log, endings.oom_kill_count() > oom_kills)
    return replace(
        run, exit_code=outcome.exit_code, wall_time=outcome.wall_time, cpu_memory_peak=outcome.memory_peak
    )


def _leave_the_network(spec: store.Spec) -> None:
    """The user's own code may read its data from the network, and keeps it, except beside a private Ray."""
    settings, launcher = spec.settings, launcher_name(spec)
    if launcher == "ray":
        wanted = "ray_address" not in settings.get("strategy_args", {})
    else:
        has_servers = launcher in ("multi_worker", "parameter_server", "elastic") and "nodes" not in settings
        wanted = has_servers and not any(catalog.is_user_code(settings[key]) for key in ("model", "dataset"))
    if wanted and not network.is_switched_off():
        is_private = network.can_be_private() and network.make_private()
        if launcher == "ray" and not is_private:
            raise UserError(network.RAY_OBSTACLE)


def _check_still_as_planned(spec: store.Spec) -> None:
    """Otherwise the result would be filed under the id of something that did not run."""
    hasher = InputHasher()
    changed = [pattern for pattern, planned in spec.inputs.items() if hasher.hash(pattern) != planned]
    if spec.software:
        installed = software.versions()
        changed += [
            n for n in installed if n != "horovod" and installed[n] != spec.software.get(n, installed[n])
        ]
    if changed:
        raise UserError(f"{', '.join(changed)} changed after planning. Run again to measure the new state")
