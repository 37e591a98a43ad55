"""Looks up the most arithmetic that a device can do. An unknown one has no peak, and never a default."""

import tomllib
from functools import cache
from pathlib import Path

from trainmark.messages.extract import MfuNotice
from trainmark.schema.settings import Settings
from trainmark.workloads import workload_of


class UnknownPeak(Exception):
    """Its argument is the notice that says why."""


def peak_tflops(settings: Settings, gpu: str) -> float:
    """Return the peak of one worker's device, in the precision of its matrix products."""
    if settings.strategy_args.with_cpu or not (settings.on_gpu and gpu):
        device = "its CPU cores" if settings.device == "cpu" else "its devices"
        raise UnknownPeak(MfuNotice.PEAK_UNKNOWN(device=device))
    if not (peaks := peaks_of(gpu)):
        raise UnknownPeak(MfuNotice.PEAK_UNKNOWN(device=gpu))
    if not (precisions := workload_of(settings).precisions):
        choices = [f"{peak:g} in {precision}" for precision, peak in peaks.items()]
        raise UnknownPeak(MfuNotice.PRECISION_UNKNOWN(gpu=gpu, peaks=choices))
    if not (known := [peaks[each] for each in precisions if each in peaks]):
        raise UnknownPeak(MfuNotice.NO_PEAK_IN_PRECISION(gpu=gpu, precision=precisions[-1]))
    return known[0]


def peaks_of(gpu: str) -> dict[str, float]:
    """Return the TFLOP/s of the card with exactly this name, by precision."""
    return _cards().get(gpu, {})


@cache
def _cards() -> dict[str, dict[str, float]]:
    cards = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["cards"]
    return {
        name: {key: card[key] for key in card if key != "names"} for card in cards for name in card["names"]
    }
