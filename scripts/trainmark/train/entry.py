"""What a process of a built-in run does, whoever starts it."""

import gc
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from trainmark.schema.settings import TrainingSettings
from trainmark.schema.settings_data import training_from_stored
from trainmark.train.hooks import loaded
from trainmark.train.loop import run_training
from trainmark.train.trainer import Trainer


def preload_framework() -> None:
    """Import what every run would, in a parent that then forks them."""
    framework = os.environ["TRAINMARK_IMPORT_FRAMEWORK"]
    _backend_module(framework, "imports").import_framework()
    _backend_module(framework, "trainer")
    if os.environ.get("TRAINMARK_IMPORT_HOROVOD"):
        _backend_module(framework, "strategies.horovod")
    gc.freeze()  # a collection would touch, and so copy, every page


def run_worker(stored: dict[str, Any], repeat: int, data: str, run_dir: str, why: bool = False) -> None:
    """Run one process of a built-in run, and note the modules that it has loaded."""
    settings = training_from_stored(stored)
    _backend_module(settings.framework, "imports").import_framework()
    if settings.user_files:
        loaded.watch()
    try:
        _run_role(settings, repeat, data, run_dir, why)
    finally:
        loaded.note_modules()


def _run_role(settings: TrainingSettings, repeat: int, data: str, run_dir: str, why: bool) -> None:
    if os.environ.get("TRAINMARK_ROLE") == "server":
        _backend_module(settings.framework, "strategies.parameter_server").serve(settings)
    elif settings.conformance:
        _backend_module(settings.framework, "conformance").check_conformance(settings)
    else:
        trainer = make_trainer(settings, settings.seed + repeat, Path(data))
        trainer.profiles_steps = why
        run_training(trainer, Path(run_dir), float(os.environ["TRAINMARK_LAUNCHED_AT"]))


def make_trainer(settings: TrainingSettings, seed: int, data: Path) -> Trainer:
    module, name = "trainer", {"tensorflow": "TensorFlowTrainer", "torch": "TorchTrainer"}[settings.framework]
    if settings.strategy == "horovod_elastic":
        module, name = "elastic", "ElasticTrainer"
    trainer: Trainer = getattr(_backend_module(settings.framework, module), name)(settings, seed, data)
    return trainer


def _backend_module(framework: str, module: str) -> Any:
    return import_module(f"trainmark.train.backends.{framework}.{module}")
