"""What the runner knows of a cell."""

from dataclasses import dataclass, field

from trainmark.schema.settings import CommandSettings, Settings, TrainingSettings

LOG_LIMIT = 2 * 2**30
OTHER_LOAD = 0.25
SCHEDULER_LIMITS = ("runtime", "mem_mb")


@dataclass(frozen=True)
class Spec:
    """All that the runner knows of a cell."""

    cell: str
    settings: Settings
    inputs: dict[str, str]
    software: dict[str, str]
    revision: int | None
    # Not part of the cell's identity: these follow the config whenever a run is due.
    timeout: float | None = None
    stall_timeout: float | None = None
    expect: list[str] = field(default_factory=list)
    resources: dict[str, str] = field(default_factory=dict)
    log_limit: int = LOG_LIMIT
    # The share of a run's time that its threads may wait behind other processes.
    other_load: float = OTHER_LOAD
    # The part of its tag that the benchmark gave it; the rest is the run's. None from earlier releases.
    own_tag: str | None = None

    @property
    def limits(self) -> dict[str, float]:
        """Those that are set, of all that can end a run."""
        own = {"timeout": self.timeout, "stall_timeout": self.stall_timeout, "log_limit": self.log_limit}
        given = {name: self.resources.get(name, "") for name in SCHEDULER_LIMITS}
        own |= {name: float(text) for name, text in given.items() if text.isdecimal()}
        return {name: limit for name, limit in own.items() if limit}

    @property
    def training(self) -> TrainingSettings | None:
        return self.settings if isinstance(self.settings, TrainingSettings) else None

    @property
    def command(self) -> CommandSettings | None:
        return self.settings if isinstance(self.settings, CommandSettings) else None

    @property
    def is_task(self) -> bool:
        """Its command is rewritten for each cell, and so is no setting of its own."""
        return bool(self.command and self.command.task)

    @property
    def tags(self) -> set[str]:
        """The names that choose this cell: its whole tag, and the tag of its run where that is known."""
        whole = self.settings.tag
        return {whole, whole.removeprefix(f"{self.own_tag} ") if self.own_tag else whole} - {""}

    def has_tag(self, tag: str) -> bool:
        return tag in self.tags

    @property
    def uses_horovod(self) -> bool:
        return "transport" in self.software

    @property
    def transport(self) -> str:
        return self.software.get("transport", "")

    @property
    def needs_mpirun(self) -> bool:
        """NCCL leaves it to Gloo or MPI to connect the ranks, and an installed Horovod may lack Gloo."""
        return "mpi" in (self.transport, self.software.get("controller"))
