"""The probes of a node or a link: their names, the lines of their log, and what is read from it."""

import json
from dataclasses import dataclass, field

from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.log_lines import LogLine
from trainmark.schema.metric import Metric

MATMUL, MEMORY, ALLREDUCE, STORAGE = "matmul", "memory", "allreduce", "storage"
BITS, HEALTH, LINK = "bits", "health", "link"
OF_A_NODE = (MATMUL, MEMORY, ALLREDUCE, STORAGE, BITS, HEALTH)
# The value of `probe` that stands for all of `OF_A_NODE`.
NODE = "node"
# It joins the probes of one run, as in `matmul+memory`.
JOINER = "+"


def named_by(value: str) -> list[str]:
    """Return the probes that a value of the setting `probe` stands for."""
    return list(OF_A_NODE) if value == NODE else value.split(JOINER)


@dataclass(frozen=True)
class Figure:
    """A number that a probe prints."""

    probe: str
    title: str
    unit: str = ""
    better: str | None = "higher"
    # For docs/reference/metrics.md.
    meaning: str = field(kw_only=True)

    @property
    def line(self) -> LogLine:
        """Its line in the log. `where` names the worst GPU, or the slower direction of a link."""
        return LogLine(f"{self.title}: {{value:.6g}} {self.unit}".rstrip() + "[, {where}]")

    @property
    def metric(self) -> Metric:
        pattern = rf"^{self.title}: ([^\s,]+)"
        return Metric(pattern, "last", self.unit, better=self.better, optional=True, per_worker=False)


# By the names of their metrics. On a node with several GPUs, a rate is that of the worst.
FIGURES = {
    "matmul_rate": Figure(
        MATMUL, "Matrix products", "TFLOP/s", meaning="The speed of multiplying large random matrices."
    ),
    "memory_bandwidth": Figure(
        MEMORY,
        "Memory bandwidth",
        "GB/s",
        meaning="The speed of copying a buffer that is too large for the caches. Each byte counts "
        "twice, as read and as written.",
    ),
    "allreduce_bus_bandwidth": Figure(
        ALLREDUCE,
        "All-reduce bus bandwidth",
        "GB/s",
        meaning="The speed of summing a large tensor over the node's n workers: bytes / time × "
        "2(n-1)/n, as in nccl-tests.",
    ),
    "link_bus_bandwidth": Figure(
        LINK,
        "Link bus bandwidth",
        "GB/s",
        meaning="The speed of large messages between two nodes, in the slower direction.",
    ),
    "storage_write_rate": Figure(
        STORAGE, "Storage writes", "MiB/s", meaning="The speed of writing files into the run's folder."
    ),
    "storage_read_rate": Figure(
        STORAGE, "Storage reads", "MiB/s", meaning="The speed of reading those files back."
    ),
    "wrong_results": Figure(
        BITS,
        "Wrong results",
        better="lower",
        meaning="How many checks of seeded arithmetic failed. A sound node has 0.",
    ),
    "gpu_count": Figure(HEALTH, "GPUs that answer", better=None, meaning="The number of GPUs that answer."),
}
RATES = [name for name, figure in FIGURES.items() if figure.better == "higher"]
METRICS = {name: figure.metric for name, figure in FIGURES.items()}

SAMPLES = LogLine("Samples of {what}: {rates}")
DIGEST = LogLine("Digest of seeded work: {digest}")
# `code` is that of a member of `ProbeFault` in messages/probes.py, and `fields` are its fields in JSON.
FAULT = LogLine("Fault in {probe}: {code} {fields}")


def fault_line(probe: str, fault: Diagnostic) -> str:
    return FAULT(probe=probe, code=fault.code, fields=json.dumps(fault.fields))


def gpu_name(index: int, uuid: str) -> str:
    return f"GPU {index} ({uuid})"


# The variable in which the launcher gives the worker its `Layout`, as JSON.
LAYOUT = "TRAINMARK_PROBE_LAYOUT"


@dataclass(frozen=True)
class Layout:
    """What a node has for a run of probes."""

    # All nodes of the run, and which of them this is.
    hosts: list[str]
    node: int
    # For each of its workers.
    cores: list[list[int]]
    gpus: list[str]
    all_cores: list[int]


@dataclass
class ProbeFindings:
    """What a run of probes has found. A run that is invalid or has failed has these too, as far as it got."""

    # By the names in `FIGURES`.
    values: dict[str, float] = field(default_factory=dict)
    # For some of the values, whose they are: `on GPU 3 (GPU-5e1f...)`, or `from h2 to h1`.
    where: dict[str, str] = field(default_factory=dict)
    # Of the bits of seeded work. All sound nodes with the same processor, GPUs and libraries agree in it.
    digest: str = ""
    # For each probe, what is wrong whatever other nodes do, such as a sick GPU or a wrong sum.
    faults: dict[str, list[Diagnostic]] = field(default_factory=dict)
