"""The cells of `snakemake conformance`: each strategy, on the GPUs if there are some."""

from dataclasses import replace

from trainmark.plan import identity
from trainmark.plan.availability import skip_reason
from trainmark.plan.settings import complete
from trainmark.plan.target import Target
from trainmark.schema import catalog
from trainmark.schema.handover import Entry
from trainmark.schema.spec import Spec

_TIMEOUT = 600.0


def plan_checks(target: Target) -> list[Entry]:
    variants = {name: {"strategy": name} for name in catalog.STRATEGIES}
    fp16 = {"horovod with fp16_allreduce": {"strategy": "horovod", "fp16_allreduce": True}}
    return [_entry(name, dict(point), target) for name, point in (variants | fp16).items()]


def _entry(name: str, point: dict[str, object], target: Target) -> Entry:
    gpus = 2 * target.has_gpu if target.gpus is None else len(target.gpus)
    # With one worker no collective could be wrong, so a single GPU is left to `single`.
    workers = 1 if name == "single" else max(2, gpus)
    point |= {"model": "mnist_mlp", "workers": workers, "steps": 1}
    settings = complete(point, "", replace(target, has_gpu=gpus >= workers)) | {"conformance": True}
    versions = identity.software_versions(settings)
    cell = identity.cell_id(settings, {}, versions)
    spec = Spec(cell, settings, {}, versions, identity.revision(settings), timeout=_TIMEOUT)
    return Entry(
        benchmark=name, spec=spec, repeats=1, metrics={}, columns={}, skip_reason=skip_reason(spec, target)
    )
