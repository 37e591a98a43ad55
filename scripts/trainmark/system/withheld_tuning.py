"""The default tuning switches that a cell goes without, because they could make it slower."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trainmark.schema import catalog
from trainmark.schema.run import Run
from trainmark.schema.settings import TrainingSettings
from trainmark.schema.spec import Spec

# These take a few milliseconds for an image of 224 pixels, about what a longer cycle would have them wait.
_LIGHT_MODELS = re.compile(r"mnist_mlp|MobileNet.*|NASNetMobile")
_SYNTHETIC_AT_BATCH_1 = re.compile(r"\btrainmark\s+synthetic\b(?!.*--no-tuning).*--batch-size[ =]1\b")


def withheld_switches(settings: TrainingSettings, runs_here: bool = True) -> dict[str, str]:
    """Return each withheld switch with the reason. `runs_here` says that this processor is the cell's."""
    if settings.framework != catalog.TENSORFLOW or settings.on_gpu:
        return {}
    reasons = {}
    # Without AVX-512, oneDNN convolves a batch of one with its reference code, up to 1,000 times slower.
    if settings.batch_size == 1:
        reasons["onednn"] = "a batch holds one sample"
    elif catalog.is_user_code(settings.dataset) and runs_here and not _has_avx_512():
        reasons["onednn"] = "an epoch may end on a batch of one sample, and the processor lacks AVX-512"
    if (
        settings.workers > 1
        and settings.strategy_facts.uses_horovod
        and _LIGHT_MODELS.fullmatch(settings.model)
    ):
        reasons["horovod_cycle"] = "the model's steps are short"
    return reasons


def tuning_changes(spec: Spec, run: Run) -> Iterator[str]:
    """Why a stored run has to be measured again: it had a switch that its cell now goes without."""
    withheld = withheld_switches(spec.training, runs_here=not spec.settings.cluster) if spec.training else {}
    for switch in sorted(withheld.keys() & run.tuning):
        yield f"the tuning {switch} is no longer used where {withheld[switch]}"
    # A command's record has no tuning. In the releases that did not record `loaded`, this one had onednn.
    if not (run.loaded or spec.settings.on_gpu) and _SYNTHETIC_AT_BATCH_1.search(run.command):
        yield "trainmark synthetic no longer uses the tuning onednn where a batch holds one sample"


def _has_avx_512() -> bool:
    with suppress(OSError):
        return "avx512bw" in Path("/proc/cpuinfo").read_text()
    return False
