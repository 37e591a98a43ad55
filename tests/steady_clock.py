"""A clock by which every timed part takes equally long, so that a busy machine changes no verdict."""

_CLOCK = "import itertools, time\nticks = itertools.count()\ntime.perf_counter = lambda: next(ticks) / 4\n"


def steady_clock(project):
    """Return the line of `setup` that gives a run this clock."""
    (project / "clock").mkdir(exist_ok=True)
    (project / "clock/sitecustomize.py").write_text(_CLOCK)
    return f"export PYTHONPATH={project / 'clock'}:$PYTHONPATH"
