"""MNIST and Fashion-MNIST, as IDX files or as Keras' mnist.npz. The test images serve for validation."""

import io
import math
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trainmark.train.datasets import Images, Split
from trainmark.train.datasets.files import File, damaged, find_files, reporting_damage, require_files
from trainmark.train.errors import InputError

_IDX_FILES = [
    f"{split}-{part}-ubyte" for split in ("train", "t10k") for part in ("images-idx3", "labels-idx1")
]
_NPZ_ARRAYS = ("x_train", "y_train", "x_test", "y_test")
_CLASSES = 10


def load(path: Path) -> Images:
    npz = path.name if path.suffix == ".npz" else "mnist.npz"
    if found := find_files(path, [npz]):
        arrays = _read_npz(found[npz])
    else:
        files = require_files(path, _IDX_FILES)
        arrays = [_read_idx(files[name], dimensions=3 if "images" in name else 1) for name in _IDX_FILES]
    return Images(_split(path, *arrays[:2]), _split(path, *arrays[2:]), _CLASSES)


def _read_idx(file: File, dimensions: int) -> NDArray[np.uint8]:
    header = 4 + 4 * dimensions
    if len(file.contents) < header or file.contents[:4] != bytes([0, 0, 8, dimensions]):
        raise damaged(file.location, "it has no IDX header")
    shape = struct.unpack(f">{dimensions}I", file.contents[4:header])
    if len(file.contents) != header + math.prod(shape):
        raise damaged(
            file.location, f"{len(file.contents):,} bytes in place of {header + math.prod(shape):,}"
        )
    return np.frombuffer(file.contents, np.uint8, offset=header).reshape(shape)


def _read_npz(file: File) -> list[NDArray[np.uint8]]:
    with reporting_damage(file.location):
        try:
            archive = np.load(io.BytesIO(file.contents))
            return [archive[name] for name in _NPZ_ARRAYS]
        except (KeyError, ValueError, IndexError):
            raise damaged(file.location, f"it lacks one of {', '.join(_NPZ_ARRAYS)}") from None


def _split(path: Path, pixels: NDArray[np.uint8], labels: NDArray[np.uint8]) -> Split:
    if (
        pixels.dtype != np.uint8
        or pixels.ndim != 3
        or labels.shape != pixels.shape[:1]
        or labels.max() >= _CLASSES
    ):
        raise InputError(
            f"{path} has {pixels.dtype} images of shape {pixels.shape} and labels of shape {labels.shape}. "
            "Use the published files: 8-bit images, each with one label from 0 to 9"
        )
    return Split(pixels[..., np.newaxis], labels.astype(np.int32))
