"""Judges a built-in run from its log: a fast wrong run is not a result."""

import math
import re
from collections.abc import Iterator, Sequence

from trainmark.extract.runs.training_log import TrainingLog
from trainmark.messages.extract import RunNotice, TrainingProblem
from trainmark.messages.parallel import ParallelNotice, ParallelProblem
from trainmark.schema import catalog, log_lines
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.settings import TrainingSettings
from trainmark.schema.spec import Spec
from trainmark.system.images import IMAGE

# All that a run which fails these checks still reports: what tells why, and nothing of its speed.
KEPT_METRICS = re.compile(r"(train|validation|test)_\w+|parameters|startup_time")
# Of the distance that training moved the weights. Replicas that do not synchronise end about that far apart.
_ROUNDING_SHARE = 0.01
_REDUCTION_SHARE = 0.02  # 16 bits round by less


def check_training(log: TrainingLog, spec: Spec) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """Return the problems that make a built-in run invalid, and the notices that do not."""
    planned = spec.settings.worker_counts
    finished = sorted((each["replica"], each["size"]) for each in log[log_lines.FINAL_WEIGHTS])
    if finished != [(replica, planned[-1]) for replica in range(planned[-1])]:
        return [_unfinished(log, planned, [size for _, size in finished])], []
    problems = [*as_planned(log, spec), *_learned_together(log, spec.settings.strategy_args.with_cpu)]
    if len(planned) > 1 and not log[log_lines.RECOVERED]:
        problems.append(TrainingProblem.ENDED_BEFORE_FAULTS())
    if differing := sum(each["count"] for each in log[log_lines.CHECKPOINT_DIFFERENCES]):
        problems.append(ParallelProblem.CHECKPOINT_DIFFERS(count=differing))
    notices = pacing_notices(log)
    if any(each["file_system"] in ("tmpfs", "ramfs") for each in log[log_lines.CHECKPOINT]):
        notices.append(ParallelNotice.CHECKPOINT_IN_MEMORY())
    if spec.training:
        notices += [_replaced(spec.training, **each) for each in log[log_lines.REPLACED_OPTIMIZER]]
    transport = software_in(log).get("transport", "nccl")
    if spec.settings.on_gpu and transport != "nccl" and max(planned) > 1:
        notices.append(
            RunNotice.HOROVOD_THROUGH_HOST_MEMORY(transport=transport)
            if spec.uses_horovod
            else RunNotice.THROUGH_HOST_MEMORY(transport=transport)
        )
    return list(dict.fromkeys(problems)), notices


def _unfinished(log: TrainingLog, planned: Sequence[int], world_sizes: list[int]) -> Diagnostic:
    finished, sizes = len(world_sizes), " or ".join(sorted(set(map(str, world_sizes))))
    problem = TrainingProblem.WORKERS_UNFINISHED(finished=finished, planned=planned[-1], log=str(log.path))
    if sizes not in ("", str(planned[-1])):
        problem = TrainingProblem.OTHER_WORLD_SIZE(
            finished=finished, planned=planned[-1], sizes=sizes, log=str(log.path)
        )
    return TrainingProblem.FAULTS_NOT_REACHED(cause=problem.cause) if len(planned) > 1 else problem


def pacing_notices(log: TrainingLog) -> list[Diagnostic]:
    """Return what the reader should know of a run's warm-up and turns."""
    unsettled = [each for each in log[log_lines.WARM_UP] if each["outcome"].startswith(log_lines.UNSETTLED)]
    whole = [each for each in log[log_lines.LONGER_TURNS] if each["length"] == log_lines.WHOLE_RUN]
    return [
        *(RunNotice.WARM_UP_UNSETTLED(steps=each["steps"]) for each in unsettled),
        *(RunNotice.TIMED_WITHOUT_STOPS() for _ in whole),
    ]


def _replaced(settings: TrainingSettings, name: str, rate: float) -> Diagnostic:
    used, used_rate = settings.optimizer, settings.learning_rate
    if name in catalog.OPTIMIZERS:
        return RunNotice.OPTIMIZER_REPLACED(own=name, own_rate=rate, optimizer=used, rate=used_rate)
    return RunNotice.UNKNOWN_OPTIMIZER_REPLACED(
        own=name, own_rate=rate, optimizer=used, rate=used_rate, choices=list(catalog.OPTIMIZERS)
    )


def software_in(log: TrainingLog) -> dict[str, str]:
    """Return the versions that the first worker reported."""
    return next((_software(each["versions"]) for each in log[log_lines.SOFTWARE]), {})


def as_planned(log: TrainingLog, spec: Spec) -> Iterator[Diagnostic]:
    """Yield a problem for each worker's device, and each version, that is not the planned one."""
    kinds, replicas = {each["number"]: each["kind"] for each in log[log_lines.WORKER]}, spec.settings.replicas
    extra_cpu = replicas - 1 if spec.settings.strategy_args.with_cpu else None
    for number in sorted({*kinds, *range(replicas)}):
        planned = "cpu" if number == extra_cpu else spec.settings.device
        if (kind := kinds.get(number, "no device")) != planned:
            yield TrainingProblem.RAN_ON_OTHER_DEVICE(worker=number, used=kind, planned=planned)
    yield from other_versions(log, spec)


def other_versions(log: TrainingLog, spec: Spec) -> Iterator[Diagnostic]:
    for line in [each["versions"] for each in log[log_lines.SOFTWARE]] or ["nothing known"]:
        used = _software(line)
        for name, version in spec.software.items():
            if name != IMAGE and _release(used.get(name, "none")) != _release(version):
                yield TrainingProblem.RAN_WITH_OTHER_VERSION(
                    package=name, used=used.get(name, "none"), planned=version
                )


def _learned_together(log: TrainingLog, with_cpu: bool) -> Iterator[Diagnostic]:
    """Yield a problem unless the weights moved, stayed finite, and were kept in step."""
    final = {each["fingerprint"] for each in log[log_lines.FINAL_WEIGHTS]}
    losses = [each["loss"] for each in log[log_lines.QUALITY["train"]]]
    if not all(map(math.isfinite, losses)) or log_lines.NOT_FINITE in final:
        yield TrainingProblem.DIVERGED()
    elif final & {each["fingerprint"] for each in log[log_lines.INITIAL_WEIGHTS]}:
        yield TrainingProblem.WEIGHTS_DID_NOT_MOVE()
    elif stale := max((each["count"] for each in log[log_lines.STALE_WEIGHTS]), default=0):
        yield ParallelProblem.STALE_WEIGHTS(count=stale)
    elif not _ended_alike(log, with_cpu):
        yield TrainingProblem.WEIGHTS_DIFFER()
    elif any(each["share"] > _REDUCTION_SHARE for each in log[log_lines.REDUCTION]):
        yield TrainingProblem.GRADIENTS_NOT_AVERAGED()


def _ended_alike(log: TrainingLog, with_cpu: bool) -> bool:
    """Tell whether all replicas ended with the same weights. One on a CPU need only be near the GPUs'."""
    by_replica = sorted((each["replica"], each["fingerprint"]) for each in log[log_lines.FINAL_WEIGHTS])
    if with_cpu and any(each["share"] <= _ROUNDING_SHARE for each in log[log_lines.REPLICAS_APART]):
        by_replica.pop()
    return len({fingerprint for _, fingerprint in by_replica}) == 1


def _software(line: str) -> dict[str, str]:
    return dict(item.split(" ", 1) for item in line.split(", ") if " " in item)


def _release(version: str) -> list[str]:
    """Return a version without its suffix, which a package and its module may spell differently."""
    return re.findall(r"\d+", version)[:3] or [version]
