"""The Penn Treebank (Marcus, Santorini and Marcinkiewicz) as Mikolov prepared it: a sentence to a line."""

import json
from pathlib import Path

import numpy as np

from trainmark.train.datasets import END, Text
from trainmark.train.datasets.files import File, damaged, require_files
from trainmark.train.errors import InputError

_FILES = {"training": "ptb.train.txt", "validation": "ptb.valid.txt", "test": "ptb.test.txt"}
_PUBLISHED_TOKENS = (929_589, 73_760, 82_430)
_END_MARK, _UNKNOWN = "<eos>", "<unk>"


def load(path: Path) -> Text:
    files = require_files(path, _FILES.values())
    words = {split: _read_words(files[name]) for split, name in _FILES.items()}
    known = sorted({_UNKNOWN, *words["training"]} - {_END_MARK})
    numbers = {_END_MARK: END} | {word: number for number, word in enumerate(known, start=1)}
    splits = {
        split: np.array([numbers.get(word, numbers[_UNKNOWN]) for word in text], np.int32)
        for split, text in words.items()
    }
    return Text(splits, vocabulary=len(numbers))


def _read_words(file: File) -> list[str]:
    try:
        # json's detector is the standard library's only one, and reads a byte order mark.
        text = file.contents.decode(json.detect_encoding(file.contents))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{file.location} is not {error.encoding.upper()} text ({error.reason} at byte {error.start:,}). "
            "Save it as UTF-8, or fetch it again"
        ) from None
    words = [word for line in text.splitlines() if line.strip() for word in (*line.split(), _END_MARK)]
    # Whole lines are a sample that someone chose; a cut inside a line is an accident.
    if not words or not (text.endswith(("\n", "\r")) or len(words) in _PUBLISHED_TOKENS):
        raise damaged(file.location, "it does not end with a whole line")
    return words
