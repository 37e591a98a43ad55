"""Says what the runs that are due will cost, in the units that a cluster bills."""

import math
from collections.abc import Callable, Mapping

from trainmark.schema.spec import Spec


def hours_needed(runs: list[Spec], usual: Mapping[str, float]) -> str:
    """`usual` has the seconds of a run, for the cells with stored runs. For the others it gives bounds."""
    least = _hours(runs, lambda spec: usual.get(spec.cell, spec.settings.seconds))
    if not (new := [spec for spec in runs if spec.cell not in usual]):
        return f"They need about {least}."
    bounds = []
    if any(usual.get(spec.cell, spec.settings.seconds) for spec in runs):
        bounds.append(f"more than {least}")
    if all(map(_limit, new)):
        most = _hours(runs, lambda spec: usual.get(spec.cell) or _limit(spec))
        bounds.append(f"at most {most} by their time limits")
    if bounds:
        return f"They need {', and '.join(bounds)}."
    return f"If each takes an hour, they need {_hours(runs, lambda _: 3600)}."


def most_hours(cells: list[Spec], seconds: float) -> str:
    """Say what it costs to run the widest of these cells for that long."""
    widest = max(cells, key=lambda spec: (spec.settings.nodes, spec.settings.gpus_needed))
    return _hours([widest], lambda _: seconds)


def _limit(spec: Spec) -> float:
    """Return the seconds after which a run is ended, or 0 if it never is."""
    runtime = 60 * spec.limits.get("runtime", 0) if spec.settings.cluster else 0
    return min(filter(None, [spec.timeout, runtime]), default=0)


def _hours(runs: list[Spec], seconds_of: Callable[[Spec], float]) -> str:
    nodes = sum(seconds_of(spec) * spec.settings.nodes for spec in runs) / 3600
    gpus = sum(seconds_of(spec) * spec.settings.gpus_needed for spec in runs) / 3600
    return f"{_figure(nodes)} node-hours" + (f" and {_figure(gpus)} GPU-hours" if gpus else "")


def _figure(hours: float) -> str:
    """Write it with three digits and no exponent."""
    decimals = max(0, 2 - math.floor(math.log10(hours))) if hours else 0
    text = f"{hours:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
