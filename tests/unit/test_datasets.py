import gzip
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

from project import shared
from trainmark.train.datasets import cifar10, mnist, ptb
from trainmark.train.errors import InputError

PIXELS = np.random.default_rng(0).integers(256, size=(6, 28, 28), dtype=np.uint8)
LABELS = np.arange(6, dtype=np.uint8)


def write_idx(pack=bytes, suffix=""):
    for split in ("train", "t10k"):
        for part, array in (("images-idx3", PIXELS), ("labels-idx1", LABELS)):
            header = bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape)
            Path(f"data/{split}-{part}-ubyte{suffix}").write_bytes(pack(header + array.tobytes()))


def write_cifar():
    for name in [f"data_batch_{number}" for number in range(1, 6)] + ["test_batch"]:
        Path(f"data/{name}.bin").write_bytes((bytes([3]) + bytes([1] * 1024 + [2] * 1024 + [9] * 1024)) * 2)


def write_ptb():
    for split in ("train", "valid", "test"):
        Path(f"data/ptb.{split}.txt").write_text(" the cat sat \n a dog ran \n")


WRITERS = {
    "idx": (mnist, write_idx),
    "gzipped": (mnist, lambda: write_idx(gzip.compress, ".gz")),
    "npz": (
        mnist,
        lambda: np.savez("data/mnist", x_train=PIXELS, y_train=LABELS, x_test=PIXELS, y_test=LABELS),
    ),
    "cifar": (cifar10, write_cifar),
    "ptb": (ptb, write_ptb),
}


@pytest.fixture(autouse=True)
def _data_folder(_empty_folder_without_gpus):
    Path("data").mkdir()


@pytest.mark.parametrize("form", ["idx", "gzipped", "npz"])
@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
def test_mnist_reads_the_same_in_every_form(form, archive):
    WRITERS[form][1]()
    images = mnist.load(Path(shutil.make_archive("packed", archive, "data") if archive else "data"))
    assert (images.training.pixels[..., 0] == PIXELS).all()
    assert list(images.validation.labels) == list(LABELS)


def test_cifar_planes_become_channels():
    write_cifar()
    assert list(cifar10.load(Path("data")).training.pixels[9, 31, 0]) == [1, 2, 9]


@pytest.mark.parametrize("form", WRITERS)
def test_a_truncated_file_is_refused_by_name(form):
    reader, write = WRITERS[form]
    write()
    for file in Path("data").iterdir():
        whole = file.read_bytes()
        file.write_bytes(whole[:-5])
        with pytest.raises(InputError, match=f"{file} is truncated"):
            reader.load(Path("data"))
        file.write_bytes(whole)


def test_a_missing_file_is_named():
    write_ptb()
    Path("data/ptb.valid.txt").unlink()
    with pytest.raises(InputError, match=r"lacks ptb\.valid\.txt"):
        ptb.load(Path("data"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_text_reads_the_same_in_every_encoding(encoding):
    write_ptb()
    expected, file = ptb.load(Path("data")).splits["training"], Path("data/ptb.train.txt")
    file.write_text(file.read_text(), encoding)
    assert list(ptb.load(Path("data")).splits["training"]) == list(expected)


def test_a_text_that_cannot_be_decoded_is_named_with_the_cause():
    write_ptb()
    Path("data/ptb.test.txt").write_text("a café sat\n", "latin-1")
    with pytest.raises(
        InputError, match=r"test\.txt is not UTF-8 text \(invalid .* at byte 5\)\. Save it as"
    ):
        ptb.load(Path("data"))


def test_the_real_treebank():
    text = ptb.load(shared("data/ptb"))
    assert [len(tokens) for tokens in text.splits.values()] == [929_589, 73_760, 82_430]
    assert text.vocabulary == 10_000


def test_the_real_images():
    digits, objects = mnist.load(shared("data/mnist")), cifar10.load(shared("data/cifar10"))
    assert (len(digits.training), len(digits.validation)) == (60_000, 10_000)
    assert list(digits.training.labels[:5]) == [5, 0, 4, 1, 9]
    assert list(objects.training.labels[:5]) == [6, 9, 9, 4, 1]
    assert list(objects.training.pixels[0, 0, 0]) == [59, 62, 63]
