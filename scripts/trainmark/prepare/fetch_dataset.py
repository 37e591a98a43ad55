"""Fetches a data set's files into the user's cache, and verifies those that are there."""

import os
import time
from pathlib import Path

import pooch

from trainmark.messages.errors import UserError
from trainmark.prepare.waiting import check_stop, locked
from trainmark.schema import catalog
from trainmark.system import datasets
from trainmark.system.file_contents import file_digest, write_atomically
from trainmark.system.processes.process_tree import StopRequest
from trainmark.system.terminal import to_log_and_terminal

MIRROR_VARIABLE = "TRAINMARK_DATA_MIRROR"
_RETRIES = 2
_TIMEOUT_SECONDS = 30
_PROGRESS_SECONDS = 3


def fetch_dataset(name: str, stop: StopRequest) -> None:
    data, folder = catalog.DATASETS[name], datasets.cache_folder(name)
    mirror = os.environ.get(MIRROR_VARIABLE)
    address = f"{mirror.rstrip('/')}/{name}/" if mirror else data.address
    folder.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().disabled = True
    fetcher = pooch.Pooch(folder, address, dict(data.files), retry_if_failed=_RETRIES)
    with locked(folder / ".lock", stop, f"{name}: another process is fetching it"):
        datasets.failure_note(name).unlink(missing_ok=True)
        needed = [file for file, checksum in data.files.items() if not _is_intact(folder / file, checksum)]
        while needed:
            progress = _Progress(f"{name}: fetching {needed[0]}", stop)
            try:
                fetcher.fetch(
                    needed[0], downloader=pooch.HTTPDownloader(progress, 2**16, timeout=_TIMEOUT_SECONDS)
                )
            except (OSError, ValueError) as error:
                message = _failure_message(name, needed, address, error)
                write_atomically(datasets.failure_note(name), message)
                raise UserError(message) from None
            needed.pop(0)


def _is_intact(path: Path, checksum: str) -> bool:
    return path.is_file() and file_digest(path) == checksum


def _failure_message(name: str, needed: list[str], address: str, error: Exception) -> str:
    folder = datasets.cache_folder(name)
    if isinstance(error, OSError):
        response = getattr(error, "response", None)
        cause = error.strerror or type(error).__name__ if response is None else f"HTTP {response.status_code}"
    else:
        cause = "it came with the wrong checksum"
    damaged = "".join(
        f" {folder / file} is truncated or damaged." for file in needed if (folder / file).exists()
    )
    return (
        f"{needed[0]} could not be fetched ({cause}).{damaged} Put {', '.join(needed)} from {address} "
        f"into {folder}, or set data_path to a copy of {name}"
    )


class _Progress:
    """The progress bar that pooch asks for, as lines that suit a log."""

    def __init__(self, activity: str, stop: StopRequest) -> None:
        self._activity, self._stop = activity, stop
        self.total = self._received = 0
        self._reported = time.monotonic()
        to_log_and_terminal(activity)

    def update(self, size: int) -> None:
        check_stop(self._stop, "the download")
        self._received += size
        if time.monotonic() - self._reported > _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            share = f" of {self.total / 1e6:.0f}" if self.total else ""
            to_log_and_terminal(f"{self._activity}, {self._received / 1e6:.0f}{share} MB")

    def reset(self) -> None:
        self._received = 0

    def close(self) -> None:
        self._received = 0
