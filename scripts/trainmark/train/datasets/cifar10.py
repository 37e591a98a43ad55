"""CIFAR-10 (Krizhevsky, Nair and Hinton), from its binary release. The test images serve for validation."""

from pathlib import Path

import numpy as np

from trainmark.train.datasets import Images, Split
from trainmark.train.datasets.files import File, damaged, require_files

_TRAINING_FILES = [f"data_batch_{number}.bin" for number in range(1, 6)]
_TEST_FILE = "test_batch.bin"
# A label, then the red, green and blue planes.
_RECORD = 1 + 3 * 32 * 32
_CLASSES = 10


def load(path: Path) -> Images:
    files = require_files(path, [*_TRAINING_FILES, _TEST_FILE])
    longest = max(len(files[name].contents) for name in _TRAINING_FILES)
    for name, (location, contents) in files.items():
        if not contents or len(contents) % _RECORD:
            raise damaged(location, f"{len(contents):,} bytes are no whole number of images")
        if len(contents) < longest:
            raise damaged(location, f"{name} is shorter than the other files")
        if max(contents[::_RECORD]) >= _CLASSES:
            raise damaged(location, "it has labels above 9")
    return Images(_split([files[name] for name in _TRAINING_FILES]), _split([files[_TEST_FILE]]), _CLASSES)


def _split(files: list[File]) -> Split:
    records = np.frombuffer(b"".join(file.contents for file in files), np.uint8).reshape(-1, _RECORD)
    return Split(records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0].astype(np.int32))
