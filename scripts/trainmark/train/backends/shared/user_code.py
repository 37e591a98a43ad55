"""Calls the user's `file.py:function`."""

import inspect
import sys
from importlib import util
from pathlib import Path
from typing import Any

from trainmark.schema.settings import TrainingSettings
from trainmark.train.batches import WorkerShare
from trainmark.train.errors import InputError


def call(reference: str, *arguments: object, **keywords: object) -> Any:
    file, _, name = reference.rpartition(":")
    function = getattr(_load(Path(file).resolve()), name, None)
    if not callable(function):
        raise InputError(f"{file} has no function '{name}'")
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        given = ", ".join([*map(repr, arguments), *(f"{key}={value!r}" for key, value in keywords.items())])
        raise InputError(f"{reference} cannot be called as {name}({given}): {error}") from None
    return function(*arguments, **keywords)


def call_for_data(settings: TrainingSettings, share: WorkerShare) -> Any:
    keywords = settings.dataset_args | ({"data_path": settings.data_path} if settings.data_path else {})
    return call(settings.dataset, share.batch_size, share.rank, share.size, **keywords)


def _load(path: Path) -> Any:
    name = f"user_code_{abs(hash(path))}"
    if name not in sys.modules:
        sys.path.append(str(path.parent))  # for the modules beside it
        spec = util.spec_from_file_location(name, path)
        assert spec
        sys.modules[name] = module = util.module_from_spec(spec)
        # From the source: cached bytecode can miss an edit that keeps the size within one second.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return sys.modules[name]
