"""Writes the files of a report."""

from collections.abc import Mapping
from pathlib import Path

from trainmark.schema.files import PLOTS, write_atomically
from trainmark.store import Store


def write_report(store: Store, report: Mapping[Path, str | bytes]) -> None:
    (store.root / PLOTS).mkdir(parents=True, exist_ok=True)
    for outdated in [*(store.root / PLOTS).glob("*.svg"), *(store.root / PLOTS).glob("*.png")]:
        outdated.unlink()
    for name, contents in report.items():
        write_atomically(store.root / name, contents)
