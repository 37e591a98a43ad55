"""What the stages ask of a kind of benchmark."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from trainmark.config.source import Place
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.metric import Metric
from trainmark.schema.plan import PlannedCell
from trainmark.schema.settings import Settings
from trainmark.workloads.idle_axes import refuse_idle_axes

if TYPE_CHECKING:  # it imports pydantic
    from trainmark.config.keys import Benchmark

KindSettings = TypeVar("KindSettings", bound=Settings)
# A point of the grid has one value for each setting that was given. A param's key is PARAM plus its name.
Point = dict[str, Any]
PARAM = "params."
# A level is the defaults, a benchmark or a case. It has a list of values for each setting that it gives.
Level = dict[str, list[Any]]
# An optimizer makes its state in the first step, so memory peaks in the second.
SHORT_WARMUP_STEPS, SHORT_SECONDS = 3, 1.0


@dataclass(frozen=True)
class Workload(Generic[KindSettings]):
    """A subclass is a kind of benchmark, and an instance is a cell of that kind.

    Only `marker` and `settings_kind` have no default. The runner needs none of this, because the settings
    say how a cell starts.
    """

    settings: KindSettings

    # The setting that marks a cell of this kind, and that names the cell beside cells of other kinds.
    marker: ClassVar[str]
    # The `kind` of the class that declares its settings.
    settings_kind: ClassVar[str]
    # False if the logs exist already, so that nothing runs and there is no run.json.
    starts_runs: ClassVar[bool] = True
    # True if trainmark's own training loop writes the log. Such a run is always timed, and can take turns.
    runs_our_loop: ClassVar[bool] = False
    # True if the user's own program writes the log. It may call `trainmark.timed`.
    runs_users_program: ClassVar[bool] = False
    # These are read from every log. A kind that has some takes no patterns from the defaults.
    metrics: ClassVar[dict[str, Metric]] = {}
    # The names of further metrics that its runs may give, so that a check can name them.
    other_metrics: ClassVar[tuple[str, ...]] = ()
    # The summary table shows these after the main metrics, as far as they were measured.
    summary_metrics: ClassVar[tuple[str, ...]] = ("step_time", "input_time", "wall_time")
    # These columns follow from the others, so they neither tell cells apart nor belong in a label.
    derived_columns: ClassVar[tuple[str, ...]] = ()

    # From a config to cells, in the order in which the planner asks. Each may raise ConfigProblem.

    @classmethod
    def is_chosen_by(cls, given: Collection[str]) -> bool:
        """Tell whether the keys that a config gives ask for this kind."""
        return cls.marker in given

    @classmethod
    def existing_cells(
        cls, benchmark: "Benchmark", place: Place
    ) -> tuple[list[PlannedCell], list[Diagnostic]]:
        """Return the cells and notices of a kind that starts no runs, and so has no grid."""
        return [], []

    @classmethod
    def refusal(cls, key: str, is_shared: bool) -> str:
        """Return the error for a setting that is not declared for this kind, or "" to take it all the same.

        `is_shared` says that the benchmark gives the setting to all its cases.
        """
        return f"'{key}' has no effect beside {cls.marker}. Leave it out"

    @classmethod
    def inherited(cls, defaults: Level, own: list[Level]) -> Level:
        """Return those of the defaults that reach a cell whose benchmark and case give `own`."""
        return defaults

    @classmethod
    def variants(cls, points: Iterable[Point], benchmark: "Benchmark", place: Place) -> Iterable[Point]:
        """Return the points of the grid, crossed with any axes that only this kind knows."""
        return points

    def without_idle_settings(self) -> KindSettings:
        """Reset the settings that have no effect on this cell, so that they are no part of its id."""
        return self.settings

    @classmethod
    def check_grid(cls, grid: list[KindSettings], benchmark: "Benchmark", place: Place) -> None:
        """Refuse a benchmark whose cells of this kind would give misleading numbers."""
        refuse_idle_axes(grid, place)

    def checked(self, place: Place) -> KindSettings:
        """Return the settings in their final form, once the cell is known not to be excluded."""
        return self.settings

    @property
    def implied_inputs(self) -> list[str]:
        """The files that are part of the cell's id without being listed under `inputs`."""
        return []

    def software(self) -> dict[str, str]:
        """Return the versions that are part of the cell's id."""
        return {}

    def revision(self) -> int | None:
        """Return a number that rises when trainmark changes how it measures this cell."""
        return None

    def why_impossible(self) -> Diagnostic | None:
        """Return why no machine could run this cell."""
        return None

    def missing_software(self) -> Diagnostic | None:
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
