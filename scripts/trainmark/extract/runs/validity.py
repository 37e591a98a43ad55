"""Judges a built-in run from its log: a fast wrong run is not a result."""

import math
import re
from collections.abc import Iterator

from trainmark.extract.runs.training_log import TrainingLog
from trainmark.horovod.scripts import why_unsynchronised
from trainmark.schema import catalog, log_lines
from trainmark.schema.run import Run
from trainmark.schema.settings import SECONDS, CommandSettings, TrainingSettings
from trainmark.schema.spec import Spec

# All that a run which fails these checks still reports: what tells why, and nothing of its speed.
KEPT_METRICS = re.compile(r"(train|validation|test)_\w+|parameters|startup_time")
_EMPTY_STEP_MS = 0.002
_TELLING_SHARE = 0.1
# Of the distance that training moved the weights. Replicas that do not synchronise end about that far apart.
_ROUNDING_SHARE = 0.01
_REDUCTION_SHARE = 0.02  # 16 bits round by less
_NEARLY = 1 - 1e-5  # the log rounds


def check_training(log: TrainingLog, spec: Spec) -> tuple[list[str], list[str]]:
    """The problems that make the run invalid, and notices that do not."""
    planned = spec.settings.worker_counts
    finished = sorted((each["replica"], each["size"]) for each in log[log_lines.FINAL_WEIGHTS])
    if finished != [(replica, planned[-1]) for replica in range(planned[-1])]:
        sizes = " or ".join(sorted({str(size) for _, size in finished}))
        seen = f", in a world of {sizes}" if sizes not in ("", str(planned[-1])) else ""
        hint = ". Check that each fault's step is reached" if len(planned) > 1 else ""
        count = f"{len(finished)} of {planned[-1]}"
        return [f"{count} workers reported a finished training{seen}, in {log.path}{hint}"], []
    problems = [*as_planned(log, spec), *_learned_together(log, spec.settings.strategy_args.with_cpu)]
    if len(planned) > 1 and not log[log_lines.RECOVERED]:
        problems.append("the training ended before its faults. Give them an earlier step")
    notices = _unsettled(log)
    if spec.training:
        notices += [_replaced(spec.training, **each) for each in log[log_lines.REPLACED_OPTIMIZER]]
    transport = software_in(log).get("transport", "nccl")
    if spec.settings.on_gpu and transport != "nccl" and max(planned) > 1:
        remedy = "Install a Horovod with NCCL" if spec.uses_horovod else "Compare it with strategy: horovod"
        notices.append(
            f"Gradients went through host memory (transport {transport}), which limits scaling. {remedy}."
        )
    return list(dict.fromkeys(problems)), notices


def check_own_loop(
    log: TrainingLog | None, settings: CommandSettings, took_turns: bool
) -> tuple[list[str], list[str]]:
    """The same for a command. There is no log unless it has called `trainmark.timed`."""
    if log is None:
        given = "seconds" if settings.seconds else "steps" if settings.steps else ""
        given = given or ("warmup" if settings.warmup != "auto" else "")
        remedy = f"To pass it to the command, move it under params, and write {{{given}}} there"
        return [
            f"{given} is for trainmark.timed, which the program never called. {remedy}"
        ] if given else [], []
    if not log[log_lines.TIMED]:
        steps = sum(each["steps"] for each in log[log_lines.WARM_UP])
        remedy = "Give it more batches, or shorten the warm-up, as in: warmup: 2"
        return [f"the loop under trainmark.timed ended after {steps} steps of warm-up. {remedy}"], []
    timed, step, waiting = (
        log[line][-1] for line in (log_lines.TIMED, log_lines.STEP_TIME, log_lines.INPUT_TIME)
    )
    if not timed["samples"] > 0:
        return ["trainmark.timed counted no samples. Check its `samples`"], []
    if step["ms"] - waiting["ms"] < _EMPTY_STEP_MS:
        return [
            "its steps take no time beyond getting the batch, so no training was timed. If the batches are "
            "collected first, as by list(), train inside the loop over trainmark.timed instead"
        ], []
    notices = _unsettled(log)
    if took_turns and waiting["warm"] > 2 * waiting["ms"] + _TELLING_SHARE * step["ms"]:
        notices.append(
            "It waited less for input in its turns than in its warm-up. A loader that waits for storage or "
            "the network catches up while the cell is stopped. Check it with paired: false."
        )
    wanted, unit = (settings.steps, "steps") if settings.steps else (settings.seconds or SECONDS, "seconds")
    if timed[unit] < wanted * _NEARLY:
        notices.append(
            f"Its loop ended before the {wanted:g} {unit} that were to be timed, so its figures are those of "
            f"a shorter time. Give it more batches, or set {unit} lower."
        )
    return [], notices


def check_horovod(spec: Spec, record: Run) -> list[str]:
    """The problems of a command that may use the Horovod of its interpreter.

    The runner judges that while the scripts are at hand. The runs of earlier releases are judged here.
    """
    reason = why_unsynchronised(spec, record) if record.unsynchronised is None else record.unsynchronised
    return [reason] if reason else []


def _unsettled(log: TrainingLog) -> list[str]:
    return [
        f"Step times did not settle in {each['steps']} steps of warm-up. Free the machine, or set warmup."
        for each in log[log_lines.WARM_UP]
        if each["ending"].startswith(log_lines.UNSETTLED)
    ]


def _replaced(settings: TrainingSettings, name: str, rate: float) -> str:
    remedy = (
        f"To come close to it, add: optimizer: {name}, learning_rate: {rate:g}"
        if name in catalog.OPTIMIZERS
        else f"Choose the nearest with the key optimizer: {', '.join(catalog.OPTIMIZERS)}"
    )
    return (
        f"The model's own optimizer ({name} at learning rate {rate:g}) was replaced by "
        f"{settings.optimizer} at {settings.learning_rate:g}. {remedy}"
    )


def software_in(log: TrainingLog) -> dict[str, str]:
    """As the first worker gave it."""
    return next((_software(each["versions"]) for each in log[log_lines.SOFTWARE]), {})


def as_planned(log: TrainingLog, spec: Spec) -> Iterator[str]:
    kinds, replicas = {each["number"]: each["kind"] for each in log[log_lines.WORKER]}, spec.settings.replicas
    extra_cpu = replicas - 1 if spec.settings.strategy_args.with_cpu else None
    for number in sorted({*kinds, *range(replicas)}):
        planned = "cpu" if number == extra_cpu else spec.settings.device
        if (kind := kinds.get(number, "no device")) != planned:
            yield f"worker {number} ran on {kind}, and not on {planned}. Check env and the devices"
    for line in [each["versions"] for each in log[log_lines.SOFTWARE]] or ["nothing known"]:
        used = _software(line)
        for name, version in spec.software.items():
            if _release(used.get(name, "none")) != _release(version):
                yield f"it ran with {name} {used.get(name, 'none')}, and not {version}. Check PYTHONPATH"


def _learned_together(log: TrainingLog, with_cpu: bool) -> Iterator[str]:
    final = {each["fingerprint"] for each in log[log_lines.FINAL_WEIGHTS]}
    losses = [each["loss"] for each in log[log_lines.QUALITY["train"]]]
    if not all(map(math.isfinite, losses)) or log_lines.NOT_FINITE in final:
        yield "training diverged: the loss or the weights are not finite. Lower learning_rate"
    elif final & {each["fingerprint"] for each in log[log_lines.INITIAL_WEIGHTS]}:
        yield "the weights did not move. Raise learning_rate"
    elif not _ended_alike(log, with_cpu):
        yield (
            "the workers ended with different weights, so gradients were not synchronised. "
            "Run `snakemake conformance`"
        )
    elif any(each["share"] > _REDUCTION_SHARE for each in log[log_lines.REDUCTION]):
        yield "gradients were not synchronised: they are not the workers' mean. Run `snakemake conformance`"


def _ended_alike(log: TrainingLog, with_cpu: bool) -> bool:
    """A CPU rounds the same update otherwise than a GPU, so a replica on it can only stay near the others."""
    by_replica = sorted((each["replica"], each["fingerprint"]) for each in log[log_lines.FINAL_WEIGHTS])
    if with_cpu and any(each["share"] <= _ROUNDING_SHARE for each in log[log_lines.REPLICAS_APART]):
        by_replica.pop()
    return len({fingerprint for _, fingerprint in by_replica}) == 1


def _software(line: str) -> dict[str, str]:
    return dict(item.split(" ", 1) for item in line.split(", ") if " " in item)


def _release(version: str) -> list[str]:
    """A package and its module spell suffixes differently: 2.15.0.post1 calls itself 2.15.0."""
    return re.findall(r"\d+", version)[:3] or [version]
