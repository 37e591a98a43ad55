"""A launcher is a module with a context manager `launch(site)`, which gives a node's processes."""

import os
import sys
import time
from contextlib import AbstractContextManager
from importlib import import_module

from trainmark.common import datasets, store
from trainmark.common.files import PACKAGE
from trainmark.common.horovod import python_path
from trainmark.launch.placement import Slot
from trainmark.launch.process import Launch, Process, resource_environment
from trainmark.launch.site import Site
from trainmark.train import catalog


def launcher_name(spec: store.Spec) -> str:
    return "command" if spec.is_command else catalog.STRATEGIES[spec.settings["strategy"]].launcher


def launch_for(site: Site) -> AbstractContextManager[Launch]:
    launch: AbstractContextManager[Launch] = import_module(f"{__name__}.{launcher_name(site.spec)}").launch(
        site
    )
    return launch


def trainer(site: Site, slot: Slot, name: str) -> Process:
    """A process of built-in training."""
    spec = site.spec
    arguments = [sys.executable, str(PACKAGE / "train/__main__.py"), str(store.spec_path(spec.cell))]
    arguments += [str(site.repeat), str(datasets.data_location(spec.settings))]
    ours = {"KERAS_BACKEND": "tensorflow", "TRAINMARK_LAUNCHED_AT": f"{time.time():.3f}"}
    env = resource_environment(spec.settings, slot) | ours | spec.settings.get("env", {})
    if spec.uses_horovod:
        env["PYTHONPATH"] = python_path(os.environ | env)
    return Process(arguments, env, slot.cores, name)
