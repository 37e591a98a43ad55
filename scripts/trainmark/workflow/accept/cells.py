"""Turns the trials of an acceptance into cells."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from trainmark.extract.runs.peaks import peaks_of
from trainmark.messages.errors import UserError
from trainmark.plan import identity
from trainmark.plan.build import plan_config
from trainmark.plan.settings import columns
from trainmark.plan.target import Target, cluster
from trainmark.schema import probes
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import Host, Kind, Trial, Work
from trainmark.schema.plan import PlannedCell
from trainmark.store import Store
from trainmark.workflow.accept.site import Site

# Many times what a run takes. On GPUs, a thousand nodes may be loading CUDA from one file server.
_TIMEOUTS = {"cpu": 90, "gpu": 300}
# No run has more than this, with its warm-ups.
_TIMED_PARTS = 20
_TRAINING: dict[str, dict[str, Any]] = {
    "cpu": {"model": "mnist_mlp", "batch_size": 256, "warmup": 3, "seconds": 1.5},
    # GPT-2 small, at a size that keeps a large card busy and fits into 16 GB.
    "gpu": {"model": "gpt", "batch_size": 8, "warmup": 10, "seconds": 10},
}
# A large batch would hide a slow link behind the processor's noise.
_COST_ON_CPUS = {"batch_size": 32, "seconds": 2.5}


class TrialPlanner:
    """Plans each shape of trial once, and copies that cell for the hosts of all others like it."""

    def __init__(
        self, site: Site, hosts: Iterable[Host], target: Target, store: Store, seconds: float = 0
    ) -> None:
        """`seconds` replaces the time for which each probe and training run is measured."""
        self._site, self._target, self._store, self._seconds = site, target, store, seconds
        self._kinds = {host.name: host.kind for host in hosts}
        self._shapes: dict[str, PlannedCell] = {}

    def cell(self, trial: Trial, call: str) -> PlannedCell:
        """Return the trial's cell. `call` enters its id, so that each call of the command measures anew."""
        shape, when = self._shape(trial), f"round {trial.round}"
        when += f", run {trial.repeat}" if trial.repeat > 1 else ""
        label, nodelist = f"{' and '.join(trial.hosts)}, {when}", ",".join(trial.hosts)
        settings = replace(shape.spec.settings, nodelist=nodelist, acceptance=when, tag=call)
        made = identity.make_spec(settings, shape.spec.inputs)
        spec = replace(shape.spec, cell=made.cell, settings=made.settings, hardware={})
        obstacle = self._target.obstacle(spec)
        return replace(
            shape, spec=spec, label=label, columns=columns(spec.settings, label), skip_reason=obstacle
        )

    def _shape(self, trial: Trial) -> PlannedCell:
        keys = _benchmark(trial, [self._kinds[name] for name in trial.hosts], self._seconds)
        if (shape := json.dumps(keys)) not in self._shapes:
            source, config = self._site.with_benchmark(keys | {"nodelist": ",".join(trial.hosts)})
            (planned,) = plan_config(source, config, self._target, self._store).cells
            if planned.skip_reason and not self._target.obstacle(planned.spec):
                raise _untestable(planned.skip_reason)
            self._shapes[shape] = replace(planned, skip_reason=None)
        return self._shapes[shape]


def refuse_missing_software(site: Site) -> None:
    """Refuse now what a job would find out only after its wait in the queue."""
    source, config = site.with_benchmark(_benchmark(Trial(1, Work.PROBES, ("",)), [Kind()], 0))
    (planned,) = plan_config(source, config, cluster({}), Store()).cells
    if planned.skip_reason:
        raise _untestable(planned.skip_reason)


def _untestable(reason: Diagnostic) -> UserError:
    return UserError(f"no node can be tested: {reason}")


def _benchmark(trial: Trial, kinds: list[Kind], seconds: float) -> dict[str, Any]:
    """Return the trial as a benchmark of a config. Of two unlike nodes, it uses what both have."""
    gpus = min(kind.gpus for kind in kinds)
    device, workers = "gpu" if gpus else "cpu", len(kinds) * max(gpus, 1)
    keys: dict[str, Any] = {
        "name": str(trial.work),
        "device": device,
        "nodes": len(kinds),
        "workers": workers,
    }
    keys |= {"timeout": f"{_TIMEOUTS[device] + _TIMED_PARTS * seconds:f}"}
    keys |= {"seconds": f"{seconds:f}"} if seconds else {}
    if trial.work is Work.LINK:
        return keys | {"probe": probes.LINK}
    if trial.work is Work.PROBES:
        return keys | {"probe": _probes_for(trial.probes)}
    keys |= {"framework": "torch", "mode": "imperative", "strategy": "ddp" if workers > 1 else "single"}
    if gpus:
        lacks_bfloat16 = any(peaks and "bfloat16" not in peaks for peaks in (peaks_of(k.gpu) for k in kinds))
        keys |= {"precision": "mixed_float16" if lacks_bfloat16 else "mixed_bfloat16"}
    return _TRAINING[device] | (_COST_ON_CPUS if trial.work is Work.COST and not gpus else {}) | keys


def _probes_for(figures: tuple[str, ...] | None) -> str:
    """Return the value of `probe` that gives these figures, or all."""
    if not figures:
        return probes.NODE
    wanted = {probes.FIGURES[name].probe for name in figures}
    return probes.JOINER.join(name for name in probes.OF_A_NODE if name in wanted)
