"""Tells why a cell cannot run in its environment's image, and refuses a prefix that would submit a job."""

import os
import shlex
import shutil
from pathlib import PurePath

from trainmark.config.source import ConfigProblem, Place
from trainmark.messages.images import ImageMessage
from trainmark.plan.target import PoolTarget, Target
from trainmark.schema import catalog
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.launchers import launcher_of
from trainmark.schema.pool import Reach
from trainmark.schema.spec import Spec
from trainmark.system.images import Image
from trainmark.system.images.needs import needs_python, why_unusable
from trainmark.system.interpreter import Interpreter
from trainmark.workloads import workload_of

_SUBMITTING = ("srun", "salloc", "sbatch")
_IMAGE_OPTION = "--container-image"


def obstacle_in(image: Image, spec: Spec, target: Target) -> Diagnostic | None:
    settings, interpreter = spec.settings, Interpreter.of(spec.settings)
    if reason := why_unusable(image, spec):
        return reason
    if image.is_for_pyxis:
        return _obstacle_for_pyxis(image, spec, target)
    if needs_python(settings) and (error := interpreter.obstacle):
        return ImageMessage.IMAGE_WITHOUT_PYTHON(image=image.name, python=interpreter.executable, error=error)
    if missing := workload_of(spec).missing_software():  # its remedy would install on the host
        return ImageMessage.IMAGE_LACKS_SOFTWARE(image=image.name, cause=missing.cause)
    return None


def _obstacle_for_pyxis(image: Image, spec: Spec, target: Target) -> Diagnostic | None:
    is_over_ssh = isinstance(target, PoolTarget) and target.pool.reach is Reach.SSH
    if is_over_ssh or not (spec.settings.cluster and shutil.which("srun")):
        return ImageMessage.PYXIS_NEEDS_SLURM(image=image.name)
    if spec.training and catalog.is_hf(spec.training.model):
        return ImageMessage.PYXIS_HIDES_FROM_PLANNING(subject="a model of transformers", image=image.name)
    if spec.training and launcher_of(spec.settings).uses_horovod:
        return ImageMessage.PYXIS_HIDES_FROM_PLANNING(subject="Horovod", image=image.name)
    return None


def refuse_submitting(prefix: str, place: Place) -> None:
    """Refuse a prefix whose processes would run below Slurm, out of the runner's sight and reach."""
    words = shlex.split(os.path.expandvars(prefix))
    if not (program := next((word for word in words if PurePath(word).name in _SUBMITTING), "")):
        return
    remedy = "Remove it, and run with a Slurm profile or inside an allocation"
    for word, following in zip(words, [*words[1:], ""], strict=True):
        option, _, value = word.partition("=")
        if option == _IMAGE_OPTION:
            remedy = f'In place of the prefix, write image: "{value or following}"'
    raise ConfigProblem(place, f"{program} would start a Slurm job or step for each process. {remedy}")
