"""The default tuning switches that a cell goes without, because they could make it slower."""

import re
from contextlib import suppress
from pathlib import Path

from trainmark.schema import catalog
from trainmark.schema.settings import TrainingSettings

# These take a few milliseconds for an image of 224 pixels, about what a longer cycle would have them wait.
_LIGHT_MODELS = re.compile(r"mnist_mlp|MobileNet.*|NASNetMobile")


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


def _has_avx_512() -> bool:
    with suppress(OSError):
        return "avx512bw" in Path("/proc/cpuinfo").read_text()
    return False
