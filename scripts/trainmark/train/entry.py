"""What a process of a built-in run does, whoever starts it."""

import gc
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from trainmark.schema.settings import TrainingSettings, training_from_stored
from trainmark.train.hooks import loaded
from trainmark.train.loop import work
from trainmark.train.trainer import Trainer


def import_ahead() -> None:
    """What every run would import, for a parent that forks them."""
    framework = os.environ["TRAINMARK_IMPORT_FRAMEWORK"]
    _part_of(framework, "imports").import_framework()
    _part_of(framework, "trainer")
    if os.environ.get("TRAINMARK_IMPORT_HOROVOD"):
        _part_of(framework, "strategies.horovod")
    gc.freeze()  # a collection would touch, and so copy, every page


def take_part(stored: dict[str, Any], repeat: int, data: str, run_dir: str) -> None:
    settings = training_from_stored(stored)
    _part_of(settings.framework, "imports").import_framework()
    if settings.user_files:
        loaded.watch()
    try:
        _take_role(settings, repeat, data, run_dir)
    finally:
        loaded.note_modules()


def _take_role(settings: TrainingSettings, repeat: int, data: str, run_dir: str) -> None:
    if os.environ.get("TRAINMARK_ROLE") == "server":
        _part_of(settings.framework, "strategies.parameter_server").serve(settings)
    elif settings.conformance:
        _part_of(settings.framework, "conformance").check_conformance(settings)
    else:
        trainer = make_trainer(settings, settings.seed + repeat, Path(data))
        work(trainer, Path(run_dir), float(os.environ["TRAINMARK_LAUNCHED_AT"]))


def make_trainer(settings: TrainingSettings, seed: int, data: Path) -> Trainer:
    module, name = "trainer", {"tensorflow": "TensorFlowTrainer", "torch": "TorchTrainer"}[settings.framework]
    if settings.strategy == "horovod_elastic":
        module, name = "elastic", "ElasticTrainer"
    trainer: Trainer = getattr(_part_of(settings.framework, module), name)(settings, seed, data)
    return trainer


def _part_of(framework: str, module: str) -> Any:
    return import_module(f"trainmark.train.backends.{framework}.{module}")
