"""What the stages ask of a kind of benchmark."""

from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from trainmark.schema.metric import Metric
from trainmark.schema.settings import Settings

KindSettings = TypeVar("KindSettings", bound=Settings)
# An optimizer makes its state in the first step, so memory peaks in the second.
SHORT_WARMUP_STEPS, SHORT_SECONDS = 3, 1.0


@dataclass(frozen=True)
class Workload(Generic[KindSettings]):
    """A subclass is a kind of benchmark, and an instance is a cell of that kind.

    Everything but `key` has a default. The runner needs none of this: the settings say how a cell starts.
    """

    settings: KindSettings

    # The setting that marks a cell of this kind, and that names the cell beside cells of other kinds.
    key: ClassVar[str]
    # False if the logs exist already, so that nothing runs and there is no run.json.
    starts_runs: ClassVar[bool] = True
    # True if trainmark's own training loop writes the log. Such a run is always timed, and can take turns.
    runs_our_loop: ClassVar[bool] = False
    # True if the user's own program writes the log. It may call `trainmark.timed`.
    runs_users_program: ClassVar[bool] = False
    # These are read from every log, with no pattern in the config.
    metrics: ClassVar[dict[str, Metric]] = {}
    # The summary table shows these after the main metrics, as far as they were measured.
    summary_metrics: ClassVar[tuple[str, ...]] = ("step_time", "input_time", "wall_time")
    # These columns follow from the others, so they neither tell cells apart nor belong in a label.
    derived_columns: ClassVar[tuple[str, ...]] = ()

    # The identity of a cell

    def without_idle_settings(self) -> KindSettings:
        """Reset the settings that have no effect on this cell, so that they are no part of its id."""
        return self.settings

    def software(self) -> dict[str, str]:
        """Return the versions that are part of the cell's id."""
        return {}

    def revision(self) -> int | None:
        """Return a number that rises when trainmark changes how it measures this cell."""
        return None

    # Searches for the largest batch size

    @property
    def takes_batch_size(self) -> bool:
        return False

    def shortened(self) -> KindSettings:
        """Return the settings of a run that is just long enough to reach its peak of memory."""
        return self.settings

    # What is known about the training. Empty or false means that it is not known.

    @property
    def framework(self) -> str:
        return ""

    @property
    def precisions(self) -> list[str]:
        """The precision of its matrix products is the first of these that the device has."""
        return []

    @property
    def has_real_data(self) -> bool:
        return False

    @property
    def dataset_to_fetch(self) -> str:
        return ""
