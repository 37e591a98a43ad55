"""Lets the built-in cells, commands and cases of one benchmark be compared, where their numbers are alike."""

from collections.abc import Iterator

from trainmark.config.metrics.units import direction, is_samples_per_second
from trainmark.config.source import ConfigProblem, Place
from trainmark.schema.columns import WORK_COLUMNS
from trainmark.schema.metric import Metric
from trainmark.schema.plan import PlannedCell

_SAMPLES_PER_SECOND = "samples/s", "higher"


def join_commands(cells: list[PlannedCell]) -> Iterator[str]:
    """Ranks each command with the built-in cells whose work it does. Yields why some are not."""
    works = dict.fromkeys(planned.work for planned in cells if planned.spec.training)
    for planned in cells if works else ():
        if not planned.spec.command:
            continue
        fitting = [work for work in works if _agrees(planned, work)]
        if (metric := planned.metrics.get("throughput")) and _kind(
            "throughput", metric
        ) != _SAMPLES_PER_SECOND:
            yield (
                "A command's throughput is not in samples/s, so it is not ranked with the built-in cells. "
                "Convert it with scale and unit."
            )
        elif len(fitting) == 1:
            planned.joined_work = fitting[0]
        elif fitting:
            yield (
                "The built-in cells differ in model or data, so a command is not ranked with them. "
                f"Say what it trains with params: {', '.join(WORK_COLUMNS)}."
            )


def refuse_unlike_units(cells: list[PlannedCell], names: set[str], place: Place) -> None:
    """A metric is one column and one plot, whichever case has read it."""
    for name in sorted(names):
        metrics = (each for planned in cells if (each := planned.all_metrics.get(name)))
        kinds = {_kind(name, metric): metric.unit or "no unit" for metric in metrics}
        if len(kinds) > 1:
            units = dict.fromkeys(kinds.values())
            differs = f"has {' and '.join(units)}" if len(units) > 1 else "differs in which way is better"
            raise ConfigProblem(
                (*place, "cases"),
                f"the metric {name} {differs} in these cases. Convert it with scale and unit, or give each "
                "kind a name of its own",
            )


def _agrees(command: PlannedCell, work: tuple[str, ...]) -> bool:
    told = zip(command.work[1:], work[1:], strict=True)
    return all(not own or not theirs or own.lower() == theirs.lower() for own, theirs in told)


def _kind(name: str, metric: Metric) -> tuple[str, str | None]:
    unit = "samples/s" if name == "throughput" and is_samples_per_second(metric.unit) else metric.unit
    return unit, direction(name, unit, metric.better)
