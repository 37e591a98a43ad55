"""The probe `health`: `python -m trainmark.launch.monitors.gpu_faults UUID...` prints what NVML finds wrong.

It looks again and again until the run ends it. Slowdowns are left to gpu_health.py, which sees every run.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import pynvml

from trainmark.messages.probes import ProbeFault
from trainmark.schema import probes
from trainmark.schema.diagnostic import Diagnostic

_INTERVAL = 0.25
# An idle card may narrow its link to save power, and takes a moment to widen it.
_NARROW_WHILE_BUSY = 3
# The NVLinks of each GPU on a board of eight. With fewer GPUs, a virtual machine may have some switched off.
_NVLINKS = {
    "NVIDIA A100-SXM4-40GB": 12, "NVIDIA A100-SXM4-80GB": 12, "NVIDIA H100 80GB HBM3": 18, "NVIDIA H200": 18,
    "NVIDIA B200": 18,
}  # fmt: skip
_GPUS_OF_A_BOARD = 8
_LOST = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED)


class FaultFinder:
    def __init__(self, uuids: list[str]) -> None:
        self._names = {uuid: probes.gpu_name(index, uuid) for index, uuid in enumerate(uuids)}
        self._narrow: Counter[str] = Counter()
        self._printed: set[tuple[str, str]] = set()

    def first_lines(self) -> list[str]:
        """Return the number of GPUs, and the faults of their NVLinks, which are slow to read."""
        try:
            pynvml.nvmlInit()
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            self._names = {}
            return self._unprinted([ProbeFault.GPU_DOES_NOT_ANSWER(device="any GPU", error=str(error))])
        links: dict[str, tuple[str, int]] = {}
        for uuid, name in self._names.items():
            with suppress(pynvml.NVMLError):  # `new_lines` names a GPU that does not answer
                links[name] = _model_and_nvlinks(pynvml.nvmlDeviceGetHandleByUUID(uuid))
        return [probes.FIGURES["gpu_count"].line(value=count), *self._unprinted(_nvlink_faults(links))]

    def new_lines(self) -> list[str]:
        """Return a line for each fault that no earlier call has found."""
        faults: list[Diagnostic] = []
        for uuid, name in self._names.items():
            try:
                gpu = pynvml.nvmlDeviceGetHandleByUUID(uuid)
                faults += [
                    *_memory_faults(gpu, name),
                    *_power_faults(gpu, name),
                    *self._pcie_faults(gpu, name),
                ]
            except pynvml.NVMLError as error:
                faults.append(ProbeFault.GPU_DOES_NOT_ANSWER(device=name, error=str(error)))
        return self._unprinted(faults)

    def _unprinted(self, faults: Iterable[Diagnostic]) -> list[str]:
        found = {(fault.code, fault.fields["device"]): fault for fault in faults}
        new = [fault for key, fault in found.items() if key not in self._printed]
        self._printed |= found.keys()
        return [probes.fault_line(probes.HEALTH, fault) for fault in new]

    def _pcie_faults(self, gpu: Any, name: str) -> Iterator[Diagnostic]:
        rates = _ask(pynvml.nvmlDeviceGetUtilizationRates, gpu)
        # A GPU in one package with its processor, as in a GH200, hardly uses its PCIe link.
        chip_to_chip = _ask(getattr(pynvml, "nvmlDeviceGetC2cModeInfoV", lambda gpu: None), gpu)
        if not (rates and rates.gpu) or (chip_to_chip and chip_to_chip.isC2cEnabled):
            return
        lanes = _ask(pynvml.nvmlDeviceGetCurrPcieLinkWidth, gpu)
        most = _ask(pynvml.nvmlDeviceGetMaxPcieLinkWidth, gpu)
        self._narrow[name] = self._narrow[name] + 1 if lanes and most and lanes < most else 0
        if self._narrow[name] >= _NARROW_WHILE_BUSY:
            yield ProbeFault.PCIE_NARROW(device=name, lanes=lanes, most=most)


def _ask(query: Callable[..., Any], *arguments: Any) -> Any:
    """Return NVML's answer, or None if this card or driver offers none. Only a GPU that is lost raises."""
    try:
        return query(*arguments)
    except pynvml.NVMLError as error:
        if error.value in _LOST:
            raise
        return None


def _memory_faults(gpu: Any, name: str) -> Iterator[Diagnostic]:
    since_reset = pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC
    if count := _ask(pynvml.nvmlDeviceGetTotalEccErrors, gpu, *since_reset):
        yield ProbeFault.ECC_ERRORS(device=name, count=count)
    _, _, is_pending, has_failed = _ask(pynvml.nvmlDeviceGetRemappedRows, gpu) or (0, 0, 0, 0)
    if is_pending or _ask(pynvml.nvmlDeviceGetRetiredPagesPendingStatus, gpu):  # cards before Ampere retire
        yield ProbeFault.REMAP_PENDING(device=name)
    if has_failed:
        yield ProbeFault.REMAP_FAILED(device=name)


def _power_faults(gpu: Any, name: str) -> Iterator[Diagnostic]:
    limit = _ask(pynvml.nvmlDeviceGetPowerManagementLimit, gpu)
    default = _ask(pynvml.nvmlDeviceGetPowerManagementDefaultLimit, gpu)
    if limit and default and limit < default:
        yield ProbeFault.POWER_LIMIT_LOWERED(device=name, watts=limit // 1000, default=default // 1000)


def _model_and_nvlinks(gpu: Any) -> tuple[str, int]:
    states = [
        _ask(pynvml.nvmlDeviceGetNvLinkState, gpu, link) for link in range(pynvml.NVML_NVLINK_MAX_LINKS)
    ]
    return pynvml.nvmlDeviceGetName(gpu), states.count(pynvml.NVML_FEATURE_ENABLED)


def _nvlink_faults(links: dict[str, tuple[str, int]]) -> Iterator[Diagnostic]:
    """Hold each GPU against its board, or else against its neighbours. A card without a bridge has none."""
    for name, (model, up) in links.items():
        of_board = _NVLINKS.get(model, 0) if len(links) == _GPUS_OF_A_BOARD else 0
        of_neighbours = max(count for other, count in links.values() if other == model)
        if up < (expected := max(of_board, of_neighbours if up or model in _NVLINKS else 0)):
            yield ProbeFault.NVLINKS_DOWN(device=name, up=up, expected=expected)


def _watch(uuids: list[str]) -> None:
    finder = FaultFinder(uuids)
    lines = finder.first_lines()
    while True:
        for line in (*lines, *finder.new_lines()):
            print(line, flush=True)
        lines = []
        time.sleep(_INTERVAL)


if __name__ == "__main__":
    _watch(sys.argv[1:])
