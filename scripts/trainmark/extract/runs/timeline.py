"""Reads how a run of our loop went over its timed seconds."""

import math

from trainmark.extract.result import Timeline
from trainmark.extract.runs.training_log import TrainingLog
from trainmark.schema import log_lines


def read_timeline(log: TrainingLog) -> Timeline:
    timeline, now = Timeline(), 0.0
    for kind, found in log.in_order:
        now = found.get("end", now)
        if kind is log_lines.INTERVAL and math.isfinite(found["loss"]):
            timeline.intervals.append((now, found["seconds"], found["rate"], found["workers"], found["loss"]))
        elif kind is log_lines.RECOVERED:
            timeline.recoveries.append((now, found["seconds"]))
        elif kind is log_lines.WORKER:
            timeline.workers[found["number"]] = found["place"]
        elif kind is log_lines.QUALITY["validation"]:
            for name in ("loss", "accuracy", "perplexity"):
                if math.isfinite(found.get(name, math.nan)):
                    timeline.validation.setdefault(f"validation_{name}", []).append((now, found[name]))
        elif kind is log_lines.STEP_SPREAD:
            timeline.step_times = {p: found[f"p{p}"] for p in log_lines.STEP_PERCENTILES}
    return timeline


def around_faults(timeline: Timeline) -> dict[str, float]:
    """Return the throughput up to the first change of workers, and after the last."""
    if not timeline.recoveries:
        return {}
    sides = {
        "throughput_before": [s for s in timeline.intervals if s[0] < timeline.recoveries[0][0]],
        "throughput_after": [s for s in timeline.intervals if s[0] > timeline.recoveries[-1][0]],
    }
    return {
        name: sum(length * rate for _, length, rate, *_ in side) / sum(length for _, length, *_ in side)
        for name, side in sides.items()
        if side
    }
