"""What the probes find wrong with a node, and why one cannot run."""

from trainmark.messages import Message

_DIAGNOSE = "Take the node out of service, and run its maker's diagnostics"
_RESET = "Reset the GPU with nvidia-smi -r, and have it replaced if this comes back"


class ProbeFault(Message):
    """What is wrong whatever other nodes do. `device` is `the processor`, or `GPU 3 (GPU-5e1f...)`."""

    WRONG_PRODUCT = "{device} gave a wrong product of matrices of whole numbers", _DIAGNOSE
    BITS_VARY = "{device} gave different bits when it repeated the same seeded work", _DIAGNOSE
    BITS_DIFFER_WITHIN_NODE = "{device} gave other bits than the rest of its node for seeded work", _DIAGNOSE
    WRONG_COPY = "a copy in the memory of {device} differs from its source", _DIAGNOSE
    WRONG_SUM = "an all-reduce gave {device} a wrong sum", _DIAGNOSE
    WRONG_MESSAGE = (
        "{device} received other bytes than were sent",
        "Check the network cards, cables and switch ports of both nodes",
    )
    WRONG_BYTES_READ = "what was read from {folder} differs from what was written", "Check that file system"
    STORAGE_ERROR = "{folder} cannot be written and read: {error}", "Check its mount, free space and quota"

    ECC_ERRORS = "{device} has had {count:count memory error} that ECC could not correct", _RESET
    NEW_ECC_ERRORS = "{device} had memory errors during the probes that ECC could not correct", _RESET
    REMAP_PENDING = "{device} has faulty memory that stays in use until it is reset", _RESET
    REMAP_FAILED = "{device} has faulty memory that it could not remap", "Have the GPU replaced"
    THROTTLED = "a GPU was slowed down under load: {gpu}", "Check the node's cooling and power supply"
    POWER_LIMIT_LOWERED = (
        "{device} is limited to {watts} W, below its default of {default} W",
        "Restore it with nvidia-smi -pl {default}",
    )
    PCIE_NARROW = "the PCIe link of {device} has {lanes} of its {most} lanes", "Have the card reseated"
    NVLINKS_DOWN = (
        "{device} has {up} of its {expected} NVLinks up",
        "Look at nvidia-smi nvlink -s, and at the log of the fabric manager",
    )
    GPU_DOES_NOT_ANSWER = (
        "NVML cannot read {device}: {error}",
        "Check nvidia-smi, and look for Xid errors in the kernel's log",
    )


class ProbeProblem(Message):
    """Why the log of a run of probes makes it invalid, although no fault was found."""

    FIGURES_MISSING = "{log} has no figure of {probes:list}", "Look for the cause in that log"


class ProbeSkip(Message):
    HEALTH_NEEDS_GPU = "the probe health reads GPUs, and this cell has none"
    ALLREDUCE_NEEDS_GPUS = "an all-reduce needs at least two GPUs, and this cell has one"
