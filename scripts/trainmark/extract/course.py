"""What a built-in run's log tells of its course over time."""

import math
import re
from pathlib import Path

from trainmark.extract.lines import read_lines
from trainmark.schema.handover import Course

_STRETCH = re.compile(r"Step \d+ at (\S+) s: (\S+) samples/s on (\d+) workers for (\S+) s, loss (\S+)")
_RECOVERY = re.compile(r"Recovered: .* at (\S+) s, in (\S+) s")
_WORKER = re.compile(r"Worker (\d+): \w+ on (.+)")


def read_course(log: Path) -> Course:
    course, now = Course(), 0.0
    for line in read_lines(log):
        if stretch := _STRETCH.match(line.text):
            now, rate, workers, length, loss = map(float, stretch.groups())
            if math.isfinite(loss):
                course.stretches.append((now, length, rate, int(workers), loss))
        elif recovery := _RECOVERY.match(line.text):
            now = float(recovery[1])
            course.recoveries.append((now, float(recovery[2])))
        elif worker := _WORKER.match(line.text):
            course.workers[int(worker[1])] = worker[2]
        elif line.text.startswith("Validation loss"):
            for name, value in re.findall(r"(loss|accuracy|perplexity) (\d[^\s,]*)", line.text):
                course.validation.setdefault(f"validation_{name}", []).append((now, float(value)))
        elif line.text.startswith("Step percentiles"):
            course.step_times = {int(p): float(ms) for p, ms in re.findall(r"p(\d+) (\S+) ms", line.text)}
    return course


def around_faults(course: Course) -> dict[str, float]:
    """Throughput up to the first change of workers, and after the last."""
    if not course.recoveries:
        return {}
    sides = {
        "throughput_before": [s for s in course.stretches if s[0] < course.recoveries[0][0]],
        "throughput_after": [s for s in course.stretches if s[0] > course.recoveries[-1][0]],
    }
    return {
        name: sum(length * rate for _, length, rate, *_ in side) / sum(length for _, length, *_ in side)
        for name, side in sides.items()
        if side
    }
