"""A cell as spec.json stores it, with the settings that are no part of its identity."""
# ruff: noqa: RUF009 (`setting` returns a field)

from dataclasses import dataclass, field, replace
from typing import Any

from trainmark.schema.declaration import setting
from trainmark.schema.settings import Settings, TrainingSettings

LOG_LIMIT = 2 * 2**30
OTHER_LOAD = 0.25
SCHEDULER_LIMITS = ("runtime", "mem_mb")


@dataclass(frozen=True)
class Spec:
    """All that the runner knows of a cell."""

    cell: str
    settings: Settings
    # The hash of what each pattern covers.
    inputs: dict[str, str]
    software: dict[str, str]
    revision: int | None
    # Not part of the cell's identity: these follow the config whenever a run is due.
    timeout: float | None = setting(
        None,
        "A run that takes longer is stopped, and gets the status `timeout`.",
        accepts="Limit",
        shown_default="none",
        axis=False,
    )
    stall_timeout: float | None = setting(
        1800.0,
        "A run that prints nothing for this long is stopped, and gets the status `timeout`.",
        accepts="Limit",
        shown_default="`30m`",
        axis=False,
    )
    expect: list[str] = setting(
        [],
        "Endings that count as a result. Such a run is not tried again, and does not fail the "
        "workflow. Some such runs [keep their speed](logs.md#how-a-log-ends).",
        accepts="ExpectedStatuses",
        axis=False,
    )
    resources: dict[str, str] = setting(
        {},
        "Snakemake resources for the run's [cluster job](clusters.md), such as `{account: "
        "my_project, time: 30m, memory: 64G}`.",
        accepts="Resources",
        axis=False,
        adds_up=True,
    )
    log_limit: int = setting(
        LOG_LIMIT,
        "A run that prints more than this is stopped. Only the first MiB of its log is kept.",
        accepts="LogLimit",
        shown_default="`2GiB`",
        axis=False,
    )
    other_load: float = setting(
        OTHER_LOAD,
        "The share of its time that a run may [wait for a core](method.md#isolation) because of "
        "other programs. A run that waits longer is tried twice more, and is then `invalid`. "
        "`100%` accepts any run.",
        accepts="ShareUpToAll",
        shown_default="`25%`",
        axis=False,
    )
    why: bool = setting(
        False,
        "Profile some more steps after the timed part, and say [where the time goes](why.md).",
        axis=False,
    )
    # The files outside a run's folder that metrics read, and that the runner therefore copies into it.
    kept_files: list[str] = field(default_factory=list)
    # In a pool, the hardware that all its runs must have, as run.json describes it.
    hardware: dict[str, Any] = field(default_factory=dict)
    # Whether its runs go to ssh hosts: see `Pool.origin`.
    origin: str = ""
    # The part of its tag that the benchmark gave it; the rest is the run's. None from earlier releases.
    own_tag: str | None = None
    # The settings of the timed part that a command has only from `defaults`, and so is free to ignore.
    inherited_timing: list[str] = field(default_factory=list)
    # Their values, where the cell keeps an id that an earlier release made without them.
    timing_outside_id: dict[str, Any] = field(default_factory=dict)

    @property
    def timed_settings(self) -> Settings:
        """The settings by which a call of `trainmark.timed` is steered."""
        return replace(self.settings, **self.timing_outside_id)

    @property
    def limits(self) -> dict[str, float]:
        """The limits that can end a run, as far as they are set."""
        own = {"timeout": self.timeout, "stall_timeout": self.stall_timeout, "log_limit": self.log_limit}
        given = {name: self.resources.get(name, "") for name in SCHEDULER_LIMITS}
        own |= {name: float(text) for name, text in given.items() if text.isdecimal()}
        return {name: limit for name, limit in own.items() if limit}

    @property
    def training(self) -> TrainingSettings | None:
        return self.settings if isinstance(self.settings, TrainingSettings) else None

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
        """Whether MPI connects the ranks, as it also does for NCCL where Horovod lacks Gloo."""
        return "mpi" in (self.transport, self.software.get("controller"))
